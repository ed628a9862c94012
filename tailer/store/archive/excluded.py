"""Remember what `.git` has said about the exclusions, so that they hold when the folders are moved or removed."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cache, partial
from hashlib import sha256
from typing import TYPE_CHECKING

from tailer.sources.checkouts import Checkout
from tailer.sources.layout import printable
from tailer.sources.matcher import Known
from tailer.store.archive import checkouts
from tailer.store.archive.checkouts import COLUMNS

if TYPE_CHECKING:
    from tailer.sources.masking import Mask


def known_checkouts(db: sqlite3.Connection) -> Known:
    """Return all that the database can tell a matcher."""
    from tailer.store.archive import redactions  # `status` starts faster without this.

    mask = cache(partial(redactions.mask, db))
    return Known(
        at=partial(checkouts.known_at, db),
        of_session=partial(checkouts.of_session, db),
        of_exclusion=lambda path: sorted(checkouts_by_path(db).get(path, ()), key=repr),
        kept_out_by=partial(_pattern_of, db),
        masked=lambda checkout: checkouts.masked(checkout, mask()),
    )


def checkouts_by_path(db: sqlite3.Connection) -> dict[str, set[Checkout]]:
    by_path = defaultdict(set)
    for path, *columns in db.execute(f"SELECT folder, {COLUMNS} FROM excluded_checkouts"):
        by_path[path].add(checkouts.from_row(columns))
    return dict(by_path)


def set_checkouts(db: sqlite3.Connection, by_path: Mapping[str, Collection[Checkout]], mask: "Mask") -> None:
    wanted = {path: {checkouts.masked(each, mask) for each in found} for path, found in by_path.items() if found}
    if wanted != checkouts_by_path(db):
        db.execute("DELETE FROM excluded_checkouts")
        rows = [(path, *checkout) for path, found in wanted.items() for checkout in found]
        db.executemany(f"INSERT INTO excluded_checkouts (folder, {COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)", rows)


def keep_out(db: sqlite3.Connection, pattern_by_key: Mapping[str, str]) -> None:
    """Store the pattern for each session's id or folder. Not even the name of an excluded worktree is kept."""
    rows = [(_digest(key), printable(pattern)) for key, pattern in pattern_by_key.items()]
    db.executemany("INSERT OR REPLACE INTO kept_out (digest, pattern) VALUES (?, ?)", rows)


def _pattern_of(db: sqlite3.Connection, key: str) -> str | None:
    row = db.execute("SELECT pattern FROM kept_out WHERE digest = ?", [_digest(key)]).fetchone()
    return str(row[0]) if row else None


def _digest(key: str) -> bytes:
    return sha256(key.encode()).digest()
