"""`tailer edits`: the list, the path, and when a file's content counts as known."""

import pytest

from tests.support.beside import BEDS, called, delta, edited, snapshot, wrote
from tests.support.records import (
    AGENT,
    CWD,
    FORK,
    OTHER,
    SESSION,
    attached,
    compaction,
    copied,
    cost_snapshot,
    hook,
    jsonl,
    used,
    user,
)

U = user("u", "Plan the beds")


def printed(world, number, path=BEDS):
    return world.cli("edits", path, "--print", number).stdout_bytes


def known(world):
    """The file after each edit, or None where that is not known."""
    results = [world.cli("edits", BEDS, "--print", row["number"], status=None) for row in world.json("edits", BEDS)]
    assert all(result.exit_code == 0 or (result.exit_code, result.stdout) == (1, "") for result in results)
    return [None if result.exit_code else result.stdout_bytes for result in results]


def with_checkpoints(world, *records, **copies):
    for name, data in copies.items():
        world.write(f"../file-history/{SESSION}/{name}", data)
    world.load(U, *records)


def shell(t):
    return called(f"shell{t}", t, "Bash", {"command": "make"})


def test_it_lists_each_successful_edit_once_with_its_prompt(world):
    first = [U, *wrote("w", 10, "a\nb\n"), *edited("failed", 12, "x", "y", failed=True)]
    patch = [{"newStart": 1, "lines": ["-a", "+c", "+d", " b"]}]
    fork = [
        user("v", "Move the beans", t=20, sessionId=OTHER),
        *edited("e", 21, "a", "c", patch=patch, sessionId=OTHER),
    ]
    world.write(FORK, jsonl(*copied(*first), *fork))
    world.write(AGENT, jsonl(*called("s", 15, "Write", {"file_path": "beds.txt", "content": "s"}, agentId="scout")))
    world.load(*first, wrote("pending", 30, "p")[0], *wrote("elsewhere", 31, "e", path=f"{CWD}/flowerbeds.txt"))
    keys = ("number", "tool_use_id", "session_id", "agent_id", "prompt", "lines_added", "lines_removed")
    assert [tuple(map(row.get, keys)) for row in world.json("edits", BEDS)] == [
        (1, "w", SESSION, None, "Plan the beds", 2, 0),
        (2, "s", SESSION, "scout", "Plan the beds", None, None),
        (3, "e", OTHER, None, "Move the beans", 2, 1),
    ]
    assert "   3  2026-03-20 09:00  f02c0000  Edit   +2 -1  Move the beans" in world.cli("edits", BEDS).stdout


@pytest.mark.posix("symbolic links")
def test_a_path_may_be_relative_or_an_ending(world, monkeypatch):
    paths = [f"{world.folder}/a/beds.txt", "/b/a/beds.txt", "C:\\plot\\cafe\u0301", "/b/100%_[x].txt"]
    world.load(*(line for n, path in enumerate(paths) for line in wrote(f"w{n}", n, str(n), path=path)))
    (world.folder / "link").symlink_to(world.folder / "a")
    failure = world.cli("edits", "a/beds.txt", status=1).stderr
    assert "matches 2 files" in failure and paths[0] in failure and paths[1] in failure
    monkeypatch.chdir(world.root)
    names = ["../a/beds.txt", "../link/beds.txt", "c:\\plot\\caf\xe9"]
    assert [printed(world, 1, name) for name in names] == [b"0", b"0", b"2"]
    for ending, path in ("plot/caf\xe9", "C:/plot/caf\xe9"), ("100%_[x].txt", paths[3]):
        assert [edit["file_path"] for edit in world.json("edits", ending)] == [path]
        refusal = world.cli("edits", ending, "--print", 1, status=1)
        assert refusal.stdout == "" and f"if you mean {path}, give that path" in refusal.stderr
    assert world.json("edits", "./b/a/beds.txt") == []
    monkeypatch.chdir(world.folder)
    assert printed(world, 1, "a/beds.txt") == b"0"
    assert "files of that name: /b/a/beds.txt" in world.cli("edits", "/a/beds.txt", status=1).stderr
    assert [world.json("edits", name) for name in ("eds.txt", "", "/")] == [[], [], []]


@pytest.mark.parametrize(
    ("original", "old", "new", "everywhere", "after"),
    [
        ("a\nb\na\n", "a\nb", "$& \\1 \0", False, "$& \\1 \0\na\n"),
        ("a\nb\na", "a", "é", True, "é\nb\né"),
        ("a\nb\nc\n", "b", "", False, "a\nc\n"),
        ("a b c\n", " b", "", False, "a c\n"),
        ("", "", "new\n", False, "new\n"),
        ("\ufeffa\r\nb\r\n", "a", "c", False, "\ufeffc\r\nb\r\n"),
    ],
)
def test_an_edit_is_applied_as_claude_code_applies_it(world, original, old, new, everywhere, after):
    world.load(*edited("e", 1, old, new, original, everywhere))
    assert printed(world, 1) == after.encode()


