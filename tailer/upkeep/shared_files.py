"""Find the files that a session needs but another one owns: a plan, a saved output, an image or an upload."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain

from tailer.derive.session_files import sessions_with_slug, slugs_in
from tailer.sources import kinds
from tailer.sources.layout import printable, slug_of_plan
from tailer.store.archive import catalog, generations, scan
from tailer.store.archive.catalog import ArchivedFile
from tailer.transcript import references
from tailer.transcript.references import Pointer, References


def borrowed(db: sqlite3.Connection, own: Collection[ArchivedFile]) -> list[ArchivedFile]:
    """Return the files of other sessions that these transcripts need."""
    pointers = _pointers_in(db, own)
    pointed_to = [
        file
        for session_id in sorted({pointer.session_id for pointer in pointers})
        for file in catalog.attachments_named_after(db, session_id)
        if _pointer_to(file) in pointers
    ]
    own_ids = {file.id for file in own}
    return [file for file in [*pointed_to, *plans_of(db, own)] if file.id not in own_ids]


def plans_of(db: sqlite3.Connection, own: Iterable[ArchivedFile]) -> list[ArchivedFile]:
    """Return the plans that are named after a slug in these transcripts, whichever session owns them."""
    slugs = {slug for file in own if file.kind == kinds.TRANSCRIPT for slug in slugs_in(db, file)}
    owners = {owner for slug in slugs for owner in sessions_with_slug(db, slug)}
    return [file for owner in sorted(owners) for file in catalog.files_of_session(db, owner) if _slug(file) in slugs]


def heirs(
    db: sqlite3.Connection, leaving: Mapping[str, list[ArchivedFile]], unread: Mapping[str, References]
) -> dict[ArchivedFile, str]:
    """Return the files of the leaving sessions that another one needs, each with the session that is to get it."""
    staying = {session_id: found for session_id, found in unread.items() if session_id not in leaving}
    heir_of, by_pointer = {}, defaultdict(list)
    for file in chain.from_iterable(leaving.values()):
        if pointer := _pointer_to(file):
            by_pointer[pointer].append(file)
        if slug := _slug(file):
            with_slug = [session_id for session_id in sessions_with_slug(db, slug) if session_id not in leaving]
            with_slug += [session_id for session_id, found in staying.items() if slug in found.slugs]
            if with_slug:
                heir_of[file] = with_slug[0]
    if by_pointer:  # This reads the whole archive, because no row lists the pointers.
        in_unread = ((session_id, found.pointers) for session_id, found in staying.items())
        for session_id, pointers in chain(_pointers_by_session(db, without=leaving), in_unread):
            for pointer in pointers:
                heir_of |= dict.fromkeys(by_pointer.pop(pointer, []), session_id)
    return heir_of


def _pointers_by_session(db: sqlite3.Connection, without: Collection[str]) -> Iterator[tuple[str, set[Pointer]]]:
    for session_id in catalog.session_ids(db):
        if session_id not in without:
            yield session_id, _pointers_in(db, catalog.files_of_session(db, session_id))


def _pointers_in(db: sqlite3.Connection, files: Iterable[ArchivedFile]) -> set[Pointer]:
    """Return the pointers in the transcripts among these files. A damaged chunk has none."""
    return {
        pointer
        for file in files
        if file.kind == kinds.TRANSCRIPT
        for generation_id in generations.of_file(db, file.id)
        for window in scan.windows(db, generation_id, references.LONGEST, if_damaged=lambda _: None)
        for pointer in references.pointers_in(window.data)
    }


def _pointer_to(file: ArchivedFile) -> Pointer | None:
    return references.pointer_to(os.fsencode(file.name))


def _slug(file: ArchivedFile) -> str | None:
    return slug_of_plan(printable(file.name))
