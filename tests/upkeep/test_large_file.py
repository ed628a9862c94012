"""Each upkeep command on a large database: under an open client, under the daemon, and while the disk fills."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tailer.derive import reparse, write
from tailer.ingest import backlog
from tailer.store import bulk
from tailer.store.archive import chunks
from tailer.store.connection import PAGE_SIZE, WAL_LIMIT, wal_size
from tailer.store.writer import Writer
from tailer.system import workers
from tests.support import large
from tests.support.disk import small_disk
from tests.support.machines import lose_both_copies
from tests.support.records import FOLDER, MAIN, OTHER, SESSION, jsonl, user
from tests.support.world import TAILER, World, contents, scratch_environment, until

pytestmark = pytest.mark.slow

FILES = large.files()
MASKED = {name: data.replace(large.SECRET.encode(), b"*" * len(large.SECRET)) for name, data in FILES.items()}
FRAMES_IN_A_WAL_INDEX_BLOCK = 4096
LITTLE_ROOM = 2**20  # So that a phase fails in its middle.

# What a client sees of the work: all requests, the tool results that have text, and those that have the secret.
PROGRESS = f"""
    SELECT (SELECT count(*) FROM token_usage), count(result), total(instr(result, '{large.SECRET}')) > 0
    FROM tool_calls"""
UNCHANGED = (large.REQUESTS + 1, large.REQUESTS, True)


class Upkeep:
    """A command, and what it must leave behind."""

    arguments, stdin = (), None
    progress, archive = UNCHANGED, FILES

    def __init__(self, world):
        self.world, self.target = world, world.folder / "target"

    def run(self, status=0):
        return self.world.cli(*self.arguments, input=self.stdin, status=status)

    def check(self):
        world = self.world
        assert (world.rows(PROGRESS), world.value("PRAGMA integrity_check")) == ([self.progress], "ok")
        restored = {}
        for session in world.column("SELECT session_id FROM sessions WHERE session_id IN (?, ?)", SESSION, OTHER):
            restored |= world.restored(session)
        assert differing(restored, self.archive) == []
        assert leftovers(world.db.parent) == []


class Rebuild(Upkeep):
    arguments = ("rebuild",)

    def __init__(self, world):
        super().__init__(world)
        world.tamper("INSERT INTO nodes_fts (nodes_fts) VALUES ('delete-all'); VACUUM")  # So the file has to grow.

    def check(self):
        super().check()
        assert self.world.value("SELECT count(*) FROM nodes_fts('xyzzy')") == large.REQUESTS


class Forget(Upkeep):
    arguments = ("forget", SESSION, "--yes")
    progress, archive = (1, 0, False), {name: data for name, data in FILES.items() if name != MAIN}

    def check(self):
        super().check()
        assert FILES[MAIN][-1000:-900] not in stored_bytes(self.world)


class Redact(Upkeep):
    arguments, stdin = ("redact", "--yes"), large.SECRET
    progress, archive = (large.REQUESTS + 1, large.REQUESTS, False), MASKED

    def check(self):
        super().check()
        assert large.SECRET.encode() not in stored_bytes(self.world)


class Thin(Upkeep):
    arguments = ("sync",)
    progress = (large.REQUESTS + 1, 0, False)

    def __init__(self, world):
        super().__init__(world)
        self.size_before = world.db.stat().st_size
        (config := world.folder / "config.toml").write_text("tool_text_days = 1")
        self.arguments += ("--config", config)

    def check(self):
        super().check()
        assert self.world.value("PRAGMA page_count") * PAGE_SIZE < self.size_before - len(FILES[MAIN]) / 2


class Recheck(Upkeep):
    arguments = ("sync", "--recheck")

    def __init__(self, world):
        super().__init__(world)
        world.tamper("UPDATE chunks SET data = x'' WHERE length(data) > 1500000; VACUUM")  # No repair fits.


class Backup(Upkeep):
    @property
    def arguments(self):
        return "backup", self.target

    def check(self):
        super().check()
        with closing(sqlite3.connect(self.target)) as copy:
            assert copy.execute(PROGRESS).fetchall() == [UNCHANGED]
            assert copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


class Restore(Upkeep):
    @property
    def arguments(self):
        return "restore", OTHER, "--to", self.target

    def check(self):
        super().check()
        assert differing(contents(self.target), Forget.archive) == []


class Verify(Upkeep):
    arguments = ("verify",)


EVERY_COMMAND = [Rebuild, Forget, Redact, Thin, Recheck, Backup, Restore, Verify]


def differing(found, expected):
    """Return only the names of the files that differ, because pytest would print all the bytes."""
    return [name for name in found | expected if found.get(name) != expected.get(name)]


def leftovers(folder):
    return [path for pattern in ("*.draft*", "*.old*", ".tailer-*") for path in folder.rglob(pattern)]


def before_first_call(monkeypatch, method, action):
    """Run the action just before the writer first calls that method."""
    original = getattr(Writer, method)

    def intercepted(*arguments):
        monkeypatch.setattr(Writer, method, original)
        action()
        return original(*arguments)

    monkeypatch.setattr(Writer, method, intercepted)


def stored_bytes(world):
    """Read the files in another process. Closing one in this process would drop the locks of the test's client."""
    cat = "import sys; sys.stdout.buffer.writelines(open(path, 'rb').read() for path in sys.argv[1:])"
    files = [path for path in world.db.parent.glob("store.db*") if path.is_file()]
    files = [path for path in files if path.suffix != ".db-shm"]  # Windows locks its bytes.
    return subprocess.check_output([sys.executable, "-c", cat, *files])


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("large"))
    for name, data in FILES.items():
        world.write(name, data)
    subprocess.run([*TAILER, *world.arguments("sync")], env=scratch_environment(world.folder), check=True)
    yield world
    shutil.rmtree(world.folder)


