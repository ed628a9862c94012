"""Refresh the two search indexes. They keep no text, so to drop a node they have to be given its old text."""

import sqlite3
from collections.abc import Iterator

from tailer.derive import unspaced

# For fewer merges, and leaves that fill a page. Each append makes a segment, and FTS5 merges a little after about 64.
# With `crisismerge` segments, it stalls a commit to merge them all, so that has to be far more.
_OPTIONS = {"hashsize": 8_000_000, "automerge": 32, "crisismerge": 256, "pgsz": 8050}

# A node that was parsed again and still has the same text is neither removed nor added.
_TEXT_NOW = "(SELECT text FROM searchable WHERE id = old.id)"
_REMOVED = f"""
    SELECT id, old_text FROM changed_nodes AS old
    WHERE is_old AND old_text IS NOT NULL AND old_text IS NOT {_TEXT_NOW}
    ORDER BY id
"""
_IS_ADDED = f"""
    id IN (
        SELECT id FROM changed_nodes WHERE NOT is_old
        EXCEPT
        SELECT id FROM changed_nodes AS old WHERE is_old AND old_text IS {_TEXT_NOW})
"""
# A text with as many characters as bytes is ASCII.
_MAY_HAVE_UNSPACED = """
    SELECT id, (SELECT text FROM searchable WHERE id = r.id) FROM node_rows AS r
    WHERE (length(text) < length(CAST(text AS BLOB)) OR (SELECT has_unspaced FROM long_texts WHERE id = long_text_id))
"""
# One statement each, in the order of the ids: FTS5 writes a segment for each statement, and for each step backwards.
_DROP = f"INSERT INTO nodes_fts (nodes_fts, rowid, text) SELECT 'delete', * FROM ({_REMOVED})"
_ADD = f"INSERT INTO nodes_fts (rowid, text) SELECT id, text FROM searchable WHERE {_IS_ADDED}"

_DROP_UNSPACED = "INSERT INTO unspaced_fts (unspaced_fts, rowid, text) VALUES ('delete', ?, ?)"
_ADD_UNSPACED = "INSERT INTO unspaced_fts (rowid, text) VALUES (?, ?)"


def refresh(db: sqlite3.Connection) -> None:
    if db.execute(_DROP).rowcount + db.execute(_ADD).rowcount:
        db.executemany(_DROP_UNSPACED, _spaced_out(db, _REMOVED))
        db.executemany(_ADD_UNSPACED, _spaced_out(db, f"{_MAY_HAVE_UNSPACED} AND {_IS_ADDED}"))


def set_options(db: sqlite3.Connection) -> None:
    db.executemany("INSERT INTO nodes_fts (nodes_fts, rank) VALUES (?, ?)", _OPTIONS.items())


def index_again(db: sqlite3.Connection) -> None:
    """Fill both indexes from nothing. Dropping a node only hides its words, which stay until some later merge."""
    db.execute("INSERT INTO nodes_fts (nodes_fts) VALUES ('rebuild')")
    db.execute("INSERT INTO unspaced_fts (unspaced_fts) VALUES ('delete-all')")
    db.executemany(_ADD_UNSPACED, _spaced_out(db, _MAY_HAVE_UNSPACED))


def agrees_with_the_nodes(db: sqlite3.Connection) -> bool:
    """Check both indexes. Some faults raise an error. This changes nothing, but needs a connection that can write."""
    db.execute("INSERT INTO nodes_fts (nodes_fts, rank) VALUES ('integrity-check', 1)")
    db.execute("INSERT INTO unspaced_fts (unspaced_fts) VALUES ('integrity-check')")
    indexed = {node_id for (node_id,) in db.execute("SELECT rowid FROM unspaced_fts")}
    return indexed == {node_id for node_id, _ in _spaced_out(db, "SELECT id, text FROM searchable")}


def _spaced_out(db: sqlite3.Connection, query: str) -> Iterator[tuple[int, str]]:
    """Yield those of the query's nodes that belong in the second index, with the text that it takes."""
    return ((node_id, unspaced.spaced(text)) for node_id, text in db.execute(query) if unspaced.occurs_in(text))
