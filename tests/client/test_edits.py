"""What `edits --print` gives is what the real client left on disk."""

import pytest

LARGE = b"".join(b"row %d of the beans\n" % n for n in range(1200))  # Its results have no `originalFile`.
# The file's bytes, and then the old and the new string of each edit.
FILES = {
    "crlf": (b"a\r\nb\r\n", ("a", "c\nd"), ("b", "e")),
    "mixed": (b"a\r\nb\nc\r\n", ("a", "d")),
    "bom": (b"\xef\xbb\xbfa\nb\n", ("b", "c")),
    "utf16": ("\ufeffa\nb\n".encode("utf-16-le"), ("b", "c"), ("a", "d")),
    "deleted": (b"a x\nb\nc\n", ("c", ""), (" x", "")),
    "dollar": (b"a\n\tb", ("b", "$& $1 $$  \nc")),
    "empty": (b"", ("", "a\n")),
    "large": (LARGE, ("row 7 ", "ROW 7 "), ("row 500 ", "ROW\n500 "), ("row 900 ", "")),
}


@pytest.fixture
def on_disk():
    """Each file's bytes after each of its edits."""
    return {name: [] for name in FILES}


@pytest.fixture
def scripts(project, on_disk):
    def look_at(name):
        def step(_):
            on_disk[name].append((project / name).read_bytes())
            return {"command": "true"}

        return step

    steps = []
    for name, (_, *edits) in FILES.items():
        path = str(project / name)
        steps.append(("Read", {"file_path": path}))
        for old, new in edits:
            steps += [("Edit", {"file_path": path, "old_string": old, "new_string": new}), ("Bash", look_at(name))]
    return {"edit": steps}


def test_each_edit_of_each_form_of_file(world, api, claude, on_disk):
    api.more_usage = {"cache_read_input_tokens": 1}
    claude.environment["CLAUDE_CODE_ENABLE_SDK_FILE_CHECKPOINTING"] = "1"  # With `-p`, it makes none by default.
    for name, (data, *_) in FILES.items():
        (claude.project / name).write_bytes(data)
    session = claude.ask("PLAY:edit", "--allowedTools", "Edit,Bash")
    claude.ask("PLAY:next", "--resume", session)
    world.sync()
    printed = {
        name: [
            world.cli("edits", claude.project / name, "--print", number).stdout_bytes
            for number in range(1, len(edits) + 1)
        ]
        for name, (_, *edits) in FILES.items()
    }
    assert printed == on_disk
