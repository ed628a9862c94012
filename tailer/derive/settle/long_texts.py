"""`long_texts`: one goes with the last record that has it."""

import sqlite3

_DROP_UNUSED = """
    DELETE FROM long_texts
    WHERE id IN (SELECT long_text_id FROM changed_records WHERE is_old UNION SELECT id FROM changed_long_texts)
        AND NOT EXISTS (SELECT 1 FROM records WHERE long_text_id = long_texts.id)
"""


def settle(db: sqlite3.Connection) -> None:
    db.execute(_DROP_UNUSED)
