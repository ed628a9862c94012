"""The database is deleted, moved or replaced under a writer whose WAL is not empty."""

import errno
import shutil
import sqlite3
import sys
from contextlib import ExitStack, closing, contextmanager
from subprocess import PIPE, Popen

import pytest

from tailer import database
from tailer.store import guard
from tailer.store.connection import copy_into, open_temporary_copy
from tailer.store.guard import Guard, Replaced
from tailer.store.writer import Writer
from tests.support.records import MAIN, SESSION, jsonl, user
from tests.support.world import catch_up, is_private

MANY = [user(f"p{n}", f"word{n} " * 50) for n in range(300)]


def needing_posix(value):
    return pytest.param(value, marks=pytest.mark.posix("exact file times, or moving a file that is open"))


@contextmanager
def under_a_writer(world):
    """Run a block that changes the file, and check that the writer refuses its next write."""
    world.load(user("u"))
    world.cli("backup", world.folder / "backup.db")
    world.append(MAIN, jsonl(*MANY))
    with world.ingesting() as ingester:
        catch_up(ingester)
        assert world.wal.stat().st_size
        yield ingester._writer
        world.append(MAIN, jsonl(user("late")))
        ingester.rescan()
        with pytest.raises(Replaced):
            ingester.step()


@contextmanager
def client_in_another_process(world):
    script = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); print(*db.execute('PRAGMA page_count')); input()"
    with Popen([sys.executable, "-uc", script, world.db], stdin=PIPE, stdout=PIPE) as client:
        client.stdout.readline()
        yield
        client.communicate(b"\n")


def kept_wals(world):
    return sorted(world.folder.glob("store.db-wal.old*"))


def copy_the_backup_over(world):
    """Overwrite the database and return the backup's bytes. The old file stays as `previous.db`, without its WAL."""
    shutil.copyfile(world.db, world.folder / "previous.db")
    shutil.copyfile(world.folder / "backup.db", world.db)
    return world.db.read_bytes()


def nodes_of_the_previous_file(world, kept):
    kept.rename(world.folder / "previous.db-wal")
    with closing(sqlite3.connect(world.folder / "previous.db")) as previous:
        return previous.execute("SELECT count(*) FROM nodes").fetchone()[0]


@pytest.mark.parametrize("put", [shutil.move, shutil.copyfile], ids=["mv", "cp"])
def test_a_backup_put_in_its_place_is_left_untouched(world, put):
    with under_a_writer(world):
        backup = (world.folder / "backup.db").read_bytes()
        put(world.folder / "backup.db", world.db)
    assert (world.db.read_bytes() == backup, world.wal.exists()) == (True, False)
    world.sync()
    assert len(world.uuids()) == 302
    world.cli("verify")


@pytest.mark.posix("moving or deleting a file that is open")
def test_a_file_that_was_moved_gets_its_last_commits(world):
    with under_a_writer(world):
        world.db = world.db.rename(world.folder / "moved.db")
    assert (len(world.uuids()), world.wal.exists()) == (301, False)
    world.cli("verify")


@pytest.mark.posix("moving or deleting a file that is open")
def test_a_wal_that_a_reader_holds_is_set_aside_for_the_moved_file(world, monkeypatch):
    monkeypatch.setattr("tailer.store.writer.CHECKPOINT_TRIES", 1)
    with ExitStack() as clients, under_a_writer(world):
        clients.enter_context(closing(world.connect())).executescript("BEGIN; SELECT * FROM nodes")
        world.db = world.db.rename(world.folder / "moved.db")
    assert not world.wal.exists()
    (world.folder / "store.db-wal.old").rename(world.folder / "moved.db-wal")
    assert len(world.uuids()) == 301


@pytest.mark.posix("moving or deleting a file that is open")
def test_a_deleted_file_leaves_no_wal_under_its_name(world):
    with under_a_writer(world):
        world.db.unlink()
    assert not world.wal.exists()


@pytest.mark.parametrize("change", [needing_posix("touch"), "checkpoint", needing_posix("delete the WAL")])
def test_a_harmless_outside_change_loses_no_commit(world, change):
    with under_a_writer(world):
        if change == "touch":
            world.db.touch()
        elif change == "checkpoint":
            with closing(sqlite3.connect(world.db)) as client:
                client.execute("PRAGMA wal_checkpoint").fetchall()
        else:
            world.wal.unlink()
    assert len(world.uuids()) == 301
    world.cli("verify")


@pytest.mark.parametrize("has_room", [True, needing_posix(False)])
def test_the_wal_of_an_overwritten_file_is_kept_and_named(world, caplog, monkeypatch, has_room):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with under_a_writer(world):
        backup = copy_the_backup_over(world)
        if not has_room:
            monkeypatch.setattr(shutil, "copyfileobj", no_room)
    (kept,) = kept_wals(world)
    assert f"kept in {kept};" in caplog.text
    assert (world.db.read_bytes() == backup, is_private(kept)) == (True, True)
    assert nodes_of_the_previous_file(world, kept) == 301


