"""Each line leads to the edit that wrote it, or to none."""

from itertools import pairwise

import pytest

from tests.support.beside import called, edited, wrote
from tests.support.records import shell_edit, tool, user
from tests.support.repositories import SHOP, repository, session_in, worktree

SUM, TAX, HAND = (
    "subtotal = sum(prices_in_basket)\n",
    "tax = round_half_up(subtotal * RATE)\n",
    "print('by a person')\n",
)


@pytest.fixture
def till(world):
    return repository(world.folder / "shop", SHOP) / "till.py"


def writers(world, till, content, *records, **settings):
    till.write_bytes(content if isinstance(content, bytes) else content.encode())
    session_in(world, till.parent, "s", *records)
    world.sync(**settings)
    return [row["tool_use_id"] for row in world.json("blame", till)]


def patch(*lines):
    return [
        {"oldStart": 1, "oldLines": 1, "newStart": 1, "newLines": 1, "lines": [line.rstrip("\n") for line in lines]}
    ]


@pytest.mark.parametrize("days", [None, 0])
@pytest.mark.parametrize(
    "encoded", [str.encode, lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le")]
)
def test_a_quoted_line_stays_with_its_writer(world, till, days, encoded):
    records = *wrote("w", 10, SUM, path=str(till)), *edited("e", 20, SUM, SUM + TAX, path=str(till))
    assert writers(world, till, encoded(SUM + TAX + HAND), *records, tool_text_days=days) == ["w", "e", None]


def test_short_lines_go_by_their_neighbours(world, till):
    records = *wrote("w", 10, f"{SUM}}}\n\n", path=str(till)), *edited("e", 20, "", f"{TAX}}}\n", path=str(till))
    assert writers(world, till, f"{SUM}}}\n\n{HAND}}}\n{TAX}}}\n", *records) == ["w", "w", "w", None, None, "e", "e"]


def test_a_short_or_repeated_line_alone_is_left_blank(world, till):
    records = *edited("e", 10, "a", "x = 1", path=str(till)), *edited("f", 20, "b", TAX, path=str(till))
    assert writers(world, till, f"x = 1\n{TAX}{HAND}{TAX}", *records) == [None] * 4


def test_a_change_within_a_line_is_found_by_the_patch(world, till):
    changed = TAX.replace("up", "even")
    edit = edited("e", 20, "up", "even", patch=patch(f" {SUM}", f"-{TAX}", f"+{changed}"), path=str(till))
    assert writers(world, till, SUM + changed, *wrote("w", 10, SUM + TAX, path=str(till)), *edit) == ["w", "e"]


@pytest.mark.parametrize(
    ("details", "output", "expected"),
    [
        ({"type": "update", "originalFile": HAND}, "", [None, "w"]),
        ({}, "The file has been updated.", [None, None]),
        ({}, "File created successfully", ["w", "w"]),
    ],
)
def test_writing_a_whole_file_takes_only_what_is_known_to_be_new(world, till, details, output, expected):
    arguments = {"file_path": str(till), "content": HAND + TAX}
    write = tool("w", "Write", output=output, arguments=arguments, toolUseResult=details)
    assert writers(world, till, HAND + TAX, *write) == expected


def test_a_notebook_edit_takes_only_what_it_changed(world, till):
    details = {"original_file": HAND + SUM, "updated_file": HAND + TAX}
    edit = called("n", 10, "NotebookEdit", {"notebook_path": str(till)}, details)
    assert writers(world, till, HAND + TAX, *edit) == [None, "n"]


def test_a_line_that_a_person_made_longer_is_not_claudes(world, till):
    longer = TAX.replace("\n", " - discount\n")
    assert writers(world, till, SUM + longer, *wrote("w", 10, SUM + TAX, path=str(till))) == ["w", None]


@pytest.mark.parametrize(
    ("added", "was_here", "writer"),
    [(TAX, False, "there"), (TAX, True, None), (TAX + "def a_copy_with_a_name_of_its_own(and_more):\n", False, None)],
)
def test_another_worktree_takes_no_line_that_it_only_copied(world, till, added, was_here, writer):
    tax = worktree(till.parent, world.folder / "tax")
    session_in(world, tax, "t", *edited("there", 30, "pass\n", added, path=f"{tax}/till.py"))
    here = edited("here", 10, "pass\n", SUM, original=f"pass\n{TAX}" if was_here else None, path=str(till))
    assert writers(world, till, SUM + TAX, *here) == ["here", writer]


def test_a_shell_command_writes_and_a_failed_edit_does_not(world, till):
    arguments = {"file_path": str(till), "old_string": "a", "new_string": HAND}
    records = (
        *shell_edit("sh", str(till), f"+{TAX[:-1]}", t=10),
        *tool("f", "Edit", failed=True, t=20, arguments=arguments),
    )
    assert writers(world, till, TAX + HAND, *records) == ["sh", None]


def test_it_follows_worktrees_but_not_other_projects(world, till):
    tax, other = worktree(till.parent, world.folder / "tax"), repository(world.folder / "other")
    session_in(world, tax, "t", user("p", "round the tax", t=29), *wrote("w", 30, SUM + TAX, path=f"{tax}/till.py"))
    session_in(world, other, "o", *wrote("o", 40, HAND, path=f"{other}/till.py"))
    assert writers(world, till, SUM + TAX + HAND, *wrote("own", 10, SUM, path=str(till))) == ["own", "w", None]
    (row,) = world.json("blame", f"{till}:2")
    assert (row["line"], row["text"], row["session_id"], row["prompt"]) == (2, TAX[:-1], "t", "round the tax")
    printed = world.cli("blame", f"{till}:2-9").stdout.splitlines()
    assert printed[:2] == [f"[1] 2 │ {TAX[:-1]}", f"    3 │ {HAND[:-1]}"] and printed[3].endswith("t · round the tax")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("gone", "cannot read"), ("till.py:2", "only 1 line"), ("till.py:0", "from 1"), ("data", "not a text")],
)
def test_what_cannot_be_blamed_is_refused(world, till, name, cause):
    till.with_name("data").write_bytes(b"\0")
    assert writers(world, till, HAND) == [None]
    assert cause in world.cli("blame", till.parent / name, status=1).stderr


def test_a_merged_line_is_traced_after_most_of_its_edit_was_revised(world, till):
    tax, draft = (
        worktree(till.parent, world.folder / "tax"),
        "# a first try, which is longer than the other line\n",
    )
    first = edited("first", 10, "pass\n", TAX + draft, path=f"{tax}/till.py")
    session_in(world, tax, "t", *first, *edited("then", 20, draft, SUM, path=f"{tax}/till.py"))
    assert writers(world, till, TAX + SUM) == ["first", "then"]


@pytest.mark.parametrize(("first_writer", "expected"), [("Claude", ["w", "new"]), ("a person", [None, "new"])])
def test_a_rewound_edit_takes_no_line_that_was_there_before(world, till, first_writer, expected):
    path = str(till)
    start = wrote("w", 10, SUM, path=path) if first_writer == "Claude" else tool("w", t=10)
    undone = [
        user("try", parent=start[-1]["uuid"], t=15),
        *edited("out", 20, SUM, HAND, original=SUM, path=path),
        *edited("in", 30, HAND, SUM, original=HAND, path=path),
        *edited("new", 40, SUM, SUM + TAX, original=SUM, path=path),
    ]
    for before, record in pairwise(undone):
        record["parentUuid"] = before["uuid"]
    again = user("again", parent=start[-1]["uuid"], t=50)
    assert writers(world, till, SUM + TAX, *start, *undone, again) == expected
