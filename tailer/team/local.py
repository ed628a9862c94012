"""What the local file keeps between pushes: every token that it has sent, and each hour's digest.

The tokens lie in the file and not beside it, so that a backup put in its place brings the older ones with it.
"""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from tailer.store.writer import Writer


class MarkedHour(NamedTuple):
    number: int
    mark: int
    rules: str
    digest: str | None  # None if it has to be hashed.


def hours(db: sqlite3.Connection, rules: str) -> list[MarkedHour]:
    query = "SELECT hour, revision, :rules, iif(rules = :rules, digest, NULL) FROM usage_hours ORDER BY hour"
    return list(map(MarkedHour._make, db.execute(query, {"rules": rules})))


def knows_token(db: sqlite3.Connection, token: str) -> bool:
    return bool(db.execute("SELECT 1 FROM push_tokens WHERE token = ?", [token]).fetchone())


def store_ids(db: sqlite3.Connection) -> set[str]:
    """All that this file, or one that it was copied from, has pushed under."""
    found = [""]
    # One seek for each, however many tokens there are.
    while store := db.execute("SELECT min(client_id) FROM push_tokens WHERE client_id > ?", [found[-1]]).fetchone()[0]:
        found.append(store)
    return set(found[1:])


def save(writer: Writer, hashed: Iterable[MarkedHour], store: str, token: str | None) -> None:
    """An hour that has changed since it was hashed has another mark, and stays to be hashed."""
    writer.db.execute("PRAGMA synchronous = FULL")  # If a power cut took the token, the file would pass for a copy.
    with writer.transaction():
        writer.db.executemany(
            "UPDATE usage_hours SET digest = ?, rules = ? WHERE hour = ? AND revision = ?",
            [(hour.digest, hour.rules, hour.number, hour.mark) for hour in hashed],
        )
        if token:
            writer.db.execute("INSERT INTO push_tokens (token, client_id) VALUES (?, ?)", [token, store])
