"""Look up sessions directly in the folders, with no database. Lines that cannot be parsed are skipped."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from tailer.sources.reader import open_file
from tailer.system import native
from tailer.transcript.entries import HistoryEntry
from tailer.transcript.fields import string
from tailer.transcript.lines import Splitter
from tailer.transcript.long_lines import LINE_LIMIT
from tailer.transcript.recovery import Problem

log = logging.getLogger(__name__)

StrPath = str | os.PathLike[str]


@dataclass(frozen=True, slots=True)
class SessionInfo:
    session_id: str
    jsonl_path: Path
    encoded_cwd: str
    cwd: str | None


@dataclass(frozen=True, slots=True)
class TitleMatch:
    session_id: str
    project_dir: Path
    mtime: float


@dataclass(frozen=True, slots=True)
class OrphanedProject:
    encoded_cwd: str
    cwd: str
    session_count: int
    total_size_bytes: int
    projects_dir: Path


def read_session(path: StrPath) -> Iterator[HistoryEntry]:
    """Yield a transcript's entries in order. Bytes that are not an entry are skipped with a logged warning."""
    splitter = Splitter()
    opener = native.open_to_read if os.path.isfile(path) else None  # A pipe has to wait for its writer.
    with open(path, "rb", opener=opener) as stream:
        while True:
            data = stream.read(2**20)
            for offset, item in splitter.feed(data, at_end=not data):
                if isinstance(item, Problem):
                    log.warning("%s, byte %d: %s", path, offset, item.reason)
                else:
                    yield item
            if not data:
                break
    if splitter.pending.strip():
        log.warning("%s, byte %d: unfinished last line", path, splitter.offset)


def get_session_cwd(jsonl_path: StrPath, max_lines: int = 10) -> str | None:
    """Return the first `cwd` in the first `max_lines` lines."""
    return first_cwd(islice(_lines(jsonl_path), max(0, max_lines)))


def find_session(session_id: str, shared_projects_dir: StrPath) -> SessionInfo | None:
    """Find the transcript `*/<session_id>.jsonl`."""
    for project in _children(shared_projects_dir):
        path = project / f"{session_id}.jsonl"
        if path.parent == project and os.path.isfile(path):
            return SessionInfo(session_id, path, project.name, get_session_cwd(path))
    return None


def find_sessions_by_title(title: str, project_dirs: Iterable[StrPath]) -> list[TitleMatch]:
    """Return the sessions that have, or once had, exactly this custom title."""
    matches = []
    for project in map(Path, project_dirs):
        for path, status in _sessions(project).items():
            for entry in _entries(line for line in _lines(path) if b"custom-title" in line):
                if entry.raw.get("type") == "custom-title" and entry.field("customTitle") == title:
                    matches.append(TitleMatch(entry.session_id or path.stem, project, status.st_mtime))
                    break
    return matches


def find_orphaned_project_dirs(shared_projects_dir: StrPath) -> list[OrphanedProject]:
    """Return the project folders whose newest transcript names a `cwd` that no longer exists."""
    orphans = []
    for project in _children(shared_projects_dir):
        sessions = _sessions(project)
        newest_first = sorted(sessions, key=lambda path: -sessions[path].st_mtime)
        cwd = next(filter(None, (first_cwd(_lines(path)) for path in newest_first)), None)
        if cwd and not os.path.exists(cwd):
            size = sum(status.st_size for status in _files(project.rglob("*")).values())
            orphans.append(OrphanedProject(project.name, cwd, len(sessions), size, Path(shared_projects_dir)))
    return orphans


def _children(folder: StrPath) -> list[Path]:
    try:
        return sorted(Path(folder).iterdir())
    except OSError:
        return []


def _sessions(project: Path) -> dict[Path, os.stat_result]:
    return _files(path for path in _children(project) if path.suffix == ".jsonl" and not path.name.startswith("agent-"))


def _files(paths: Iterable[Path]) -> dict[Path, os.stat_result]:
    files = {}
    for path in paths:
        with suppress(OSError):
            if path.is_file():
                files[path] = path.stat()
    return files


def _lines(path: StrPath) -> Iterator[bytes]:
    with suppress(OSError), open_file(os.fspath(path)) as stream:
        while line := stream.readline(LINE_LIMIT):
            yield line


def _entries(lines: Iterable[bytes]) -> Iterator[HistoryEntry]:
    for line in lines:
        yield from (item for _, item in Splitter().feed(line, at_end=True) if not isinstance(item, Problem))


def first_cwd(lines: Iterable[bytes]) -> str | None:
    return next(filter(None, (string(entry.raw.get("cwd")) for entry in _entries(lines))), None)
