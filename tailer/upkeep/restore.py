"""Write a session's files back, byte for byte. Their names come from the catalog, never from a record."""

import os
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import NamedTemporaryFile

from tailer.archive import catalog, chunks, generations, originals
from tailer.archive.catalog import ArchivedFile
from tailer.derive.session_files import files_to_read
from tailer.errors import TailerError

_POINTER = re.compile(rb"/(tool-results/[\w./-]*\w)")
_LONGEST_POINTER = 1024


def restore(db: sqlite3.Connection, session_id: str, folder: Path, *, all_versions: bool = False) -> list[Path]:
    """Write the session's files and return their paths. If one exists already and differs, write nothing."""
    plan = {folder / name: generation for name, generation in _plan(db, session_id, all_versions).items()}
    present = {target for target in plan if os.path.lexists(target)}
    for target in sorted(present):
        if not _is_identical(db, plan[target], target):
            raise TailerError(f"{target} exists and differs, so nothing was restored")
    for target in plan.keys() - present:
        try:
            _write(db, plan[target], target)
        except OSError as error:
            raise TailerError(f"cannot write to {target}: {error.strerror}") from None
    return sorted(plan)


def rewritten_transcripts(db: sqlite3.Connection, session_id: str) -> list[str]:
    """Return the names of the transcripts that have earlier generations, which may hold other lines."""
    transcripts = [file for file in files_to_read(db, session_id) if file.kind == "transcript"]
    return sorted({file.name for file in transcripts if len(generations.of_file(db, file.id)) > 1})


def _write(db: sqlite3.Connection, generation_id: int, target: Path) -> None:
    target.parent.mkdir(0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=target.parent, prefix=".tailer-") as copy:
        copy.writelines(chunks.content(db, generation_id))
        copy.flush()
        os.link(copy.name, target)  # It appears whole or not at all, and unlike a rename cannot overwrite.


def _plan(db: sqlite3.Connection, session_id: str, all_versions: bool) -> dict[str, int]:
    copies = defaultdict(list)
    own = files_to_read(db, session_id)
    for file in own + _borrowed_tool_results(db, session_id, own):
        if file.name.startswith("/") or ".." in file.name.split("/"):
            raise TailerError(f"the catalog holds an unsafe name, {file.name!r}")
        copies[file.name.split("/", 1)[-1]].append(file)
    plan = {}
    for files in copies.values():
        best = files[0]
        plan[best.name] = best.generation_id
        if all_versions:
            others = [
                (generation_id, file.name)
                for file in files
                for generation_id in generations.of_file(db, file.id)
                if generation_id != best.generation_id
            ]
            for number, (generation_id, name) in enumerate(sorted(others), 1):
                plan[f"{name}.v{number}"] = generation_id
    return plan


def _borrowed_tool_results(db: sqlite3.Connection, session_id: str, own: list[ArchivedFile]) -> list[ArchivedFile]:
    """Return the saved tool results in other sessions' folders that this one points to, as a fork does."""
    pointed_to = defaultdict(set)
    for file in own:
        if file.kind == "transcript":
            for owner, name in _pointers(db, file.generation_id):
                pointed_to[owner].add(name)
    pointed_to.pop(session_id, None)
    return [
        file
        for owner, names in pointed_to.items()
        for file in catalog.files_of_session(db, owner)
        if any(f"/{name}/" in f"{file.name}/" for name in names)
    ]


def _pointers(db: sqlite3.Connection, generation_id: int) -> Iterator[tuple[str, str]]:
    """Yield each `<session>/tool-results/<name>` in a transcript, as the session and the rest."""
    recent = b""
    for piece in chunks.content(db, generation_id):
        recent = recent[-_LONGEST_POINTER:] + piece
        text = recent.replace(b"\\\\", b"/")  # JSON writes the Windows separator as two backslashes.
        for pointer in _POINTER.finditer(text):
            before = text[max(0, pointer.start() - _LONGEST_POINTER) : pointer.start()]
            yield before.rpartition(b"/")[2].decode(errors="replace"), pointer[1].decode()


def _is_identical(db: sqlite3.Connection, generation_id: int, target: Path) -> bool:
    if not target.is_file() or target.stat().st_size != generations.size(db, generation_id):
        return False
    return originals.compare(db, generation_id, str(target)).is_same
