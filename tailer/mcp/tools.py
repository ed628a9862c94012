"""Define the tools that Claude can call. It sees only the docstring and the parameters of each."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

from anyio import from_thread
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from tailer import database
from tailer.config import Settings
from tailer.derive.rules.file_history import encoding_of
from tailer.display import formatting, wording
from tailer.display import search as search_wording
from tailer.display.profile import sections
from tailer.errors import TailerError
from tailer.mcp import bounds, rows
from tailer.mcp.access import Access
from tailer.reports.age import data_age, unfinished_in_file
from tailer.reports.files.blame import blame, edits_of, target_of
from tailer.reports.files.edits import find_file, list_edits, path_of
from tailer.reports.files.recovery import recover
from tailer.reports.filters import DATE_FORMATS, parse_filters
from tailer.reports.live.now import overview
from tailer.reports.names import find_session_id
from tailer.reports.search.matches import Scope
from tailer.reports.search.query import parse_query
from tailer.reports.search.results import search
from tailer.reports.sessions import conversation, threads
from tailer.reports.sessions.listing import list_sessions
from tailer.reports.sessions.log import first_day, log
from tailer.reports.sessions.lookup import Lookup, look_up
from tailer.reports.sql import views
from tailer.reports.sql.process import AnswerLimits, read_in_process
from tailer.reports.sql.public import public_rows
from tailer.reports.sql.query import QUERY_SECONDS
from tailer.reports.usage import totals
from tailer.reports.usage.hours import Hours
from tailer.reports.usage.profile import profile
from tailer.reports.usage.rows import Group
from tailer.reports.usage.totals import GROUPINGS
from tailer.store import failures
from tailer.store.connection import limit_time
from tailer.transcript.content import KINDS_WITH_TEXT

NODES_BEFORE = 3  # A page starts this many nodes before the one that `around` names.
MOST_LINKS = 20
LONGEST_PROMPT = 200  # Characters, in a list of edits.

Date = Annotated[str | None, Field(description=f"A local date, inclusive: {DATE_FORMATS}")]
Project = Annotated[str | None, Field(description="A project's path, or its last part")]
Model = Annotated[str | None, Field(description="A model, or a family such as opus")]
Source = Annotated[str | None, Field(description="The label of a folder of transcripts")]
Branch = Annotated[str | None, Field(description="A git branch")]
Start = Annotated[int, Field(ge=0, description="The `next_start` of the previous page")]
_SESSION = Field(description="A session's id, the start of one, or its title")


def _one_of(choices: tuple[str, ...]) -> object:
    return Field(description=f"Each one of: {', '.join(choices)}")


class Tools:
    def __init__(self, settings: Settings, access: Access) -> None:
        self._settings, self._access = settings, access

    def search(
        self,
        text: Annotated[str, Field(description="Some words, or a whole question")],
        kinds: Annotated[list[str] | None, _one_of(KINDS_WITH_TEXT)] = None,
        since: Date = None,
        until: Date = None,
        project: Project = None,
        session: Annotated[str | None, _SESSION] = None,
        limit: Annotated[int, Field(ge=1, le=50)] = 10,
        start: Start = 0,
        loose: Annotated[
            bool, Field(description="List near hits after the exact ones, even if those are many")
        ] = False,
    ) -> str:
        """Search past Claude Code sessions, deleted ones too. Give a hit's id to read_session as `around`.

        An exact hit is one message, call or output that has every word, in any case and order. Those with the text as
        typed come first. `matches` counts them. `a OR b` finds either word, and `word*` is a prefix. Double quotes make
        a phrase whose punctuation counts, as in ".env" or "C++".

        If exact hits are few, near hits follow, with `is_exact` false: each session's best message with some of the
        words, other forms of them, or a corrected spelling. What is in quotes still has to occur. Synonyms are not
        known, so add those that you think of. Check a near hit before you rely on it.
        """
        _check(kinds or [], KINDS_WITH_TEXT)
        with self._reading() as (db, among):
            filters = parse_filters(db, since=since, until=until, project=project, session=session, among=among)
            results = search(
                db,
                parse_query(text),
                Scope(filters, tuple(kinds or ())),
                self._settings,
                limit=limit,
                start=start,
                with_near="always" if loose else "after_few",
                is_for_claude=True,
            )
        shown, is_cut_short = bounds.first_rows(results.hits)
        notes = [
            *search_wording.corrections(results),
            *(search_wording.hidden(hidden, _name_of_argument) for hidden in results.hidden),
            search_wording.why_empty(results),
        ]
        return self._answer(
            {
                "matches": results.matches,
                "notes": list(filter(None, notes)),
                "hits": shown,
                "is_cut_short": is_cut_short,
                "next_start": start + len(shown) if is_cut_short or results.has_more else None,
            }
        )

    def sessions(
        self,
        title: Annotated[str | None, Field(description="Words that the title has, in any order")] = None,
        commit: Annotated[str | None, Field(description="The hash of a commit, short or long")] = None,
        pr: Annotated[int | str | None, Field(description="A pull request's number or address")] = None,
        file: Annotated[str | None, Field(description="The path of an edited file, or the end of it")] = None,
        since: Date = None,
        until: Date = None,
        project: Project = None,
        start: Start = 0,
        model: Model = None,
        source: Source = None,
        branch: Branch = None,
    ) -> str:
        """List sessions, most recent first. Use it to find the session that made a commit, pull request or file.

        With dates, a model, a source or a branch, `filtered_cost` is the part of the cost that passes them.
        """
        with self._reading() as (db, among):
            filters = parse_filters(
                db, since=since, until=until, project=project, model=model, source=source, branch=branch, among=among
            )
            lookup = Lookup(title, commit, None if pr is None else str(pr), file)
            found = look_up(db, lookup)
            if found and among is not None:
                found = sorted(among.intersection(found))
            listed = list_sessions(db, filters, among=found, limit=start + bounds.MOST_ROWS + 1)[start:]
        shown, has_more = bounds.first_rows(rows.of_session(row, filters) for row in listed)
        notes = [] if shown or start else [wording.no_session(len(found or ()), lookup.commit, lookup.pr)]
        return self._answer({"notes": notes, "sessions": shown, "next_start": start + len(shown) if has_more else None})

    def read_session(
        self,
        session: Annotated[str, _SESSION],
        agent_id: Annotated[str | None, Field(description="A subagent's thread, instead of the main one")] = None,
        start: Start = 0,
        around: Annotated[int | None, Field(description="Open at the node with this id, instead")] = None,
    ) -> str:
        """Read one page of a session, in order: prompts, replies, and tool calls with their results.

        `linked_sessions` says where the same work came from and where it went on: plans, their implementations, forks.
        """
        with self._reading() as (db, among):
            session_id = find_session_id(db, session, among=among)
            thread = conversation.summary(db, session_id, agent_id)
            links = [link for link in thread["links"] if among is None or link["session_id"] in among]
            node_filter = threads.NodeFilter(session_id, agent_id, with_rewound=False)
            if around is not None:
                start = _start_around(db, node_filter, around)
            turn_costs = conversation.turn_costs(db, session_id) if agent_id is None else {}
            nodes = threads.nodes_from(db, node_filter, start)
            shown, has_more = bounds.first_rows(rows.of_node(node, turn_costs.get(node["id"])) for node in nodes)
            return self._answer(
                {
                    "session": bounds.shortened(rows.of_thread(thread), 100),
                    "linked_sessions": [bounds.shortened(link, 100) for link in links[:MOST_LINKS]],
                    "whole_chain": thread["chain"] and rows.with_cost(thread["chain"]),
                    "start": start,
                    "next_start": start + len(shown) if has_more else None,
                    "length": threads.count(db, node_filter),
                    "nodes": shown,
                }
            )

    def edits(
        self,
        path: Annotated[str, Field(description="A file's path. For the list, the end of it is enough")],
        number: Annotated[int | None, Field(description="Get the file as the edit with this number left it")] = None,
        start: Start = 0,
    ) -> str:
        """List what Claude did to a file in any session, latest first. With `number`, recover the file's exact text.

        A long file comes in pages. `tailer edits PATH --print NUMBER --to NEW_FILE` in a shell writes it whole.
        """
        with self._reading() as (db, among):
            file = find_file(db, path, among)
            allowed = [edit for edit in list_edits(db, file) if among is None or edit["session_id"] in among]
            if number is None:
                shown, has_more = bounds.first_rows(allowed[::-1][start:], LONGEST_PROMPT)
                return self._answer({"edits": shown, "next_start": start + len(shown) if has_more else None})
            if number not in (edit["number"] for edit in allowed):
                raise TailerError(f"there is no edit {number} of {file.path}: the last one is {allowed[-1]['number']}")
            content = recover(db, file, number)
        whole = content.decode(encoding_of(content), errors="replace")
        page = bounds.first_characters(whole[start:])
        return self._answer(
            {
                "file_path": path_of(file.edits[number - 1]),
                "length": len(whole),
                "next_start": start + len(page) if whole[start + len(page) :] else None,
                "text": page,
            }
        )

    def usage(
        self,
        by: Annotated[list[str] | None, _one_of(GROUPINGS)] = None,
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
        _check(by or [], GROUPINGS)
        with self._reading() as (db, among):
            filters = parse_filters(
                db, since=since, until=until, project=project, model=model, source=source, branch=branch, among=among
            )
            active, by = Hours(db, filters) if hours else None, by or ["day"]
            groups: Sequence[Group[Any]] = active.grouped(by) if active else totals.grouped(db, by, filters)
            shown, has_more = bounds.first_rows(group.labels | rows.with_cost(group.figures) for group in groups)
            total = rows.with_cost(totals.total([group.figures for group in groups]))
            total |= {"active_seconds": active.in_all()} if active else {}
            return self._answer({"total": total, "rows": shown, "is_cut_short": has_more})

    def profile(
        self,
        session: Annotated[str | None, _SESSION] = None,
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
        with self._reading() as (db, among):
            labels = {"project": project, "session": session, "model": model, "source": source, "branch": branch}
            found = profile(db, parse_filters(db, since=since, until=until, zone=None, among=among, **labels))
        return self._answer(
            {
                "cost": formatting.cost_of(found.total),
                "causes": [bounds.shortened(rows.of_cause(each), LONGEST_PROMPT) for each in sections(found.rows)],
                "context_jumps": bounds.shortened(found.jumps, LONGEST_PROMPT),
            }
        )

    def log(
        self, since: Date = None, until: Date = None, project: Project = None, branch: Branch = None, start: Start = 0
    ) -> str:
        """Say what got done, latest day first: active time, commits, pull requests, and each session's last word.

        Call it first when asked to pick up or continue earlier work, with the git branch as `branch`. That gives the
        whole branch in a few lines, and `read_session` then has the details. Also use it for a stand-up or a summary of
        the week. Without `branch` or dates, it covers yesterday and today.
        """
        with self._reading() as (db, among):
            since = first_day(since, until, branch)
            entries = log(db, parse_filters(db, since=since, until=until, project=project, branch=branch, among=among))
        shown, has_more = bounds.first_rows(list(rows.of_log(entries))[start:])
        return self._answer({"since": since, "rows": shown, "next_start": start + len(shown) if has_more else None})

    def blame(
        self,
        path: Annotated[str, Field(description="A file's path. Add :N or :N-M for some of its lines")],
        start: Start = 0,
    ) -> str:
        """Find the prompt and the session for which Claude wrote each line of a file. Other lines are left out.

        Use it to learn why code is as it is, before you change it. `read_session` then has the reasoning.
        """
        with self._reading() as (db, among):
            target = target_of(path)
            edits = edits_of(db, target.path, among)
            lines = blame(db, target, edits) if edits else []  # So it tells nothing about any other file.
        shown, has_more = bounds.first_rows(rows.of_blame(lines)[start:], LONGEST_PROMPT)
        return self._answer({"written": shown, "next_start": start + len(shown) if has_more else None})

    def now(self) -> str:
        """List the active sessions, each as waiting (for the person), working, idle or ended, in that order.

        A null state is unknown. The answer also has today's cost, and the account's limits where those are known.
        """
        with self._reading() as (db, among):
            report = overview(db, datetime.now(UTC))
        sessions, has_more = bounds.first_rows(
            rows.with_cost(row) for row in report["sessions"] if among is None or row["session_id"] in among
        )
        costs = {
            "today": rows.with_cost(report["today"]),
            "window": report["window"] and rows.with_cost(report["window"]),
        }
        return self._answer({**report, **costs, "sessions": sessions, "is_cut_short": has_more})

    def schema(self) -> str:
        """List the views that `sql` can query, with their columns and what those mean."""
        with self._reading() as (db, _):
            return "\n\n".join(views.describe(db))

    async def sql(self, statement: str) -> str:
        """Run one SQLite query on the public views. Call `schema` first. Filter by session_id where you can."""
        read = partial(_first_rows_of_query, access=self._access, statement=statement)
        with self._explaining_failures():
            shown, has_more = await read_in_process(self._settings.db, read, QUERY_SECONDS, AnswerLimits())
        return self._answer({"rows": shown, "is_cut_short": has_more})

    @contextmanager
    def _reading(self) -> Iterator[tuple[sqlite3.Connection, set[str] | None]]:
        """Yield the database and the allowed sessions, for one call. A read that stayed open would grow the WAL."""
        with self._explaining_failures(), database.reading(self._settings.db) as db:
            limit_time(db, QUERY_SECONDS, check=from_thread.check_cancelled)
            try:
                yield db, self._access.sessions(db)
            finally:
                from_thread.check_cancelled()  # A cancelled call must not report that it was too slow.

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except (TailerError, OSError) as error:
            raise ToolError(str(error)[: bounds.LONGEST_TEXT]) from None
        except sqlite3.Error as error:
            if failures.is_interrupted(error):
                raise ToolError(f"stopped after {QUERY_SECONDS:g} s: ask for less") from None
            raise ToolError(failures.explain(error, self._settings.db)) from None

    def _answer(self, answer: dict[str, object]) -> str:
        age = data_age(self._settings.db)
        if not age.has_daemon:
            answer["no_daemon_so_as_of"] = age.caught_up_at
        backfill, imports = unfinished_in_file(self._settings.db)
        if backfill:
            answer["still_reading_so_complete_only_since"] = backfill.complete_since
        if imports:
            answer["still_importing_so_incomplete"] = True
        return bounds.encoded(answer)


def _first_rows_of_query(db: sqlite3.Connection, access: Access, statement: str) -> tuple[list[object], bool]:
    return bounds.first_rows(public_rows(db, statement, access.excluded(db)), bounds.LONGEST_IN_SQL)


def _check(names: list[str], choices: tuple[str, ...]) -> None:
    if not set(names) <= set(choices):
        raise ToolError(f"choose from {', '.join(choices)}")


def _name_of_argument(name_of_filter: str) -> str:
    return "`kinds`" if name_of_filter == "kind" else f"`{name_of_filter}`"


def _start_around(db: sqlite3.Connection, node_filter: threads.NodeFilter, node_id: int) -> int:
    index = threads.index_of(db, node_filter, node_id)
    if index is None:
        raise TailerError(f"node {node_id} was rewound, or is in another thread: give the hit's session and agent_id")
    return max(0, index - NODES_BEFORE)
