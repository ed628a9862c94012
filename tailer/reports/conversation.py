"""One session or subagent: its totals, where the money went, and the conversation."""

import sqlite3
from itertools import chain

from tailer.errors import TailerError
from tailer.reports import Record, usage
from tailer.reports.saved_outputs import saved_output
from tailer.reports.selection import Selection
from tailer.reports.threads import IN_THREAD, nodes_of

DEAREST_TURNS = 5

_WHOLE_SESSION_OR_AGENT = "session_id = :session AND (:agent IS NULL OR agent_id = :agent)"
_CLASSES = ("input", "output", "cache_write", "cache_read", "web_search")
_COST_BY_CLASS = f"""
    SELECT {", ".join(f"total({name}_cost_usd) AS {name}" for name in _CLASSES)}
    FROM token_usage WHERE {_WHOLE_SESSION_OR_AGENT}
"""
_CACHE_REWRITES = f"""
    SELECT count(*) AS count, coalesce(sum(rewritten_tokens), 0) AS rewritten_tokens,
        sum(extra_cost_usd) AS extra_cost_usd
    FROM cache_rewrites WHERE {_WHOLE_SESSION_OR_AGENT}
"""
_CONTEXT = f"""
    SELECT timestamp, context_tokens FROM token_usage WHERE {IN_THREAD} AND purpose = 'turn' ORDER BY timestamp
"""
_TIMES = f"""
    SELECT min(timestamp) AS started_at, max(timestamp) AS ended_at
    FROM (SELECT timestamp FROM nodes WHERE {IN_THREAD} UNION ALL SELECT timestamp FROM token_usage WHERE {IN_THREAD})
"""


def conversation(db: sqlite3.Connection, session_id: str, agent_id: str | None = None) -> Record:
    """The key `turns` has the thread's nodes. Those that open a turn have its row of the view as their `turn`."""

    def rows(query: str) -> list[Record]:
        return [dict(row) for row in db.execute(query, {"session": session_id, "agent": agent_id})]

    sessions = rows("SELECT * FROM session_usage WHERE session_id = :session")
    if not sessions:
        raise TailerError(f"session {session_id} has no records")
    report = sessions[0]
    subagents = rows("SELECT * FROM subagents WHERE session_id = :session")
    turns = []
    if agent_id is None:
        turns = rows("SELECT * FROM turns WHERE session_id = :session ORDER BY cost_usd DESC, started_at")
    else:
        report |= _as_subagent(db, report, subagents, agent_id) | rows(_TIMES)[0]
    turn_opened_by = {turn["node_id"]: turn for turn in turns}
    return report | {
        "agent_id": agent_id,
        "is_only_in_progress": bool(agent_id) and not rows(f"SELECT 1 FROM nodes WHERE {IN_THREAD} LIMIT 1"),
        "cost_by_token_class": rows(_COST_BY_CLASS)[0],
        "dearest_turns": [turn for turn in turns[:DEAREST_TURNS] if turn["cost_usd"]],
        "cache_rewrites": rows(_CACHE_REWRITES)[0],
        "subagents": subagents,
        "context": rows(_CONTEXT),
        "turns": [node | {"turn": turn_opened_by.get(node["id"])} for node in nodes_of(db, session_id, agent_id)],
    }


def whole_session(db: sqlite3.Connection, session_id: str) -> Record:
    """The main thread's `conversation`, in which each subagent has its `nodes`, and each call its `saved_output`."""
    report = conversation(db, session_id)
    for agent in report["subagents"]:
        agent["nodes"] = nodes_of(db, session_id, agent["agent_id"])
    for node in chain(report["turns"], *(agent["nodes"] for agent in report["subagents"])):
        for call in node["tool_calls"]:
            call["saved_output"] = saved_output(db, call["result"] or "")
    return report


def _as_subagent(db: sqlite3.Connection, session: Record, subagents: list[Record], agent_id: str) -> Record:
    """What takes the place of the session's own name and totals."""
    agent = next((agent for agent in subagents if agent["agent_id"] == agent_id), None)
    if not agent:
        raise TailerError(f"session {session['session_id']} has no subagent {agent_id!r}")
    return {
        "title": ": ".join(filter(None, [agent["agent_type"], agent["description"]])) or f"Subagent {agent_id}",
        "session_title": session["title"],
        **usage.spent(db, Selection(session_id=session["session_id"], agent_id=agent_id)),
    }
