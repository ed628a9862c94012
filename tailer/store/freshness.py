"""When a writer last had nothing left to read.

That is the time of an empty file beside the database, so that a sync with nothing new need not write to the database.
"""

import os
from contextlib import suppress
from pathlib import Path

from tailer.transcript.fields import utc_text


def note_caught_up(db: Path) -> None:
    with suppress(OSError):  # Reports then take the data to be older than it is.
        _path(db).touch(0o600)


def caught_up_at(db: Path) -> str | None:
    """None for a backup, or a file that only the first release has written."""
    try:
        return utc_text(1000 * _path(db).stat().st_mtime)
    except OSError:
        return None


def _path(db: Path) -> Path:
    return Path(f"{os.path.realpath(db)}.synced")