def test_a_wal_that_was_kept_earlier_stays(world):
    (world.folder / "store.db-wal.old").write_bytes(b"earlier commits")
    with under_a_writer(world):
        copy_the_backup_over(world)
    earlier, later = kept_wals(world)
    assert (earlier.read_bytes(), nodes_of_the_previous_file(world, later)) == (b"earlier commits", 301)


@pytest.mark.posix("moving or deleting a file that is open")
def test_a_wrong_guess_destroys_no_commit(world, monkeypatch):
    with under_a_writer(world):
        world.db.touch()
        monkeypatch.setattr(Guard, "is_overwritten", lambda _: True)
    (kept,) = kept_wals(world)
    kept.rename(world.wal)
    assert len(world.uuids()) == 301
    world.cli("verify")


def test_a_client_that_closes_last_writes_no_old_wal_into_a_copy(world):
    with ExitStack() as clients, under_a_writer(world):
        clients.enter_context(closing(sqlite3.connect(world.db))).execute("SELECT * FROM nodes").fetchall()
        backup = copy_the_backup_over(world)
    assert world.db.read_bytes() == backup


@pytest.mark.posix("moving or deleting a file that is open")
def test_a_copy_is_left_untouched_if_the_wal_was_deleted_first(world):
    with under_a_writer(world):
        world.wal.unlink()
        (world.folder / "store.db-shm").unlink()
        backup = copy_the_backup_over(world)
    assert world.db.read_bytes() == backup


@pytest.mark.parametrize("written", [0, 50, 8192])
def test_a_copy_that_is_still_under_way_is_left_untouched(world, written):
    with under_a_writer(world):
        begun = (world.folder / "backup.db").read_bytes()[:written]
        world.db.write_bytes(begun)
    assert (world.db.read_bytes() == begun, len(kept_wals(world))) == (True, 1)


def test_a_copy_is_left_untouched_after_a_clients_write(world):
    world.load(user("u"))
    world.cli("backup", world.folder / "backup.db")
    with database.writing(world.db, "sync"):
        world.tamper("ANALYZE")
        backup = copy_the_backup_over(world)
    assert (world.db.read_bytes() == backup, len(kept_wals(world))) == (True, 1)


def test_a_backup_is_left_untouched_while_a_forget_is_still_in_the_wal(world, monkeypatch):
    monkeypatch.setattr("tailer.store.writer.CHECKPOINT_TRIES", 1)
    world.load(*MANY)
    world.cli("backup", world.folder / "backup.db")
    with closing(world.connect()) as client:
        client.executescript("BEGIN; SELECT * FROM nodes")
        world.cli("forget", SESSION, "--yes", status=1)
        with database.writing(world.db, "sync"):
            client.close()
            copy_the_backup_over(world)
    assert (len(world.uuids()), len(kept_wals(world))) == (300, 1)


@pytest.mark.parametrize("is_replaced", [True, False], ids=["cp and mv", "mv to another disk"])
@pytest.mark.posix("moving or deleting a file that is open")
def test_a_file_that_was_copied_and_then_deleted_can_get_its_last_commits(world, is_replaced):
    with under_a_writer(world):
        shutil.copyfile(world.db, world.folder / "previous.db")
        world.db.unlink()
        if is_replaced:
            (world.folder / "backup.db").rename(world.db)
    (kept,) = kept_wals(world)
    assert nodes_of_the_previous_file(world, kept) == 301


def test_no_checkpoint_and_no_rewrite_begins_on_a_copy(world):
    world.load(user("u"))
    world.cli("backup", world.folder / "backup.db")
    with database.writing(world.db, "sync") as writer, closing(sqlite3.connect(":memory:")) as copy:
        writer.db.backup(copy)
        writer.overwrite_with(copy)
        backup = copy_the_backup_over(world)
        with pytest.raises(Replaced):
            writer.overwrite_with(copy)
        with pytest.raises(Replaced):
            writer.truncate_wal()
    assert world.db.read_bytes() == backup


def test_a_copy_during_a_checkpoint_is_not_taken_for_its_work(world, monkeypatch):
    def waits_for_a_reader(writer, mode):
        copy_the_backup_over(world)
        return False

    with under_a_writer(world) as writer, monkeypatch.context() as patch:
        patch.setattr(Writer, "_checkpoint", waits_for_a_reader)
        writer.truncate_wal()
    assert world.db.read_bytes() == (world.folder / "backup.db").read_bytes()


def test_a_checkpoint_is_not_taken_for_a_copy_where_file_times_are_coarse(world, monkeypatch):
    def without_time(path, original=guard.state_of):
        return (state := original(path)) and state._replace(modified_ns=0)

    monkeypatch.setattr(guard, "state_of", without_time)
    world.load(user("u"))
    with database.writing(world.db, "sync") as writer:
        rewrite_with_a_new_size(writer, "CREATE TABLE padding AS SELECT zeroblob(1000000)")
        assert writer.truncate_wal()
        writer.check_file()


