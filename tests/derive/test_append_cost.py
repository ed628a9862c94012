"""One more turn takes as much work in a long session as in a short one. The work is counted, and never timed."""

from collections import Counter

import pytest

from tests.support import long_sessions
from tests.support.long_sessions import append_turns
from tests.support.world import World, catch_up

SHORT, LONG = 60, 600  # Turns. Both end at the same place in a bucket.
# Tool calls are looked for in one mebibyte of their file. That grows until the mebibyte is full, and no further.
BOUNDED_BY_A_SEGMENT = "INSERT INTO tool_sum_rows"


def sqlite_instructions_for_more_turns(world, shape, turns):
    append_turns(world.root, shape, range(turns))
    statement, counted = [""], Counter()
    with world.ingesting() as ingester:
        catch_up(ingester)
        ingester._db.set_trace_callback(lambda sql: statement.append(" ".join(sql.split())[:60]))
        ingester._db.set_progress_handler(lambda: counted.update(statement[-1:]), 1)
        for number in range(turns, turns + 3):
            ingester.discovery.notice(append_turns(world.root, shape, [number]))
            catch_up(ingester)
    assert world.value("SELECT count(*) FROM conversation WHERE uuid = ?", f"reply{turns + 2}") == 1
    return Counter({sql: count for sql, count in counted.items() if not sql.startswith(BOUNDED_BY_A_SEGMENT)})


@pytest.mark.slow
@pytest.mark.parametrize("shape", long_sessions.SHAPES)
def test_one_more_turn(tmp_path, shape):
    short, long = (sqlite_instructions_for_more_turns(World(tmp_path / str(n)), shape, n) for n in (SHORT, LONG))
    grown = (long - short).most_common(3)
    assert long.total() < 1.1 * short.total(), f"these statements take more instructions in a long session: {grown}"
