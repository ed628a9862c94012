"""`tailer import`: the result is what one database would hold if it had read both machines' files."""

import lzma
import os
import shutil

import pytest

from tailer import database
from tailer.derive import write
from tailer.system import native
from tests.support import garden
from tests.support.beside import CHECKPOINT, LAST_TASK_ID, PLAN, SLUG, TASK, wrote
from tests.support.live import readings
from tests.support.records import (
    AGENT,
    CWD,
    FOLDER,
    FORK,
    MAIN,
    OTHER,
    SESSION,
    assistant,
    copied,
    jsonl,
    replayed,
    user,
)
from tests.support.team import killed_at
from tests.support.world import FIXTURES, PUBLIC, World, contents, until

U, A, B = user("u", slug=SLUG), assistant("a"), assistant("b")
LONG = [assistant(f"a{n}", t=n) for n in range(60)]
KEY = "made-up-key-of-plums"
WHERE_IT_WAS = ("path", "missing_since", "id", "node_id")


@pytest.fixture
def laptop(tmp_path):
    return World(tmp_path / "laptop")


def imported(world, laptop, *flags, **options):
    return world.cli("import", laptop.db, *flags, **options)


def answers(world):
    """All that does not depend on where the files were, or when their rows were stored."""
    query = f"SELECT group_concat(name) FROM pragma_table_info(?) WHERE name NOT IN {WHERE_IT_WAS}"
    return world.answers({view: world.value(query, view) for view in PUBLIC})


def everything(world, *flags):
    target = world.folder / "back"
    shutil.rmtree(target, ignore_errors=True)
    world.cli("restore", "--all", "--claude-dir", target, *flags)
    return contents(target)


def archived_bytes(world):
    return world.value("SELECT total(size - start) FROM generations")


