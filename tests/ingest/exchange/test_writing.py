"""What gets into the backup folder, and what never leaves it."""

import os
import shutil
import threading
from contextlib import closing
from pathlib import Path

import pytest

from tailer import database
from tailer.ingest.exchange.run import Wishes, exchange
from tailer.ingest.imports.importer import Importer
from tailer.store.backup_folder import errands, folder, names
from tests.support.beside import CHECKPOINT, TASK
from tests.support.disk import small_disk
from tests.support.machines import (
    Machine,
    copy_of,
    default_folder,
    everything_in,
    flip_a_bit,
    lose_database,
    lose_everything,
    unpacked,
)
from tests.support.records import FORK, MAIN, OTHER, SESSION, assistant, jsonl, user
from tests.support.world import World, contents, is_private

U, A, B = user("u"), assistant("a"), assistant("b")
KEY = "made-up-key-number-0"
QUINCE = user("q", "quinceblossom", sessionId=OTHER, cwd="/srv/orchard")


@pytest.fixture
def desk(tmp_path):
    (tmp_path / "drive/shared").mkdir(parents=True)
    return Machine(tmp_path / "desk", tmp_path / "drive/shared")


def times(path):
    return {each: each.stat().st_mtime_ns for each in path.rglob("*") if each.is_file()}


def test_each_file_is_there_as_zstd_gives_it_and_is_private(world):
    world.write(CHECKPOINT, b"plums")
    world.write(TASK, b"{}")
    world.load(U, A)
    found = {path.partition("/")[2]: data for path, data in unpacked(default_folder(world)).items()}
    assert found == {f"projects/{MAIN}.zst": jsonl(U, A), f"{CHECKPOINT[3:]}.zst": b"plums", f"{TASK[3:]}.zst": b"{}"}
    assert all(map(is_private, times(default_folder(world))))
    assert "lost with the database's disk" in world.cli("status").stdout


def test_only_changed_files_are_written(world):
    world.write(FORK, jsonl(QUINCE))
    world.load(U)
    before = times(default_folder(world))
    world.sync()
    assert times(default_folder(world)) == before
    world.append(MAIN, jsonl(A))
    world.sync()
    changed = {path for path, time in times(default_folder(world)).items() if time != before.get(path)}
    assert changed == {copy_of(default_folder(world), MAIN)}


def test_an_earlier_generation_stays_beside_the_current_one(world):
    world.load(U, A)
    world.load(U, B)
    assert sorted(unpacked(default_folder(world)).values()) == sorted([jsonl(U, A), jsonl(U, B)])
    assert unpacked(copy_of(default_folder(world), MAIN).parent)[f"{SESSION}.jsonl.zst"] == jsonl(U, B)


def test_a_deleted_copy_or_folder_is_written_again(world):
    world.load(U, A)
    for remove in os.unlink, lambda _: shutil.rmtree(default_folder(world)):
        remove(copy_of(default_folder(world), MAIN))
        world.sync()
        assert list(unpacked(default_folder(world)).values()) == [jsonl(U, A)]


def test_an_older_database_shortens_nothing_and_gets_the_rest(world):
    world.load(U)
    older = world.db.read_bytes()
    world.load(U, A, B)
    lose_everything(world)
    world.db.write_bytes(older)
    world.write(MAIN, jsonl(U, A))
    world.sync()
    assert (list(unpacked(default_folder(world)).values()), world.uuids()) == ([jsonl(U, A, B)], ["a", "b", "u"])


def test_restored_files_are_not_written_twice(world):
    world.load(U, A)
    lose_everything(world)
    world.sync()
    world.load(U, A, B)
    assert list(unpacked(default_folder(world)).values()) == [jsonl(U, A, B)]


@pytest.mark.parametrize("is_clone", [False, True])
def test_two_machines_with_one_name_overwrite_nothing(desk, monkeypatch, is_clone):
    if is_clone:
        monkeypatch.setattr(names, "machine_id", lambda _: "0000c10e")
    twin = Machine(desk.folder.parent / "twin", desk.shared, name="desk")
    for number in range(3):
        desk.load(U, *(assistant(f"a{each}") for each in range(number + 1)))
        twin.load(U, *(assistant(f"b{each}") for each in range(number + 1)))
    desk.sync()
    twin.sync()
    before = times(desk.shared)
    desk.sync()
    twin.sync()
    assert times(desk.shared) == before
    assert sorted(unpacked(desk.shared).values()) == sorted((each.root / MAIN).read_bytes() for each in (desk, twin))
    assert desk.uuids() == twin.uuids() == ["a0", "a1", "a2", "b0", "b1", "b2", "u"]


