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

_ENTRY = config_edits.Entry("backup_dir", added=r"backup_dir = .*", replaced=r"backup_dir *=")


def state(target: Target) -> State:
    settings = config_edits.in_force(target.settings)
    if not (folder := settings.backup_folder):
        return State(False, "the config file has backup_dir = false")
    note = backup_note.read(settings.db).about(folder)
    is_only_here = not note.current_at or (note.is_on_same_disk and not note.other_machines)
    if settings.backup_dir is True and is_only_here:
        return missing("none, so the backup folder is lost with the database's disk", "tailer setup --backup-dir DIR")
    if not note.current_at or any(problem.startswith(f"{folder}: ") for problem in note.problems):
        return State(False, f"{folder} is not up to date. Once its disk is there", "tailer sync")
    return State(True, f"{folder}, on the same disk, so let a sync tool carry it" if is_only_here else str(folder))


def addition(target: Target) -> Change:
    import tomli_w

    config_edits.require_no_lost_config(target)
    path = target.backup_folder
    if not path or not str(path).isprintable():
        raise TailerError("give a folder whose path is plain text")
    lines = tomli_w.dumps({"backup_dir": str(path)}).splitlines()

    def add() -> Iterator[str]:
        _make_folder(path)
        yield from config_edits.add(target, _ENTRY, lines)
        if (former := target.settings.backup_folder) and former.exists() and not former.samefile(path):
            yield f"Once that is filled, you can delete this machine's files in {former}."

    warning = "tailer encrypts nothing: whoever can read that folder can read your conversations."
    return Change("Keep the second copy there?", [*config_edits.preview("Add to", target, lines), warning], add)


def removal(target: Target) -> Change | None:
    if not (lines := config_edits.lines_to_remove(target, _ENTRY)):
        return None

    def remove() -> Iterator[str]:
        yield from config_edits.remove(target, _ENTRY)
        yield f"{target.settings.backup_dir} stays, with your sessions. `tailer status` names it until you delete it."

    question = "Keep the second copy beside the database again?"
    return Change(question, config_edits.preview("Remove from", target, lines), remove)


def folder_in(typed: str) -> Path | None:
    """Return the path in an answer, if any. A terminal quotes or escapes a folder that is dragged into it."""
    answer = typed.strip()
    if len(answer) > 1 and answer[0] == answer[-1] and answer[0] in "'\"":
        answer = answer[1:-1]
    elif not system.is_windows():
        answer = re.sub(r"\\(.)", r"\1", answer)
    if answer.lower() in ("", "n", "no"):
        return None
    if not os.path.isabs(os.path.expanduser(answer)):  # It may be a "y" that was meant for another question.
        raise TailerError("give the folder's whole path")
    return config.absolute_path(answer)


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
