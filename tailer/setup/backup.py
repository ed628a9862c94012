"""Move the backup folder to a place that survives the loss of the database's disk."""

import os
import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from tailer import config, system
from tailer.errors import TailerError
from tailer.setup import Change, State, Target, config_edits, missing
from tailer.store import backup_note

NAME, LABEL = "backup", "Second disk"

_ENTRY = config_edits.Entry("backup_dir", added=r"backup_dir = .*", default=r"backup_dir *= *true")


def state(target: Target) -> State:
    settings = config_edits.in_force(target.settings)
    if settings.backup_dir is True:
        return missing("none, so the backup folder is lost with the database's disk", "tailer setup --backup-dir DIR")
    if settings.backup_dir is False:
        return State(False, "the config file has backup_dir = false")
    note = backup_note.read(settings.db).about(settings.backup_folder)
    if not note.current_at:
        return State(False, f"{settings.backup_dir} is not written yet", "tailer sync")
    if note.is_on_same_disk and not note.other_machines:
        return State(True, f"{settings.backup_dir}, on the same disk, so let a sync tool carry it")
    return State(True, str(settings.backup_dir))


def addition(target: Target) -> Change:
    import tomli_w

    assert target.backup_dir
    config_edits.require_no_lost_config(target)
    path = config.absolute_path(target.backup_dir)
    if not str(path).isprintable() or not path.parent.is_dir() or (os.path.lexists(path) and not path.is_dir()):
        raise TailerError(f"{path} is not a place for a folder: mount its disk, or make the folder above it")
    lines = tomli_w.dumps({"backup_dir": str(path)}).splitlines()

    def add() -> Iterator[str]:
        _make_folder(path)
        yield from config_edits.add(target, _ENTRY, lines)
        if (former := target.settings.backup_folder) and former != path and former.exists():
            yield f"Once that is filled, you can delete {former}."

    warning = "tailer encrypts nothing: whoever can read that folder can read your conversations."
    return Change("Keep the second copy there?", [*config_edits.preview("Add to", target, lines), warning], add)


def removal(target: Target) -> Change | None:
    if not (lines := config_edits.added_lines(target, _ENTRY)):
        return None

    def remove() -> Iterator[str]:
        yield from config_edits.remove(target, _ENTRY)
        yield f"{target.settings.backup_dir} stays as it is. `forget` and `redact` no longer reach it."

    question = "Keep the second copy beside the database again?"
    return Change(question, config_edits.preview("Remove from", target, lines), remove)


def folder_in(typed: str) -> str:
    """Return the path in an answer. A terminal quotes or escapes a folder that is dragged into it."""
    answer = typed.strip()
    if len(answer) > 1 and answer[0] == answer[-1] and answer[0] in "'\"":
        return answer[1:-1]
    return answer if system.is_windows() else re.sub(r"\\(.)", r"\1", answer)


def _make_folder(path: Path) -> None:
    """Make it, or refuse it for the same reasons as the daemon would."""
    from tailer.store.backup_folder.folder import Folder

    try:
        with closing(Folder(path)) as folder:
            folder.reach(None, is_default=False)
    except (OSError, TailerError) as error:
        raise TailerError(f"{path}: {error.strerror if isinstance(error, OSError) else error}") from None
    if not os.access(path, os.W_OK):
        raise TailerError(f"{path} cannot be written to")
