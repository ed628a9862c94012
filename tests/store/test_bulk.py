import sqlite3
from contextlib import closing

import pytest

from tailer.store import bulk

COLUMNS = ("name", "colour")


@pytest.fixture
def db():
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE plants (name TEXT NOT NULL, colour TEXT NOT NULL)")
        db.execute("CREATE UNIQUE INDEX plants_by_name ON plants (name)")
        db.execute("INSERT INTO plants VALUES ('bean', 'green')")
        yield db


def test_a_row_that_a_unique_index_already_has_is_left_out(db):
    rows = [("beet", "red"), ("bean", "white"), ("leek", "green")]
    assert bulk.insert(db, "plants", COLUMNS, rows) == 2
    assert db.execute("SELECT * FROM plants").fetchall() == [("bean", "green"), ("beet", "red"), ("leek", "green")]


def test_a_row_that_breaks_not_null_raises(db):
    with pytest.raises(sqlite3.IntegrityError, match="NOT NULL"):
        bulk.insert(db, "plants", COLUMNS, [("beet", "red"), ("leek", None)])