def test_a_reader_keeps_its_lock_when_a_writer_of_the_same_process_closes(world, spawn):
    world.load(user("u"))
    with closing(world.connect()) as reader:
        reader.execute("SELECT * FROM nodes").fetchall()
        world.sync()
        world.append(MAIN, jsonl(user("v")))
        assert spawn("sync").wait() == 0
        assert world.wal.exists()  # SQLite deletes it if no other process has a lock.


@pytest.mark.parametrize("put", [shutil.move, shutil.copyfile], ids=["mv", "cp"])
def test_a_transaction_is_not_committed_if_the_file_was_replaced_meanwhile(world, put):
    world.load(user("u"))
    world.cli("backup", world.folder / "backup.db")
    backup = (world.folder / "backup.db").read_bytes()
    with database.writing(world.db, "sync") as writer:
        writer.db.execute("PRAGMA cache_size = 1")  # As in a large transaction, pages reach the WAL before the commit.
        with pytest.raises(Replaced), writer.transaction():
            writer.db.execute("UPDATE node_rows SET text = zeroblob(1000000) || 'late'")
            assert world.wal.stat().st_size
            put(world.folder / "backup.db", world.db)
    assert world.db.read_bytes() == backup


def rewrite_with_a_new_size(writer, change):
    """Make a commit that changes the schema version and the size, as `rebuild` does."""
    with writer.temporary_copy() as path:
        copy_into(writer.db, path)
        with closing(open_temporary_copy(path)) as copy:
            copy.executescript(f"{change}; VACUUM")
            writer.overwrite_with(copy)


@pytest.mark.slow
@pytest.mark.parametrize(
    "change", ["DROP TABLE padding", "INSERT INTO padding SELECT * FROM padding"], ids=["shrinks", "grows"]
)
@pytest.mark.parametrize(
    "sql",
    [
        "PRAGMA wal_checkpoint(PASSIVE)",
        "PRAGMA wal_checkpoint(TRUNCATE)",
        "CREATE INDEX mine ON node_rows (kind); PRAGMA wal_checkpoint(PASSIVE)",
        "VACUUM; PRAGMA wal_checkpoint(PASSIVE)",
    ],
)
def test_a_clients_checkpoint_is_not_taken_for_a_copy(world, change, sql):
    world.load(user("u"))
    world.tamper("CREATE TABLE padding AS SELECT zeroblob(1000000)")
    with closing(sqlite3.connect(world.db)) as client:
        with database.writing(world.db, "rebuild") as writer:
            rewrite_with_a_new_size(writer, change)
            client.executescript(sql)
        world.load(user("u"), user("v"))
        assert (client.execute("SELECT count(*) FROM nodes").fetchall(), kept_wals(world)) == ([(2,)], [])


def test_a_checkpoint_that_stopped_half_way_is_not_taken_for_a_copy(world):
    world.load(user("u"))
    with database.writing(world.db, "rebuild") as writer:
        rewrite_with_a_new_size(writer, "CREATE TABLE padding AS SELECT zeroblob(1000000)")
        with closing(world.connect()) as client, world.db.open("r+b") as file:
            file.write(client.serialize()[: 10 * 8192])  # The first page now counts pages that the file lacks.
    assert (kept_wals(world), world.uuids(), world.value("PRAGMA integrity_check")) == ([], ["u"], "ok")


def test_a_clients_checkpoint_of_an_earlier_writers_commits_is_not_taken_for_a_copy(world):
    world.load(user("u"))
    with closing(sqlite3.connect(world.db)) as client:
        client.executescript("BEGIN; SELECT * FROM nodes")  # It keeps the rebuild in the WAL.
        world.rebuild()
        client.rollback()
        with database.writing(world.db, "sync"):
            client.executescript("PRAGMA wal_checkpoint(PASSIVE)")
        assert (client.execute("SELECT count(*) FROM nodes").fetchall(), kept_wals(world)) == ([(1,)], [])


def test_a_clients_checkpoint_of_its_own_earlier_write_is_not_taken_for_a_copy(world):
    world.load(user("u"))
    with closing(sqlite3.connect(world.db)) as client, database.writing(world.db, "sync") as writer:
        with closing(world.connect()) as reader:
            reader.executescript("BEGIN; SELECT * FROM nodes")
            client.executescript("CREATE INDEX mine ON node_rows (kind)")
            assert not writer.truncate_wal()
        client.executescript("PRAGMA wal_checkpoint(PASSIVE)")
    assert kept_wals(world) == []


@pytest.mark.slow
def test_a_larger_copy_opens_after_an_idle_writer_although_a_client_is_still_open(world):
    world.load(*MANY)
    shutil.copyfile(world.db, world.folder / "backup.db")
    world.cli("forget", SESSION, "--yes")
    with client_in_another_process(world):  # It keeps the -shm file, which has the previous size.
        with database.writing(world.db, "sync") as writer:
            with writer.transaction():
                writer.db.execute("UPDATE counters SET value = value + 1")
            writer.truncate_wal()
            copy_the_backup_over(world)
        assert (len(world.uuids()), kept_wals(world)) == (300, [])
