"""Record when a writer last had nothing left to read.

The time is the modification time of an empty file beside the database, so that a sync with nothing new does not have to
write to the database.
"""

import os
from contextlib import suppress
from pathlib import Path

from tailer.system.times import utc_text


def note_caught_up(db: Path) -> None:
    with suppress(OSError):  # Reports then show the data as older than it is.
        path_of(db).touch(0o600)


def caught_up_at(db: Path) -> str | None:
    """Return that time, or None for a backup or a file that only the first release has written."""
    try:
        return utc_text(1000 * path_of(db).stat().st_mtime)
    except OSError:
        return None


def path_of(db: Path) -> Path:
    return Path(f"{os.path.realpath(db)}.synced")
