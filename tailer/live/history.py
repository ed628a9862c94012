"""Remember which notifications were told, and which are to be tried again. They are in a file beside the database."""

import json
import logging
from pathlib import Path
from typing import NamedTuple

from tailer.store import side_files

log = logging.getLogger(__name__)

MOST_ENTRIES = 10_000  # The oldest are dropped.


class Entry(NamedTuple):
    tries: int = 0
    next_try_at: float | None = 0  # Seconds since the epoch. None if no further try is planned.


class History:
    def __init__(self, db_path: Path) -> None:
        self._path = side_files.path_of(db_path, side_files.ALERTS)
        self._entries: dict[str, Entry] = {}
        try:
            for key, (tries, next_try_at) in json.loads(self._path.read_bytes()).items():
                self._entries[key] = Entry(int(tries), None if next_try_at is None else float(next_try_at))
        except FileNotFoundError:
            pass
        except (ValueError, TypeError, AttributeError):
            log.warning("%s is damaged, so some alerts may be told again", self._path)

    def get(self, key: str) -> Entry:
        return self._entries.get(key, Entry())

    def set(self, key: str, entry: Entry) -> None:
        """Store the entry, and replace the file in one step."""
        self._entries[key] = entry
        if len(self._entries) > MOST_ENTRIES:
            del self._entries[next(iter(self._entries))]
        new = Path(f"{self._path}.new")
        try:
            new.touch(0o600)
            new.write_text(json.dumps(self._entries), encoding="ascii")
            new.replace(self._path)
        except OSError as error:  # A full disk must not silence the alerts.
            log.warning("cannot write %s (%s), so a restart may tell this alert again", self._path, error.strerror)
