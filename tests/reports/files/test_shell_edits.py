"""A file that a shell command changed is an edit like any other, but its content is not known."""

import pytest

from tests.support.records import CWD, FORK, SESSION, renamed, shell_edit, tool, user

BEDS, SEEDS = f"{CWD}/beds.txt", f"{CWD}/seeds.txt"


@pytest.fixture(autouse=True)
def edited(world):
    written = tool("w", "Write", arguments={"file_path": BEDS, "content": "beans\n"})
    records = [user("u"), *written, *shell_edit("s", BEDS, "-beans", "+leeks", "+<b>kale", t=5, more=[SEEDS])]
    world.load(*records)
    world.load(*renamed(*records), name=FORK)


def test_each_file_has_one_row_and_its_session(world):
    query = "SELECT file_path, session_id, lines_added, lines_removed FROM file_edits WHERE name = 'Bash' ORDER BY 1"
    assert world.rows(query) == [(BEDS, SESSION, 2, 1), (SEEDS, SESSION, None, None)]
    assert [edit["name"] for edit in world.json("edits", BEDS)] == ["Write", "Bash"]
    assert [row["session_id"] for row in world.json("sessions", "--file", "seeds.txt")] == [SESSION]


def test_only_the_edit_before_it_can_be_printed(world):
    assert "as edit 1 left it" in world.cli("edits", BEDS).stdout
    assert "--print" not in world.cli("edits", SEEDS).stdout
    assert world.cli("edits", BEDS, "--print", "1").stdout == "beans\n"
    assert "for which it is known is 1" in world.cli("edits", BEDS, "--print", "2", status=1).stderr


@pytest.mark.parametrize("days", [None, 1])
def test_an_export_has_the_diff(world, days):
    world.sync(tool_text_days=days)
    assert "```diff\n @@ -4 +4,2 @@\n-beans\n+leeks\n+<b>kale\n```" in world.cli("export", SESSION, "--unmasked").stdout
    assert "<ins>+&lt;b&gt;kale</ins>" in world.cli("export", SESSION, "--unmasked", "--format", "html").stdout