@pytest.mark.parametrize("step", ["_flush", "_move"])
def test_a_kill_leaves_each_file_old_or_new(world, monkeypatch, step):
    world.load(U)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(folder.Folder, step, lambda *_: 1 / 0)
        world.load(U, A)
    assert list(unpacked(default_folder(world)).values()) == [jsonl(U)]
    world.sync()
    assert list(unpacked(default_folder(world)).values()) == [jsonl(U, A)]
    assert not list(filter(names.is_draft, contents(default_folder(world))))


def test_a_file_is_on_the_disk_before_it_gets_its_name_and_the_old_one_is_never_written_to(world, monkeypatch):
    world.load(U)
    os.link(path := copy_of(default_folder(world), MAIN), old := world.folder / "old")
    before, copy_at_flush = old.read_bytes(), {}

    def note_flush(descriptor):
        copy_at_flush[os.fstat(descriptor).st_ino] = path.read_bytes()

    monkeypatch.setattr(folder.native, "flush_to_disk", note_flush)
    world.load(U, A)
    assert copy_at_flush[path.stat().st_ino] == old.read_bytes() == before != path.read_bytes()


@pytest.mark.parametrize("gone", ["drive", "drive/shared"])
def test_a_drive_that_is_gone_stops_no_reading_and_its_path_is_not_made(desk, gone):
    desk.load(U)
    (path := desk.folder.parent / gone).rename(away := desk.folder.parent / "away")
    assert "does not exist" in desk.load(U, A).stderr
    assert (desk.uuids(), path.exists()) == (["a", "u"], False)
    assert "does not exist" in desk.json("status")["backup"]["problems"][0]
    away.rename(path)
    desk.sync()
    assert (list(unpacked(desk.shared).values()), desk.json("status")["backup"]["problems"]) == ([jsonl(U, A)], [])


def test_a_new_folder_is_made_only_beside_other_files(desk):
    desk.shared.rmdir()
    desk.load(U)
    assert not desk.shared.exists()
    (desk.shared.parent / ".stfolder").mkdir()
    desk.sync()
    assert list(unpacked(desk.shared).values()) == [jsonl(U)]


@pytest.mark.slow
@pytest.mark.linux("it mounts a disk")
def test_a_full_and_then_unmounted_disk_stops_no_reading(desk):
    desk.shared.rmdir()
    with small_disk(desk.shared, 2**20) as disk:
        desk.load(U)
        disk.fill(leaving=0)
        assert "No space left" in desk.load(U, A).stderr
        assert (desk.uuids(), list(unpacked(desk.shared).values())) == (["a", "u"], [jsonl(U)])
    assert "not mounted" in desk.load(U, A, B).stderr
    assert (desk.uuids(), contents(desk.shared)) == (["a", "b", "u"], {})


def test_a_disk_that_hangs_is_given_up_and_changes_nothing_later(desk, monkeypatch):
    desk.load(U)
    monkeypatch.setattr(errands, "PATIENCE", 0.3)
    monkeypatch.setattr(folder.native, "flush_to_disk", lambda _: is_back.wait())
    is_back = threading.Event()
    assert "does not answer" in desk.load(U, A).stderr
    is_back.set()
    errands._last_thread[desk.shared].join()
    assert (desk.uuids(), list(unpacked(desk.shared).values())) == (["a", "u"], [jsonl(U)])


def test_an_excluded_project_never_gets_there_even_if_it_is_stored(world):
    world.write(FORK, jsonl(QUINCE))
    world.write(MAIN, jsonl(U))
    world.sync(backup_dir=False)
    assert not default_folder(world).exists()
    world.sync(exclude=("/srv/orchard",))
    assert list(unpacked(default_folder(world)).values()) == [jsonl(U)]


def test_what_is_imported_gets_there(world):
    (old := World(world.folder / "old")).load(U, A)
    world.cli("import", old.db, "--source", "old")
    lose_database(world)
    world.sync()
    assert world.rows("SELECT session_id, source FROM sessions") == [(SESSION, "old")]


