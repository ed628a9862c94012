"""Damage in the database or in the backup folder is repaired from what is left."""

import os
import random
import shutil
import time

import pytest

from tailer.upkeep import scrub
from tests.support.beside import CHECKPOINT, TASK
from tests.support.machines import copy_of, default_folder, flip_a_bit, lose_database, unpacked, without_folder
from tests.support.records import FORK, MAIN, OTHER, SESSION, assistant, jsonl, user
from tests.support.world import contents

U, A, B = user("u"), assistant("a"), assistant("b")
KEY = "made-up-key-number-0"
DAMAGE = [
    "UPDATE chunks SET data = zeroblob(length(data))",
    "UPDATE chunks SET digest = zeroblob(32)",
    "UPDATE chunks SET size = size + 1",
    "DELETE FROM chunks",
]


def let_days_pass(monkeypatch, days):
    later = time.time() + days * 24 * 3600
    monkeypatch.setattr(scrub, "time", type("Clock", (), {"time": lambda: later}))


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("spare", ["the file on disk", "the backup folder"])
def test_restore_repairs_a_chunk_with_one_line(world, damage, spare):
    world.load(U, A)
    without_folder(world) if spare == "the file on disk" else (world.root / MAIN).unlink()
    world.tamper(damage)
    (line,) = world.cli("restore", SESSION, "--to", world.folder / "out").stderr.splitlines()
    assert "repaired" in line and spare in line
    assert contents(world.folder / "out") == {MAIN: jsonl(U, A)}
    world.cli("verify")


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_file_with_other_bytes_repairs_nothing(world, damage):
    world.load(U, A)
    without_folder(world)
    world.write(MAIN, jsonl(U, A).replace(b"beans", b"leeks"))
    world.tamper(damage)
    assert "is damaged at byte 0" in world.cli("restore", SESSION, "--to", world.folder / "out", status=1).stderr


def test_damage_never_reaches_a_good_copy(world):
    world.load(U, A)
    world.tamper(DAMAGE[0])
    world.append(MAIN, jsonl(B))
    world.sync()
    assert list(unpacked(default_folder(world)).values()) == [jsonl(U, A, B)]
    world.cli("verify")


@pytest.mark.parametrize("offset", [20, -20])
def test_a_damaged_copy_is_repaired_with_one_line(world, offset):
    world.load(U, A)
    whole = (path := copy_of(default_folder(world), MAIN)).read_bytes()
    flip_a_bit(path, offset)
    assert f"{path} is damaged" in world.cli("verify", status=1).stdout
    (line,) = world.cli("sync").stderr.splitlines()
    assert "repaired" in line and path.read_bytes() == whole


def test_all_is_checked_within_a_month(world, monkeypatch):
    for number in range(40):
        world.write(f"-a/s{number}.jsonl", jsonl(user(f"u{number}", sessionId=f"s{number}")))
    world.sync()
    shutil.rmtree(world.root)
    whole = unpacked(default_folder(world))
    world.tamper(f"{DAMAGE[0]} WHERE generation_id <= 20")
    for number in world.column("SELECT session_id FROM catalog WHERE generation_id > 20"):
        before = (path := copy_of(default_folder(world), f"-a/{number}.jsonl")).stat()
        flip_a_bit(path)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # Rot changes no time.
    for day in 1, 2, 10, 11, 28:
        let_days_pass(monkeypatch, day)
        world.sync()
    assert unpacked(default_folder(world)) == whole
    world.cli("verify")


def test_status_shows_damage_that_stays_and_restore_keeps_what_is_readable(world, monkeypatch):
    records = [user(f"u{number}", random.Random(number).randbytes(2000).hex()) for number in range(200)]
    world.load(*records)
    without_folder(world)
    shutil.rmtree(world.root)
    world.tamper("UPDATE chunks SET data = substr(data, 1, length(data) - 100)")
    let_days_pass(monkeypatch, 30)
    world.sync(backup_dir=False)
    assert world.json("status")["damaged_files"] == [str(world.root / MAIN)]
    assert ".partial" in world.cli("restore", SESSION, "--to", world.folder / "out", status=1).stderr
    assert contents(world.folder / "out")[f"{MAIN}.partial"].startswith(jsonl(*records[:150]))


