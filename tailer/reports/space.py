"""What takes the space. SQLite's own `dbstat` would read the whole file, and not every build has it."""

import sqlite3

from tailer.parse.long_texts import SHORTEST
from tailer.store.connection import free_bytes, total_bytes

_CONTENTS = f"""
    SELECT
        (SELECT coalesce(sum(length(data)), 0) FROM chunks) AS archive,
        (SELECT
            coalesce(sum(characters) FILTER (WHERE caller IS NOT NULL), 0) -- each call's input, as JSON
                + coalesce(sum(characters) FILTER (WHERE characters < {SHORTEST}), 0) -- short texts, in their nodes
         FROM tool_blocks WHERE NOT is_thinned)
            + (SELECT coalesce(sum(size), 0) FROM long_texts
               WHERE (SELECT kind FROM node_rows WHERE long_text_id = long_texts.id) IN ('tool_call', 'tool_result'))
            AS tool_text,
        (SELECT coalesce(sum(length(block)), 0) FROM nodes_fts_data)
            + (SELECT coalesce(sum(length(block)), 0) FROM unspaced_fts_data) AS search_index
"""


def space(db: sqlite3.Connection, size_on_disk: int) -> dict[str, int]:
    """In bytes, which add up to `size_on_disk`. Tool text is an estimate, and `other_rows` has the difference."""
    parts = dict(db.execute(_CONTENTS).fetchone())
    in_use = total_bytes(db) - free_bytes(db)
    parts["tool_text"] = min(parts["tool_text"], in_use - parts["archive"] - parts["search_index"])
    return parts | {"other_rows": in_use - sum(parts.values()), "free": max(0, size_on_disk - in_use)}
