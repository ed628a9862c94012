"""What older formats called things, and how their rows differ from today's."""

from sqlite_utils.db import Database, Table

from tailer import schema
from tailer.errors import TailerError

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
_REMOVED_TABLES = ("_sqlite_migrations", "request_keys", "anchors", "verdicts")
_REMOVED_VIEWS = ("call_copies", "priced_requests", "placed_requests")
_RESHAPED_SINCE_FORMAT_1 = ("tool_blocks", "boundaries", "errors", "facts", "requests")

CONVERT_FORMAT_2_ROWS = (
    "UPDATE candidates SET name = 'generation_id' WHERE name = 'version_id'",
    """UPDATE node_rows SET leaf_uuid = json_extract(extra, '$.leafUuid')
       WHERE kind = 'other' AND type = 'last-prompt' AND json_type(extra, '$.leafUuid') = 'text'""",
)


def column_name_today(stored_name: str) -> str:
    return _RENAMED_COLUMNS.get(stored_name, stored_name)


def prepare_tables(db: Database, old_format: int) -> None:
    """Rename and drop an older format's tables, before they are compared with the declarations."""
    _refuse_names_in_use(db)
    if old_format == 1:
        for name in _RESHAPED_SINCE_FORMAT_1:
            db.rename_table(name, f"format_1_{name}")
    if old_format in (1, 2):
        ours = {table.name for table in db.tables if _is_ours(table)}
        for name, former_name in FORMER_TABLE_NAMES.items():
            if former_name in ours:
                db.rename_table(former_name, name)
        for name in ours.intersection(_REMOVED_TABLES) | set(db.view_names()).intersection(_REMOVED_VIEWS):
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


def _refuse_names_in_use(db: Database) -> None:
    """Raise an error if a table or view of the user's own has a name that the schema needs."""
    declared_types = {name: declared.type for name, declared in schema.declarations().items()}
    in_the_way = [table.name for table in db.tables if table.name.lower() in declared_types and not _is_ours(table)]
    in_the_way += [name for name in db.view_names() if declared_types.get(name.lower(), "VIEW") != "VIEW"]
    if in_the_way:
        raise TailerError(f"tailer now needs the name {in_the_way[0]}: give your own table or view another name")


def _is_ours(table: Table) -> bool:
    """Tell our tables from a user's own. Ours are STRICT, except those that a library or FTS5 creates."""
    return table.strict or table.name in ("_sqlite_migrations", *schema.tables_in("search"))
