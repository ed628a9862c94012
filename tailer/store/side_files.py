"""Name the files that lie beside the database. Each has the database's real path, and one of these suffixes."""

import os
from pathlib import Path

from tailer.sources.layout import QUOTA_SUFFIX

WAL = "-wal"  # This and the next one are SQLite's.
SHM = "-shm"
OLD_WAL = "-wal.old"  # The WAL of a database that was replaced. A second one gets a number too.
DRAFT = ".draft"  # A temporary copy, while the database is rewritten.
WRITE_LOCK = ".lock"  # Held by whoever writes now, and names it.
QUEUE = ".queue"  # Shared by the commands that wait to write. The daemon does not write while there are any.
BELL = ".bell"  # It exists while a command waits in that queue.
DAEMON_LOCK = ".daemon"  # Held by the daemon for as long as it runs, and names it.
SYNCED = ".synced"  # Empty. Its time is when a writer last had nothing left to read.
NOTICE = ".notice"  # The daemon's message about its config file.
BACKUP_FOLDER = ".backup"  # Unless the config names another.
BACKUP_NOTE = ".backup.json"  # How the backup folder and the checks of the archive stand.
DAMAGED = ".damaged"  # A database that could not be opened, and that `rebuild` has replaced.
QUOTA = QUOTA_SUFFIX  # The account's limits, which the status line appends.
ALERTS = ".alerts"  # Which alerts were told.
ALERTS_LOCK = ".alerts.lock"


def path_of(db: Path, suffix: str) -> Path:
    return Path(os.path.realpath(db) + suffix)
