import asyncio
import os
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing, suppress

import pytest

from tailer.store import connection
from tests.support.records import MAIN, SESSION, assistant, jsonl, user
from tests.support.world import catch_up, obey_permissions, until


@pytest.mark.slow
@pytest.mark.linux("a name that is not Unicode")
def test_a_backup_is_one_private_file_with_what_is_still_in_the_wal(world):
    world.write(MAIN, data := jsonl(user("u"), assistant("a")))
    (shelf := world.folder / os.fsdecode(b"it's a shelf\xe9")).mkdir()
    with world.ingesting() as ingester:
        catch_up(ingester)
        world.cli("backup", shelf / "copy.db")
    assert [(path.name, stat.S_IMODE(path.stat().st_mode)) for path in shelf.iterdir()] == [("copy.db", 0o600)]

    shelf.chmod(0o500)
    any_client = "import sqlite3; print(*sqlite3.connect('copy.db').execute('SELECT count(*) FROM nodes').fetchone())"
    printed = subprocess.check_output([sys.executable, "-c", any_client], cwd=shelf, preexec_fn=obey_permissions)
    shelf.chmod(0o700)
    assert printed == b"2\n"

    world.db = shelf / "copy.db"
    assert world.restored(SESSION) == {MAIN: data}
    world.load(user("u"), assistant("a"), user("v"))
    assert (world.uuids(), world.value("PRAGMA journal_mode")) == (["a", "u", "v"], "wal")


@pytest.mark.parametrize(
    ("name", "cause"), [("store.db", "exists"), ("projects", "exists"), ("no/copy.db", "cannot write")]
)
def test_a_bad_target_gets_one_line_and_overwrites_nothing(world, name, cause):
    world.load(user("u"))
    (line,) = world.cli("backup", world.folder / name, status=1).stderr.splitlines()
    assert (cause in line, world.uuids()) == (True, ["u"])


def test_a_backup_that_fails_leaves_nothing(world):
    world.load(user("u"))
    world.zero_page(world.root_page("node_rows"))
    assert "run `tailer rebuild`" in world.cli("backup", world.root / "copy.db", status=1).stderr
    assert [path.name for path in world.root.iterdir() if path.is_file()] == []


async def test_a_backup_that_is_put_back_waits_for_an_open_read(world, monkeypatch):
    def a_writer_waits():
        """Return whether a writer is waiting, which keeps new readers out."""
        with closing(sqlite3.connect(world.db, timeout=0)) as reader, suppress(sqlite3.OperationalError):
            return not reader.execute("PRAGMA schema_version")
        return True

    world.load(user("u"))
    world.cli("backup", copy := world.folder / "copy.db")
    world.db = copy
    monkeypatch.setattr(connection, "WRITER_WAIT_SECONDS", 0)
    with closing(sqlite3.connect(world.db)) as client:
        client.executescript("BEGIN; SELECT * FROM nodes")
        sync = asyncio.create_task(asyncio.to_thread(world.load, user("u"), user("v")))
        await until(lambda: sync.done() or a_writer_waits())
    await sync
    assert world.uuids() == ["u", "v"]


@pytest.mark.posix("Windows renames without a link")
def test_a_drive_without_hard_links_gets_a_backup_and_restored_files(world, monkeypatch):
    def refuse(*_):
        raise PermissionError

    world.load(user("u"))
    monkeypatch.setattr("os.link", refuse)
    world.cli("backup", world.folder / "copy.db")
    world.cli("verify", "--db", world.folder / "copy.db")
    assert list(world.restored("5e55").values()) == [next(world.root.rglob("*.jsonl")).read_bytes()]
