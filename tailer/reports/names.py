"""Find sessions by the names that a user types."""

import json
import sqlite3
from collections.abc import Collection, Sequence

from tailer.errors import TailerError

# The first query that finds a session wins.
_SESSION_LOOKUPS = (
    "SELECT session_id FROM sessions WHERE session_id = :name UNION SELECT :name FROM catalog WHERE session_id = :name",
    "SELECT session_id FROM sessions WHERE title = :name",
    "SELECT session_id FROM {ids} WHERE substr(session_id, 1, length(:name)) = :name AND :name != ''",
    "SELECT session_id FROM sessions WHERE ai_title = :name",
)
_IDS = "(SELECT session_id FROM sessions UNION SELECT session_id FROM catalog UNION SELECT value FROM json_each(:more))"


def find_session_id(
    db: sqlite3.Connection, name: str, more_ids: Collection[str] = (), *, among: Collection[str] | None = None
) -> str:
    """Return the id of the one session that has this id, title or id prefix. Raise an error if none or several do."""
    if name in more_ids:
        return name
    for query in _SESSION_LOOKUPS:
        rows = db.execute(query.format(ids=_IDS), {"name": name, "more": json.dumps(list(more_ids))})
        if found := [row[0] for row in rows if among is None or row[0] in among]:
            return only_match(name, found)
    if among is None:
        _fail_if_erased(db, name)
    raise TailerError(f"no session has the id, id prefix or title {name!r}")


def _fail_if_erased(db: sqlite3.Connection, name: str) -> None:
    from tailer.store.archive import forgotten, pruned  # Reports start faster without these.

    for how, session_ids in ("forgotten", forgotten.sessions(db)), ("pruned", pruned.sessions(db)):
        for session_id in sorted(session_ids):
            if name and session_id.startswith(name):
                undo = f"tailer forget --undo {session_id}"
                raise TailerError(f"session {session_id} was {how}: `{undo}` lets it in again")


def only_match(name: str, session_ids: Sequence[str]) -> str:
    if len(session_ids) > 1:
        more = ", ..." if len(session_ids) > 4 else ""
        raise TailerError(f"{name!r} matches {len(session_ids)} sessions: {', '.join(session_ids[:4])}{more}")
    return session_ids[0]


def all_session_ids(db: sqlite3.Connection) -> set[str]:
    return {row[0] for row in db.execute("SELECT session_id FROM sessions")}
