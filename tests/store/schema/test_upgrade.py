"""A database is changed until it matches the declarations."""

import lzma
import shutil
import subprocess
import sys

import pytest

from tailer.derive import refresh, write
from tailer.derive.rows import TABLES
from tailer.store import schema
from tests.support import everything
from tests.support.records import MAIN, jsonl, user
from tests.support.world import FIXTURES, PATIENCE, World

SCHEMA = "SELECT type, name, tbl_name, sql FROM sqlite_schema ORDER BY name"
NODES = "SELECT id, session_id, uuid, text FROM nodes ORDER BY id"
KILLED_AT_THE_LAST_STEP = """
import os, signal, tailer.__main__, tailer.derive.write
def refresh_and_die(db, refresh_all=tailer.derive.write.refresh_all):
    db.execute("PRAGMA cache_size = 1")  # Its pages then go to the WAL, as they do in a large upgrade.
    refresh_all(db)
    db.execute("CREATE TABLE spill AS SELECT zeroblob(1e7)")
    os._exit(9)
tailer.derive.write.refresh_all = refresh_and_die
tailer.__main__.main()
"""


@pytest.fixture(params=[1, 2])
def old_format(world, request):
    return put_fixture(world, request.param)


@pytest.fixture(params=[1, 2, 3])
def released_format(world, request):
    return put_fixture(world, request.param)


