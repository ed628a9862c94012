"""The profile and `blame` agree with what the real client sent and wrote."""

import pytest

ROWS = "".join(f"row {n:03} has beans, peas and leeks, and is watered on each day but Sunday.\n" for n in range(500))


@pytest.fixture
def scripts(project):
    path = str(project / "rows.txt")
    edit = {"file_path": path, "old_string": "row 007 has beans", "new_string": "row 007 has kale"}
    return {"look": [("Read", {"file_path": path}), ("Bash", {"command": "cd . && git status"}), ("Edit", edit)]}


def test_a_file_of_known_size_and_a_line_of_it(world, api, claude, project):
    api.bills_by_size = True
    (project / "rows.txt").write_text(ROWS)
    session = claude.ask("PLAY:look", "--allowedTools", "Edit,Bash")
    world.sync()
    rows = {row["subject"]: row for row in world.json("profile", session)}
    assert 1 < rows[f"Read {project}/rows.txt"]["tokens"] / (len(ROWS) / 4) < 1.15  # The client numbers the lines.
    assert rows["Bash git status"]["tokens"] < 200
    written = [(row["line"], row["prompt"]) for row in world.json("blame", project / "rows.txt") if row["session_id"]]
    assert written == [(8, "PLAY:look")]
