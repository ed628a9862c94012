import sqlite3
from contextlib import suppress

import pytest

from tailer import database
from tailer.derive.refresh import search
from tests.support.disk import small_disk
from tests.support.records import user


@pytest.mark.slow
def test_the_wal_can_be_emptied_wherever_the_search_indexes_ran_out_of_room(world):
    with small_disk(world.folder / "disk", 2**24) as disk:
        world.db = disk.folder / "store.db"
        world.load(*(user(f"u{n}", " ".join(f"収穫 w{n}x{m}" for m in range(200))) for n in range(100)))
        rooms, were_enough = range(2**14, 2**20, 2**15), []
        with database.writing(world.db, "forget") as writer:
            writer.db.execute("PRAGMA cache_size = 10")  # As with a large index, pages reach the WAL before the end.
            for room in rooms:
                disk.fill(leaving=room)
                with suppress(sqlite3.OperationalError):
                    with writer.transaction():
                        search.index_again(writer.db)
                    were_enough.append(room)
                disk.free()
                assert writer.truncate_wal()
    assert rooms[0] < were_enough[0] < rooms[-1]
