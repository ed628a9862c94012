"""After a power cut, the WAL may end at any frame."""

import random

import pytest

from tests.support.machines import lose_both_copies
from tests.support.parsers import older_parser
from tests.support.records import FORK, MAIN, OTHER, SESSION, answer, assistant, jsonl, replayed, tokens, use
from tests.support.world import catch_up

pytestmark = pytest.mark.slow

WAL_HEADER, FRAME_HEADER = 32, 24


def exchange(n):
    return assistant(f"a{n}", use(f"c{n}"), usage=tokens(1, n)), answer(f"r{n}", f"c{n}")


def test_a_wal_cut_at_any_frame_loses_and_doubles_nothing_after_the_next_sync(world, small_batches):
    with older_parser():
        world.load(*(record for n in range(20) for record in exchange(n)))
    world.append(MAIN, jsonl(*(record for n in range(20, 60) for record in exchange(n))))
    world.write(FORK, jsonl(*replayed(*(record for n in range(50, 70) for record in exchange(n)))))
    with world.ingesting() as ingester:  # A backfill and an upgrade, none of which has left the WAL.
        catch_up(ingester)
        frame = FRAME_HEADER + world.value("PRAGMA page_size")
        file, wal = world.db.read_bytes(), world.wal.read_bytes()

    chance, survivors = random.Random(5), set()
    for frames in chance.sample(range(len(wal) // frame), 25):
        lose_both_copies(world)
        world.db.write_bytes(file)
        world.wal.write_bytes(wal[: WAL_HEADER + frames * frame + chance.choice([0, frame // 2])])
        survivors.add(len(world.uuids()))
        world.sync()
        assert world.rows("SELECT count(*), sum(output_tokens) FROM token_usage") == [(70, sum(range(70)))]
        assert (len(world.uuids()), world.value("SELECT count(result) FROM tool_calls")) == (160, 70)
        assert world.restored(SESSION) | world.restored(OTHER) == {
            n: (world.root / n).read_bytes() for n in (MAIN, FORK)
        }
        world.cli("verify")
    assert len(survivors) > 5
