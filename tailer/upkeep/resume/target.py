"""Choose where a session is resumed: the working folder, and the folder in which Claude Code keeps its files."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from tailer import config
from tailer.config import Settings
from tailer.derive import whereabouts
from tailer.errors import TailerError
from tailer.reports.coverage import matcher_for
from tailer.sources.checkouts import Checkout, is_only_named_after_project
from tailer.sources.folders import is_folder, real_path
from tailer.sources.layout import Root, is_imported, with_slashes
from tailer.sources.projects import inner_path, last_part
from tailer.store.archive import catalog, checkouts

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
        if not is_imported(transcript.path):
            root = roots.get(transcript.path[: -len(transcript.name) - 1])
            folder = root and _config_folder(root, is_labelled=bool(root.label or transcript.source))
            if folder and with_slashes(transcript.path).endswith(f"/{transcript.name}"):
                return folder
    return config.defaults().roots[0].path.parent


def _is_in_another_home(root: Path) -> bool:
    """Return whether a root is some other home's default one. A copied database lists that, and it may be mounted."""
    folder = root.parent if root.name == "projects" else root
    return folder.name == ".claude" and folder.resolve() != config.absolute_path("~/.claude").resolve()


def _config_folder(root: Root, *, is_labelled: bool) -> Path | None:
    """Return the folder above a root's `projects/`, unless the root only mirrors another machine's."""
    folder = root.claude_folder()
    is_own = root.folder() in map(Root.folder, config.defaults().roots)
    return folder if folder and (is_own or not is_labelled or (folder / ".claude.json").exists()) else None


def folder_for(db: sqlite3.Connection, session_id: str, given: Path | None) -> str:
    """Return the folder to start in, with its links resolved as Claude Code does it."""
    if given:
        if not is_folder(os.path.abspath(given)):
            raise TailerError(f"{given} is not a folder")
        return real_path(os.path.abspath(given))
    if folder := next(filter(is_folder, _folders_of(db, session_id)), None):
        return real_path(folder)
    cwd = whereabouts.of_session(db, session_id).cwd
    why = f"{cwd} is not on this machine, and no other folder of its project is" if cwd else "its folder is not known"
    raise TailerError(f"cannot resume the session, because {why}: say where to, with --in DIR")


def _folders_of(db: sqlite3.Connection, session_id: str) -> Iterator[str]:
    """Yield the folders that the session could go on in, the best first."""
    session, place = whereabouts.of_session(db, session_id), whereabouts.place_of(db, session_id)
    if not session.cwd or not place:
        return
    locate = matcher_for(db, []).locate

    def is_taken_over(folder: str) -> bool:
        """Return whether another repository lies there now."""
        now = locate(folder)
        has_remotes = place.repository and now.repository
        return bool(has_remotes and now.identity != place.identity and now.git_id != place.git_id)

    inner = inner_path(session.cwd, place.top) or ""
    in_project = (folder for top in _tops_of_project(db, session_id, place) for folder in (top + inner, top))
    for folder in chain([session.cwd], in_project, session.folders[1:]):
        if not is_taken_over(folder):
            yield folder
    with suppress(OSError):  # The user may stand in a new clone, which has had no session yet.
        here = locate(os.getcwd())
        if here.identity == place.identity or _has_same_name(place, here):
            yield from (here.top + inner, here.top)


def _tops_of_project(db: sqlite3.Connection, session_id: str, place: Checkout) -> Iterator[str]:
    """Yield the session's worktree, and then the project's main ones. Another worktree has other work in it."""
    yield place.top
    (project,) = db.execute("SELECT project FROM sessions WHERE session_id = ?", [session_id]).fetchone()
    others = list(map(checkouts.from_row, db.execute(_OTHER_CHECKOUTS, [project])))
    stand_ins = {each.main for each in others if is_only_named_after_project(each)}
    mains = [place.main, project, *(each.main for each in others)]
    yield from (main for main in mains if main not in stand_ins and not main.endswith(".git"))


def _has_same_name(place: Checkout, here: Checkout) -> bool:
    return is_only_named_after_project(place) and last_part(place.main) == last_part(here.main)