@pytest.mark.parametrize("has_a_worker", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_every_answer_and_every_generation_arrives(world, laptop, small_batches, monkeypatch, has_a_worker):
    garden.plant(laptop)
    readings(laptop, "five_hour", 100, (0, 10))
    name = "-shed/5e551011-0000-4000-8000-0000000000cc.jsonl"
    lines = [user(f"s{n}", sessionId=name[6:-6]) for n in range(40)]
    for kept in lines[:30], lines[:10] + lines[20:], lines[:5]:
        laptop.load(*kept, name=name)
    untouched = laptop.db.read_bytes()
    monkeypatch.setattr("tailer.system.workers.WORTH_A_WORKER", 0 if has_a_worker else 10**9)
    imported(world, laptop)
    assert answers(world) == answers(laptop)
    assert everything(world, "--all-versions") == everything(laptop, "--all-versions")
    assert imported(world, laptop).stdout.startswith("Imported 0 B from 0 files")
    assert (archived_bytes(world), laptop.db.read_bytes()) == (archived_bytes(laptop), untouched)
    assert world.json("status")["caught_up_at"] is None
    world.cli("verify")


@pytest.mark.parametrize(
    ("ours", "theirs"), [([U, A], [U, A]), ([U, A, B], [U, A]), ([U], [U, A, B]), ([U, B], [U, A])]
)
def test_what_both_hold_counts_once(world, laptop, ours, theirs):
    world.load(*ours)
    laptop.load(*theirs)
    imported(world, laptop)
    uuids = sorted({record["uuid"] for record in ours + theirs})
    assert (world.uuids(), world.value("SELECT count(*) FROM token_usage")) == (uuids, len(uuids) - 1)
    is_held = jsonl(*ours).startswith(jsonl(*theirs))
    assert archived_bytes(world) == len(jsonl(*ours)) + (0 if is_held else len(jsonl(*theirs)))
    assert world.value("SELECT missing_since FROM sessions") is None


def test_the_same_path_on_both_machines_is_still_followed_here(world, laptop):
    laptop.root = world.root
    laptop.load(U, A)
    world.write(MAIN, jsonl(U))
    imported(world, laptop)
    world.load(U, B)
    assert world.uuids() == ["a", "b", "u"]
    assert world.rows("SELECT path, missing_since IS NULL FROM files") == [
        (f"imported:{world.root / MAIN}", 0),
        (str(world.root / MAIN), 1),
    ]
    world.cli("verify")


def test_a_later_import_adds_only_what_is_new_and_an_older_backup_adds_nothing(world, laptop):
    laptop.write(TASK, b"sow the long beans")
    laptop.write(MAIN, jsonl(U) + jsonl(A)[:50])
    laptop.sync()
    laptop.cli("backup", older := laptop.folder / "older.db")
    imported(world, laptop)
    laptop.write(TASK, b"sow")
    laptop.load(U, A, B)
    imported(world, laptop)
    world.cli("import", older)
    assert archived_bytes(world) == archived_bytes(laptop)
    assert everything(world) == everything(laptop)
    assert world.rows("SELECT * FROM problems") == []


@pytest.mark.parametrize("name", [PLAN, TASK])
def test_each_state_of_a_plan_or_task_arrives_once_also_if_it_grows_or_returns(world, laptop, name):
    for number, state in enumerate([b"sow\n", b"sow\nweed\n", b"sow\n", b"", b"weed"]):
        os.utime(laptop.write(name, state), (0, number))
        laptop.load(U)
        laptop.cli("backup", laptop.folder / f"{number}.db")
        for each in number, number, 0:
            world.cli("import", laptop.folder / f"{each}.db")
        assert everything(world, "--all-versions") == everything(laptop, "--all-versions")


@pytest.mark.parametrize("was_moved", [False, True])
def test_a_checkpoint_is_imported_unless_its_session_was_moved_into_an_excluded_project(
    world, laptop, small_batches, was_moved
):
    lines = [{"type": "file-history-snapshot"}, user("u", "x" * 9000)]  # The first `cwd` is in a later chunk.
    laptop.write(CHECKPOINT, b"plums")
    laptop.load(*lines)
    if was_moved:
        laptop.load(*lines, name=f"-private/{SESSION}.jsonl")
    (config := world.folder / "config.toml").write_text('exclude = ["/private"]')
    imported(world, laptop, "--config", config)
    assert world.column("SELECT kind FROM catalog") == ["transcript"] + ["file_history"] * (not was_moved)


def test_an_import_back_and_forth_adds_nothing(world, laptop):
    world.load(U, A)
    laptop.load(*replayed(U, B), name=FORK)
    for _ in range(2):
        imported(world, laptop)
        imported(laptop, world)
        assert archived_bytes(world) == archived_bytes(laptop) == len(jsonl(U, A, *replayed(U, B)))


def test_source_labels_what_is_imported(world, laptop):
    world.load(U, A)
    laptop.load(*replayed(B), name=FORK)
    imported(world, laptop)
    for label in "laptop", "old":
        imported(world, laptop, "--source", label)
        assert {row["source"]: row["requests"] for row in world.json("usage", "--by", "source")} == {
            None: 1,
            "laptop": 1,
        }


def test_the_files_beside_projects_come_too_and_a_deleted_task_stays_deleted(world, laptop):
    for each in world, laptop:
        each.write(TASK, b"sow")
        each.load(U)
    (laptop.root / TASK).unlink()
    for name in CHECKPOINT, PLAN, LAST_TASK_ID:
        laptop.write(name, b"plums")
    laptop.sync()
    imported(world, laptop)
    assert everything(world) == everything(laptop)
    assert len(everything(world)) == 4


@pytest.mark.parametrize(
    ("setting", "names"),
    [(f'exclude = ["{CWD}"]', []), ('exclude = ["-home-*"]', []), ("files_beside_projects = false", [MAIN, AGENT])],
)
def test_the_settings_here_apply(world, laptop, setting, names):
    for name in CHECKPOINT, PLAN:
        laptop.write(name, b"plums")
    laptop.load(U)
    laptop.load(A, name=AGENT)
    laptop.load(user("s", sessionId=OTHER, cwd="/shed"), name=(shed := f"-shed/{OTHER}.jsonl"))
    (config := world.folder / "config.toml").write_text(setting)
    imported(world, laptop, "--config", config)
    assert world.column("SELECT CAST(name AS TEXT) FROM catalog ORDER BY id") == [*names, shed]


def test_what_was_forgotten_here_stays_out_until_it_is_let_in(world, laptop):
    for each in laptop, world:
        each.write(PLAN, b"plums")
        each.write(f"{FOLDER}/agent-flat.meta.json", jsonl({"description": "plums"}))
        each.write(FORK, jsonl(user("u"), *replayed(B)))  # A resumed session begins with the lines of the first.
        each.load(U, assistant("a", "plums"))
    laptop.load(user("f", "plums", agentId="flat"), name=f"{FOLDER}/agent-flat.jsonl")
    world.load(user("f", "plums", agentId="flat"), name=f"{FOLDER}/agent-flat.jsonl")
    world.cli("forget", SESSION, "--keep-copies", "--yes")
    assert (
        f"Left out 1 session that you forgot. See `tailer forget --undo`:\n  {SESSION}"
        in imported(world, laptop).stdout
    )
    assert (world.uuids(), world.json("search", "--archive", "plums")) == (["b"], [])
    world.cli("forget", "--undo", SESSION)
    imported(world, laptop)
    assert everything(world) == everything(laptop)
    world.cli("verify")


def test_an_imported_fork_of_a_forgotten_session_is_named(world, laptop):
    world.load(U, A)
    laptop.load(*copied(U, A), name=FORK)
    world.cli("forget", SESSION, "--yes")
    assert f"copies of text that you forgot. See `tailer forget`:\n  {OTHER}" in imported(world, laptop).stdout
    assert world.json("status")["forks_of_forgotten"] == [OTHER]


@pytest.mark.parametrize("which", [[SESSION], ["--older-than", 30]])
def test_what_the_other_side_erased_is_still_read_here(world, laptop, which):
    laptop.load(U)
    laptop.cli("forget", *which, "--yes")
    imported(world, laptop)
    world.load(U, A)
    assert world.uuids() == ["a", "u"]


def test_an_import_erases_no_session_and_names_those_that_the_other_forgot(world, laptop):
    for each in world, laptop:
        each.load(U)
    laptop.cli("forget", SESSION, "--yes")
    assert f"still holds. See `tailer forget`:\n  {SESSION}" in imported(world, laptop).stdout
    world.load(U, A)
    assert world.uuids() == ["a", "u"]


@pytest.mark.parametrize("by", ["world", "laptop"])
def test_what_either_side_redacted_stays_out(world, laptop, small_batches, by):
    shared = user("u", f"use {KEY}")
    world.load(shared)
    laptop.write(FORK, jsonl(*replayed(user("v", f"{KEY} " * 700))))  # Some lie across the edges of chunks.
    laptop.load(shared)
    (world if by == "world" else laptop).cli("redact", "--yes", input=KEY)
    for _ in range(2):
        imported(world, laptop, "--yes")
    world.load(shared, user("w", KEY))
    assert (world.uuids(), world.json("search", "--archive", KEY[:9])) == (["u", "v", "w"], [])
    assert KEY.encode() not in world.stored_bytes()
    assert world.rows("SELECT count(*) FROM redactions UNION ALL SELECT count(*) FROM generations") == [(1,), (2,)]
    world.cli("verify")


@pytest.mark.parametrize("commits", [1, 2, 5, 9])
def test_the_next_import_finishes_one_that_was_killed(world, laptop, small_batches, monkeypatch, commits):
    laptop.load(*LONG[:30])
    laptop.load(*LONG[:10], *LONG[20:])
    laptop.load(*replayed(*LONG[:20]), name=FORK)
    with killed_at(monkeypatch, write, "replace", call=commits, after=True):
        imported(world, laptop)
    assert archived_bytes(world) < archived_bytes(laptop)
    world.sync()
    imported(world, laptop)
    assert (answers(world), archived_bytes(world)) == (answers(laptop), archived_bytes(laptop))
    world.cli("verify")


@pytest.mark.parametrize("damage", ["UPDATE chunks SET data = x'00'", "DELETE FROM chunks"])
@pytest.mark.parametrize("where", ["start = 0", "start > 9000"])
def test_a_damaged_chunk_costs_only_its_file(world, laptop, small_batches, damage, where):
    laptop.load(*LONG)
    laptop.load(*replayed(B), name=FORK)
    laptop.cli("backup", whole := laptop.folder / "whole.db")
    laptop.tamper(f"{damage} WHERE generation_id = 1 AND {where}")
    for _ in range(2):
        assert f"{laptop.root / MAIN} is damaged at byte" in imported(world, laptop, status=1).stderr
    assert "b" in world.uuids() and "a59" not in world.uuids()
    assert (f"projects/{MAIN}" in everything(world)) == (where != "start = 0")
    world.cli("import", whole)
    assert everything(world) == {f"projects/{name}": data for name, data in contents(laptop.root).items()}


@pytest.mark.parametrize("fixture", ["format-1", "format-1-newer", "format-2", "format-3"])
def test_an_older_format_gives_what_its_upgrade_gives(world, laptop, fixture):
    laptop.db.write_bytes(original := lzma.decompress((FIXTURES / f"{fixture}.db.xz").read_bytes()))
    imported(world, laptop)
    assert laptop.db.read_bytes() == original
    laptop.sync()
    laptop.tamper("DELETE FROM catalog WHERE modified IS NULL")  # A stopped import had read nothing of this file.
    assert answers(world) == answers(laptop)
    assert everything(world, "--all-versions") == everything(laptop, "--all-versions") != {}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("PRAGMA user_version = 99", "newer tailer"),
        ("PRAGMA application_id = 7", "not a tailer database"),
        ("INSERT INTO redactions VALUES (1, 1, x'', x'', x'', 1)", "redactions is damaged"),
        (b"", "not a tailer database"),
        (b"plums" * 100, "not a tailer database"),
        (None, "no such file"),
    ],
)
def test_a_foreign_or_newer_file_is_refused(world, laptop, change, message):
    if isinstance(change, bytes):
        laptop.db.write_bytes(change)
    elif change:
        laptop.load(U)
        laptop.tamper(change)
    assert message in imported(world, laptop, status=1).stderr
    assert not world.db.exists()


