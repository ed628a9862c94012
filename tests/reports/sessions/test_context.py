import pytest

from tailer import database
from tailer.reports.sessions.context import current_context
from tests.support.records import FORK, OTHER, SESSION, assistant, compaction, copied, live_leaf, record, tokens, user

TALK = [
    user("u1"),
    assistant("a1", parent="u1", t=1, usage=tokens(1000, 1)),
    user("u2", parent="a1", t=2),
    assistant("a2", parent="u2", t=3, usage=tokens(2000, 1)),
]
REWIND = live_leaf("00000000-0000-0000-0000-000000000000")
ANEW = [user("u3", t=4), REWIND, assistant("a3", parent="u3", t=5, usage=tokens(300, 1))]
COMPACTED = compaction("c", "a2", t=4, postTokens=90)
CASES = {
    "a new prompt": ([user("u3", parent="a2", t=4)], 2000),
    "a compaction": ([COMPACTED], 90),
    "a compaction of unknown size": ([compaction("c", "a2", t=4)], None),
    "a reply after a compaction": ([COMPACTED, assistant("a3", parent="c", t=5, usage=tokens(300, 1))], 300),
    "a rewound compaction": ([COMPACTED, user("u3", parent="a1", t=5)], 1000),
    "a microcompaction": ([record("system", "m", "a2", subtype="microcompact_boundary")], 2000),
    "a rewind to the second prompt": ([user("u3", parent="a1", t=4), REWIND], 1000),
    "a rewind to the first prompt": (ANEW[:2], None),
    "a rewind with no prompt yet": ([REWIND], None),
    "a reply after a rewind": (ANEW, 300),
    "a second rewind to the first prompt": ([*ANEW, user("u4", t=6), REWIND], None),
}


@pytest.mark.parametrize("case", CASES)
def test_the_context_after(world, case):
    records, size = CASES[case]
    world.load(*TALK, *records)
    with database.reading(world.db) as db:
        assert current_context(db, SESSION) == ("claude-opus-4-7", size)


def test_a_new_fork_does_not_take_the_size_of_a_compaction_long_ago(world):
    records = [*TALK, *CASES["a reply after a compaction"][0]]
    world.load(*records)
    world.load(*copied(*records), name=FORK)
    with database.reading(world.db) as db:
        assert current_context(db, OTHER).tokens is None
