"""`unlogged`: for each session that has totals, what `derive/unlogged.py` makes of them and its requests."""

import sqlite3
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from tailer.derive.settle import horizons
from tailer.derive.slots import slot_of
from tailer.derive.tables import FIRST_PLACE, LAST_PLACE, Place
from tailer.derive.unlogged import (
    Logged,
    RunningTotal,
    Usage,
    inheritance,
    latest_request_times,
    made_since,
    parents_total,
    plus,
    unexplained,
)
from tailer.pricing.prices import PriceList, canonical_model
from tailer.pricing.tally import TALLY_COLUMNS, Tally
from tailer.store import bulk
from tailer.transcript.fields import milliseconds, utc_text


class Unlogged(NamedTuple):
    """A row's first columns. Those of its `Tally` follow."""

    thread_id: int
    file_id: int
    timestamp: str | None
    slot: int | None
    model: str
    cost_usd: float | None


class _Session(NamedTuple):
    id: str
    parent_id: str | None
    totals: list[RunningTotal]
    spellings: dict[str, str]  # Of each canonical model.


_SESSION = """
    SELECT session_id, (SELECT value FROM facts WHERE thread_id = id AND name = 'forked_from') FROM threads WHERE id = ?
"""
_TOTALS = f"""
    SELECT version_id, byte_offset, start_ms, model, {TALLY_COLUMNS} FROM totals WHERE thread_id = ? ORDER BY 1, 2, id
"""
_REQUESTS = f"""
    SELECT timestamp, model, iif(agent_id IS NULL, version_id, NULL), byte_offset, {TALLY_COLUMNS}
    FROM threads AS t CROSS JOIN requests ON thread_id = t.id WHERE t.session_id IS ?
"""
_NOTE = "INSERT INTO changed_unlogged SELECT thread_id, slot FROM unlogged WHERE thread_id = ?"


def settle(db: sqlite3.Connection) -> None:
    if thread_ids := sorted(horizons.affected_threads(db)):
        threads = [(thread_id,) for thread_id in thread_ids]
        db.executemany(_NOTE, threads)
        db.executemany("DELETE FROM unlogged WHERE thread_id = ?", threads)
        sessions = _Sessions(db)
        rows = [row for thread_id in thread_ids for row in sessions.rows_of(thread_id)]
        bulk.insert(db, "unlogged", Unlogged._fields + Tally._fields, rows)
        db.executemany(_NOTE, threads)


class _Sessions:
    """Many forks can share a parent, so what is read is kept."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._prices = PriceList.stored(db)
        self._requests = cache(lambda session_id: _read_requests(db, session_id))
        self._session = cache(lambda thread_id: _read_session(db, thread_id, self._requests))
        self._related = cache(self._totals_that_started_at)

    def rows_of(self, thread_id: int) -> Iterator[tuple[object, ...]]:
        session = self._session(thread_id)
        if not session.totals:
            return
        last = session.totals[-1]
        horizon = last.next_time if last.next_time and not last.clock_went_back else horizons.END_OF_TIME
        requests = [request for request in self._requests(session.id) if request.time <= horizon]
        inherited = self._inherited(thread_id, requests, horizon)
        for total, usage in unexplained(session.totals, requests, inherited):
            version_id, _ = total.place
            (file_id,) = self._db.execute("SELECT file_id FROM versions WHERE id = ?", [version_id]).fetchone()
            timestamp = total.time or None
            time_ms = milliseconds(timestamp)
            for model, tally in usage.items():
                tally = _with_possible_split(tally)
                row = Unlogged(
                    thread_id=thread_id,
                    file_id=file_id,
                    timestamp=timestamp,
                    slot=slot_of(time_ms),
                    model=session.spellings[model],
                    cost_usd=self._prices.cost_of(tally, model, timestamp),
                )
                if any(tally):
                    yield row + tally

    def _inherited(self, thread_id: int, requests: list[Logged], horizon: str) -> Usage:
        session = self._session(thread_id)
        first = session.totals[0]
        related = self._related(first.start_ms)
        started = utc_text(first.start_ms) or ""
        if not session.parent_id:
            return inheritance(first, parents_total(first, related, None, began=started), since_then=[])
        # A fork is no older than the lines that it copied, even if the clock was set back since.
        end_of_copies = min([first.place, *(request.place for request in requests if request.place)])
        copied_until = horizons.latest_time_before(self._db, thread_id, end_of_copies)
        forked = max(copied_until, min(first.time, horizon, *(request.time for request in requests)))
        saved = parents_total(first, related, session.parent_id, began=max(started, copied_until))
        since_then = [
            request
            for request in made_since(self._requests(session.parent_id), started)
            if request.time <= forked and not (saved and saved.covers(request))
        ]
        return inheritance(first, saved, since_then)

    def _totals_that_started_at(self, start_ms: int | None) -> list[RunningTotal]:
        threads = self._db.execute("SELECT DISTINCT thread_id FROM totals WHERE start_ms = ?", [start_ms]).fetchall()
        totals = [total for (thread_id,) in threads for total in self._session(thread_id).totals]
        return sorted(total for total in totals if total.start_ms == start_ms)


def _read_session(db: sqlite3.Connection, thread_id: int, requests_of: Callable[[str], list[Logged]]) -> _Session:
    session_id, parent_id = db.execute(_SESSION, [thread_id]).fetchone()
    spellings: dict[str, str] = {}
    starts: dict[Place, int | None] = {}
    usages: dict[Place, Usage] = {}
    for version_id, offset, start_ms, spelling, *counts in db.execute(_TOTALS, [thread_id]):
        place, model = (version_id, offset), canonical_model(spelling)
        spellings.setdefault(model, spelling)
        starts[place] = start_ms
        usages[place] = plus(usages.get(place, {}), {model: Tally(*counts)})

    places = list(usages)
    before = _nearest_times(db, thread_id, places, FIRST_PLACE)
    after = _nearest_times(db, thread_id, places[::-1], LAST_PLACE)
    latest = latest_request_times(requests_of(session_id), places) if places else {}
    totals = [
        RunningTotal(
            time=before[place] or "",
            is_of_fork=parent_id is not None,
            place=place,
            session_id=session_id,
            start_ms=starts[place],
            next_time=after[place],
            usage=usages[place],
            latest_request_time=latest[place],
        )
        for place in places
    ]
    return _Session(session_id, parent_id, totals, spellings)


def _nearest_times(db: sqlite3.Connection, thread_id: int, places: list[Place], edge: Place) -> dict[Place, str | None]:
    """For each place, the first time that is met on the way to the edge. The nearest places come first."""
    times = {}
    time = None
    for place in places:
        if line := horizons.nearest_timed_line(db, thread_id, place, edge):
            time = line.time
        times[place] = time
        edge = place  # So that no line is looked at twice.
    return times


def _read_requests(db: sqlite3.Connection, session_id: str) -> list[Logged]:
    requests = []
    for time, model, version_id, offset, *counts in db.execute(_REQUESTS, [session_id]):
        place = None if version_id is None else (version_id, offset)
        requests.append(Logged(time or "", canonical_model(model or ""), Tally(*counts), place))
    return requests


def _with_possible_split(tally: Tally) -> Tally:
    """Each count was subtracted alone, and the one-hour writes cannot be more than all writes."""
    for_an_hour = min(tally.cache_creation_1h_input_tokens, tally.cache_creation_input_tokens)
    return tally._replace(cache_creation_1h_input_tokens=for_an_hour)
