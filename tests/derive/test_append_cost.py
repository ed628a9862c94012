"""One more turn takes as much work in a long session as in a short one. The work is counted, and never timed."""

import pytest

from tests.support import long_sessions
from tests.support.long_sessions import append_turns
from tests.support.world import World, catch_up

SHORT, LONG = 60, 600  # Turns. Both end at the same place in a bucket.
# Tool calls are added up again for one mebibyte of their file. That grows until the mebibyte is full, and no further.
BOUNDED_BY_A_SPAN = "INSERT INTO tool_sum_rows"


def sqlite_instructions_for_more_turns(world, shape, turns):
    append_turns(world.root, shape, range(turns))
    statements, counted = [""], []
    with world.ingesting() as ingester:
        catch_up(ingester)
        ingester._db.set_trace_callback(statements.append)
        ingester._db.set_progress_handler(lambda: counted.append(BOUNDED_BY_A_SPAN not in statements[-1]), 1)
        for number in range(turns, turns + 3):
            ingester.notice(append_turns(world.root, shape, [number]))
            catch_up(ingester)
    assert world.value("SELECT count(*) FROM conversation WHERE uuid = ?", f"reply{turns + 2}") == 1
    return sum(counted)


@pytest.mark.slow
@pytest.mark.parametrize("shape", long_sessions.SHAPES)
def test_one_more_turn(tmp_path, shape):
    short, long = (sqlite_instructions_for_more_turns(World(tmp_path / str(n)), shape, n) for n in (SHORT, LONG))
    assert long < 1.1 * short
