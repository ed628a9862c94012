"""DuckDB runs a view's SQL itself. Where it cannot, it silently reads every column as text."""

from importlib.resources import files

import pytest

from tests.support import everything, live, newer, typed, workday
from tests.support.world import PUBLIC, REPOSITORY, rounded

duckdb = pytest.importorskip("duckdb", reason="DuckDB has no wheel for this Python")

EXTENSION = f"extensions/v{duckdb.__version__}/sqlite_scanner.duckdb_extension"


@pytest.fixture
def duck(world):
    everything.grow(world)
    newer.grow(world)
    workday.grow(world)
    live.readings(world, "five_hour", 9000, (0, 41), (1, 41), (2, 43.5))
    typed.grow(world)
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.load_extension(str(files("duckdb_extension_sqlite_scanner") / EXTENSION))
        connection.execute(f"ATTACH '{world.db}' AS store (TYPE sqlite, READ_ONLY); USE store")
        yield connection


def test_show_tables_lists_every_public_view(duck):
    assert set(PUBLIC) <= {name for (name,) in duck.execute("SHOW TABLES").fetchall()}


@pytest.mark.slow
def test_every_public_view_has_the_same_values_and_types_as_in_sqlite(world, duck):
    for view, expected in world.answers().items():
        assert expected, f"{view} has no row to compare"
        rows = sorted(map(rounded, duck.execute(f"SELECT * FROM {view}").fetchall()), key=repr)
        assert repr(rows) == repr(expected), view
        assert duck.execute(f"SELECT count(*) FROM {view}").fetchone() == (len(expected),), view


def test_the_manuals_cast_gives_times(world, duck):
    manual = (REPOSITORY / "docs/sql-and-python.md").read_text(encoding="utf-8")
    example = manual.partition("```sql")[2].partition("```")[0]
    duck.execute("USE memory; DETACH store")
    found = duck.execute(example.replace("tailer.db", str(world.db))).fetchall()
    hours = world.rows("SELECT substr(timestamp, 1, 13), count(*) FROM token_usage GROUP BY 1")
    assert {hour and f"{hour:%Y-%m-%dT%H}": requests for hour, requests in found} == dict(hours)
