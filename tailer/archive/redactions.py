"""Remember enough about each redacted string to mask it in whatever is read later."""

import sqlite3

from tailer.transcript.masking import Mask, Redaction


def mask(db: sqlite3.Connection) -> Mask:
    rows = db.execute("SELECT length, hint, salt, digest FROM redactions ORDER BY id")
    return Mask(tuple(Redaction(*row) for row in rows))


def add(db: sqlite3.Connection, more: Mask) -> None:
    db.executemany("INSERT INTO redactions (length, hint, salt, digest) VALUES (?, ?, ?, ?)", more.redactions)


def needs_purge(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM redactions WHERE NOT purged").fetchone())


def set_purged(db: sqlite3.Connection) -> None:
    db.execute("UPDATE redactions SET purged = 1")


def set_needs_purge(db: sqlite3.Connection) -> None:
    db.execute("UPDATE redactions SET purged = 0")
