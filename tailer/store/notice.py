"""What the daemon has to tell `status` about its config file.

It is a small file beside the database, since a broken config is no data, and the daemon may not be able to write there.
"""

import os
from contextlib import suppress
from pathlib import Path


def write(db: Path, text: str | None) -> None:
    """Leave the text, or with None remove it."""
    with suppress(OSError):  # The log has it too.
        if text is None:
            _path(db).unlink()
        else:
            _path(db).touch(0o600)
            _path(db).write_text(text, encoding="utf-8", errors="replace")


def read(db: Path) -> str | None:
    """Return the text, if there is one. It is current only while a daemon runs."""
    try:
        return _path(db).read_text(encoding="utf-8", errors="replace") or None
    except OSError:
        return None


def _path(db: Path) -> Path:
    return Path(f"{os.path.realpath(db)}.notice")
