"""What comes in from the backup folder: after a loss, and from other machines."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from tailer.ingest.imports.importer import Importer
from tailer.store.backup_folder import labels, names
from tests.support import everything
from tests.support.beside import CHECKPOINT, TASK
from tests.support.live import readings
from tests.support.machines import (
    Machine,
    copy_of,
    everything_in,
    flip_a_bit,
    lose_database,
    lose_everything,
    unpacked,
)
from tests.support.records import FORK, MAIN, OTHER, SESSION, assistant, jsonl, tokens, user
from tests.support.repositories import SHOP, projects, repository, session_in, worktree
from tests.support.world import contents

U, A, B = user("u"), assistant("a", usage=tokens(1, 10)), assistant("b", usage=tokens(2, 20))
KEY = "made-up-key-number-0"
QUINCE = user("q", "quinceblossom", sessionId=OTHER, cwd="/srv/orchard")


@pytest.fixture
def desk(tmp_path):
    (tmp_path / "shared").mkdir()
    return Machine(tmp_path / "desk", tmp_path / "shared")


@pytest.fixture
def laptop(desk):
    return Machine(desk.folder.with_name("laptop"), desk.shared)


def all_files(world):
    target = world.folder / f"back-{len(list(world.folder.glob('back-*')))}"
    world.cli("restore", "--all", "--claude-dir", target)
    return contents(target)


def test_a_lost_database_comes_back_with_the_same_files_and_figures(world):
    everything.grow(world)
    figures = {"session_usage": "session_id, requests, cost_usd", "sessions": "session_id, project, title, source"}
    before = all_files(world), world.answers(figures)
    lose_everything(world)
    world.sync()
    assert (all_files(world), world.answers(figures)) == before
    world.cli("verify")


def test_files_that_are_still_on_disk_are_not_stored_twice(world):
    world.load(U, A)
    lose_database(world)
    world.sync()
    assert world.column("SELECT path FROM files") == [str(world.root / MAIN)]


def test_a_task_comes_back_in_its_last_state(world):
    world.write(MAIN, jsonl(U))
    for time, state in enumerate([b"open", b"done", b"open"], 1):
        os.utime(world.write(TASK, state), (time, time))
        world.sync()
    lose_everything(world)
    (world.root / TASK).unlink()
    world.sync()
    assert all_files(world)[TASK[3:]] == b"open"


def test_a_new_machine_gets_the_history_and_the_projects_and_is_told_of_the_config(desk, laptop):
    shop = repository(desk.folder / "shop", SHOP)
    session_in(desk, worktree(shop, desk.folder / "tax"), "tax")
    desk.sync()
    shutil.rmtree(desk.folder)
    assert f"the config of desk is in {desk.shared}" in laptop.sync().stderr
    assert projects(laptop) == {"tax": str(shop)}


def test_machines_see_each_other_once_and_write_only_their_own(desk, laptop):
    desk.write(FORK, jsonl(QUINCE))
    for records in (U, A), (U, A, B):
        laptop.load(*records)
        desk.sync()
    laptop.sync()
    assert dict(desk.rows("SELECT session_id, source FROM sessions")) == {SESSION: "laptop", OTHER: None}
    assert dict(laptop.rows("SELECT session_id, source FROM sessions")) == {SESSION: None, OTHER: "desk"}
    assert desk.rows("SELECT count(*), sum(output_tokens) FROM token_usage") == [(2, 30)]
    assert len(unpacked(desk.shared)) == desk.value("SELECT count(*) FROM generations") == 2
    assert desk.json("status")["backup"]["other_machines"] == ["laptop"]


def test_a_machine_keeps_what_the_other_ones_folder_has_lost(desk, laptop):
    laptop.load(U, A)
    desk.sync()
    shutil.rmtree(*desk.shared.glob("laptop@*"))
    desk.sync()
    lose_database(desk)
    desk.sync()
    assert desk.rows("SELECT session_id, source FROM sessions") == [(SESSION, "laptop")]


@pytest.mark.parametrize("tear", [lambda data: data[:30], lambda data: b"", lambda data: bytes(20) + data[20:]])
def test_a_file_that_has_half_arrived_is_read_when_it_is_whole(desk, laptop, tear):
    laptop.load(U, A)
    whole = (path := copy_of(desk.shared, MAIN)).read_bytes()
    path.write_bytes(tear(whole))
    desk.sync()
    assert (desk.uuids(), path.read_bytes()) == ([], tear(whole))
    assert "may be incomplete" in desk.cli("usage").stderr
    path.write_bytes(whole)
    desk.sync()
    assert "may be incomplete" not in desk.cli("usage").stderr
    assert (desk.restored(SESSION), desk.json("status")["backup"]["problems"]) == ({MAIN: jsonl(U, A)}, [])


def test_a_checkpoint_that_arrives_before_its_transcript_is_read_with_it(desk, laptop):
    laptop.write(CHECKPOINT, b"plums")
    laptop.load(U)
    copy_of(desk.shared, MAIN).rename(away := desk.folder / "on its way")
    desk.sync()
    away.rename(next(desk.shared.glob("laptop@*/projects")) / f"{MAIN}.zst")
    desk.sync()
    assert all_files(desk)[CHECKPOINT[3:]] == b"plums"


def test_the_files_of_a_sync_tool_do_no_harm_and_are_erased_too(desk, laptop):
    laptop.load(U, A)
    data = (path := copy_of(desk.shared, MAIN)).read_bytes()
    path.with_name(f"{SESSION}.jsonl.sync-conflict-20270101-101010-ABCDEFG.zst").write_bytes(data)
    path.with_name(f".syncthing.{path.name}.tmp").write_bytes(data[:40])
    path.with_name(f"{path.name}.conflict1").write_bytes(data)
    (desk.shared / ".stfolder").mkdir()
    desk.sync()
    assert (desk.uuids(), desk.json("status")["backup"]["problems"]) == (["a", "u"], [])
    desk.cli("forget", SESSION, "--yes")
    assert not [path for path in contents(desk.shared) if SESSION in path]


def test_a_copy_of_a_newer_tailer_is_left_alone_and_read_after_the_upgrade(desk, laptop, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(labels, "FORMAT", 2)
        laptop.load(U, A)
    before = contents(desk.shared)
    assert "newer tailer" in desk.sync().stderr
    assert before.items() <= contents(desk.shared).items() and not desk.uuids()
    monkeypatch.setattr(labels, "FORMAT", 2)
    monkeypatch.setattr("tailer.ingest.exchange.survey.__version__", "99")
    desk.sync()
    assert desk.uuids() == ["a", "u"]


def test_a_label_cannot_name_a_file_outside(desk, laptop, monkeypatch):
    packed = labels.packed
    with monkeypatch.context() as patch:
        patch.setattr(labels, "packed", lambda label: packed(label._replace(name=f"../../{SESSION}.jsonl")))
        laptop.load(U, A)
    desk.sync()
    assert not desk.rows("SELECT * FROM files")


def test_an_exclusion_applies_until_it_is_lifted(desk, laptop):
    laptop.write(CHECKPOINT.replace(SESSION, OTHER), b"plums")
    laptop.load(QUINCE, name=FORK)
    desk.configure("exclude = ['/srv/orchard']")
    desk.sync()
    assert not desk.rows("SELECT * FROM catalog")
    desk.configure("exclude = []")
    desk.sync()
    assert desk.value("SELECT count(*) FROM catalog") == 2


@pytest.mark.parametrize("share", [0.01, 0.4, 0.8])
def test_a_fill_that_is_killed_says_so_and_is_finished(desk, laptop, monkeypatch, small_batches, share):
    for name in MAIN, f"-moved/{SESSION}.jsonl":
        laptop.write(name, jsonl(*(user(f"u{number}", "beans " * 200) for number in range(20))))
    for number in range(9):
        laptop.write(f"-a/s{number}.jsonl", jsonl(user(f"v{number}", "peas " * 900, sessionId=f"s{number}")))
    laptop.sync()
    step, enough = Importer.step, share * sum(map(len, contents(laptop.root).values()))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Importer, "step", lambda self: 1 / 0 if self.batches.bytes_read > enough else step(self))
        desk.sync()
    assert "backup folder is not finished" in desk.cli("sessions").stderr
    desk.cli("restore", SESSION, "--to", desk.folder / "out", status=1)
    desk.sync()
    assert sorted(desk.restored("--all").values()) == sorted(laptop.restored("--all").values())
    assert desk.value("SELECT count(*) FROM files WHERE byte_offset") == len(unpacked(desk.shared)) == 11


def test_forgetting_and_redacting_reach_the_other_machine_and_say_so_first(desk, laptop):
    laptop.write(FORK, jsonl(QUINCE))
    laptop.load(user("u", KEY))
    desk.sync()
    assert "every machine that shares it (laptop)" in desk.cli("forget", OTHER, input="y").stderr
    desk.cli("redact", "--yes", input=KEY)
    assert not any(word in everything_in(desk.shared) for word in (KEY.encode(), b"quince"))
    laptop.sync()
    assert not any(word in laptop.stored_bytes() + everything_in(desk.shared) for word in (KEY.encode(), b"quince"))
    assert len(unpacked(desk.shared)) == 1


def test_a_file_that_arrives_after_the_erasure_is_erased_too(desk, laptop):
    laptop.write(FORK, jsonl(QUINCE))
    laptop.load(user("u", KEY))
    late = {path: path.read_bytes() for path in desk.shared.rglob("*.zst")}
    desk.sync()
    desk.cli("forget", OTHER, "--yes")
    desk.cli("redact", "--yes", input=KEY)
    for path, data in late.items():
        path.write_bytes(data)
    desk.sync()
    assert not any(word in desk.stored_bytes() + everything_in(desk.shared) for word in (KEY.encode(), b"quince"))


def test_an_undo_outweighs_the_forget_even_if_its_clock_is_behind(desk, laptop, monkeypatch):
    laptop.load(U)
    laptop.cli("forget", SESSION, "--yes")
    desk.sync()
    with monkeypatch.context() as patch:
        patch.setattr("time.time_ns", lambda: 1)
        desk.cli("forget", "--undo", SESSION)
    for machine in laptop, laptop, desk:
        machine.sync()
    assert desk.uuids() == laptop.uuids() == ["u"]


def test_what_an_earlier_release_forgot_stays_out_only_here(desk, laptop):
    desk.load(U)
    desk.cli("forget", SESSION, "--yes")
    desk.tamper("UPDATE forgotten SET is_shared = 0")
    shutil.rmtree(*desk.shared.iterdir())
    desk.cli("sync", "--recheck")
    laptop.load(U)
    lose_database(desk)
    desk.sync()
    laptop.sync()
    assert (desk.uuids(), laptop.uuids(), len(unpacked(desk.shared))) == ([], ["u"], 1)


def test_a_forget_waits_where_another_session_would_lose_lines(desk, laptop):
    desk.load(U)
    desk.cli("forget", SESSION, "--yes")
    laptop.config.write_text("backup_dir = false")
    laptop.load(U, QUINCE)
    laptop.configure()
    assert f"`tailer forget {SESSION}` says why" in laptop.sync().stderr
    assert (laptop.uuids(), unpacked(desk.shared)) == (["q", "u"], {})


def test_pruning_applies_only_here_until_the_session_goes_on(desk, laptop):
    laptop.write(CHECKPOINT, b"plums")
    laptop.load(U)
    desk.sync()
    desk.cli("forget", "--older-than", 0, "--yes")
    for machine in desk, laptop:
        machine.sync()
    assert (desk.uuids(), laptop.uuids(), len(unpacked(desk.shared))) == ([], ["u"], 2)
    laptop.append(MAIN, jsonl(A))
    for machine in laptop, desk:
        machine.sync()
    assert all_files(desk) == all_files(laptop)


def test_a_damaged_list_of_erasures_is_named_and_erases_nothing(desk, laptop):
    laptop.load(U)
    (path,) = desk.shared.glob("laptop@*/erased.json")
    short = {"length": 2, "hint": "75", "salt": "", "digest": ""}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"redactions": [short]}))
    assert "erased.json is damaged" in desk.sync().stderr
    assert desk.restored(SESSION) == {MAIN: jsonl(U)}


def test_a_copy_that_rots_on_a_machine_that_is_gone_is_repaired(desk, laptop):
    laptop.load(U, A)
    desk.sync()
    flip_a_bit(copy_of(desk.shared, MAIN))
    assert "repaired" in desk.sync().stderr
    assert list(unpacked(desk.shared).values()) == [jsonl(U, A)]


def test_a_push_sends_only_the_sessions_of_this_machine(desk, laptop):
    laptop.load(U, A)
    desk.load(QUINCE, assistant("mine", id="mine", usage=tokens(1, 7), sessionId=OTHER), name=FORK)
    sent = desk.cli("push", "--dry-run").stdout
    assert OTHER in sent and SESSION not in sent


def test_forgetting_a_project_takes_the_sessions_that_have_not_come_in_yet(desk, laptop):
    desk.load(U)
    laptop.load(user("q", "quinceblossom", sessionId=OTHER), name=FORK)
    desk.cli("forget", "--project", U["cwd"], "--yes")
    assert not unpacked(desk.shared)


def test_a_session_that_is_only_in_the_folder_can_be_forgotten(desk, laptop):
    laptop.load(QUINCE, name=FORK)
    desk.configure("exclude = ['/srv/orchard']")
    desk.sync()
    desk.cli("forget", OTHER[:8], "--yes")
    assert not unpacked(desk.shared)


def test_one_sync_reads_what_another_machine_has_let_in(desk, laptop):
    desk.load(U)
    laptop.sync()
    laptop.cli("forget", SESSION, "--yes")
    desk.sync()
    laptop.cli("forget", "--undo", SESSION)
    desk.sync()
    assert desk.uuids() == ["u"]


def test_exclusions_outlive_the_database_and_the_config(desk):
    desk.configure("exclude = ['/srv/orchard']")
    desk.write(FORK, jsonl(QUINCE))
    desk.load(U)
    for _ in range(2):
        lose_database(desk)
        desk.configure()
        old_config = re.search("the config of desk is in (.*)", desk.sync().stderr)[1]
        assert "/srv/orchard" in Path(old_config).read_text()
        assert (desk.uuids(), b"quince" in everything_in(desk.shared)) == (["u"], False)


@pytest.mark.parametrize(
    "spoil", [(b'"at_ns": 1', b'"at_ns": 9'), (b"f02c", b"f02d"), (b"{", b"[" * 10**5)], ids=range(3)
)
def test_a_damaged_list_of_erasures_is_not_applied_and_its_machine_replaces_it(desk, laptop, spoil):
    laptop.load(QUINCE, name=FORK)
    laptop.cli("forget", OTHER, "--yes")
    whole = (path := next(desk.shared.glob("laptop@*/erased.json"))).read_bytes()
    path.write_bytes(whole.replace(*spoil))
    assert "erased.json is damaged" in desk.load(U).stderr
    assert (desk.rows("SELECT * FROM forgotten"), list(unpacked(desk.shared).values())) == ([], [jsonl(U)])
    assert "erased.json is damaged" in laptop.cli("verify", status=1).stdout
    assert "repaired" in laptop.sync().stderr
    assert [each.read_bytes() for each in path.parent.glob("*.json")] == [whole]


@pytest.mark.parametrize("data", [None, b"", b'{"format": 2}'])
def test_a_new_database_refuses_to_read_without_its_list_of_erasures(desk, data):
    desk.load(user("u", KEY))
    desk.cli("redact", "--yes", input=KEY)
    lose_database(desk)
    path = next(desk.shared.glob("*/erased.json"))
    path.unlink() if data is None else path.write_bytes(data)
    for _ in range(2):
        assert "could come back" in desk.cli("sync", status=1).stderr
    assert KEY.encode() not in desk.stored_bytes() + everything_in(desk.shared)
    (kept,) = desk.shared.glob("*/erased.v*.json")
    assert kept.read_bytes() == (data or b"")
    kept.unlink()
    desk.sync()
    assert desk.uuids() == ["u"]


ODD = [
    *(
        {"name": 5},
        {"name": "a\0b"},
        {"path": None},
        {"session_id": []},
        {"session_id": "\udc80"},
        {"source": {"a": 1}},
    ),
    *({"modified": "x"}, {"modified": 1.5}, {"modified": 10**30}, {"mode": "rw"}, {"checkouts": []}),
    {"source": {"a": 1}},
]


@pytest.mark.parametrize("odd", ODD, ids=ascii)
def test_a_label_with_odd_values_counts_as_damaged(desk, laptop, odd):
    laptop.load(U)
    data = (path := copy_of(desk.shared, MAIN)).read_bytes()
    start = len(data) - labels.length_of(data[-labels.END.size :])
    path.write_bytes(data[:start] + labels.packed(labels.unpacked(data[start:], len(data))._replace(**odd)))
    assert "is damaged" in desk.sync().stderr


def test_a_copy_that_another_machine_repairs_stays_its_owners(desk, laptop):
    desk.load(U, A)
    laptop.sync()
    flip_a_bit(copy_of(desk.shared, MAIN))
    laptop.sync()
    lose_everything(desk)
    desk.sync()
    assert desk.rows("SELECT path, source FROM files") == [(f"imported:{desk.root / MAIN}", None)]


def test_clones_with_different_names_are_two_machines(desk, laptop, monkeypatch):
    monkeypatch.setattr(names, "machine_id", lambda _: "0000c10e")
    desk.load(U)
    laptop.sync()
    assert laptop.column("SELECT source FROM sessions") == ["desk"]
    laptop.cli("forget", "--older-than", 0, "--yes")
    assert list(unpacked(desk.shared).values()) == [jsonl(U)]


def test_each_machine_has_only_its_own_limits(desk, laptop):
    for machine, percent in (desk, 90), (laptop, 10):
        readings(machine, "five_hour", 3600, (0, percent))
        machine.sync()
    lose_database(desk)
    desk.sync()
    assert desk.column("SELECT used_percentage FROM quota_readings") == [90]