def test_the_database_itself_is_refused(world):
    world.load(U)
    assert "is the database itself" in imported(world, world, status=1).stderr


@pytest.mark.parametrize("name", ["../settings.json", "../../a.jsonl", "-p/memory/MEMORY.md", "-p/../../a.jsonl"])
def test_a_name_that_no_rescan_gives_is_left_out(world, laptop, name):
    laptop.load(U)
    laptop.tamper(f"UPDATE catalog SET name = CAST('{name}' AS BLOB)")
    imported(world, laptop)
    assert world.rows("SELECT * FROM catalog") == []


async def test_it_works_while_both_databases_have_a_writer(world, laptop, spawn):
    world.write(MAIN, jsonl(U))
    spawn()
    await until(world.uuids)
    laptop.load(*replayed(A), name=FORK)
    with database.writing(laptop.db, "run"):
        imported(world, laptop)
    world.append(MAIN, jsonl(B))
    await until(lambda: world.uuids() == ["a", "b", "u"])
    assert world.value("SELECT count(*) FROM problems") == 0


@pytest.fixture
def no_terminal(monkeypatch):
    monkeypatch.setattr(native, "TERMINAL", "/no/such/terminal")


@pytest.mark.parametrize("is_read", [True, False])
def test_their_redaction_changes_our_bytes_only_with_consent(world, laptop, no_terminal, is_read):
    laptop.load(*replayed(user("v", KEY)), name=FORK)
    laptop.cli("redact", "--yes", input=KEY)
    world.load(A)
    world.append(MAIN, jsonl(user("u", f"use {KEY}")))
    if is_read:
        world.sync()
    refusal = imported(world, laptop, status=1)
    assert "--yes or --keep-ours" in refusal.stderr and KEY not in refusal.output and "v" not in world.uuids()
    imported(world, laptop, "--keep-ours")
    world.sync()
    assert world.column("SELECT text FROM nodes WHERE kind = 'prompt' ORDER BY uuid") == [f"use {KEY}", "*" * 20]
    (saved := world.folder / "store.db-wal.old").write_text(KEY)
    assert saved.name in imported(world, laptop, "--yes", status=1).stderr
    saved.unlink()
    imported(world, laptop, "--yes")
    assert KEY.encode() not in world.stored_bytes()


