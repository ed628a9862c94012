"""Find where else records are: who would keep a session's text, and who would lose their only copy with it."""

import json
import sqlite3
from collections.abc import Collection, Mapping

from tailer.derive.rules.graph import components
from tailer.derive.session_files import (
    Fork,
    forks,
    generations_with_lines_of,
    generations_with_lines_of_any,
    sessions_with_lines_in_files,
)
from tailer.store.archive import catalog, generations, pruned, scan
from tailer.store.archive.catalog import ArchivedFile
from tailer.transcript import references
from tailer.transcript.references import References

_UUIDS = """
    SELECT uuid FROM threads AS t CROSS JOIN node_rows ON thread_id = t.id
    WHERE t.session_id IN (SELECT value FROM json_each(?)) AND uuid IS NOT NULL
"""
# A summary is the title of its leaf's session, in whichever file it lies.
_GENERATIONS_WITH_UUIDS = """
    SELECT generation_id FROM node_rows WHERE uuid IN (SELECT value FROM json_each(:uuids))
    UNION SELECT generation_id FROM summaries WHERE leaf_uuid IN (SELECT value FROM json_each(:uuids))
"""
_UUIDS_IN_GENERATIONS = f"{_UUIDS} AND generation_id IN (SELECT value FROM json_each(?))"


def holders(db: sqlite3.Connection, session_ids: Collection[str], on_disk: Mapping[str, References]) -> set[str]:
    """Return the sessions whose files have some of the same records. `on_disk` has the lines that have no rows."""
    uuids = {uuid for (uuid,) in db.execute(_UUIDS, [json.dumps(list(session_ids))])}
    uuids.update(uuid for session_id in session_ids if session_id in on_disk for uuid in on_disk[session_id].uuids)

    generation_ids = {each for (each,) in db.execute(_GENERATIONS_WITH_UUIDS, {"uuids": json.dumps(list(uuids))})}
    generation_ids |= generations_with_lines_of_any(db, session_ids)
    bookmarks = [generations.bookmark(db, generation_id) for generation_id in generation_ids]

    found = {bookmark.session_id or bookmark.path for bookmark in bookmarks}
    found.update(session_id for session_id, lines in on_disk.items() if not uuids.isdisjoint(lines.uuids))
    found.update(_family(db, session_ids, on_disk) & {*catalog.session_ids(db), *on_disk})
    return found.difference(session_ids)


def losers(db: sqlite3.Connection, session_ids: Collection[str], files: Collection[ArchivedFile]) -> set[str]:
    """Return the other sessions that have a record in these files alone. A pruned one has been given up already."""
    leaving = {generation_id for file in files for generation_id in generations.of_file(db, file.id)}
    others = sessions_with_lines_in_files(db, files).difference(session_ids, pruned.sessions(db))
    return {other for other in others if _has_record_only_in(db, other, leaving)}


def _has_record_only_in(db: sqlite3.Connection, session_id: str, leaving: set[int]) -> bool:
    rows = db.execute(_UUIDS_IN_GENERATIONS, [json.dumps([session_id]), json.dumps(list(leaving))])
    uuids = {uuid for (uuid,) in rows}
    if not uuids:
        return False
    elsewhere = References()  # Only a record's first copy has a row, so the others have to be found in the archive.
    for generation_id in generations_with_lines_of(db, session_id) - leaving:
        for window in scan.windows(db, generation_id, references.LONGEST, if_damaged=lambda _: None):
            elsewhere.add(window.data)
    return not uuids <= elsewhere.uuids


def _family(db: sqlite3.Connection, session_ids: Collection[str], on_disk: Mapping[str, References]) -> set[str]:
    """Return the sessions that forks join to these, however far. The Agent SDK gives each copy a new uuid."""
    unread = [Fork(session_id, named) for session_id, lines in on_disk.items() for named in lines.session_ids]
    families = components(forks(db) + unread)
    return {member for family in families if not family.isdisjoint(session_ids) for member in family}
