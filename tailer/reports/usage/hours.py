"""Add up active time. Within a group, time that sessions share counts once.

A session's time is cut into buckets. Each gets the branch, the model and so on of the requests that it led to.
"""

import json
import sqlite3
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from tailer.derive.rules.buckets import BUCKET_MS
from tailer.reports.filters import Filters
from tailer.reports.statement import AnyRow, Statement, statement
from tailer.reports.usage import totals
from tailer.reports.usage.rows import Group, Timed
from tailer.system import progress
from tailer.system.times import milliseconds, utc_text

_LABELS = ("source", "agent_id", "git_branch", "model", "skill", "mcp_server", "effort", "credential")
_COLUMNS = ("session_id", "project", "started_at", "from_ms", "to_ms", *_LABELS)
_EXTRACTED = ", ".join(f"json_extract(value, '$[{index}]') AS {name}" for index, name in enumerate(_COLUMNS))
_SLICES = f"(SELECT {_EXTRACTED} FROM json_each(:slices)) AS usage_sums"  # So the same labels and filters apply.
_USAGE = f"SELECT DISTINCT started_at, {', '.join(_LABELS)} FROM usage_sums WHERE session_id = ? AND requests"

_Labels = tuple[str | None, ...]


class Hours:
    def __init__(self, db: sqlite3.Connection, filters: Filters) -> None:
        self._db, self._filters, self._time_of = db, filters, cache(lambda ms: utc_text(ms) or "")
        sessions = progress.each("Adding up the hours", self._sessions())
        self._slices = json.dumps([each for session in sessions for each in self._slices_of(*session)])

    def in_all(self) -> int:
        return _seconds(self._labelled([]))

    def grouped(self, by: Sequence[str]) -> list[Group[Timed]]:
        """Return `totals.grouped` with the time of each group. A group may have time, and no usage."""
        by, slices = totals.groupings(by), defaultdict(list)
        for row in self._labelled(by):
            slices[tuple(row[name] for name in by)].append(row)
        rows = {key: {name: first[name] for name in totals.labels(by)} for key, (first, *_) in slices.items()}
        for group in totals.grouped(self._db, by, self._filters):
            rows[tuple(group.labels[name] for name in by)] = group.as_row()
        return [
            Group(labels, {**sums, "active_seconds": _seconds(slices[tuple(labels[name] for name in by)])})
            for labels, sums in totals.groups_in_order(by, rows.values())
        ]

    def _labelled(self, by: Sequence[str]) -> list[AnyRow]:
        keys = totals.keys_of(self._db, by, self._filters)
        columns = [*totals.label_columns(keys), *totals.title_columns(keys), "from_ms", "to_ms"]
        parameters = self._filters.parameters() | {"slices": self._slices}
        return statement(columns, _SLICES, self._filters.conditions_on_usage(), parameters=parameters).rows(self._db)

    def _sessions(self) -> list[sqlite3.Row]:
        filters = self._filters._replace(agent_id=None)
        where = filters.conditions("started_at", "ended_at", has_project=True)
        if labels := Filters(labels=filters.labels).conditions_on_usage():
            where.append(f"session_id IN (SELECT session_id FROM usage_sums WHERE {' AND '.join(labels)})")
        query = statement(["session_id, project, source"], "sessions", where, parameters=filters.parameters())
        return self._db.execute(*query).fetchall()

    def _slices_of(self, session_id: str, project: str | None, source: str | None) -> Iterator[list[object]]:
        of_main_thread: defaultdict[str, list[_Labels]] = defaultdict(list)
        of_subagents: defaultdict[str, list[_Labels]] = defaultdict(list)
        for row in self._db.execute(_USAGE, [session_id]):
            (of_subagents if row["agent_id"] else of_main_thread)[row["started_at"] or ""].append(row[1:])
        times = sorted(of_main_thread)
        without_usage = [(source, *[None] * (len(_LABELS) - 1))]
        for span in spans(Filters(session_id=session_id)).rows(self._db):
            start, end = milliseconds(span["started_at"]) or 0, milliseconds(span["ended_at"]) or 0
            buckets = range(start - start % BUCKET_MS, end, BUCKET_MS)
            within = times[bisect_left(times, self._time_of(buckets[0])) : bisect_right(times, span["ended_at"])]
            for bucket in buckets:
                time = self._time_of(bucket)
                next_or_last = min(bisect_left(within, time), len(within) - 1)
                labels = (of_main_thread[within[next_or_last]] if within else []) + of_subagents[time]
                for each in labels or without_usage:
                    yield [session_id, project, time, max(start, bucket), min(end, bucket + BUCKET_MS), *each]


def spans(filters: Filters) -> Statement[AnyRow]:
    where = filters._replace(agent_id=None).conditions("started_at", "ended_at", has_project=True)
    return statement(["session_id, started_at, ended_at"], "activity", where, parameters=filters.parameters())


def _seconds(slices: Iterable[AnyRow]) -> int:
    total, reached = 0, float("-inf")
    for start, end in sorted((each["from_ms"], each["to_ms"]) for each in slices):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return round(total / 1000)
