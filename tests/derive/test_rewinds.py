import random

import pytest

from tailer.derive.refresh import positions
from tests.support.records import MAIN, assistant, attached, command, compaction, jsonl, live_leaf, record, user
from tests.support.world import catch_up, refreshed_from_nothing

SAID = "SELECT uuid FROM conversation WHERE kind IN ('prompt', 'reply', 'command') ORDER BY position"
PLAN = "Implement the following plan:\n\nDig."


def turn(name, parent, opener=None):
    return [opener or user(name, parent=parent), assistant(name.upper(), parent=name)]


def slash(name, parent):
    return turn(name, parent, command(name, "review", parent=parent))


def local(name, parent, word="exit"):
    return user(name, f"<command-name>/{word}</command-name>", parent=parent)


FIRST = turn("a", None)
BOOKKEEPING = [attached("x", "prompt_snapshot", parent="A"), record("system", "y", "x", subtype="stop_hook_summary")]
CASES = {
    "bookkeeping before the old prompt": ([*FIRST, *BOOKKEEPING, *turn("b", "y"), *turn("c", "A")], "aAcC"),
    "bookkeeping before the new prompt": ([*FIRST, *turn("b", "A"), *BOOKKEEPING, *turn("c", "y")], "aAcC"),
    "the bookkeeping comes last": ([*FIRST, *turn("b", "y"), *turn("c", "A"), *BOOKKEEPING], "aAcC"),
    "twice": ([*FIRST, *turn("b", "A"), *turn("c", "A"), *BOOKKEEPING, *turn("d", "x")], "aAdD"),
    "the leaf lags behind": ([*FIRST, *turn("b", "A"), *turn("c", "A"), live_leaf("B")], "aAcC"),
    "to the first prompt": ([*FIRST, live_leaf("A"), *turn("b", None), live_leaf("B")], "bB"),
    "the leaf comes before its node": ([*FIRST, live_leaf("B"), *turn("b", None)], "bB"),
    "to the first prompt, under a hook": ([attached("h", "hook_success"), *turn("a", "h"), *turn("b", "h")], "bB"),
    "a command follows": ([*FIRST, *turn("b", "A"), *slash("c", "A")], "aAcC"),
    "a local command and a prompt follow": ([*FIRST, *turn("b", "A"), local("m", "A"), *turn("c", "m")], "aAmcC"),
    "a command is rewound": ([*FIRST, *slash("b", "A"), *turn("c", "A"), live_leaf("C")], "aAcC"),
    "a late parent makes a sibling": (
        [*FIRST, *turn("b", "h"), *turn("c", None), live_leaf("C"), attached("h", "hook_success")],
        "aAcC",
    ),
    # These are no rewinds.
    "a second root that no leaf names": ([*FIRST, live_leaf("A"), *turn("b", None)], "aAbB"),
    "an accepted plan": ([*FIRST, *turn("b", None, user("b", PLAN)), live_leaf("B")], "aAbB"),
    "a plan in other words": ([*FIRST, *turn("b", None, user("b", planContent="Dig.")), live_leaf("B")], "aAbB"),
    "a clear": ([*FIRST, local("m", None, "clear"), *turn("b", "m"), live_leaf("B")], "aAmbB"),
    "commands of an old version": ([*FIRST, *slash("b", "A"), *slash("c", "A")], "aAbBcC"),
    "an exit in another terminal": ([*FIRST, *turn("b", "A"), local("m", "A"), live_leaf("m")], "aAbBm"),
    "a local command beside a prompt": ([*FIRST, local("m", "A"), *turn("b", "A"), live_leaf("B")], "aAmbB"),
    "both branches go on": ([*FIRST, *turn("b", "A"), *turn("c", "A"), *turn("d", "B")], "aAbBcCdD"),
    "prompts that hang on a call's progress": (
        [
            assistant("call", {"type": "tool_use", "id": "c"}),
            record("progress", "p", "call"),
            *turn("a", "p"),
            record("progress", "q", "p"),
            *turn("b", "q"),
        ],
        "aAbB",
    ),
    "a loop of bookkeeping": ([attached("x", "date", "y"), attached("y", "date", "x"), *turn("a", "x")], "aA"),
}


@pytest.mark.slow
@pytest.mark.parametrize(("records", "expected"), CASES.values(), ids=CASES)
def test_line_by_line_and_at_once(world, records, expected):
    for end in range(len(records)):
        world.load(*records[: end + 1])
    assert "".join(world.column(SAID)) == expected
    before = world.answers()
    world.rebuild()
    assert world.answers() == before


def random_line(chance, number):
    """Its parent is most often the line before. It may be any other, even one that is yet to come."""
    name, other = f"n{number}", f"n{chance.randrange(number + 3)}"
    parent = chance.choice([f"n{number - 1}"] * 4 + [other, other, f"n{number - 3}", None])
    lines = [
        *[user(name, parent=parent), assistant(name, parent=parent)] * 3,
        command(name, "review", parent=parent),
        local(name, parent),
        attached(name, "date", parent),
        compaction(name, parent),
        live_leaf(other),
    ]
    return chance.choice(lines)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_each_append_gives_the_positions_that_the_whole_thread_does(world, seed):
    chance, order = random.Random(seed), "SELECT * FROM positions ORDER BY byte_offset"
    path = world.write(MAIN, b"")
    with world.ingesting() as reading:
        for number in range(0, 90, 2):
            world.append(MAIN, jsonl(random_line(chance, number), random_line(chance, number + 1)))
            reading.discovery.notice([str(path)])
            catch_up(reading)
            assert world.rows(order) == refreshed_from_nothing(world, order)


def test_parsing_a_file_again_reads_its_whole_thread_once_and_applies_the_rules(world, small_batches, monkeypatch):
    later = [line for n in range(30) for line in turn(f"t{n}", f"T{n - 1}" if n else "C")]
    world.load(*FIRST, *turn("b", "A"), *turn("c", "A"), *later)
    before = world.column(SAID)
    world.tamper("UPDATE positions SET is_rewound = 0; UPDATE generations SET parser_version = 1")
    reads, all_nodes = [], positions._Thread.all_nodes
    monkeypatch.setattr(positions._Thread, "all_nodes", lambda thread: reads.append(1) or all_nodes(thread))
    world.sync()
    assert (world.column(SAID), len(reads)) == (before, 1)
