"""Turn what is new in the database, and each change in a session's state, into a stream of events."""

import logging
import os
import sqlite3
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from tailer.errors import TailerError
from tailer.live.poller import SETTLE_SECONDS, Poller
from tailer.reports import status
from tailer.reports.coverage import unplaced_sessions_in
from tailer.reports.filters import Filters
from tailer.reports.live import events
from tailer.reports.live.now import session_now
from tailer.reports.live.rows import ActiveSession, Event, StateEvent
from tailer.reports.live.states import SessionState, session_states
from tailer.reports.projects import find_projects
from tailer.system.times import utc_text

log = logging.getLogger(__name__)

BATCH = 500  # Node ids in one read.
STATE = "state"  # The kind of a state event, in a filter.


class EventFilter(NamedTuple):
    project: str | None = None  # As it was typed. It is looked up at each read, because it may be new.
    session_id: str | None = None
    kinds: Collection[str] = ()


def cursor_for(db: sqlite3.Connection, after: int | None) -> int:
    """Return the id after which a stream begins. By default that is the last one."""
    last_id = status.last_node_id(db)
    if after is not None and after > last_id:
        raise TailerError(f"the id {after} is not from this database, whose last id is {last_id}")
    return last_id if after is None else after


class Stream:
    """Follows the nodes after the id `cursor`. `with_present_waits` adds an event for each session that waits now."""

    def __init__(self, db_path: Path, cursor: int, event_filter: EventFilter, *, with_present_waits: bool) -> None:
        self._poller = Poller(db_path)
        self._cursor, self._filter, self._with_present_waits = cursor, event_filter, with_present_waits
        self._is_behind = False
        self._states: dict[str, SessionState] | None = None  # Of the sessions that have not ended.

    def batches(self) -> Iterator[list[Event]]:
        """Yield the new events for ever, and an empty list after each wait. No read is open meanwhile."""
        while True:
            if not (self._is_behind or self._poller.has_changed()):
                self._poller.sleep_until_written()
                yield []
            elif (found := self._poller.read(self._next_events)) is not None:
                yield found
            else:
                self._is_behind = False
                self._poller.restart_if_upgraded(["--after", str(self._cursor)])

    def _next_events(self, db: sqlite3.Connection) -> list[Event]:
        last_id = status.last_node_id(db)
        if last_id < self._cursor:
            log.warning("the database was replaced by one with fewer nodes; going on from id %d", last_id)
        cursor = min(last_id, self._cursor + BATCH)
        node_ids = range(self._cursor + 1, cursor + 1)
        filters = self._filters_for(db, node_ids)
        found: list[Event] = [*events.node_events(db, node_ids, filters, self._filter.kinds)]
        if cursor == last_id and (not self._filter.kinds or STATE in self._filter.kinds):
            found += self._state_events(db, filters)
        self._cursor, self._is_behind = cursor, cursor < last_id  # Only now, since a read can fail.
        return found

    def _filters_for(self, db: sqlite3.Connection, node_ids: range) -> Filters:
        filters, name = Filters(session_id=self._filter.session_id), self._filter.project
        if name is None:
            return filters
        covered = find_projects(db, name)
        # A session begins with records that name no folder, and the cursor does not come back for them.
        unplaced = unplaced_sessions_in(db, node_ids, covered.projects or [os.path.abspath(name)])
        return filters._replace(projects=covered.projects, more_sessions=covered.more_sessions + unplaced)

    def _state_events(self, db: sqlite3.Connection, filters: Filters) -> list[StateEvent]:
        known, found = dict(self._states or {}), []
        for session_id, state in session_states(db, also=known).items():
            if state.state is None:  # As for a moment, while a client rewrites its file.
                continue
            if self._is_change(known.get(session_id), state):
                is_resuming_work = state.state == "working" and session_id in known
                if _has_just_begun(state) and not is_resuming_work:
                    self._poller.read_again_soon()
                    continue
                session = session_now(db, session_id, state)
                if _passes(session, filters):
                    found.append(events.state_event(session, utc_text(1000 * time.time())))
            known[session_id] = state
        self._states = {session_id: state for session_id, state in known.items() if state.state != "ended"}
        return found

    def _is_change(self, before: SessionState | None, state: SessionState) -> bool:
        if self._states is None:
            return self._with_present_waits and state.state == "waiting"
        return before is None or _identity(before) != _identity(state)


def _identity(current: SessionState) -> tuple[object, ...]:
    """Return what tells one state from the next. One wait can follow another between two looks."""
    if current.state == "waiting" and current.client:
        return current.state, current.client.waiting_for, current.client.status_since
    return (current.state,)


def _has_just_begun(current: SessionState) -> bool:
    """Return whether the state is so new that its call, its reply or a new session's project may not be stored yet."""
    return current.client is not None and 0 <= time.time() - current.client.status_since / 1000 < SETTLE_SECONDS


def _passes(session: ActiveSession, filters: Filters) -> bool:
    is_in_project = filters.projects is None or session["project"] in filters.projects
    is_in_project |= session["session_id"] in filters.more_sessions
    return is_in_project and filters.session_id in (None, session["session_id"])