@pytest.fixture
def world(world, template):
    shutil.copytree(template.root, world.root, copy_function=os.link, dirs_exist_ok=True)
    shutil.copy(template.db, world.db)
    world.move_catalog_from(template.root)
    yield world
    shutil.rmtree(world.folder)  # pytest would keep gigabytes.


@pytest.fixture
def disk(world):
    with small_disk(world.folder / "disk", 6 * world.db.stat().st_size) as disk:
        yield disk


@pytest.fixture
def world_on_disk(world, disk):
    world.db = Path(shutil.move(world.db, disk.folder))
    return world


def test_the_file_is_past_every_threshold(world):
    saved_output = len(FILES[large.SAVED_OUTPUT])  # It is in each rewrite, whatever was erased.
    assert saved_output > max(WAL_LIMIT, FRAMES_IN_A_WAL_INDEX_BLOCK * PAGE_SIZE, workers.WORTH_A_WORKER)
    assert len(FILES[MAIN]) > max(backlog.BATCH, reparse.BATCH_BYTES, write.RANGE_BYTES, chunks.SMALL)
    assert min(world.column("SELECT count(*) FROM chunks GROUP BY generation_id ORDER BY 1 DESC LIMIT 2")) > 1
    assert world.value("SELECT count(*) FROM token_usage") > bulk.MOST_ROWS


@pytest.mark.parametrize("kind", EVERY_COMMAND)
def test_an_open_client_sees_the_result_and_what_comes_later(world, kind):
    upkeep = kind(world)
    with closing(world.connect()) as client:
        assert client.execute(PROGRESS).fetchall() == [UNCHANGED]
        upkeep.run()
        assert (client.execute(PROGRESS).fetchall(), wal_size(world.db)) == ([upkeep.progress], 0)
        upkeep.check()
        world.load(user("later", sessionId="live"), name=f"{FOLDER}/live.jsonl")
        assert client.execute("SELECT uuid FROM nodes WHERE session_id = 'live'").fetchall() == [("later",)]


@pytest.mark.parametrize("kind", [Rebuild, Forget, Redact, Thin, Recheck])
def test_a_client_keeps_its_snapshot_through_a_command_that_writes(world, kind, monkeypatch):
    monkeypatch.setattr("tailer.store.writer.CHECKPOINT_TRIES", 1)
    upkeep = kind(world)
    with closing(world.connect()) as client:
        client.executescript("BEGIN; SELECT * FROM sessions")
        upkeep.run(status=1 if kind in (Forget, Redact) else 0)  # Those two promise that the old pages are gone.
        assert client.execute(PROGRESS).fetchall() == [UNCHANGED]
        assert wal_size(world.db) > WAL_LIMIT
        client.rollback()
        world.cli(*upkeep.arguments if kind is Thin else ["sync"])
        assert (client.execute(PROGRESS).fetchall(), wal_size(world.db)) == ([upkeep.progress], 0)
    upkeep.check()


@pytest.mark.parametrize("kind", EVERY_COMMAND)
async def test_the_daemon_goes_on_after_each_command(world, spawn, kind):
    upkeep = kind(world)
    live = f"{FOLDER}/live.jsonl"
    world.write(live, jsonl(user("before", sessionId="live", timestamp="2999-01-01")))
    daemon = spawn("run", *upkeep.arguments[1:] if kind is Thin else [])  # Either of the two may do the thinning.
    await until(lambda: "before" in world.uuids())
    upkeep.run()
    world.append(live, jsonl(user("after", sessionId="live", timestamp="2999-01-01")))
    await until(lambda: "after" in world.uuids())
    upkeep.check()
    assert (daemon.poll(), "opening what is there now" in world.log.read_text()) == (None, False)


def test_a_backfill_moves_the_wal_into_the_file_as_it_goes(world):
    lose_both_copies(world)
    world.write(f"{FOLDER}/{OTHER}/tool-results/second.bin", FILES[large.SAVED_OUTPUT][::-1])
    sizes = []
    with world.ingesting() as reading:
        while reading.has_work:
            reading.step()
            sizes.append(wal_size(world.db))
        assert world.db.stat().st_size > 2 * WAL_LIMIT
    assert WAL_LIMIT < max(sizes) < WAL_LIMIT + 3 * backlog.BATCH


