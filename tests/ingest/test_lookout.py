from concurrent.futures import ThreadPoolExecutor

from tailer.ingest import lookout
from tailer.store import lock, side_files
from tests.support.world import until


async def test_a_waiting_command_is_seen_by_every_call_and_leaves_no_bell(world):
    def write():
        with lock.as_writer(world.db, "sync"):
            pass

    watching = lookout.Lookout(world.db, [])
    with ThreadPoolExecutor(1) as thread, lock.as_writer(world.db, lock.DAEMON):
        assert not any(watching.has_news() for _ in range(10))
        thread.submit(write)
        await until(watching.has_news)
        assert all(watching.has_news() for _ in range(10))
    assert not side_files.path_of(world.db, side_files.BELL).exists()


def test_a_changed_file_is_news_once_within_a_few_calls(world):
    watching = lookout.Lookout(world.db, [str(world.quota_file)])
    assert not watching.has_news()
    world.quota_file.write_text("{}")
    assert [watching.has_news() for _ in range(2 * (lookout.QUICK_CHECKS + 1))].count(True) == 1
