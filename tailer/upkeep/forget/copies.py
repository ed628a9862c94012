"""Find the other sessions that hold copies of a session's records, and so would keep its text."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Mapping

from tailer.archive import catalog, generations
from tailer.derive.session_files import Fork, forks, generations_with_lines_of_any
from tailer.transcript.references import References

_UUIDS = """
    SELECT uuid FROM threads AS t CROSS JOIN node_rows ON thread_id = t.id
    WHERE t.session_id IN (SELECT value FROM json_each(?)) AND uuid IS NOT NULL
"""
# This scans one index, which takes far less time than the purge.
_GENERATIONS_WITH_UUIDS = """
    SELECT DISTINCT generation_id FROM node_rows INDEXED BY node_rows_by_uuid
    WHERE uuid IN (SELECT value FROM json_each(?))
"""


def holders(db: sqlite3.Connection, session_ids: Collection[str], on_disk: Mapping[str, References]) -> set[str]:
    """Return the sessions whose files have some of the same records. `on_disk` has the lines that have no rows."""
    uuids = {uuid for (uuid,) in db.execute(_UUIDS, [json.dumps(list(session_ids))])}
    uuids.update(uuid for session_id in session_ids if session_id in on_disk for uuid in on_disk[session_id].uuids)

    generation_ids = {each for (each,) in db.execute(_GENERATIONS_WITH_UUIDS, [json.dumps(list(uuids))])}
    generation_ids |= generations_with_lines_of_any(db, session_ids)
    checkpoints = [generations.checkpoint(db, generation_id) for generation_id in generation_ids]

    found = {checkpoint.session_id or checkpoint.path for checkpoint in checkpoints}
    found.update(session_id for session_id, lines in on_disk.items() if not uuids.isdisjoint(lines.uuids))
    found.update(_family(db, session_ids, on_disk) & {*catalog.session_ids(db), *on_disk})
    return found.difference(session_ids)


def _family(db: sqlite3.Connection, session_ids: Collection[str], on_disk: Mapping[str, References]) -> set[str]:
    """Return the sessions that forks join to these, however far. The Agent SDK gives each copy a new uuid."""
    unread = [Fork(session_id, named) for session_id, lines in on_disk.items() for named in lines.session_ids]
    neighbours = defaultdict(set)
    for fork in forks(db) + unread:
        neighbours[fork.session_id].add(fork.parent_id)
        neighbours[fork.parent_id].add(fork.session_id)
    family, to_visit = set(session_ids), list(session_ids)
    while to_visit:
        new = neighbours[to_visit.pop()] - family
        family |= new
        to_visit += new
    return family
