"""Keep what the client database needs between pushes: every token that it has sent, and each hour's digest.

The tokens are in the database and not beside it, so that a restored backup has only the tokens of its own time.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from tailer.derive.rules.buckets import BUCKETS_IN_HOUR, NO_HOUR
from tailer.store.archive import catalog, pruned
from tailer.store.writer import Writer
from tailer.team import items


class LocalHour(NamedTuple):
    number: int
    revision: int  # It gets a new random value whenever the hour's usage may have changed.
    rules: str  # A digest of the row format and the exclusions.
    digest: str | None  # None if it has to be hashed.


def hours(db: sqlite3.Connection, rules: str) -> list[LocalHour]:
    query = """
        SELECT hour, revision, :rules, iif(rules = :rules, digest, NULL) FROM usage_hours
        UNION SELECT hour, 0, :rules, NULL FROM pruned_usage WHERE hour NOT IN (SELECT hour FROM usage_hours)
        ORDER BY hour"""
    return list(map(LocalHour._make, db.execute(query, {"rules": rules})))


def keep_usage(db: sqlite3.Connection, session_ids: Collection[str]) -> None:
    """Keep the rows of sessions that are about to be pruned. Otherwise a push would remove them from the team."""
    if not client_ids(db):
        return
    session_ids = set(session_ids) - catalog.sessions_of_other_machines(db)  # Those are not pushed from here.
    query = """
        SELECT DISTINCT bucket FROM threads AS t CROSS JOIN usage_sum_rows ON thread_id = t.id
        WHERE session_id IN (SELECT value FROM json_each(?))"""
    buckets = db.execute(query, [json.dumps(list(session_ids))])
    for hour in {NO_HOUR if bucket is None else bucket // BUCKETS_IN_HOUR for (bucket,) in buckets}:
        lines = defaultdict(list)
        for session_id, line in items.rows_of_hour(db, hour):
            if session_id and session_id in session_ids:
                lines[session_id].append(line)
        for session_id in lines:
            pruned.add_usage(db, hour, session_id, lines[session_id])


def knows_token(db: sqlite3.Connection, token: str) -> bool:
    return bool(db.execute("SELECT 1 FROM push_tokens WHERE token = ?", [token]).fetchone())


def client_ids(db: sqlite3.Connection) -> set[str]:
    """Return every id that this database, or one that it was copied from, has pushed under."""
    found = [""]
    # This takes one index seek for each id, however many tokens there are.
    query = "SELECT min(client_id) FROM push_tokens WHERE client_id > ?"
    while client_id := db.execute(query, [found[-1]]).fetchone()[0]:
        found.append(client_id)
    return set(found[1:])


def save(writer: Writer, hashed: Iterable[LocalHour], client_id: str, token: str | None) -> None:
    """Save the digests and the token. An hour that changed after it was hashed has a new revision, and is skipped."""
    # If a power cut lost the token, the database would look like a restored backup.
    writer.db.execute("PRAGMA synchronous = FULL")
    with writer.transaction():
        writer.db.executemany(
            "UPDATE usage_hours SET digest = ?, rules = ? WHERE hour = ? AND revision = ?",
            [(hour.digest, hour.rules, hour.number, hour.revision) for hour in hashed],
        )
        if token:
            writer.db.execute("INSERT INTO push_tokens (token, client_id) VALUES (?, ?)", [token, client_id])
