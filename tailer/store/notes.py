"""Keep what a writer tells the readers outside the database: when it had caught up, and a message about its config.

So a sync with nothing new writes nothing to the database, and the daemon can leave its message while it cannot write.
"""

from contextlib import suppress
from pathlib import Path

from tailer.store.side_files import NOTICE, SYNCED, path_of
from tailer.system.times import utc_text


def note_caught_up(db: Path) -> None:
    with suppress(OSError):  # Reports then show the data as older than it is.
        path_of(db, SYNCED).touch(0o600)


def caught_up_at(db: Path) -> str | None:
    """Return when a writer last had nothing left to read, or None for a file such as a backup."""
    try:
        return utc_text(1000 * path_of(db, SYNCED).stat().st_mtime)
    except OSError:
        return None


def note_config_problem(db: Path, text: str | None) -> None:
    """Write the message, or remove it if it is None."""
    path = path_of(db, NOTICE)
    with suppress(OSError):  # The log has it too.
        if text is None:
            path.unlink()
        else:
            path.touch(0o600)
            path.write_text(text, encoding="utf-8", errors="replace")


def config_problem(db: Path) -> str | None:
    """Return the message, if there is one. It is current only while a daemon runs."""
    try:
        return path_of(db, NOTICE).read_text(encoding="utf-8", errors="replace") or None
    except OSError:
        return None