def put_fixture(world, number):
    world.db.write_bytes(lzma.decompress((FIXTURES / f"format-{number}.db.xz").read_bytes()))
    return number


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Return a function that replaces some text in a copy of a schema file."""
    folder = shutil.copytree(schema.FOLDER, tmp_path / "schema")
    monkeypatch.setattr(schema, "FOLDER", folder)

    def replace(name, old, new):
        text = (folder / name).read_text()
        assert old in text
        (folder / name).write_text(text.replace(old, new, 1))
        schema.declarations.cache_clear()

    yield replace
    schema.declarations.cache_clear()


def definitions(world):
    return [(*names, schema.without_comments(sql or "")) for *names, sql in world.rows(SCHEMA)]


def test_an_upgraded_file_has_the_schema_of_a_new_one(world, released_format, tmp_path):
    new = World(tmp_path / "new")
    new.sync()
    world.sync()
    assert definitions(world) == definitions(new)
    assert world.value("PRAGMA user_version") == new.value("PRAGMA user_version") == 4


@pytest.mark.slow
def test_a_killed_upgrade_leaves_the_old_format_and_the_next_one_finishes(world, old_format):
    before = world.rows(SCHEMA), world.rows(NODES)
    command = [sys.executable, "-c", KILLED_AT_THE_LAST_STEP, *world.arguments("sync")]
    assert subprocess.run(command, timeout=PATIENCE).returncode == 9
    assert world.wal.stat().st_size > 0
    assert (world.value("PRAGMA user_version"), world.rows(SCHEMA), world.rows(NODES)) == (old_format, *before)
    ids = world.rows("SELECT id, session_id, uuid FROM nodes ORDER BY id")
    world.cli("sync")
    assert world.rows("SELECT id, session_id, uuid FROM nodes ORDER BY id") == ids
    world.cli("verify")


def test_the_users_own_tables_and_views_stay_even_if_a_view_is_broken(world, released_format):
    world.tamper("""
        CREATE TABLE notes (text); INSERT INTO notes VALUES ('mine');
        CREATE VIEW counted AS SELECT count(*) FROM nodes; CREATE VIEW broken AS SELECT unknown() FROM nowhere
    """)
    nodes = world.value("SELECT * FROM counted")
    world.sync()
    assert (world.value("SELECT * FROM notes"), world.value("SELECT * FROM counted")) == ("mine", nodes)


@pytest.mark.parametrize("name", ["attributes", "candidates", "unlogged_horizons"])
def test_a_users_table_with_one_of_our_new_names_stops_the_upgrade(world, old_format, name):
    world.tamper(f"CREATE TABLE {name} (text TEXT) STRICT; INSERT INTO {name} VALUES ('mine')")
    assert f"needs the name {name}" in world.cli("sync", status=1).stderr
    assert (world.value("PRAGMA user_version"), world.value(f"SELECT * FROM {name}")) == (old_format, "mine")


def test_a_users_table_with_a_name_of_format_4_stops_the_upgrade(world, released_format):
    world.tamper("CREATE TABLE pruned (name TEXT) STRICT; INSERT INTO pruned VALUES ('roses')")
    assert "needs the name pruned" in world.cli("sync", status=1).stderr
    assert world.value("SELECT * FROM pruned") == "roses"


def test_a_users_table_with_a_name_of_format_2_stays_in_a_file_of_format_1(world):
    world.db.write_bytes(lzma.decompress((FIXTURES / "format-1.db.xz").read_bytes()))
    world.tamper("CREATE TABLE verdicts (x TEXT) STRICT; CREATE TABLE totals (x TEXT) STRICT")
    world.sync()
    assert world.rows("SELECT x FROM verdicts UNION SELECT x FROM totals") == []


def test_what_a_user_added_to_our_tables_is_not_dropped_in_silence(world, old_format):
    world.tamper("ALTER TABLE catalog ADD note TEXT; CREATE TRIGGER mine AFTER INSERT ON records BEGIN SELECT 1; END")
    for command in "sync", "rebuild":
        assert "catalog has the column note" in world.cli(command, status=1).stderr
    world.tamper("ALTER TABLE catalog DROP note")
    assert "your trigger mine is dropped" in world.cli("sync").stderr


@pytest.mark.parametrize("is_upgraded_first", [True, False])
def test_rebuild_keeps_the_users_own_objects(world, old_format, is_upgraded_first):
    world.tamper("""
        CREATE TABLE "my notes" (mark, twice AS (2 * mark)); CREATE INDEX by_mark ON "my notes" (mark);
        CREATE VIRTUAL TABLE words USING fts5 (text); INSERT INTO words VALUES ('beans');
        INSERT INTO "my notes" VALUES (2); CREATE VIEW mine AS SELECT twice FROM "my notes";
        CREATE TRIGGER noted AFTER INSERT ON "my notes" BEGIN INSERT INTO words VALUES ('again'); END; VACUUM
    """)
    if is_upgraded_first:
        world.sync()
    else:
        world.zero_page(world.root_page("requests"))
    world.rebuild()
    assert world.rows("SELECT * FROM mine, words('beans OR again')") == [(4, "beans")]
    assert world.value("SELECT count(*) FROM sqlite_schema WHERE name IN ('by_mark', 'noted')") == 2
    assert world.rows("SELECT name FROM sqlite_schema WHERE name IN ('records', 'call_copies', 'anchors')") == []


def test_rebuild_drops_a_parsed_column_that_is_no_longer_declared(world, edit):
    edit("parsed.sql", "    leaf_uuid ", "    colour TEXT,\n    leaf_uuid ")
    world.load(user("u"))
    edit("parsed.sql", "    colour TEXT,\n", "")
    assert "or else run `tailer rebuild`" in world.cli("sync", status=1).stderr
    world.cli("rebuild")
    assert world.uuids() == ["u"]


def test_a_users_view_with_the_name_of_a_new_table_stops_the_upgrade(world, old_format):
    world.tamper("CREATE VIEW Generations AS SELECT 1")
    assert "needs the name Generations" in world.cli("sync", status=1).stderr


@pytest.mark.parametrize("table", ["chunks", "records"])
def test_rebuild_upgrades_format_2_with_a_damaged_page_and_keeps_the_ids(world, table):
    world.db.write_bytes(lzma.decompress((FIXTURES / "format-2.db.xz").read_bytes()))
    ids = "SELECT id, session_id, uuid FROM nodes ORDER BY id"
    before = world.rows(ids)
    world.zero_page(world.root_page(table))
    assert "run `tailer rebuild`" in world.cli("sync", status=1).stderr
    world.rebuild()
    assert world.rows(ids) == before


def test_a_new_column_needs_no_migration(world, edit):
    everything.grow(world)
    before = world.answers()
    edit("parsed.sql", "    leaf_uuid ", "    colour TEXT NOT NULL DEFAULT 'green',\n    leaf_uuid ")
    world.sync()
    assert (world.answers(), set(world.column("SELECT colour FROM node_rows"))) == (before, {"green"})


def test_a_column_of_a_newer_tailer_is_not_dropped(world, edit):
    edit("archive.sql", "    modified ", "    newer TEXT,\n    modified ")
    world.load(user("u"))
    edit("archive.sql", "    newer TEXT,\n", "")
    assert "catalog has the column newer" in world.cli("sync", status=1).stderr
    assert world.rows("SELECT newer FROM catalog") == [(None,)]


def test_a_new_materialized_table_needs_no_migration(world, edit, monkeypatch):
    def count(db):
        threads = "thread_id IN (SELECT thread_id FROM changed_nodes)"
        db.execute(f"DELETE FROM sizes WHERE {threads}")
        db.execute(f"INSERT INTO sizes SELECT thread_id, count(*) FROM node_rows WHERE {threads} GROUP BY 1")

    world.load(user("u"), user("v"))
    edit(
        "materialized.sql",
        "CREATE TABLE",
        "CREATE TABLE sizes (thread_id INTEGER, nodes INTEGER) STRICT;\nCREATE TABLE",
    )
    steps = [*refresh.STEPS, refresh.Step(count, triggers={"changed_nodes"}, reads=set(), writes={"sizes"})]
    monkeypatch.setattr(write, "refreshing", lambda db, _=None: refresh.refreshing(db, steps))
    world.sync()
    assert world.value("SELECT nodes FROM sizes") == 2
    world.append(MAIN, jsonl(user("w")))
    world.sync()
    assert world.value("SELECT nodes FROM sizes") == 3


def test_a_change_that_fails_changes_nothing(world, edit):
    world.load(user("u"))
    before = world.rows(SCHEMA)
    edit("archive.sql", "    modified ", "    newer TEXT,\n    modified ")
    edit("parsed.sql", "    leaf_uuid ", "    colour TEXT NOT NULL,\n    leaf_uuid ")
    assert "node_rows.colour" in world.cli("sync", status=1).stderr
    assert world.rows(SCHEMA) == before


def test_each_row_type_has_the_columns_of_its_table(world):
    world.sync()
    for table in TABLES:
        columns = world.column("SELECT name FROM pragma_table_info(?) WHERE name != 'id'", table.name)
        assert sorted(table.columns) == sorted(columns)
    without_location = {"threads", "contexts", "long_texts"}
    assert {table.name for table in TABLES} == set(schema.tables_in("parsed")) - without_location