# Each phase is named by the writer's method that begins it.
PHASES = [
    (Rebuild, "temporary_copy"),
    (Rebuild, "overwrite_with"),
    *((kind, method) for kind in (Forget, Redact) for method in ("transaction", "temporary_copy", "overwrite_with")),
    (Thin, "transaction"),
    (Recheck, "transaction"),
]


@pytest.mark.parametrize(("kind", "phase"), PHASES)
def test_a_command_that_fills_the_disk_says_so_and_can_be_finished(world_on_disk, disk, monkeypatch, kind, phase):
    world = world_on_disk
    upkeep = kind(world)
    with closing(world.connect()) as client:
        assert client.execute(PROGRESS).fetchall() == [UNCHANGED]
        before_first_call(monkeypatch, phase, lambda: disk.fill(leaving=LITTLE_ROOM))
        assert "disk is full" in upkeep.run(status=1).stderr.splitlines()[-1]
        is_erased = kind in (Forget, Redact) and phase != "transaction"
        assert client.execute(PROGRESS).fetchall() == [upkeep.progress if is_erased else UNCHANGED]
        assert (wal_size(world.db), leftovers(disk.folder)) == (0, [])
        disk.free()
        if is_erased:
            world.cli("sync")
        else:
            upkeep.run()
        assert client.execute(PROGRESS).fetchall() == [upkeep.progress]
    upkeep.check()


@pytest.mark.parametrize("phase", ["temporary_copy", "overwrite_with"])
def test_thinning_with_no_room_to_shrink_the_file_does_that_later(world_on_disk, disk, monkeypatch, phase):
    upkeep = Thin(world_on_disk)
    before_first_call(monkeypatch, phase, lambda: disk.fill(leaving=LITTLE_ROOM))
    assert "the free space stays in the file" in upkeep.run().stderr
    disk.free()
    upkeep.run()
    upkeep.check()


@pytest.mark.parametrize("has_client", [True, False])
@pytest.mark.parametrize(("kind", "status"), [(Rebuild, 0), (Recheck, 1)])  # The second has more to commit.
def test_a_checkpoint_that_fills_the_disk_leaves_its_commits_in_the_wal(
    world_on_disk, disk, monkeypatch, kind, status, has_client
):
    world = world_on_disk
    upkeep = kind(world)
    with closing(world.connect()) as client:
        if has_client:
            client.execute(PROGRESS).fetchall()
        before_first_call(monkeypatch, "_checkpoint", lambda: disk.fill(leaving=0))
        assert "full" in upkeep.run(status).stderr
    assert world.db.stat().st_size < world.value("PRAGMA page_count") * PAGE_SIZE  # The file is half written.
    assert (world.rows(PROGRESS), world.value("PRAGMA integrity_check")) == ([UNCHANGED], "ok")
    disk.free()
    world.cli("sync", "--recheck")
    assert wal_size(world.db) == 0
    upkeep.check()


@pytest.mark.parametrize("kind", [Forget, Redact, Thin])
def test_a_file_that_does_not_grow_needs_no_room_for_its_last_checkpoint(world_on_disk, disk, monkeypatch, kind):
    def fill_at_the_next_checkpoint():
        before_first_call(monkeypatch, "_checkpoint", lambda: disk.fill(leaving=0))

    upkeep = kind(world_on_disk)
    before_first_call(monkeypatch, "overwrite_with", fill_at_the_next_checkpoint)
    upkeep.run()
    disk.free()  # It fails unless the disk was filled.
    upkeep.check()


async def test_the_daemon_comes_back_after_a_rebuild_that_filled_the_disk(world_on_disk, disk, spawn):
    world = world_on_disk
    upkeep = Rebuild(world)
    daemon = spawn()
    await until(lambda: "following" in world.log.read_text())
    disk.fill(leaving=world.db.stat().st_size * 3 // 2)  # Room for the temporary copy, and for half of the WAL.
    with closing(world.connect()) as client:
        client.execute(PROGRESS).fetchall()
        assert "nothing was rebuilt" in upkeep.run(status=1).stderr
        world.write(f"{FOLDER}/live.jsonl", jsonl(user("after", sessionId="live")))
        await until(lambda: "after" in world.uuids())
    assert daemon.poll() is None


@pytest.mark.parametrize("kind", [Backup, Restore])
def test_a_target_that_fills_up_is_named_and_gets_no_partial_file(world, disk, kind):
    upkeep = kind(world)
    upkeep.target = disk.folder / "target"
    disk.fill(leaving=LITTLE_ROOM * 20)
    assert f"cannot write to {upkeep.target}" in upkeep.run(status=1).stderr
    assert leftovers(disk.folder) == []
    disk.free()
    upkeep.run()
    upkeep.check()


def test_verify_names_the_remedy_for_a_full_temporary_folder(world, disk, spawn):
    disk.fill(leaving=LITTLE_ROOM)
    assert spawn("verify", env=os.environ | {"SQLITE_TMPDIR": str(disk.folder)}).wait() == 1
    assert "set SQLITE_TMPDIR" in world.log.read_text()
