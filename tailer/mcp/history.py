"""Define the tools that tell what was said and done. Claude sees only the docstring and the parameters of each."""

import sqlite3
from typing import Annotated

from pydantic import Field

from tailer.derive.rules.file_history import encoding_of
from tailer.display import search as search_wording
from tailer.display import wording
from tailer.errors import TailerError
from tailer.mcp import bounds, rows
from tailer.mcp.parameters import SESSION, Branch, Date, Model, Project, Source, Start, check_choices, one_of
from tailer.mcp.store import Store
from tailer.reports.files.blame import blame, edits_of, target_of
from tailer.reports.files.edits import find_file, list_edits, path_of
from tailer.reports.files.recovery import recover
from tailer.reports.filters import parse_filters
from tailer.reports.names import find_session_id
from tailer.reports.search.matches import Scope
from tailer.reports.search.query import parse_query
from tailer.reports.search.results import search
from tailer.reports.sessions import conversation, threads
from tailer.reports.sessions.listing import list_sessions
from tailer.reports.sessions.log import first_day, log
from tailer.reports.sessions.lookup import Lookup, look_up
from tailer.transcript.content import KINDS_WITH_TEXT

NODES_BEFORE = 3  # A page starts this many nodes before the one that `around` names.
MOST_LINKS = 20


class History:
    def __init__(self, store: Store) -> None:
        self._store = store

    def search(
        self,
        text: Annotated[str, Field(description="Some words, or a whole question")],
        kinds: Annotated[list[str] | None, one_of(KINDS_WITH_TEXT)] = None,
        since: Date = None,
        until: Date = None,
        project: Project = None,
        session: Annotated[str | None, SESSION] = None,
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
        check_choices(kinds or [], KINDS_WITH_TEXT)
        with self._store.reading() as (db, among):
            filters = parse_filters(db, since=since, until=until, project=project, session=session, among=among)
            results = search(
                db,
                parse_query(text),
                Scope(filters, tuple(kinds or ())),
                self._store.settings,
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
        return self._store.answer(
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
        with self._store.reading() as (db, among):
            filters = parse_filters(
                db, since=since, until=until, project=project, model=model, source=source, branch=branch, among=among
            )
            lookup = Lookup(title, commit, None if pr is None else str(pr), file)
            found = look_up(db, lookup)
            if found and among is not None:
                found = sorted(among.intersection(found))
            listed = list_sessions(db, filters, among=found, limit=start + bounds.MOST_ROWS + 1)[start:]
        shown, has_more = bounds.first_rows(rows.of_session(row, filters) for row in listed)
        notes = [] if shown or start else [wording.no_session(len(found or ()), lookup.commit, lookup.pr, title)]
        return self._store.answer(
            {"notes": notes, "sessions": shown, "next_start": start + len(shown) if has_more else None}
        )

    def read_session(
        self,
        session: Annotated[str, SESSION],
        agent_id: Annotated[str | None, Field(description="A subagent's thread, instead of the main one")] = None,
        start: Start = 0,
        around: Annotated[int | None, Field(description="Open at the node with this id, instead")] = None,
    ) -> str:
        """Read one page of a session, in order: prompts, replies, and tool calls with their results.

        `linked_sessions` says where the same work came from and where it went on: plans, their implementations, forks.
        """
        with self._store.reading() as (db, among):
            session_id = find_session_id(db, session, among=among)
            thread = conversation.summary(db, session_id, agent_id)
            links = [link for link in thread["links"] if among is None or link["session_id"] in among]
            node_filter = threads.NodeFilter(session_id, agent_id, with_rewound=False)
            if around is not None:
                start = _start_around(db, node_filter, around)
            turn_costs = conversation.turn_costs(db, session_id) if agent_id is None else {}
            nodes = threads.nodes_from(db, node_filter, start)
            shown, has_more = bounds.first_rows(rows.of_node(node, turn_costs.get(node["id"])) for node in nodes)
            return self._store.answer(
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
        with self._store.reading() as (db, among):
            file = find_file(db, path, among)
            allowed = [edit for edit in list_edits(db, file) if among is None or edit["session_id"] in among]
            if number is None:
                shown, has_more = bounds.first_rows(allowed[::-1][start:], bounds.LONGEST_PROMPT)
                return self._store.answer({"edits": shown, "next_start": start + len(shown) if has_more else None})
            if number not in (edit["number"] for edit in allowed):
                raise TailerError(f"there is no edit {number} of {file.path}: the last one is {allowed[-1]['number']}")
            content = recover(db, file, number)
        whole = content.decode(encoding_of(content), errors="replace")
        page = bounds.first_characters(whole[start:])
        return self._store.answer(
            {
                "file_path": path_of(file.edits[number - 1]),
                "length": len(whole),
                "next_start": start + len(page) if whole[start + len(page) :] else None,
                "text": page,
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
        with self._store.reading() as (db, among):
            since = first_day(since, until, branch)
            entries = log(db, parse_filters(db, since=since, until=until, project=project, branch=branch, among=among))
        shown, has_more = bounds.first_rows(list(rows.of_log(entries))[start:])
        return self._store.answer(
            {"since": since, "rows": shown, "next_start": start + len(shown) if has_more else None}
        )

    def blame(
        self,
        path: Annotated[str, Field(description="A file's path. Add :N or :N-M for some of its lines")],
        start: Start = 0,
    ) -> str:
        """Find the prompt and the session for which Claude wrote each line of a file. Other lines are left out.

        Use it to learn why code is as it is, before you change it. `read_session` then has the reasoning.
        """
        with self._store.reading() as (db, among):
            target = target_of(path)
            file = edits_of(db, target.path, among)
            if not file.edits:  # So it tells nothing about any other file, not even whether that exists.
                raise TailerError("Claude has made no edit to a file at this path. Check the path")
            lines = blame(db, target, file)
        shown, has_more = bounds.first_rows(rows.of_blame(lines)[start:], bounds.LONGEST_PROMPT)
        return self._store.answer({"written": shown, "next_start": start + len(shown) if has_more else None})


def _name_of_argument(name_of_filter: str) -> str:
    return "`kinds`" if name_of_filter == "kind" else f"`{name_of_filter}`"


def _start_around(db: sqlite3.Connection, node_filter: threads.NodeFilter, node_id: int) -> int:
    index = threads.index_of(db, node_filter, node_id)
    if index is None:
        raise TailerError(f"node {node_id} was rewound, or is in another thread: give the hit's session and agent_id")
    return max(0, index - NODES_BEFORE)
