"""Report on one session or subagent: its totals, where the money went, and the conversation."""

import sqlite3
from itertools import chain

from tailer.errors import TailerError
from tailer.reports.filters import Filters
from tailer.reports.sessions import subagents
from tailer.reports.sessions.archived import saved_output
from tailer.reports.sessions.chains import lineages, whole_chain
from tailer.reports.sessions.context import MAIN_THREAD
from tailer.reports.sessions.rows import Conversation, PlacedCompaction, Request, SessionUsage, Summary, Turn
from tailer.reports.sessions.threads import IN_THREAD, node_id_column, nodes_of
from tailer.reports.statement import Statement, select, statement
from tailer.reports.usage import totals
from tailer.reports.usage.profile import profile
from tailer.reports.usage.rows import Cost

MOST_EXPENSIVE_TURNS = 5
TOP_OF_PROFILE = 5

_CONTEXT = f"""
    SELECT timestamp, context_tokens FROM token_usage WHERE {IN_THREAD} AND purpose = 'turn' ORDER BY timestamp
"""
_ANY_NODE = f"SELECT 1 FROM nodes WHERE {IN_THREAD} LIMIT 1"
_TIMES = f"""
    SELECT min(timestamp) AS started_at, max(timestamp) AS ended_at
    FROM (SELECT timestamp FROM nodes WHERE {IN_THREAD} UNION ALL SELECT timestamp FROM token_usage WHERE {IN_THREAD})
"""
_COMPACTIONS = f"""
    SELECT timestamp, kind, "trigger", pre_tokens, post_tokens, {node_id_column("compact_boundaries")}
    FROM compact_boundaries WHERE {IN_THREAD} ORDER BY timestamp
"""
_REWOUND_PROMPTS = f"""
    SELECT r.id FROM turn_starts CROSS JOIN positions USING (thread_id, generation_id, byte_offset)
    CROSS JOIN node_rows AS r USING (generation_id, byte_offset)
    WHERE turn_starts.thread_id = {MAIN_THREAD} AND is_rewound
"""
# The view `turns` has the same costs, but it also places every tool call of the session, which is much slower.
_TURN_COSTS = """
    SELECT r.id, turn.requests, turn.unpriced_requests, turn.cost_usd
    FROM (
        SELECT
            start_id, count(*) AS requests, count(*) - count(cost_usd) AS unpriced_requests, sum(cost_usd) AS cost_usd
        FROM turn_shares WHERE session_id = ? AND requests GROUP BY 1
    ) AS turn
    CROSS JOIN turn_starts AS s ON s.id = turn.start_id CROSS JOIN node_rows AS r USING (generation_id, byte_offset)
"""


def summary(db: sqlite3.Connection, session_id: str, agent_id: str | None = None) -> Summary:
    found: list[SessionUsage] = select(db, "SELECT * FROM session_usage WHERE session_id = ?", [session_id])
    if not found:
        raise TailerError(f"session {session_id} has no records")
    lineage = lineages(db, [session_id])[session_id]
    chain_sums = whole_chain(db, lineage["chain_id"])
    session: Summary = {**found[0], **lineage, "chain": chain_sums, "agent_id": agent_id, "session_title": None}
    if agent_id is None:
        return session
    agent = subagents.find(db, session_id, agent_id)
    if not agent:
        raise TailerError(f"session {session_id} has no subagent {agent_id!r}")
    return {
        **session,
        "title": subagents.title_of(agent),
        "session_title": session["title"],
        **totals.spent(db, Filters(session_id=session_id, agent_id=agent_id)),
    }


def conversation(db: sqlite3.Connection, session_id: str, agent_id: str | None = None) -> Conversation:
    thread = {"session": session_id, "agent": agent_id}
    report = summary(db, session_id, agent_id)
    turns: list[Turn] = []
    if agent_id is None:
        turns = select(db, "SELECT * FROM turns WHERE session_id = :session ORDER BY cost_usd DESC, started_at", thread)
    else:
        report["started_at"], report["ended_at"] = db.execute(_TIMES, thread).fetchone()
    turn_opened_by = {turn["node_id"]: turn for turn in turns}
    filters = Filters(session_id=session_id, agent_id=agent_id)
    class_costs = totals.in_all(filters, totals.CLASS_COSTS).row(db)
    return {
        **report,
        "is_only_in_progress": bool(agent_id) and not select(db, _ANY_NODE, thread),
        "cost_by_token_class": {name: class_costs[f"{name}_cost_usd"] or 0.0 for name in totals.TOKEN_CLASSES},
        "dearest_turns": [turn for turn in turns[:MOST_EXPENSIVE_TURNS] if turn["cost_usd"]],
        "cache_rewrites": totals.cache_rewrites(filters).row(db),
        "profile": profile(db, filters).rows[:TOP_OF_PROFILE],
        "subagents": select(db, "SELECT * FROM subagents WHERE session_id = :session", thread),
        "context": select(db, _CONTEXT, thread),
        "turns": [{**node, "turn": turn_opened_by.get(node["id"])} for node in nodes_of(db, session_id, agent_id)],
    }


def whole_session(db: sqlite3.Connection, session_id: str) -> Conversation:
    """Return the main thread's `conversation`, with each subagent's `nodes` and each call's `saved_output` added."""
    report = conversation(db, session_id)
    for agent in report["subagents"]:
        agent["nodes"] = nodes_of(db, session_id, agent["agent_id"])
    for node in chain(report["turns"], *(agent["nodes"] for agent in report["subagents"])):
        for call in node["tool_calls"]:
            call["saved_output"] = saved_output(db, call["result"] or "")
    return report


def turns(session_id: str) -> Statement[Turn]:
    """Return the query for a session's turns in order of time, each with the start of its text."""
    columns = [
        "started_at, kind, substr(text, 1, 200) AS text",
        "requests, unpriced_requests, tool_calls, context_tokens, cost_usd, node_id",
    ]
    where = ["session_id = :session_id"]
    return statement(columns, "turns", where, "ORDER BY started_at, node_id", parameters={"session_id": session_id})


def requests(session_id: str, agent_id: str | None) -> Statement[Request]:
    """Return the query for the requests of a session, or of one subagent, in order of time.

    It reads an internal view, because `token_usage` does not say which node a request belongs to.
    """
    columns = [
        "timestamp AS started_at, agent_id, model, purpose, context_tokens, cost_usd",
        "(SELECT id FROM node_rows AS r WHERE r.generation_id = q.generation_id AND r.byte_offset = q.byte_offset)"
        " AS node_id",
    ]
    filters = Filters(session_id=session_id, agent_id=agent_id)
    where = filters.conditions("timestamp")
    ending = "ORDER BY started_at, node_id"
    return statement(columns, "requests_with_project AS q", where, ending, parameters=filters.parameters())


def compactions(db: sqlite3.Connection, session_id: str, agent_id: str | None) -> list[PlacedCompaction]:
    return select(db, _COMPACTIONS, {"session": session_id, "agent": agent_id})


def rewound_prompts(db: sqlite3.Connection, session_id: str) -> set[int]:
    """Return the ids of the rewound nodes that open a turn."""
    return {node_id for (node_id,) in db.execute(_REWOUND_PROMPTS, {"session": session_id})}


def turn_costs(db: sqlite3.Connection, session_id: str) -> dict[int, Cost]:
    """Return the cost of each turn that has a request, by the id of the node that opens the turn."""
    return {row.pop("id"): row for row in select(db, _TURN_COSTS, [session_id])}
