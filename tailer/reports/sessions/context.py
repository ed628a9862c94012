"""Compute how large a session's context is now. The status line loads this module, so it imports almost nothing."""

import sqlite3
from typing import NamedTuple

_NO_LEAF = "00000000-0000-0000-0000-000000000000"  # A `last-prompt` record names it after a rewind.

MAIN_THREAD = "(SELECT id FROM threads WHERE session_id = :session AND agent_id IS NULL)"
_LAST_REQUEST = f"""
    SELECT model, context_tokens, generation_id, byte_offset
    FROM requests LEFT JOIN positions USING (thread_id, generation_id, byte_offset)
    WHERE thread_id = {MAIN_THREAD} AND purpose = 'turn' AND (:with_rewound OR is_rewound IS NOT 1)
    ORDER BY timestamp DESC LIMIT 1
"""
_CACHE_WRITE_RATES = f"""
    SELECT price_factor * cache_write_5m AS for_five_minutes, price_factor * cache_write_1h AS for_an_hour
    FROM requests LEFT JOIN prices ON prices.id = price_id
    WHERE thread_id = {MAIN_THREAD} AND purpose = 'turn' ORDER BY timestamp DESC LIMIT 1
"""
_IS_LATER = "(generation_id, byte_offset) > (:generation, :offset)"
_LATER_COMPACTION = f"""
    SELECT post_tokens, generation_id, byte_offset
    FROM compact_boundary_rows CROSS JOIN positions USING (thread_id, generation_id, byte_offset)
    WHERE thread_id = {MAIN_THREAD} AND kind = 'compact' AND NOT is_rewound AND {_IS_LATER}
    ORDER BY generation_id DESC, byte_offset DESC LIMIT 1
"""
_LATER_REPLY = f"""
    SELECT 1 FROM positions CROSS JOIN node_rows USING (thread_id, generation_id, byte_offset)
    WHERE thread_id = {MAIN_THREAD} AND kind IN ('reply', 'tool_call') AND NOT is_rewound AND {_IS_LATER}
"""
# The record follows any rewind, and its repeats are not stored. So where there are later prompts, those decide:
# a first prompt has an empty branch point.
_WAS_REWOUND_TO_THE_START = f"""
    SELECT 1 FROM node_rows WHERE thread_id = {MAIN_THREAD} AND leaf_uuid = '{_NO_LEAF}' AND coalesce(
        (SELECT max(branch_point = '') FROM turn_starts
         CROSS JOIN positions USING (thread_id, generation_id, byte_offset)
         WHERE thread_id = {MAIN_THREAD} AND {_IS_LATER}),
        {_IS_LATER})
"""


class Context(NamedTuple):
    """Each field is None if it is unknown."""

    model: str | None = None  # Of the main thread's last request.
    tokens: int | None = None


def current_context(db: sqlite3.Connection, session_id: str) -> Context:
    last = db.execute(_LAST_REQUEST, {"session": session_id, "with_rewound": True}).fetchone()
    return Context(last["model"] if last else None, _context_tokens(db, session_id))


def cache_write_cost(db: sqlite3.Connection, session_id: str, tokens: float, *, for_an_hour: bool) -> float | None:
    """Return the cost of caching this many tokens, at the price of the main thread's last request."""
    rates = db.execute(_CACHE_WRITE_RATES, {"session": session_id}).fetchone()
    rate = rates and rates["for_an_hour" if for_an_hour else "for_five_minutes"]
    return None if rate is None else float(tokens * rate / 1e6)


def _context_tokens(db: sqlite3.Connection, session_id: str) -> int | None:
    """Return the size at the last request that was not rewound, unless a compaction or a rewind has changed it."""
    kept = db.execute(_LAST_REQUEST, {"session": session_id, "with_rewound": False}).fetchone()
    if db.execute(_WAS_REWOUND_TO_THE_START, _after(kept, session_id)).fetchone():
        return None
    compaction = db.execute(_LATER_COMPACTION, _after(kept, session_id)).fetchone()
    if not compaction:
        return kept["context_tokens"] if kept else None
    # A new fork has copies of later replies, whose requests are its parent's.
    has_grown = db.execute(_LATER_REPLY, _after(compaction, session_id)).fetchone()
    return None if has_grown else compaction["post_tokens"]


def _after(row: sqlite3.Row | None, session_id: str) -> dict[str, object]:
    """Return the parameters of a query for what follows the row. With no row, that is the whole thread."""
    generation_id, offset = (row["generation_id"], row["byte_offset"]) if row else (0, 0)
    return {"session": session_id, "generation": generation_id, "offset": offset}
