"""Read a session's cost snapshots and requests in the form that `rules/unlogged.py` takes."""

import sqlite3
from collections import defaultdict
from typing import NamedTuple

from tailer.derive.pricing.prices import canonical_model
from tailer.derive.pricing.tally import TALLY_COLUMNS, Tally
from tailer.derive.rows import FIRST_LOCATION, LAST_LOCATION, Location
from tailer.derive.rules import unlogged
from tailer.derive.rules.unlogged import Request, Snapshot, Usage
from tailer.system.times import utc_text

_SESSION = """
    SELECT session_id, (SELECT value FROM attributes WHERE thread_id = id AND name = 'forked_from')
    FROM threads WHERE id = ?
"""
_SNAPSHOTS = f"""
    SELECT generation_id, byte_offset, start_ms, model, {TALLY_COLUMNS} FROM cost_snapshots
    WHERE thread_id = ? ORDER BY 1, 2, id
"""
_REQUESTS = f"""
    SELECT timestamp, model, iif(agent_id IS NULL, generation_id, NULL), byte_offset, {TALLY_COLUMNS}
    FROM threads AS t CROSS JOIN requests ON thread_id = t.id WHERE t.session_id IS ?
"""
# Where a fork's parent is missing, the requests that the fork copied may count for another of its forks.
_CREDITED_TO_OTHER_FORKS = f"""
    SELECT timestamp, model, NULL, NULL, {TALLY_COLUMNS} FROM requests
    WHERE id IN (
            SELECT same.id FROM usage_observations AS copy
            CROSS JOIN usage_observations AS same USING (message_id, prompt_size)
            WHERE copy.owner = :parent AND copy.thread_id = :fork)
        AND thread_id != :fork AND (SELECT session_id FROM threads WHERE id = thread_id) != :parent
"""
_TIMES_BETWEEN = """
    FROM positions AS p CROSS JOIN node_rows AS n USING (generation_id, byte_offset)
    WHERE p.thread_id = ? AND n.timestamp IS NOT NULL
        AND (p.generation_id, p.byte_offset) > (?, ?) AND (p.generation_id, p.byte_offset) < (?, ?)
"""


class Session(NamedTuple):
    parent_id: str | None
    snapshots: list[Snapshot]
    requests: list[Request]


class TimedLine(NamedTuple):
    location: Location
    time: str


class Sessions:
    """Reads whole sessions. Many forks can share a parent, so each session is read only once."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._by_thread: dict[int, Session] = {}
        self._requests_by_session: dict[str, list[Request]] = {}
        self._snapshots_by_start: dict[int | None, list[Snapshot]] = {}

    def whole(self, thread_id: int) -> Session:
        if thread_id not in self._by_thread:
            self._by_thread[thread_id] = _read_session(self._db, thread_id)
        return self._by_thread[thread_id]

    def inherited(self, thread_id: int) -> Usage:
        """Return the usage that the session's count had when the session began."""
        parent_id, snapshots, requests = self.whole(thread_id)
        first = snapshots[0]
        related = self._snapshots_with_start(first.start_ms)
        started = utc_text(first.start_ms) or ""
        if not parent_id:
            return unlogged.inherited_without_parent(first, related, started)
        copies = [thread_id, *FIRST_LOCATION, *unlogged.end_of_copies(snapshots, requests)]
        (copied_until,) = self._db.execute(f"SELECT max(n.timestamp) {_TIMES_BETWEEN}", copies).fetchone()
        if parent_id not in self._requests_by_session:
            self._requests_by_session[parent_id] = _read_requests(self._db, parent_id)
        elsewhere = _requests_in(self._db.execute(_CREDITED_TO_OTHER_FORKS, {"parent": parent_id, "fork": thread_id}))
        parent = unlogged.Parent(parent_id, self._requests_by_session[parent_id] + elsewhere, copied_until or "")
        return unlogged.inherited_by_fork(snapshots, requests, related, started, parent)

    def _snapshots_with_start(self, start_ms: int | None) -> list[Snapshot]:
        if start_ms not in self._snapshots_by_start:
            threads = self._db.execute("SELECT DISTINCT thread_id FROM cost_snapshots WHERE start_ms = ?", [start_ms])
            snapshots = [snapshot for (thread_id,) in threads for snapshot in self.whole(thread_id).snapshots]
            self._snapshots_by_start[start_ms] = sorted(each for each in snapshots if each.start_ms == start_ms)
        return self._snapshots_by_start[start_ms]


def _read_session(db: sqlite3.Connection, thread_id: int) -> Session:
    """Read the snapshots, and if there are any, the requests."""
    session_id, parent_id = db.execute(_SESSION, [thread_id]).fetchone()
    starts: dict[Location, int | None] = {}
    usages: defaultdict[Location, Usage] = defaultdict(dict)
    model_names: defaultdict[Location, dict[str, str]] = defaultdict(dict)
    for generation_id, offset, start_ms, model_name, *counts in db.execute(_SNAPSHOTS, [thread_id]):
        location, model = (generation_id, offset), canonical_model(model_name)
        starts[location] = start_ms
        usages[location] = unlogged.add_usage(usages[location], {model: Tally(*counts)})
        model_names[location].setdefault(model, model_name)

    locations = list(starts)
    requests = _read_requests(db, session_id) if locations else []
    time_before = _nearest_times(db, thread_id, locations, FIRST_LOCATION)
    time_after = _nearest_times(db, thread_id, locations[::-1], LAST_LOCATION)
    latest_request_time = unlogged.latest_request_times(requests, locations)
    snapshots = [
        Snapshot(
            time=time_before[location] or "",
            is_of_fork=parent_id is not None,
            location=location,
            session_id=session_id,
            start_ms=starts[location],
            next_time=time_after[location],
            usage=usages[location],
            model_names=model_names[location],
            latest_request_time=latest_request_time[location],
        )
        for location in locations
    ]
    return Session(parent_id, snapshots, requests)


def nearest_timed_line(db: sqlite3.Connection, thread_id: int, start: Location, towards: Location) -> TimedLine | None:
    """Return the first line with a time on the way from one location to another."""
    order = "ASC" if start < towards else "DESC"
    query = f"SELECT generation_id, byte_offset, n.timestamp {_TIMES_BETWEEN} ORDER BY 1 {order}, 2 {order} LIMIT 1"
    row = db.execute(query, [thread_id, *min(start, towards), *max(start, towards)]).fetchone()
    if not row:
        return None
    generation_id, offset, time = row
    return TimedLine((generation_id, offset), time)


def _nearest_times(
    db: sqlite3.Connection, thread_id: int, locations: list[Location], edge: Location
) -> dict[Location, str | None]:
    """Return for each location the first time on the way to the edge. The locations nearest to it come first."""
    times = {}
    time = None
    for location in locations:
        if line := nearest_timed_line(db, thread_id, location, edge):
            time = line.time
        times[location] = time
        edge = location  # So that no line is looked at twice.
    return times


def _read_requests(db: sqlite3.Connection, session_id: str) -> list[Request]:
    return _requests_in(db.execute(_REQUESTS, [session_id]))


def _requests_in(rows: sqlite3.Cursor) -> list[Request]:
    requests = []
    for time, model, generation_id, offset, *counts in rows:
        location = None if generation_id is None else (generation_id, offset)
        requests.append(Request(time or "", canonical_model(model or ""), Tally(*counts), location))
    return requests
