"""Define the tools that give figures. Claude sees only the docstring and the parameters of each."""

import sqlite3
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from tailer.display import formatting
from tailer.display.profile import sections
from tailer.mcp import bounds, rows
from tailer.mcp.access import Access
from tailer.mcp.parameters import SESSION, Branch, Date, Model, Project, Source, check_choices, one_of
from tailer.mcp.store import Store
from tailer.reports.filters import parse_filters
from tailer.reports.live.now import overview
from tailer.reports.sql import views
from tailer.reports.sql.process import AnswerLimits, read_in_process
from tailer.reports.sql.public import public_rows
from tailer.reports.sql.query import QUERY_SECONDS
from tailer.reports.usage import totals
from tailer.reports.usage.hours import Hours
from tailer.reports.usage.profile import profile
from tailer.reports.usage.rows import Group
from tailer.reports.usage.totals import GROUPINGS


class Figures:
    def __init__(self, store: Store) -> None:
        self._store = store

    def usage(
        self,
        by: Annotated[list[str] | None, one_of(GROUPINGS)] = None,
        since: Date = None,
        until: Date = None,
        project: Project = None,
        model: Model = None,
        source: Source = None,
        branch: Branch = None,
        hours: Annotated[bool, Field(description="Add the active time, without pauses of over 15 minutes")] = False,
    ) -> str:
        """Add up tokens and cost, by day unless `by` says otherwise. Cost is an estimate at API list prices.

        Report `cost`. It is `total_cost_usd`, with a + if some usage has no price. `cost_usd` lacks unlogged usage.
        """
        check_choices(by or [], GROUPINGS)
        with self._store.reading() as (db, among):
            filters = parse_filters(
                db, since=since, until=until, project=project, model=model, source=source, branch=branch, among=among
            )
            active, by = Hours(db, filters) if hours else None, by or ["day"]
            groups: Sequence[Group[Any]] = active.grouped(by) if active else totals.grouped(db, by, filters)
            shown, has_more = bounds.first_rows(group.labels | rows.with_cost(group.figures) for group in groups)
            total = rows.with_cost(totals.total([group.figures for group in groups]))
            total |= {"active_seconds": active.in_all()} if active else {}
            return self._store.answer({"total": total, "rows": shown, "is_cut_short": has_more})

    def profile(
        self,
        session: Annotated[str | None, SESSION] = None,
        since: Date = None,
        until: Date = None,
        project: Project = None,
        model: Model = None,
        source: Source = None,
        branch: Branch = None,
    ) -> str:
        """Say what filled the bill: the starting context, cache misses, output, or which files and commands.

        Use it when asked why something was expensive, or how to spend less. It cannot tell what a change would save.
        """
        with self._store.reading() as (db, among):
            labels = {"project": project, "session": session, "model": model, "source": source, "branch": branch}
            found = profile(db, parse_filters(db, since=since, until=until, zone=None, among=among, **labels))
        return self._store.answer(
            {
                "cost": formatting.cost_of(found.total),
                "causes": [
                    bounds.shortened(rows.of_cause(each), bounds.LONGEST_PROMPT) for each in sections(found.rows)
                ],
                "context_jumps": bounds.shortened(found.jumps, bounds.LONGEST_PROMPT),
            }
        )

    def now(self) -> str:
        """List the active sessions, each as waiting (for the person), working, idle or ended, in that order.

        A null state is unknown. The answer also has today's cost, and the account's limits where those are known.
        """
        with self._store.reading() as (db, among):
            report = overview(db, datetime.now(UTC))
        sessions, has_more = bounds.first_rows(
            rows.with_cost(row) for row in report["sessions"] if among is None or row["session_id"] in among
        )
        costs = {
            "today": rows.with_cost(report["today"]),
            "window": report["window"] and rows.with_cost(report["window"]),
        }
        return self._store.answer({**report, **costs, "sessions": sessions, "is_cut_short": has_more})

    def schema(self) -> str:
        """List the views that `sql` can query, with their columns and what those mean."""
        with self._store.reading() as (db, _):
            return "\n\n".join(views.describe(db))

    async def sql(self, statement: str) -> str:
        """Run one SQLite query on the public views. Call `schema` first. Filter by session_id where you can."""
        read = partial(_first_rows_of_query, access=self._store.access, statement=statement)
        with self._store.explaining_failures():
            shown, has_more = await read_in_process(self._store.settings.db, read, QUERY_SECONDS, AnswerLimits())
        return self._store.answer({"rows": shown, "is_cut_short": has_more})


def _first_rows_of_query(db: sqlite3.Connection, access: Access, statement: str) -> tuple[list[object], bool]:
    return bounds.first_rows(public_rows(db, statement, access.excluded(db)), bounds.LONGEST_IN_SQL)