def test_multi_edit_and_notebook_edit(world):
    changes = [{"old_string": "a", "new_string": "b"}, {"old_string": "b", "new_string": "c", "replace_all": True}]
    world.load(
        *called("m", 1, "MultiEdit", {"file_path": BEDS, "edits": changes}, {"originalFileContents": "ab"}),
        *called("n", 3, "NotebookEdit", {"notebook_path": BEDS}, {"updated_file": "{}"}),
        *called("old", 5, "NotebookEdit", {"notebook_path": BEDS}, {"new_source": "x"}),
        *called("odd", 7, "Edit", {"file_path": BEDS, "old_string": 5}, {"originalFile": "5", "structuredPatch": 5}),
    )
    assert known(world) == [b"cc", b"{}", None, None]


def test_a_result_that_disagrees_with_the_patch_is_not_known(world):
    patch = [{"newStart": 1, "lines": ["-  “a”", "+  “b”"]}]
    world.load(*edited("e", 1, "“a”", '"b"', "\t“a”\n", patch=patch), *edited("f", 3, "a", "b", "\t“a”\n", patch=patch))
    assert known(world) == [None, "\t“b”\n".encode()]


def test_an_earlier_edit_proves_nothing_and_the_nearest_known_one_is_named(world):
    world.load(
        *wrote("w", 1, "a"), *edited("b", 3, "a", "b"), *edited("c", 5, "b", "c"), *edited("d", 7, "c", "d", "c")
    )
    assert known(world) == [b"a", None, None, b"d"]
    failures = [world.cli("edits", BEDS, "--print", number, status=1).stderr for number in (2, 3, 0, 5)]
    assert [failure.split()[-1] for failure in failures] == ["1", "4", "4", "4"]
    assert "there is no edit 0" in failures[2]


IN_BETWEEN = {
    "a shell command": shell(12),
    "an unknown tool": called("m", 12, "mcp__files__format", {}),
    "a person's shell command": [user("s", "<bash-input>make</bash-input>", t=12)],
    "a hook": [hook("h", "PostToolUse", "format", 5, t=12)],
    "a change that the client noticed": [attached("n", "edited_text_file", t=12, filename=BEDS)],
    "an exit": [user("bye", t=12), cost_snapshot(used(1))],
    "a compaction": [compaction("c", t=12)],
    "a failed edit": edited("failed", 12, "a", "b", failed=True),
    "an edit with no result": wrote("pending", 12, "p")[:1],
}


@pytest.mark.parametrize("between", [None, *IN_BETWEEN])
@pytest.mark.parametrize("side", ["before", "after"])
def test_one_checkpoint_counts_only_if_nothing_lies_between(world, side, between):
    middle = IN_BETWEEN.get(between) or [*called("r", 12, "Read", {}), *wrote("other", 14, "o", path="/other")]
    if side == "before":
        with_checkpoints(world, delta(10, "v1"), *middle, *edited("e", 20, "a", "b"), v1=b"a z")
    else:
        with_checkpoints(world, *edited("e", 10, "a", "b"), *middle, snapshot(20, "v2"), v2=b"b z")
    assert known(world) == [None if between else b"b z"]


@pytest.mark.parametrize(
    ("last", "after"), [(b"1 2 3", [b"1 b c", b"1 2 c", b"1 2 3"]), (b"1 2 3 4", [b"1 b c", None, None])]
)
@pytest.mark.parametrize("has_shell", [False, True])
def test_two_checkpoints_prove_the_edits_that_lead_from_one_to_the_other(world, last, after, has_shell):
    edits = [*edited("a", 11, "a", "1"), *edited("b", 13, "b", "2"), *edited("c", 15, "c", "3")]
    with_checkpoints(world, delta(10, "v1"), *edits, *shell(17) * has_shell, snapshot(20, "v2"), v1=b"a b c", v2=last)
    assert known(world) == after


def test_a_checkpoint_of_another_file_or_from_after_a_rewind_or_a_missing_one_is_not_used(world):
    with_checkpoints(
        world,
        *(delta(1, "v1", path="plot/beds.txt"), *edited("a", 2, "a", "b"), snapshot(4, "v1"), *shell(5)),
        *(delta(7, "lost"), *edited("b", 8, "a", "c"), snapshot(10, None)),
        v1=b"a",
    )
    assert known(world) == [None, None]


@pytest.mark.parametrize(("following", "after"), [(b"b z y", None), (b"a z", b"b z")], ids=["unexplained", "rewound"])
def test_the_checkpoint_after_an_edit_can_contradict_the_one_before(world, following, after):
    with_checkpoints(world, delta(10, "v1"), *edited("e", 11, "a", "b"), snapshot(20, "v2"), v1=b"a z", v2=following)
    assert known(world) == [after]


@pytest.mark.parametrize(("new", "following"), [("", b"z"), ("b", b"a z")], ids=["a deletion", "rewound"])
def test_the_checkpoint_after_an_edit_has_to_show_it(world, new, following):
    with_checkpoints(world, *edited("e", 11, "a", new), snapshot(20, "v2"), v2=following)
    assert known(world) == [None]


