"""Mark generations as stale, so that `reparse.py` parses them again.

Each generation stores the parser settings that made its rows. It is stale once those differ from today's.
"""

import sqlite3
from collections.abc import Iterable
from typing import TYPE_CHECKING

from tailer.sources import kinds
from tailer.store.archive import catalog

if TYPE_CHECKING:
    from tailer.store.archive.generations import ParserSettings

# Raise this with any change to the rows that the same bytes give. Stored rows are then parsed again.
PARSER_VERSION = 18

_PARSED = f"(SELECT kind FROM catalog WHERE id = file_id) IN {kinds.sql_list(lambda kind: kind.is_parsed)}"


def current(line_limit: int, is_thin: bool) -> "ParserSettings":
    from tailer.store.archive.generations import ParserSettings  # This loads the reader, which `status` does not need.

    return ParserSettings(PARSER_VERSION, line_limit, is_thin)


def mark_outdated(db: sqlite3.Connection, line_limit: int) -> None:
    """Mark every generation that was parsed with other settings. A new parser may also give a file another role."""
    if db.execute("SELECT 1 FROM generations WHERE parser_version != ?", [PARSER_VERSION]).fetchone():
        db.executemany(
            "UPDATE generations SET stale_from = start, stale_skipping = 0 WHERE file_id = ?",
            [(file_id,) for file_id in catalog.classify_again(db)],
        )
    db.execute(
        f"""UPDATE generations
            SET parser_version = :parser_version, line_limit = :line_limit,
                stale_from = iif({_PARSED}, start, stale_from), stale_skipping = 0
            WHERE (parser_version, line_limit) != (:parser_version, :line_limit)""",
        {"parser_version": PARSER_VERSION, "line_limit": line_limit},
    )


def mark_stale(db: sqlite3.Connection, generation_ids: Iterable[int]) -> None:
    """Mark these generations as stale from their start."""
    db.executemany(
        f"UPDATE generations SET parser_version = ?, stale_from = start, stale_skipping = 0 WHERE id = ? AND {_PARSED}",
        [(PARSER_VERSION, generation_id) for generation_id in generation_ids],
    )


def any_stale(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM generations WHERE stale_from IS NOT NULL").fetchone())


def bytes_left(db: sqlite3.Connection) -> int:
    """Return how many bytes are stale, with those of another parser version that the next writer will mark."""
    (left,) = db.execute(
        f"""SELECT total(size - CASE WHEN parser_version = :parser THEN stale_from ELSE start END)
            FROM generations WHERE (stale_from IS NOT NULL OR parser_version != :parser) AND {_PARSED}""",
        {"parser": PARSER_VERSION},
    ).fetchone()
    return int(left)
