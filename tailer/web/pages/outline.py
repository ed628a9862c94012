"""Show the panel beside a conversation: its charts, where the money went, and its prompts and compactions."""

import math
import sqlite3
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from tailer.display import wording
from tailer.reports.filters import Filters
from tailer.reports.sessions import conversation, threads
from tailer.reports.sessions.rows import PlacedCompaction, Request, Turn
from tailer.reports.statement import Statement
from tailer.reports.usage import totals
from tailer.web import session_charts
from tailer.web.request import PageData, PageRequest

MOST_PROMPTS = 500  # Of more, the outline lists every second one, or every third, and so on.


class Entry(NamedTuple):
    node_id: int
    text: str
    turn: Turn | None = None  # None for a compaction.


def fragment(request: PageRequest) -> PageData:
    return of_thread(request, request.session()["session_id"], request.text("agent"))


def of_thread(request: PageRequest, session_id: str, agent_id: str | None) -> PageData:
    turns_sql = conversation.turns(session_id)
    turns = [] if agent_id else turns_sql.rows(request.db)
    charts_sql: Statement[Request] | Statement[Turn]
    if agent_id or session_charts.say_too_little(turns):
        unit, charts_sql = "request", conversation.requests(session_id, agent_id)
        points = session_charts.points_of_requests(charts_sql.rows(request.db), agent_id)
    else:
        unit, charts_sql = "turn", turns_sql
        points = session_charts.points_of_turns(turns)
    compactions = conversation.compactions(request.db, session_id, agent_id)
    link_to = partial(request.links.node_in_session, session_id)
    prompts = [turn for turn in turns if turn["node_id"]]
    stride = max(1, math.ceil(len(prompts) / MOST_PROMPTS))
    classes_sql = totals.in_all(Filters(session_id=session_id, agent_id=agent_id), totals.PARTS_OF_TOTAL)
    return {
        "outline_address": request.links.session(session_id, "/turns", agent=agent_id),
        "link_to": link_to,
        "charts": session_charts.session_charts(unit, list(points), compactions, link_to),
        "charts_sql": charts_sql,
        "class_costs": [cost or 0 for cost in classes_sql.row(request.db).values()],
        "classes_sql": classes_sql,
        "entries": _entries(request.db, prompts[::stride], compactions),
        "stride": stride,
        "rewound_ids": conversation.rewound_prompts(request.db, session_id),
        "costs_of_turns": {turn["node_id"]: label for turn in prompts if (label := wording.cost_of_turn(turn))},
    }


def _entries(db: sqlite3.Connection, prompts: Sequence[Turn], compactions: Sequence[PlacedCompaction]) -> list[Entry]:
    entries = [Entry(turn["node_id"], wording.opening_of_turn(turn), turn) for turn in prompts if turn["node_id"]]
    entries += [Entry(row["node_id"], wording.compaction(row)) for row in compactions if row["node_id"]]
    location_of = threads.locations(db, [entry.node_id for entry in entries])
    return sorted(entries, key=lambda entry: location_of[entry.node_id])
