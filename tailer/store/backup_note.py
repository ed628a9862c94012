"""Keep how the backup folder stands in a file beside the database. So `status` need not touch a disk that may hang."""

import json
import os
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tailer.store.side_files import BACKUP_NOTE, path_of

_ERASED = """
    SELECT (SELECT coalesce(max(forgotten_ns), 0) FROM forgotten WHERE is_shared), (SELECT count(*) FROM redactions)
"""


class BackupNote(NamedTuple):
    folder: str | None = None
    mount_point: str | None = None  # Of the folder's disk, once it has been reached.
    is_on_same_disk: bool = False
    other_machines: Sequence[str] = ()
    current_at: str | None = None  # When it last had all that the database had.
    problems: Sequence[str] = ()
    unread_files: int = 0  # Those of other machines that have half arrived, or are damaged.
    last_forgotten_ns: int = 0  # This and the next say which erasures have reached it.
    redactions: int = 0
    just_pruned: Sequence[str] = ()  # The sessions whose copies are still to be removed.
    checked_day: int | None = None  # Since the epoch: see `upkeep/scrub.py`.
    former_folders: Sequence["BackupNote"] = ()  # Those that may still hold our files, each as it last stood.

    def about(self, folder: Path | None) -> "BackupNote":
        """Return what the note says of this folder, which is little if it is about another."""
        path = str(folder) if folder else None
        if path == self.folder:
            return self
        former = [note for note in self.former_folders if note.folder != path]
        if self.mount_point:
            former.append(self._replace(former_folders=()))
        return BackupNote(path, checked_day=self.checked_day, former_folders=former)

    def lacks_erasures_of(self, db: sqlite3.Connection) -> bool:
        last_forgotten_ns, redactions = db.execute(_ERASED).fetchone()
        return bool(last_forgotten_ns > self.last_forgotten_ns or redactions > self.redactions or self.just_pruned)

    def is_known_to(self, db: sqlite3.Connection) -> bool:
        """Return whether the database has all erasures that it once wrote there. A new or an older one may not."""
        last_forgotten_ns, redactions = db.execute(_ERASED).fetchone()
        return bool(self.current_at and last_forgotten_ns >= self.last_forgotten_ns and redactions >= self.redactions)

    def with_erasures_of(self, db: sqlite3.Connection) -> "BackupNote":
        last_forgotten_ns, redactions = db.execute(_ERASED).fetchone()
        return self._replace(last_forgotten_ns=last_forgotten_ns, redactions=redactions, just_pruned=())


def read(db: Path) -> BackupNote:
    try:
        fields = dict(json.loads(path_of(db, BACKUP_NOTE).read_bytes()))
        fields["former_folders"] = [BackupNote(**former) for former in fields.get("former_folders", ())]
        return BackupNote(**fields)
    except (OSError, ValueError, TypeError):
        return BackupNote()


def write(db: Path, note: BackupNote) -> None:
    path = path_of(db, BACKUP_NOTE)
    draft = path.with_suffix(".tmp")
    fields = note._asdict() | {"former_folders": [former._asdict() for former in note.former_folders]}
    with suppress(OSError):  # `status` then shows the folder as older than it is.
        draft.touch(0o600)
        draft.write_text(json.dumps(fields), encoding="ascii")
        os.replace(draft, path)
