"""Remember enough about each redacted string to mask it in whatever is read later."""

import sqlite3

from tailer.sources.masking import Mask, Redaction


def mask(db: sqlite3.Connection) -> Mask:
    rows = db.execute("SELECT length, hint, salt, digest FROM redactions ORDER BY id")
    return Mask(tuple(Redaction(*row) for row in rows))


def add(db: sqlite3.Connection, more: Mask) -> None:
    db.executemany("INSERT INTO redactions (length, hint, salt, digest) VALUES (?, ?, ?, ?)", more.redactions)


def declined(db: sqlite3.Connection) -> Mask:
    """Return the redactions that only imported files have. They recognize a mask, but cannot make one."""
    rows = db.execute("SELECT length, hint FROM declined_redactions")
    return Mask(tuple(Redaction(length, hint, salt=b"", digest=b"") for length, hint in rows))


def decline(db: sqlite3.Connection, theirs: Mask) -> None:
    rows = [(redaction.length, redaction.hint) for redaction in theirs.redactions]
    db.executemany("INSERT OR IGNORE INTO declined_redactions (length, hint) VALUES (?, ?)", rows)


def with_declined(db: sqlite3.Connection) -> Mask:
    """Return all redactions whose masks an archived file may have."""
    return Mask(mask(db).redactions + declined(db).redactions)


def needs_purge(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM redactions WHERE NOT purged").fetchone())


def set_purged(db: sqlite3.Connection) -> None:
    db.execute("UPDATE redactions SET purged = 1")


def set_needs_purge(db: sqlite3.Connection) -> None:
    db.execute("UPDATE redactions SET purged = 0")