def test_a_backup_folder_inside_a_root_is_not_archived(tmp_path):
    desk = Machine(tmp_path, tmp_path / "projects/backup")
    desk.load(U)
    desk.sync()
    assert desk.shared.is_dir() and desk.value("SELECT count(*) FROM files") == 1


def test_the_config_is_there_without_passwords_and_an_earlier_one_stays(desk):
    desk.configure(
        "# hunter2\n[team]\ndsn = 'postgresql://ada:hunter2@db.example.com/usage?sslpassword=hunter2'\n"
        "[[alerts]]\nwhen = 'waiting'\ncommand = ['curl', 'https://example.com/hunter2']"
    )
    desk.sync()
    desk.configure()
    desk.sync()
    assert b"postgresql://ada@db.example.com/usage" in everything_in(desk.shared)
    assert b"hunter2" not in everything_in(desk.shared)


def test_erasing_fails_until_it_has_reached_the_folder(desk):
    desk.write(FORK, jsonl(QUINCE))
    desk.load(user("u", KEY))
    desk.shared.rename(away := desk.shared.with_name("away"))
    assert "may still hold" in desk.cli("forget", OTHER, "--yes", status=1).stderr
    assert "may still hold" in desk.cli("redact", "--yes", input=KEY, status=1).stderr
    assert desk.json("status")["backup"]["lacks_erasures"]
    desk.cli("sync", status=1)
    away.rename(desk.shared)
    desk.sync()
    assert not desk.json("status")["backup"]["lacks_erasures"]
    assert not any(word.encode() in everything_in(desk.shared) for word in (KEY, "quince", "orchard"))


def test_erasing_reaches_the_default_folder_after_the_config_has_changed(desk):
    desk.config.write_text("")
    desk.write(FORK, jsonl(QUINCE))
    desk.load(user("u", KEY))
    desk.configure()
    desk.cli("forget", OTHER, "--yes")
    desk.cli("redact", "--yes", input=KEY)
    assert list(unpacked(default_folder(desk)).values()) == [jsonl(user("u", "*" * len(KEY)))]


def test_a_missing_config_keeps_the_folder(desk):
    desk.load(U)
    desk.append(MAIN, jsonl(A))
    unconfigured = World(desk.folder / "cron")
    unconfigured.db, unconfigured.root = desk.db, desk.root
    unconfigured.cli("sync")
    assert list(unpacked(desk.shared).values()) == [jsonl(U, A)] and not default_folder(desk).exists()


def test_redact_fails_while_a_copy_cannot_be_read(desk):
    desk.load(user("u", KEY))
    (torn := desk.shared / "laptop@12345678/projects/-a/b.jsonl.zst").parent.mkdir(parents=True)
    torn.write_bytes(copy_of(desk.shared, MAIN).read_bytes()[:-5])
    assert "b.jsonl.zst is damaged" in desk.cli("redact", "--yes", input=KEY, status=1).stderr
    torn.unlink()
    desk.sync()


def test_pruning_makes_room_in_the_folder(world):
    world.load(U, A)
    world.cli("forget", "--older-than", 0, "--yes")
    assert [Path(path).name for path in contents(default_folder(world))] == [names.ERASED]


@pytest.mark.parametrize("line", ["backup_dir = ''", "backup_dir = 'false'", "machine = '../up'", "machine = 'a@b'"])
def test_a_setting_that_cannot_be_meant_is_refused(desk, line):
    desk.config.write_text(line)
    assert line.split()[0] + " must be" in desk.cli("sync", status=1).stderr


def test_a_file_without_a_session_stays_out_if_its_folder_may_be_excluded(world):
    world.write("-srv-orchard/agent-a1.jsonl", b"quinceblossom")
    world.sync(backup_dir=False)
    assert world.rows("SELECT session_id FROM catalog") == [(None,)]
    world.sync(exclude=("/srv/orchard",))
    assert not unpacked(default_folder(world))


def test_a_clones_write_in_the_middle_of_an_exchange_is_kept(desk, monkeypatch):
    desk.load(U)
    path, publish = copy_of(desk.shared, MAIN), folder.Folder.publish
    twin = Machine(desk.folder.parent / "twin", desk.folder)
    twin.load(U, B)

    def write_and_publish(self, moves):
        shutil.copy(copy_of(twin.shared, MAIN), path)
        return publish(self, moves)

    monkeypatch.setattr(folder.Folder, "publish", write_and_publish)
    desk.load(U, A)
    assert sorted(unpacked(desk.shared).values()) == sorted([jsonl(U, A), jsonl(U, B)])


