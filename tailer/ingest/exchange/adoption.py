"""Apply to this database what any machine has forgotten or redacted, and put the whole list in our own folder."""

import logging
import sqlite3
import time
from collections.abc import Mapping

from tailer.config import Settings
from tailer.display.formatting import counted
from tailer.sources.masking import Mask
from tailer.store.archive import forgotten, redactions
from tailer.store.archive.forgotten import Decision
from tailer.store.backup_folder import erasures, names
from tailer.store.backup_folder.erasures import Erasures
from tailer.store.backup_folder.labels import DAMAGED, Unreadable
from tailer.store.backup_folder.view import View
from tailer.store.writer import Writer

log = logging.getLogger(__name__)


def of_database(db: sqlite3.Connection) -> Erasures:
    declined = frozenset(redactions.declined(db).redactions)
    return Erasures(forgotten.decisions(db), redactions.mask(db).redactions, declined)


def merge_lists(db: sqlite3.Connection, view: View, unreadable: dict[str, str], *, knows_all: bool) -> Erasures:
    """Return all that the database and the folder know, and write it to our own list. Conflict files count too."""
    merged, own_path = of_database(db), f"{view.own}/{names.ERASED}"
    own_data = _read_own_list(view, own_path, merged.packed(), knows_all=knows_all)
    for path in view.at_top(".json"):
        try:
            theirs = erasures.unpacked(own_data if path == own_path else view.folder.read_small(path))
        except Unreadable as error:
            unreadable[path] = str(error)
        except OSError as error:
            view.unreadable[path] = f"cannot be read: {error.strerror}"
        else:
            merged = merged.merged_with(theirs if view.is_ours(path) else theirs.only_shared())
    if (data := merged.packed()) != own_data:
        view.write_small(own_path, data)
    return merged


def _read_own_list(view: View, path: str, expected: bytes, *, knows_all: bool) -> bytes:
    """Replace a list that cannot be read. If it may hold more than this database knows, keep it under another name."""
    if path not in view.files:
        if knows_all or not any(view.is_ours(each) and each.endswith(names.SUFFIX) for each in view.files):
            return b""
        view.write_small(path, b"")  # It was lost, so let it count as damaged.
    data = view.folder.read_small(path)
    try:
        erasures.unpacked(data)
    except Unreadable as error:
        if knows_all and str(error) == DAMAGED:
            view.write_small(path, expected)
            log.warning("repaired %s from the database", view.folder.path / path)
        else:
            view.write_small(path, expected, aside=names.other_version(path, int(time.time())))
        return expected
    return data


def adopt(writer: Writer, settings: Settings, merged: Erasures, problems: list[str]) -> None:
    db, ours = writer.db, of_database(writer.db)
    with writer.transaction():
        redactions.decline(db, Mask(tuple(merged.declined)))
    if new := {name: each for name, each in merged.decisions.items() if each != ours.decisions.get(name)}:
        _adopt_decisions(writer, settings, new, problems)
    if more := merged.redactions[len(ours.redactions) :]:
        from tailer.upkeep.redact.mask import apply_mask  # This and the imports below are slow, and seldom needed.

        log.info("masking %s that the backup folder lists as redacted", counted(len(more), "string"))
        apply_mask(writer, Mask(more))


def _adopt_decisions(writer: Writer, settings: Settings, new: Mapping[str, Decision], problems: list[str]) -> None:
    from tailer.upkeep.forget.erase import erase
    from tailer.upkeep.forget.plan import Request, plan
    from tailer.upkeep.forget.undo import undo
    from tailer.upkeep.purge import finish_purge

    db, known = writer.db, forgotten.sessions(writer.db).keys()
    to_forget = {name for name, each in new.items() if each.is_forgotten} - known
    found = plan(db, settings, Request(confirmed=to_forget))
    if found.losing_lines:  # Nobody has agreed to that, so those sessions wait. The others can go.
        waiting = {each for each in found.sessions if plan(db, settings, Request(confirmed=[each])).losing_lines}
        problems += [
            f"session {each} was forgotten elsewhere, but not here: `tailer forget {each}` says why"
            for each in sorted(waiting)
        ]
        new = {name: each for name, each in new.items() if name not in waiting}
        found = plan(db, settings, Request(confirmed=to_forget - waiting))
    if found.sessions:
        log.info("erasing %s that the backup folder lists as forgotten", counted(len(found.sessions), "session"))
        erase(writer, found, decisions={name: each for name, each in new.items() if each.is_forgotten})
    if let_in := {name for name, each in new.items() if not each.is_forgotten} & known:
        undo(writer, let_in, decisions=new)
    with writer.transaction():
        forgotten.decide(db, new)
    finish_purge(writer)