def grow_small_archive(world):
    world.write(FORK, jsonl(user("q", "quinceblossom", sessionId=OTHER)))
    world.write(CHECKPOINT, random.Random(1).randbytes(30_000))
    for number in range(70):  # Enough for two levels of pages in the catalog.
        world.write(f"-a/s{number}.jsonl", jsonl(user(f"u{number}", sessionId=f"s{number}")))
    for when, state in enumerate([b"open", b"done"], 1):
        os.utime(world.write(TASK, state), (when, when))
        world.load(user("u", KEY), assistant(state.decode()))
    world.cli("forget", OTHER, "--yes")
    world.cli("redact", "--yes", input=KEY)
    for folder in world.root, world.folder / "tasks", world.folder / "file-history":
        shutil.rmtree(folder)
    world.sync()


def all_bytes(world):
    world.cli("restore", "--all", "--all-versions", "--claude-dir", out := world.folder / "out")
    found = contents(out)
    shutil.rmtree(out)
    return {path: data for path, data in found.items() if ".v" not in path}, set(found.values())


@pytest.mark.slow
@pytest.mark.parametrize("half", [0, 1])
@pytest.mark.parametrize("end", [bytes, random.Random(3).randbytes], ids=["zeros", "noise"])
def test_damage_to_each_page_in_turn_loses_no_byte(world, half, end):
    grow_small_archive(world)
    expected, whole, size = all_bytes(world), world.db.read_bytes(), world.value("PRAGMA page_size")
    shutil.copytree(default_folder(world), saved := world.folder / "saved")
    for start in range(half * size, len(whole), 2 * size):
        lose_database(world)
        shutil.rmtree(default_folder(world))
        shutil.copytree(saved, default_folder(world))
        length = size if end is bytes else 64  # A page's rows are at its end.
        world.db.write_bytes(whole[: start + size - length] + end(length) + whole[start + size :])
        world.cli("rebuild")
        assert all_bytes(world) == expected, start // size + 1
        erased = world.column("SELECT identifier FROM forgotten"), world.value("SELECT count(*) FROM redactions")
        assert (erased, world.value("PRAGMA integrity_check")) == (([OTHER], 1), "ok")


@pytest.mark.slow
@pytest.mark.parametrize("table", ["catalog", "generations", "forgotten"])
def test_without_the_folder_the_indexes_give_back_what_a_page_of_the_lists_has_lost(world, table):
    grow_small_archive(world)
    without_folder(world)
    expected, whole = all_bytes(world)[1], world.db.read_bytes()
    for page in world.column("SELECT pageno FROM dbstat WHERE name = ?", table):
        world.db.write_bytes(whole)
        world.zero_page(page)
        assert all_bytes(world)[1] == expected
        world.cli("rebuild")
        assert (all_bytes(world)[1], world.column("SELECT identifier FROM forgotten")) == (expected, [OTHER])


def test_without_the_folder_a_lost_list_of_redactions_is_named(world):
    world.load(user("u", KEY))
    world.cli("redact", "--yes", input=KEY)
    without_folder(world)
    world.zero_page(world.root_page("redactions"))
    assert "run `tailer redact`" in world.cli("rebuild", status=1).stderr
    assert world.uuids() == ["u"]


def test_a_database_that_cannot_be_opened_is_kept_and_holds_back_a_forget(world):
    world.load(U)
    world.zero_page(1)
    assert "`tailer rebuild` fills a new one" in world.cli("sync", status=1).stderr
    world.cli("rebuild")
    assert world.uuids() == ["u"]
    assert "store.db.damaged" in world.cli("forget", SESSION, "--yes", status=1).stderr


def test_rebuild_leaves_a_file_alone_that_never_was_ours(world):
    world.db.write_bytes(b"a shopping list" * 100)
    assert "not a tailer database" in world.cli("rebuild", status=1).stderr
    assert world.db.read_bytes() == b"a shopping list" * 100


@pytest.mark.parametrize("table", ["counters", "roots", "node_rows", "catalog"])
def test_without_the_folder_rebuild_goes_past_half_a_page(world, table):
    world.load(U, A)
    without_folder(world)
    size, data = world.value("PRAGMA page_size"), bytearray(world.db.read_bytes())
    end = world.root_page(table) * size
    data[end - size // 2 : end] = bytes(size // 2)
    world.db.write_bytes(data)
    world.cli("rebuild")
    world.sync(backup_dir=False)
    assert (world.uuids(), world.restored(SESSION)) == (["a", "u"], {MAIN: jsonl(U, A)})
