"""The search index. It keeps no text of its own, so to drop a node it has to be told what the text was."""

import sqlite3

MERGED_PAGES = 128  # At most, with each change.

# A node that was derived again, and has the text that it had, is left alone.
_DROP = """
    INSERT INTO nodes_fts (nodes_fts, rowid, text)
    SELECT 'delete', id, old_text FROM changed_records AS old
    WHERE is_old AND old_text IS NOT NULL AND old_text IS NOT (SELECT text FROM records WHERE id = old.id)
    ORDER BY id
"""
# One statement, in the order of the ids: FTS5 writes a segment for each statement, and for each step backwards.
_ADD = """
    INSERT INTO nodes_fts (rowid, text)
    SELECT id, text FROM searchable WHERE id IN (
        SELECT id FROM changed_records WHERE NOT is_old
        EXCEPT
        SELECT id FROM changed_records AS old WHERE is_old AND old_text IS (SELECT text FROM records WHERE id = old.id))
"""


def settle(db: sqlite3.Connection) -> None:
    if db.execute(_DROP).rowcount + db.execute(_ADD).rowcount:
        # Small commits do too little merging of their own, until FTS5 stalls one of them to do it all.
        db.execute("INSERT INTO nodes_fts (nodes_fts, rank) VALUES ('merge', ?)", [MERGED_PAGES])


def index_again(db: sqlite3.Connection) -> None:
    """From nothing. Dropping a node only hides its words, which stay in the index until some later merge."""
    db.execute("INSERT INTO nodes_fts (nodes_fts) VALUES ('rebuild')")


def check(db: sqlite3.Connection) -> None:
    """Raises unless the index agrees with the text. It changes nothing, but needs a connection that can write."""
    db.execute("INSERT INTO nodes_fts (nodes_fts, rank) VALUES ('integrity-check', 1)")