def test_a_redaction_of_what_we_lack_needs_no_question_and_one_of_our_ids_is_not_adopted(world, laptop, no_terminal):
    laptop.load(*replayed(user("v", f"{KEY} another-made-up-key")), name=FORK)
    laptop.cli("redact", "--yes", input=f"{KEY}\nanother-made-up-key")
    world.load(user(KEY))
    assert "is not masked here. It is part of an id" in imported(world, laptop).stdout
    world.load(user(KEY), user("w", "another-made-up-key"))
    assert (world.uuids(), world.value("SELECT text FROM nodes WHERE uuid = 'w'")) == ([KEY, "v", "w"], "*" * 19)


def test_masks_that_we_declined_replace_none_of_our_bytes_and_reach_no_source_file(world, laptop, no_terminal):
    shared = [user("u", KEY), *wrote("w", 1, "ours")]
    world.load(*shared)
    os.utime(world.root / MAIN, (0, 1))
    world.sync()
    laptop.write(FORK, jsonl(*wrote("x", 5, f"KEY = '{KEY}'", path="/b.py", sessionId=OTHER)))
    laptop.load(*shared)
    laptop.cli("redact", "--yes", input=KEY)
    imported(world, laptop, "--keep-ours")
    assert world.restored(SESSION) == {MAIN: jsonl(*shared)}
    third = World(world.folder / "third")
    imported(third, world)
    for each in world, third:
        assert "--with-masks" in each.cli("edits", "/b.py", "--print", 1, status=1).stderr
    laptop.load(*shared, B)
    imported(world, laptop, "--keep-ours")
    assert "another version" in world.cli("restore", SESSION, "--to", world.folder / "back").stderr


def test_it_asks_if_only_an_unread_checkpoint_has_the_string(world, laptop, no_terminal):
    laptop.load(*replayed(user("v", KEY)), name=FORK)
    laptop.cli("redact", "--yes", input=KEY)
    world.load(U)
    world.write(CHECKPOINT, f"KEY={KEY}".encode())
    assert "not read yet" in imported(world, laptop, status=1).stdout


def test_reports_and_restore_name_an_import_that_was_killed(world, laptop, small_batches, monkeypatch):
    laptop.load(*LONG)
    with killed_at(monkeypatch, write, "replace", call=3):
        imported(world, laptop)
    for expected in True, False:
        restoring = world.cli("restore", "--all", "--to", world.folder / "back", status=expected)
        for result in world.cli("usage"), restoring:
            assert (f"The import of {laptop.db} is not finished" in result.stderr) == expected
        imported(world, laptop)
