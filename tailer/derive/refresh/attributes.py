"""Refresh `attributes`: the winning candidates of each thread. `rules/attributes.py` decides."""

import sqlite3

from tailer.derive.rows import Candidate, Thread
from tailer.derive.rules.attributes import DECIDED_BY_FURTHEST_FILE, best_of_each_generation, decide
from tailer.sources.layout import IMPORTED

_CHANGED_THREADS = """
    SELECT thread_id, max(is_old), json_group_array(DISTINCT generation_id) FROM changed_candidates GROUP BY 1
"""
_COLUMNS = f"""
    c.id, g.file_id, c.name = 'filed_cwd' AND (SELECT path GLOB '{IMPORTED}*' FROM catalog WHERE id = g.file_id),
    g.stale_from IS NOT NULL, c.generation_id, c.byte_offset, c.name, c.value, c.is_fallback"""
_ALL_CANDIDATES = f"""
    SELECT {_COLUMNS} FROM candidates AS c CROSS JOIN generations AS g ON g.id = c.generation_id
    WHERE c.thread_id = :thread ORDER BY c.id
"""
# A session has candidates in each subagent's file. If none was removed, a candidate that has lost cannot win now.
_CANDIDATES_THAT_CAN_WIN = f"""
    SELECT {_COLUMNS} FROM generations AS g
    CROSS JOIN candidates AS c INDEXED BY candidates_by_thread ON c.thread_id = :thread AND c.generation_id = g.id
    WHERE g.file_id IN (
        SELECT file_id FROM generations WHERE id IN (
            SELECT value FROM json_each(:changed_generations)
            UNION SELECT from_generation_id FROM attributes WHERE thread_id = :thread
            UNION SELECT generation_id FROM candidates INDEXED BY candidates_by_name
                WHERE thread_id = :thread AND name IN {(*DECIDED_BY_FURTHEST_FILE, "filed_cwd")}))
    ORDER BY c.id
"""
# `places.py` decides the project.
_STORED = "SELECT name, value, from_generation_id FROM attributes WHERE thread_id = ? AND name != 'project'"
_THIS_THREAD = Thread(None, None)  # The rules see one thread at a time, so it needs no name.


def refresh(db: sqlite3.Connection) -> None:
    for thread_id, lost_a_candidate, generation_ids in db.execute(_CHANGED_THREADS).fetchall():
        query = _ALL_CANDIDATES if lost_a_candidate else _CANDIDATES_THAT_CAN_WIN
        rows = db.execute(query, {"thread": thread_id, "changed_generations": generation_ids})
        _refresh_thread(db, thread_id, rows)


def _refresh_thread(db: sqlite3.Connection, thread_id: int, rows: sqlite3.Cursor) -> None:
    candidates: list[Candidate] = []
    prunable: dict[int, Candidate] = {}
    file_of_generation: dict[int, int] = {}
    imported_files = set()
    for candidate_id, file_id, is_imported, is_stale, generation_id, offset, *rest in rows:
        candidates.append(Candidate(generation_id, offset, _THIS_THREAD, *rest))
        file_of_generation[generation_id] = file_id
        if is_imported:
            imported_files.add(file_id)
        if not is_stale:  # In a stale generation, the candidate that is winning may be about to go.
            prunable[candidate_id] = candidates[-1]

    # Each append gives the same attributes again. Without this, the candidates would grow with every line.
    best = set(best_of_each_generation(prunable.values()))
    beaten = [(candidate_id,) for candidate_id, candidate in prunable.items() if candidate not in best]
    db.executemany("DELETE FROM candidates WHERE id = ?", beaten)

    stored = set(db.execute(_STORED, [thread_id]))
    winners = decide(candidates, file_of_generation, imported_files)
    wanted = {(name, winner.value, winner.generation_id) for name, winner in winners.items()}
    db.executemany(
        "DELETE FROM attributes WHERE thread_id = ? AND name = ?", [(thread_id, name) for name, *_ in stored - wanted]
    )
    db.executemany(
        "INSERT INTO attributes (thread_id, name, value, from_generation_id) VALUES (?, ?, ?, ?)",
        [(thread_id, *attribute) for attribute in wanted - stored],
    )
    changed_names = {name for name, *_ in stored ^ wanted}
    db.executemany("INSERT INTO changed_attributes VALUES (?, ?)", [(thread_id, name) for name in changed_names])
