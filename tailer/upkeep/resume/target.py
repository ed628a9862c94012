"""Choose where a session is resumed: the working folder, and the folder in which Claude Code keeps its files."""

import os
import sqlite3
from contextlib import suppress
from itertools import chain
from pathlib import Path

from tailer import config
from tailer.config import Settings
from tailer.errors import TailerError
from tailer.reports.coverage import matcher_for, working_folders
from tailer.sources.checkouts import Checkout, is_only_named_after_project
from tailer.sources.folders import FolderFinder, is_folder, real_path
from tailer.sources.layout import Root
from tailer.sources.projects import inner_path, last_part, may_be_folder_of
from tailer.store.archive import catalog, checkouts
from tailer.upkeep.resume.files import local_transcripts

_FILED_CWDS = """
    SELECT DISTINCT value FROM threads CROSS JOIN candidates ON thread_id = threads.id AND name = 'filed_cwd'
    WHERE session_id = ?
"""
_OTHER_CHECKOUTS = f"""
    SELECT {checkouts.COLUMNS} FROM places
    WHERE thread_id IN (SELECT thread_id FROM attributes WHERE name = 'project' AND value = ?)
    GROUP BY top, main ORDER BY max(recency) DESC
"""


def claude_folder_for(db: sqlite3.Connection, session_id: str, settings: Settings) -> Path:
    """Return the session's own config folder if this machine has it, or else the one that Claude Code would use."""
    used_before = [Root(path) for path in catalog.last_roots(db) if not _is_in_another_home(path)]
    roots = {root.folder(): root for root in (*used_before, *config.defaults().roots, *settings.roots)}
    for transcript in catalog.main_transcripts(db, session_id):
        root = roots.get(transcript.path[: -len(transcript.name) - 1])  # An imported path is under no root.
        if root and (folder := _config_folder(root, is_labelled=bool(root.label or transcript.source))):
            return folder
    # Of a pruned session, only the disk tells.
    own = filter(None, (_config_folder(root, is_labelled=bool(root.label)) for root in roots.values()))
    with_transcript = (folder for folder in own if local_transcripts(folder, session_id))
    return next(with_transcript, config.claude_folder())


def _is_in_another_home(root: Path) -> bool:
    """Return whether a root is some other home's default one. A copied database lists that, and it may be mounted."""
    folder = root.parent if root.name == "projects" else root
    return folder.name == ".claude" and folder.resolve() != config.absolute_path("~/.claude").resolve()


def _config_folder(root: Root, *, is_labelled: bool) -> Path | None:
    """Return the folder above a root's `projects/`, unless the root only mirrors another machine's."""
    folder = root.claude_folder()
    is_own = root.folder() in map(Root.folder, config.defaults().roots)
    return folder if folder and (is_own or not is_labelled or (folder / ".claude.json").exists()) else None


def folder_for(db: sqlite3.Connection, session_id: str, claude_folder: Path, given: Path | None) -> str:
    """Return the folder to start in, with its links resolved as Claude Code does it."""
    if given:
        if not is_folder(os.path.abspath(given)):
            raise TailerError(f"{given} is not a folder")
        return real_path(os.path.abspath(given))
    own = [each for each in working_folders(db) if each.session_id == session_id]
    if not own:
        raise TailerError("the session's folder is not known: say where to resume it, with --in DIR")
    locate = matcher_for(db, []).locate
    last, place = own[0], own[0].checkout or locate(own[0].path)
    inner = inner_path(last.path, place.top) or ""
    others = list(map(checkouts.from_row, db.execute(_OTHER_CHECKOUTS, [last.project])))
    tops = [place.top, *_main_worktrees(last.project, place, others)]
    with suppress(OSError):  # The user may stand in a new clone, which has had no session yet.
        here = locate(os.getcwd())
        tops += [here.top] if here.is_same_repository(place) or _has_same_name(place, here) else []
    tops += [each.top for each in others if _is_bare(each.main)]  # Such a repository has only linked worktrees.
    listed_in = [path.parent.name for path in local_transcripts(claude_folder, session_id)[:1]]
    # An earlier `resume` may have filed it under a folder in which no line has been written yet.
    on_disk = (top for name in listed_in for top in FolderFinder().find(name) if locate(top).is_same_repository(place))
    in_project = (folder for top in chain(tops, on_disk) for folder in (top + inner, top))
    for folder in chain(_filed_under(db, session_id, listed_in), [last.path], in_project, (each.path for each in own)):
        if is_folder(folder) and not _is_taken_over(place, locate(folder)):
            return real_path(folder)
    state = "holds another repository now" if is_folder(last.path) else "is not on this machine"
    raise TailerError(
        f"{last.path} {state}, and no other folder of the session's project is known: "
        "say where to resume it, with --in DIR"
    )


def _filed_under(db: sqlite3.Connection, session_id: str, transcript_folders: list[str]) -> list[str]:
    """Return the folder in which Claude Code lists the session now. On another machine, it may have gone further."""
    folders = [folder for (folder,) in db.execute(_FILED_CWDS, [session_id])]
    return [folder for folder in folders for name in transcript_folders if may_be_folder_of(folder, name)]


def _main_worktrees(project: str | None, place: Checkout, others: list[Checkout]) -> list[str]:
    """Return the project's main worktrees, the session's own first. A linked one has other work in it."""
    stand_ins = {each.main for each in (place, *others) if is_only_named_after_project(each)}
    mains = dict.fromkeys([place.main, project or place.main, *(each.main for each in others)])
    return [main for main in mains if main not in stand_ins and not _is_bare(main)]


def _is_bare(main: str) -> bool:
    def has(name: str) -> bool:
        return is_folder(os.path.join(main, name))

    return has(".bare") or (has("objects") and has("refs"))


def _is_taken_over(place: Checkout, now: Checkout) -> bool:
    """Return whether a folder holds another repository. Without remotes, that looks like a new clone of the same."""
    return bool(place.repository and now.repository) and not place.is_same_repository(now)


def _has_same_name(place: Checkout, here: Checkout) -> bool:
    return is_only_named_after_project(place) and last_part(place.main) == last_part(here.main)