def test_an_unexplained_change_may_have_come_after_the_edit(world):
    records = [delta(1, "v1"), *shell(2), *edited("e", 11, "a", "b"), snapshot(20, "v2")]
    with_checkpoints(world, *records, v1=b"a z", v2=b"b z and a line by hand")
    assert known(world) == [None]


@pytest.mark.parametrize(("checkpoint", "after"), [(snapshot(5, "v1"), None), (delta(10.5, "v1"), b"b z")])
def test_after_a_partial_read_only_the_checkpoint_of_the_call_itself_counts(world, checkpoint, after):
    arguments = {"file_path": BEDS, "old_string": "a", "new_string": "b"}
    with_checkpoints(
        world, checkpoint, *called("e", 10, "Edit", arguments, {"contentNotInModelContext": True}), v1=b"a z"
    )
    assert known(world) == [after]


def test_line_endings_that_changed_on_either_side_of_an_edit_are_not_known(world):
    records = [delta(1, "v1"), *shell(2), *edited("e", 4, "a", "b", "a\n"), *shell(6), snapshot(9, "v2")]
    with_checkpoints(world, *records, v1=b"a\r\n", v2=b"b\n")
    assert known(world) == [None]


@pytest.mark.posix("deleting the current folder")
def test_it_works_in_a_folder_that_was_deleted(world, monkeypatch):
    world.load(*wrote("w", 1, "a"))
    (gone := world.folder / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    assert (len(world.json("edits", "beds.txt")), printed(world, 1, BEDS)) == (1, b"a")


def test_an_edit_in_another_session_lies_between(world):
    world.write(FORK, jsonl(*wrote("w", 12, "a y", sessionId=OTHER)))
    with_checkpoints(world, delta(10, "v1"), *edited("e", 20, "a", "b"), v1=b"a z")
    assert known(world) == [b"a y", None]


@pytest.mark.parametrize(
    ("before", "original", "following", "after"),
    [
        (b"a\r\nb\r\n", "a\nb\n", None, b"c\r\nd\r\nb\r\n"),
        ("\ufeffa\n".encode("utf-16-le"), "\ufeffa\n", None, "\ufeffc\nd\n".encode("utf-16-le")),
        (b"a\r\nb\n", "a\nb\n", None, None),
        (b"a\r\nb\n", "a\nb\n", b"c\r\nd\r\nb\n", b"c\r\nd\r\nb\n"),
        (b"a\nb\n", "a\nb\n", b"c\r\nd\r\nb\r\n", b"c\nd\nb\n"),
    ],
    ids=["CRLF", "UTF-16", "mixed", "mixed, with a later checkpoint", "converted by the shell command"],
)
def test_checkpoints_give_the_encoding_and_the_line_endings(world, before, original, following, after):
    records = [delta(1, "v1"), *edited("e", 2, "a", "c\nd", original), *shell(4), snapshot(9, "v2")]
    with_checkpoints(world, *records, v1=before, **{"v2": following} if following else {})
    assert known(world) == [after]


def test_a_thinned_session_whose_transcript_is_gone_works_and_a_mask_is_refused(world):
    world.load(*wrote("w", 1, "key = made-up-key-of-plums\n"), *edited("e", 3, "a", "b", "a"))
    (world.root / world.value("SELECT path FROM files")).unlink()
    world.sync(tool_text_days=0)
    assert world.column("SELECT input FROM tool_calls") == [None, None]
    world.cli("redact", "--yes", input="made-up-key-of-plums")
    assert known(world) == [None, b"b"]
    assert "--with-masks" in world.cli("edits", BEDS, "--print", 1, status=1).stderr
    assert world.cli("edits", BEDS, "--print", 1, "--with-masks").stdout == f"key = {'*' * 20}\n"


def test_to_writes_a_new_file_whole_or_not_at_all(world):
    world.load(*wrote("w", 1, "a\r\n"), *edited("e", 3, "x", "y"))
    (mine := world.folder / "mine").write_text("mine")
    for number, target in (1, mine), (2, world.folder / "unknown"), (1, world.folder / "no/folder"):
        world.cli("edits", BEDS, "--print", number, "--to", target, status=1)
    world.cli("edits", BEDS, "--print", 1, "--to", world.folder / "new")
    written = {
        path.name: path.read_bytes() for path in world.folder.iterdir() if path.is_file() and "store" not in path.name
    }
    assert written == {"mine": b"mine", "new": b"a\r\n"}
    world.cli("edits", BEDS, "--to", world.folder / "other", status=2)


@pytest.mark.parametrize("typed", ["caf\xe9.txt", "cafe\u0301.txt"])
def test_either_spelling_of_an_accent_lists_an_edit_once(world, typed):
    world.load(*wrote("w", 1, "a", path="/plot/caf\xe9.txt"))
    assert [row["tool_use_id"] for row in world.json("edits", typed)] == ["w"]
