"""How the store stands against the folders."""

import sqlite3

from tailer.archive import catalog, forgotten
from tailer.config import Settings
from tailer.derive import stale
from tailer.reports.sessions import Record
from tailer.sources.layout import Root, printable
from tailer.sources.scan import Scan
from tailer.store import lock
from tailer.store.connection import wal_size

_COUNTS = """
    SELECT
        (SELECT count(*) FROM files) AS files,
        (SELECT count(missing_since) FROM files) AS missing_files,
        (SELECT count(*) FROM sessions) AS sessions,
        (SELECT count(*) FROM records) AS nodes,
        (SELECT count(*) FROM requests) AS requests,
        (SELECT count(*) FROM boundaries) AS compact_boundaries,
        (SELECT count(*) FROM problems) AS problems,
        (SELECT coalesce(sum(size - start), 0) FROM versions) AS archived_bytes
"""


def status(db: sqlite3.Connection, settings: Settings) -> Record:
    daemon = lock.daemon(settings.db)
    unpriced = db.execute("SELECT DISTINCT model FROM requests WHERE cost_usd IS NULL ORDER BY 1")
    return {
        "db": printable(str(settings.db)),
        "running": daemon is not None,
        "pid": daemon.pid if daemon else None,
        "bytes_behind": _bytes_behind(db, settings),
        "bytes_to_derive": stale.bytes_left(db),
        **db.execute(_COUNTS).fetchone(),
        "unpriced_models": [model for (model,) in unpriced],
        "size_bytes": settings.db.stat().st_size + wal_size(settings.db),
    }


def _bytes_behind(db: sqlite3.Connection, settings: Settings) -> int:
    """Over the roots that the store was last filled from, which flags may have named."""
    known, behind = catalog.all_known(db), 0
    for found in Scan(list(map(Root, catalog.last_roots(db))), settings.exclude).everything():
        if file := known.get(found.path):
            behind += found.size - file.size if found.size >= file.size else found.size
        elif not forgotten.has_file(db, found.name):
            behind += found.size
    return behind
