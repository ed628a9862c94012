import sqlite3
import subprocess
from contextlib import closing
from hashlib import sha256

import pytest

from tailer.derive.parser_settings import PARSER_VERSION
from tailer.store import schema
from tailer.store.format import REVISION
from tests.support.records import SESSION, summary, user
from tests.support.world import PATIENCE, World, contents, obey_permissions


@pytest.mark.parametrize("kind", ["text", "foreign", "newer"])
def test_a_file_that_is_not_ours_to_write_is_refused_untouched(world, kind):
    if kind == "text":
        world.db.write_text("a shopping list, long enough to be taken for a header" * 9)
    elif kind == "foreign":
        world.tamper("CREATE TABLE files (x)")
    else:
        world.load(user("u"))
        world.tamper("PRAGMA user_version = 999")
    before = contents(world.folder)
    for command in "sync", "rebuild", "usage":
        assert ("newer" if kind == "newer" else "not a tailer database") in world.cli(command, status=1).stderr
    after = contents(world.folder)
    assert after == before or (kind == "newer" and after["store.db"] == before["store.db"])


def test_the_schema_reads_for_a_cautious_client(world):
    world.load(user("u"))
    with closing(sqlite3.connect(world.db)) as db:
        db.execute("PRAGMA trusted_schema = OFF")
        for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')").fetchall():
            db.execute(f"SELECT * FROM {name}").fetchall()
        assert db.execute("SELECT session_id FROM conversation").fetchall() == [(SESSION,)]


def test_a_view_that_differs_is_created_again_and_the_users_own_stays(world):
    world.load(user("u"))
    world.tamper("DROP VIEW files; CREATE VIEW files AS SELECT 1; CREATE VIEW mine AS SELECT uuid FROM nodes")
    world.sync()
    assert (world.column("SELECT session_id FROM files"), world.column("SELECT * FROM mine")) == ([SESSION], ["u"])


@pytest.mark.parametrize("command", ["sync", "rebuild", "usage"])
def test_a_sqlite_that_is_too_old_is_named(world, monkeypatch, command):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.31.1")
    assert "has SQLite 3.31.1: use one with SQLite 3.37 or later" in world.cli(command, status=1).stderr
    assert list(world.folder.glob("store.db*")) == []


@pytest.mark.posix("file modes")
def test_a_database_in_a_read_only_folder_can_be_read(world, spawn):
    world.load(user("u"))
    world.folder.joinpath("log").touch()
    world.folder.chmod(0o500)
    process = spawn("sql", "SELECT uuid FROM nodes", "--csv", stdout=subprocess.PIPE, preexec_fn=obey_permissions)
    printed, _ = process.communicate(timeout=PATIENCE)
    world.folder.chmod(0o700)
    assert (printed, process.returncode) == (b"uuid\nu\n", 0)


def test_a_higher_revision_of_this_format_is_refused_untouched(world):
    world.load(user("u"))
    world.tamper(f"DROP VIEW tailer_revision; CREATE VIEW tailer_revision AS SELECT {REVISION + 1} AS revision")
    before = world.db.read_bytes()
    for command in ["sync"], ["rebuild"], ["usage"]:
        assert "newer tailer" in world.cli(*command, status=1).stderr
    assert "newer tailer" in World(world.folder / "other").cli("import", world.db, status=1).stderr
    assert world.db.read_bytes() == before


def test_the_revision_rises_with_each_change_to_the_schema_or_the_parser():
    """If this fails, raise `REVISION` in store/format.py, and put the new pair here."""
    definitions = [schema.without_comments(declared.sql) for declared in schema.declarations().values()]
    digest = sha256(repr([PARSER_VERSION, definitions]).encode()).hexdigest()[:12]
    assert (REVISION, digest) == (8, "32b01da9231a")


def test_a_changed_comment_copies_no_table(world, monkeypatch):
    world.load(user("u"))
    pages = world.rows("SELECT name, rootpage FROM sqlite_schema ORDER BY name")
    changed = {
        name: declared._replace(sql=declared.sql.replace(" -- ", "  -- it's new: "))
        for name, declared in schema.declarations().items()
    }
    monkeypatch.setattr(schema, "declarations", lambda: changed)
    assert "slow to read" not in world.cli("usage").stderr
    world.tamper("DROP VIEW files; CREATE TRIGGER mine AFTER DELETE ON node_rows BEGIN SELECT 1; END")
    world.sync()
    assert world.rows("SELECT name, rootpage FROM sqlite_schema WHERE name != 'mine' ORDER BY name") == pages
    assert world.value("SELECT count(*) FROM sqlite_schema WHERE name = 'mine'") == 1


def test_the_key_comes_first_in_each_table_without_rowid(world):
    """Otherwise `integrity_check` of SQLite 3.40 finds NULLs that are not there."""
    world.load(user("u"), summary("Beans", leaf="u"))
    for table in world.column("SELECT name FROM pragma_table_list WHERE wr AND strict"):
        is_key = world.column("SELECT pk > 0 FROM pragma_table_info(?)", table)
        assert is_key == sorted(is_key, reverse=True), table
    world.cli("verify")