def test_an_older_database_does_not_prune_again(world):
    world.load(U)
    world.cli("forget", "--older-than", 0, "--yes")
    world.cli("backup", old := world.folder / "old.db")
    world.cli("forget", "--undo", SESSION)
    world.sync()
    lose_everything(world)
    shutil.copy(old, world.db)
    world.sync()
    assert list(unpacked(default_folder(world)).values()) == [jsonl(U)]


def test_forget_removes_a_copy_that_differs_only_in_its_time(desk):
    os.utime(task := desk.write(TASK, b"quinceblossom"), (1000, 1000))
    desk.load(U)
    os.utime(task, (2000, 2000))
    lose_database(desk)
    desk.sync()
    desk.cli("forget", SESSION, "--yes")
    assert not unpacked(desk.shared)


def test_erasing_fails_while_a_file_that_cannot_be_read_may_hold_the_text(desk):
    desk.write("../plans/brave-fox.md", b"quinceblossom")
    desk.load(user("u", KEY, slug="brave-fox"))
    path = copy_of(desk.shared, MAIN)
    (partial := path.with_name(f"{path.name}.1a2b.partial")).write_bytes(path.read_bytes()[:-5])
    assert partial.name in desk.cli("redact", "--yes", input=KEY, status=1).stderr
    partial.unlink()
    desk.sync()
    flip_a_bit(next(desk.shared.rglob("brave-fox*")), -30)
    assert "brave-fox" in desk.cli("forget", SESSION, "--yes", status=1).stderr


@pytest.mark.parametrize("command", [["forget", OTHER, "--yes"], ["forget", "--undo", SESSION]])
def test_a_folder_that_has_become_empty_is_not_taken_for_the_real_one(desk, command):
    desk.write(FORK, jsonl(QUINCE))
    desk.load(U)
    desk.cli("forget", SESSION, "--yes")
    desk.shared.rename(desk.folder / "away")
    desk.shared.mkdir()
    assert "has become empty" in desk.sync().stderr
    assert "has become empty" in desk.cli(*command, status=1).stderr
    assert not contents(desk.shared)
    desk.cli("sync", "--recheck")
    assert contents(desk.shared)


@pytest.mark.linux("these are its paths")
@pytest.mark.parametrize("place", ["/mnt/usb", "/Volumes/USB", "/media/ada/USB", "/run/media/ada/USB"])
def test_the_usual_place_of_a_drive_is_not_made(monkeypatch, place):
    monkeypatch.setattr(Path, "mkdir", lambda *_: pytest.fail("it was made"))
    with closing(folder.Folder(Path(place))) as drive, pytest.raises(errands.Unreachable, match="no disk"):
        drive.reach(None, is_default=False)


def test_verify_misses_files_and_the_folder(desk):
    desk.load(U)
    copy_of(desk.shared, MAIN).unlink()
    assert "lacks 1 of its files" in desk.cli("verify", status=1).stdout
    shutil.rmtree(desk.shared)
    assert "cannot be reached" in desk.cli("verify", status=1).stdout


def test_a_session_that_an_import_has_partly_read_waits(world, monkeypatch, small_batches):
    laptop = World(world.folder / "laptop")
    laptop.load(*(user(f"u{number}", "beans " * 200) for number in range(20)))
    step = Importer.step
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Importer, "step", lambda self: 1 / 0 if self.batches.bytes_read else step(self))
        world.cli("import", laptop.db)
    world.sync()
    assert world.uuids() and not unpacked(default_folder(world))
    world.cli("import", laptop.db)
    assert list(unpacked(default_folder(world)).values()) == list(contents(laptop.root).values())


def test_in_a_backfill_only_whole_sessions_are_written(world, small_batches):
    world.write(MAIN, jsonl(U))
    os.utime(world.write(FORK, jsonl(*(user(f"u{n}", "peas " * 200, sessionId=OTHER) for n in range(50)))), (1, 1))
    with world.ingesting() as ingester:
        while len(world.uuids()) < 2:
            ingester.step()
    with database.writing(world.db, "sync") as writer:
        exchange(writer, world.settings(), Wishes(reads=False))
    assert list(unpacked(default_folder(world)).values()) == [jsonl(U)]
