"""Change an older database until it matches the declarations.

The stored SQL of each object is compared with its declaration. Where more than comments differ:

- An index, a view or a materialized table is dropped and created again.
- An archive table or a parsed table is created again, and its rows are copied into it, column by column.

So a new table or column needs no migration. `migrations.py` has only what a comparison cannot know, such as a renaming.
This module is imported only when it is needed: sqlite-utils takes as long to load as a whole report takes to run.
"""

import logging
import sqlite3

from sqlite_utils import Database

from tailer.errors import NeedsRebuild, TailerError
from tailer.store import schema
from tailer.store.format import format_of
from tailer.store.schema import migrations

log = logging.getLogger(__name__)


def upgrade(connection: sqlite3.Connection) -> set[str]:
    """Upgrade the schema within the caller's transaction. Return the layers in which a table is now new and empty."""
    db = Database(connection, execute_plugins=False, recursive_triggers=False)
    old_format = format_of(connection)
    # Without this, SQLite refuses to rename a table while any view is broken, and rewrites the views that are not.
    db.execute("PRAGMA legacy_alter_table = ON")
    migrations.prepare_tables(db, old_format)
    emptied_layers = set()
    for name, declared in schema.declarations().items():
        (stored_sql,) = db.execute("SELECT sql FROM sqlite_schema WHERE name = ?", [name]).fetchone() or (None,)
        if stored_sql == declared.sql or (declared.type != "VIEW" and declared.is_same_as(stored_sql)):
            continue
        if stored_sql and declared.type == "TABLE" and declared.layer in ("archive", "parsed"):
            _replace_and_copy(db, name, declared)
        else:
            db.execute(f"DROP {declared.type} IF EXISTS {name}")
            db.execute(declared.sql)
            if declared.type == "TABLE":
                emptied_layers.add(declared.layer)
    migrations.convert_rows(db, old_format)
    schema.finish(connection)
    return emptied_layers


def _replace_and_copy(db: Database, name: str, declared: schema.Declaration) -> None:
    """Create a table as declared, and move its rows into it.

    `Table.transform` cannot do this: it keeps neither WITHOUT ROWID nor a partial index.
    """
    db.rename_table(name, f"{name}_before_upgrade")
    db.execute(declared.sql)
    old, new = db.table(f"{name}_before_upgrade"), db.table(name)
    old_name_of = {migrations.column_name_today(column): column for column in old.columns_dict}
    kept = [column for column in new.columns_dict if column in old_name_of]
    targets = ", ".join(f'"{column}"' for column in kept)
    sources = ", ".join(f'"{old_name_of[column]}"' for column in kept)
    db.execute(f"INSERT OR FAIL INTO {name} ({targets}) SELECT {sources} FROM {old.name}")
    if unknown := old_name_of.keys() - kept - migrations.REMOVED_COLUMNS.get(name, set()):
        cause = f"the table {name} has the column {min(unknown)}, which this tailer does not know"
        if declared.layer == "parsed":
            raise NeedsRebuild(f"{cause}: upgrade tailer if a newer one wrote the file, or else run `tailer rebuild`")
        raise TailerError(f"{cause}: upgrade tailer if a newer one wrote the file, or else drop the column")
    for trigger in old.triggers:
        log.warning("your trigger %s is dropped, because its table is made again: %s", trigger.name, trigger.sql)
    old.drop()
