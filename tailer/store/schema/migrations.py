"""Which tables the older formats had, what they called things, and how their rows differ from today's."""

import sqlite3
import time
from typing import NamedTuple

from sqlite_utils import Database

from tailer.errors import TailerError
from tailer.store import schema
from tailer.store.format import format_of

# Today's name, and its name in formats 1 and 2.
FORMER_TABLE_NAMES = {
    "generations": "versions",
    "scan_errors": "obstacles",
    "node_rows": "records",
    "commit_rows": "commit_reports",
    "hook_run_rows": "hook_reports",
    "compact_boundary_rows": "boundaries",
    "api_error_rows": "errors",
    "usage_observations": "sightings",
    "cost_snapshots": "totals",
    "candidates": "offers",
    "problem_rows": "damage",
    "attributes": "facts",
    "thread_spans": "thread_starts",
    "cache_rewrite_rows": "idle_gaps",
    "unlogged_usage_rows": "unlogged",
    "usage_sum_rows": "slot_usage",
    "tool_sum_rows": "slot_calls",
}
_RENAMED_COLUMNS = {
    "version_id": "generation_id",
    "stamp": "stat_signature",
    "standing": "priority",
    "scrubbed": "purged",
    "mark": "identifier",
    "store": "client_id",
}
_FORMAT_1_TABLES = {
    *("catalog", "versions", "chunks", "forgotten", "roots", "obstacles", "prices", "threads", "facts", "contexts"),
    *("records", "nodes_fts", "tool_blocks", "boundaries", "errors", "damage", "requests", "request_keys"),
    "_sqlite_migrations",
}
_FORMAT_2_TABLES = _FORMAT_1_TABLES - {"request_keys"} | {
    *FORMER_TABLE_NAMES.values(),
    *("redactions", "project_folders", "counters", "push_tokens", "long_texts", "turn_starts", "call_links"),
    *("subagent_links", "anchors", "verdicts", "positions", "usage_hours", "unspaced_fts"),
}
_ADDED_SINCE_FORMAT_3 = {
    "pruned",
    "opener_copies",
    "remembered_settings",
    "pruned_usage",
    "declined_redactions",
    "unlogged_horizons",
    "twins",
    *("let_in", "backup_files", "backup_overlaps"),
    *("checkouts", "excluded_checkouts", "kept_out", "places", "known_folders", "folder_lookups"),
    *("copy_marks", "copies", "summaries", "summary_leaves", "shell_edits", "resumptions", "routes", "route_times"),
}
_REMOVED_SINCE_FORMAT_3 = {"unlogged_checkpoints"}
REMOVED_COLUMNS = {"tool_blocks": {"is_copy"}, "api_error_rows": {"identity"}}
_REMOVED_TABLES = {"_sqlite_migrations", "request_keys", "anchors", "verdicts"}
_REMOVED_VIEWS = {"call_copies", "priced_requests", "placed_requests"}
_RESHAPED_SINCE_FORMAT_1 = ("tool_blocks", "boundaries", "errors", "facts", "requests")

CONVERT_FORMAT_2_ROWS = (
    "UPDATE candidates SET name = 'generation_id' WHERE name = 'version_id'",
    """UPDATE node_rows SET leaf_uuid = json_extract(extra, '$.leafUuid')
       WHERE kind = 'other' AND type = 'last-prompt' AND json_type(extra, '$.leafUuid') = 'text'""",
)


class SchemaObject(NamedTuple):
    type: str
    name: str
    table: str
    sql: str

    @property
    def is_virtual(self) -> bool:
        return self.sql.startswith("CREATE VIRTUAL")


def column_name_today(stored_name: str) -> str:
    return _RENAMED_COLUMNS.get(stored_name, stored_name)


def users_objects(db: sqlite3.Connection) -> list[SchemaObject]:
    """Return the user's own tables and views, with their indexes and triggers."""
    ours = _our_tables(db) | _REMOVED_VIEWS
    ours |= {name for name, declared in schema.declarations().items() if declared.type == "VIEW"} & _view_names(db)
    fts_prefixes = tuple(f"{name}_" for name in schema.tables_in("search"))
    stored = map(
        SchemaObject._make, db.execute("SELECT type, name, tbl_name, sql FROM sqlite_schema WHERE sql NOTNULL")
    )
    return [each for each in stored if each.table not in ours and not each.name.startswith(("sqlite_", *fts_prefixes))]


def prepare_tables(db: Database, old_format: int) -> None:
    """Rename and drop an older format's tables, before they are compared with the declarations."""
    for each in users_objects(db.conn):
        if each.name.lower() in schema.declarations():
            raise TailerError(f"tailer now needs the name {each.name}: give your own {each.type} another name")
    db.execute("DROP INDEX IF EXISTS catalog_unread")
    ours = _our_tables(db.conn)
    for name in ours & _REMOVED_SINCE_FORMAT_3:
        db.table(name).drop()
    if old_format not in (1, 2):
        return
    if old_format == 1:
        for name in _RESHAPED_SINCE_FORMAT_1:
            db.rename_table(name, f"format_1_{name}")
            ours.remove(name)
    for name, former_name in FORMER_TABLE_NAMES.items():
        if former_name in ours:
            db.rename_table(former_name, name)
    for name in (ours & _REMOVED_TABLES) | (_view_names(db.conn) & _REMOVED_VIEWS):
        db[name].drop()


def convert_rows(db: Database, old_format: int) -> None:
    """Bring an older format's rows up to date, once all of today's tables exist."""
    if old_format == 1:
        for statement in schema.statements(schema.FOLDER / "rows_of_format_1.sql"):
            db.execute(statement)
        for name in _RESHAPED_SINCE_FORMAT_1:
            db.table(f"format_1_{name}").drop()
    if old_format in (1, 2):
        for statement in CONVERT_FORMAT_2_ROWS:
            db.execute(statement)
    if old_format in (1, 2, 3):
        db.execute("UPDATE forgotten SET forgotten_ns = ?", [time.time_ns()])  # The real time is not known.


def _our_tables(connection: sqlite3.Connection) -> set[str]:
    db = Database(connection, execute_plugins=False, recursive_triggers=False)
    if former_tables := {1: _FORMAT_1_TABLES, 2: _FORMAT_2_TABLES}.get(format_of(connection)):
        return former_tables.intersection(db.table_names())
    # Today's format can still gain tables. A table with such a name is ours if it is STRICT, as all ours are.
    names = schema.declarations().keys() | _REMOVED_SINCE_FORMAT_3
    strict = {table.name for table in db.tables if table.name in names and table.strict}
    if format_of(connection) == 3:
        strict -= _ADDED_SINCE_FORMAT_3
    return strict | set(schema.tables_in("search"))


def _view_names(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'view'")}
