"""Pass the daemon's message about its config file to `status`.

The message is in a small file beside the database, because the daemon may be unable to write to the database itself.
"""

import os
from contextlib import suppress
from pathlib import Path


def write(db: Path, text: str | None) -> None:
    """Write the text, or remove it if it is None."""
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
