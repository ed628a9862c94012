"""A root and a database to play with."""

import asyncio
import ctypes
import json
import os
import sqlite3
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

from click.testing import CliRunner

from tailer import config, database
from tailer.cli.main import main
from tailer.derive.write import refresh_all
from tailer.ingest.ingester import Ingester
from tailer.ingest.recovery import recover
from tailer.ingest.sync import sync
from tests.support.records import MAIN, jsonl

REPOSITORY = Path(__file__).parents[2]
FIXTURES = REPOSITORY / "tests" / "fixtures"
TAILER = [sys.executable, "-m", "tailer"]
PUBLIC = [
    *("files", "sessions", "nodes", "token_usage", "compact_boundaries", "problems", "tool_calls", "file_edits"),
    *("api_errors", "subagents", "conversation", "daily_usage", "prices", "session_usage", "cache_rewrites"),
    *("unlogged_usage", "turns", "commits", "hook_runs", "usage_sums", "tool_sums", "pull_requests"),
    *("quota_readings", "activity"),
]
PATIENCE = 30


class World:
    def __init__(self, folder):
        self.folder = folder.resolve()
        self.root, self.db, self.log = self.folder / "projects", self.folder / "store.db", self.folder / "log"
        self.wal = self.folder / "store.db-wal"
        self.root.mkdir(parents=True)

    @property
    def quota_file(self):
        return self.db.with_name(f"{self.db.name}.quota.jsonl")

    def write(self, name, data):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return path

    def append(self, name, data):
        with (self.root / name).open("ab") as stream:
            stream.write(data)

    def settings(self, **changes):
        """As if a config file had these values, and the default of every other key."""
        loaded = config.load(db=str(self.db), roots=[str(self.root)])
        return loaded._replace(**{"config_file": self.folder / "config.toml", "exclude": (), **changes})

    def sync(self, **changes):
        return sync(self.settings(**changes))

    def load(self, *records, name=MAIN):
        self.write(name, jsonl(*records))
        return self.sync()

    def rebuild(self, **changes):
        return recover(self.settings(**changes))

    @contextmanager
    def ingesting(self, **changes):
        """An ingester to step by hand, which has rescanned once."""
        with (
            database.writing(self.db, "sync") as writer,
            closing(Ingester(writer, self.settings(**changes))) as ingester,
        ):
            ingester.rescan()
            yield ingester

    def connect(self):
        return sqlite3.connect(f"{self.db.as_uri()}?mode=ro", uri=True)

    def rows(self, sql, *parameters):
        with closing(self.connect()) as db:
            return db.execute(sql, parameters).fetchall()

    def column(self, sql, *parameters):
        return [value for (value,) in self.rows(sql, *parameters)]

    def value(self, sql, *parameters):
        (value,) = self.column(sql, *parameters)
        return value

    def tamper(self, sql):
        with closing(sqlite3.connect(self.db, isolation_level=None)) as db:
            db.executescript(sql)

    def move_catalog_from(self, former_root):
        """Change the stored paths under another root to the same ones under this world's root."""
        moved = f"replace(path, '{former_root}', '{self.root}')"
        self.tamper(f"UPDATE catalog SET path = {moved}, raw_path = CAST({moved} AS BLOB)")

    def zero_page(self, number):
        size = self.value("PRAGMA page_size")
        with self.db.open("r+b") as file:
            file.seek((number - 1) * size)
            file.write(bytes(size))

    def root_page(self, name):
        return self.value("SELECT rootpage FROM sqlite_schema WHERE name = ?", name)

    def stored_bytes(self):
        """The database, and all that lies beside it under its name."""
        return b"".join(path.read_bytes() for path in self.folder.glob("store.db*") if path.is_file())

    def uuids(self):
        """Empty until a daemon has made the database."""
        try:
            return self.column("SELECT uuid FROM nodes ORDER BY uuid")
        except sqlite3.OperationalError:
            return []

    def answers(self, columns=None):
        """The rows of every public view, or only these columns of these views."""
        queries = {
            view: f"SELECT {names} FROM {view}" for view, names in (columns or dict.fromkeys(PUBLIC, "*")).items()
        }
        return {view: sorted(map(rounded, self.rows(query)), key=repr) for view, query in queries.items()}

    def arguments(self, command, *arguments):
        roots = ["--root", str(self.root)] if command in ("run", "sync") else []
        return [command, "--db", str(self.db), *roots, *map(str, arguments)]

    def cli(self, command, *arguments, status=0, **options):
        return cli(*self.arguments(command, *arguments), status=status, **options)

    def json(self, *arguments):
        return json.loads(self.cli(*arguments, "--json").stdout)

    def restored(self, session, *flags):
        target = self.folder / f"restored-{time.monotonic_ns()}"
        self.cli("restore", session, "--to", target, *flags)
        return contents(target)


def catch_up(ingester):
    while ingester.has_work:
        ingester.step()


def refreshed_from_nothing(world, query):
    """What the query gives on a copy whose materialized tables are filled from nothing."""
    with closing(sqlite3.connect(":memory:")) as copy, closing(world.connect()) as stored:
        stored.backup(copy)
        refresh_all(copy)
        return copy.execute(query).fetchall()


def scratch_environment(home):
    """Return the variables that keep tailer inside this home, on each system."""
    if sys.platform != "win32":
        return {"HOME": str(home)}
    needed = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT")}
    return needed | {"USERPROFILE": str(home), "WIN_PD_OVERRIDE_LOCAL_APPDATA": str(home / "AppData" / "Local")}


def set_time_zone(monkeypatch, zone):
    """Set the zone of this process and its children, in the form that each system knows, such as `XXX-2`."""
    monkeypatch.setenv("TZ", zone)
    (ctypes.CDLL("ucrtbase")._tzset if sys.platform == "win32" else time.tzset)()


def is_private(path):
    """Whether a file has mode 0600. Windows has no modes."""
    return os.stat(path).st_mode & 0o777 == 0o600 or sys.platform == "win32"


def obey_permissions():
    """A `preexec_fn`, after which even root is stopped by a file's mode."""
    if os.geteuid() == 0:
        drop_from_bounding_set, dac_override, dac_read_search = 24, 1, 2
        for capability in dac_override, dac_read_search:
            assert ctypes.CDLL(None).prctl(drop_from_bounding_set, capability, 0, 0, 0) == 0


def cli(*arguments, status=0, **options):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert status in (None, result.exit_code), result.output
    return result


def rounded(row):
    """The last digits of a sum of floats depend on the order of its terms."""
    return tuple(round(value, 12) if type(value) is float else value for value in row)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.005)
