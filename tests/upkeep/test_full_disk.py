"""With no byte free, the commands that only read still work, so the user can get the data out."""

import os
import shutil
import subprocess
from contextlib import suppress

import pytest

from tests.support.disk import small_disk
from tests.support.records import MAIN, SESSION, assistant, jsonl
from tests.support.world import World, catch_up, cli, contents, until

A, B = assistant("a"), assistant("b")


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk", "8m") as disk:
        yield disk


@pytest.fixture
def world(tmp_path, disk):
    world = World(tmp_path / "roomy")
    world.db = disk.folder / "store.db"
    return world


def leave_it_closed(world, disk):
    world.load(A, B)


def leave_commits_in_the_wal(world, disk):
    world.load(A)
    world.append(MAIN, jsonl(B))
    if not (pid := os.fork()):
        try:
            with world.ingesting() as ingester:
                catch_up(ingester)
                os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(pid, 0)[1] == 0
    (disk.folder / "store.db-shm").unlink()


def leave_no_room_for_a_file(world, disk):
    world.load(A, B)
    subprocess.run(["mount", "-o", "remount,nr_inodes=20", disk.folder], check=True)
    disk.fill(leaving=0)
    with suppress(OSError):
        for number in range(20):
            (disk.folder / str(number)).touch()


@pytest.mark.slow
@pytest.mark.parametrize("prepare", [leave_it_closed, leave_commits_in_the_wal, leave_no_room_for_a_file])
@pytest.mark.linux("mount and fork")
def test_usage_backup_and_restore_to_another_disk(world, disk, prepare):
    prepare(world, disk)
    disk.fill(leaving=0)
    assert shutil.disk_usage(disk.folder).free == 0
    assert world.json("usage")[0]["requests"] == world.json("status")["requests"] == 2
    assert world.restored(SESSION) == contents(world.root)
    world.cli("backup", copy := world.folder / "copy.db")
    assert cli("sql", "--db", copy, "--csv", "SELECT uuid FROM nodes ORDER BY 1").stdout == "uuid\na\nb\n"


@pytest.mark.linux("mount and fork")
async def test_a_daemon_that_starts_on_a_full_disk_waits_for_room(world, disk, spawn):
    world.load(A)
    world.append(MAIN, jsonl(B))
    disk.fill(leaving=0)
    daemon = spawn()
    await until(lambda: "cannot write" in world.log.read_text())
    assert (world.json("usage")[0]["requests"], world.json("status")["running"]) == (1, True)
    disk.free()
    await until(lambda: world.uuids() == ["a", "b"])
    assert world.json("status")["pid"] == daemon.pid
    world.cli("sync")
