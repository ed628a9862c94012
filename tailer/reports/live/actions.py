"""Say in one line what a session did last, and which call it is waiting on."""

import json
import sqlite3
from typing import Literal

from tailer.reports.sessions.context import MAIN_THREAD
from tailer.sources.clients import Client
from tailer.system.times import milliseconds
from tailer.transcript.content import command_line, shell_line, subject_of
from tailer.transcript.fields import mapping, string
from tailer.transcript.subjects import AGENT_TOOLS

LONGEST_ACTION = 200  # Characters.

_ACTIONS_OF_CLAUDE = ("reply", "thinking", "tool_call", "api_error")
_ACTIONS = ("prompt", "command", "shell_input", "interrupt", "compaction", *_ACTIONS_OF_CLAUDE)
_LAST_ACTION = f"""
    SELECT r.kind, (SELECT text FROM searchable WHERE id = r.id), c.name, c.body, r.timestamp, e.error_type
    FROM positions AS p CROSS JOIN node_rows AS r USING (generation_id, byte_offset)
    LEFT JOIN tool_blocks AS c ON c.generation_id = r.generation_id AND c.byte_offset = r.byte_offset
    LEFT JOIN api_error_rows AS e ON e.generation_id = r.generation_id AND e.byte_offset = r.byte_offset
    WHERE p.thread_id = {MAIN_THREAD}
        AND r.kind IN {_ACTIONS}
    ORDER BY p.generation_id DESC, p.byte_offset DESC LIMIT 1
"""
# The calls of each thread's last response that have no result yet, in the order in which they are run.
_UNANSWERED_CALLS = """
    SELECT c.thread_id, c.name, c.body, c.time_ms
    FROM threads AS t CROSS JOIN tool_blocks AS c ON c.thread_id = t.id
    CROSS JOIN call_links ON call_id = c.id AND own_result_id IS NULL
    WHERE t.session_id = ? AND c.name IS NOT NULL AND c.time_ms >= coalesce(
        (SELECT time_ms FROM requests WHERE thread_id = t.id AND purpose = 'turn' ORDER BY timestamp DESC LIMIT 1), 0)
    ORDER BY c.generation_id, c.byte_offset, c.id
"""


def last_action(db: sqlite3.Connection, session_id: str) -> str | None:
    row = db.execute(_LAST_ACTION, {"session": session_id}).fetchone()
    if not row:
        return None
    kind, text, tool, arguments, *_ = row
    if tool:
        return describe_call(tool, json.loads(arguments or "null"))
    if kind == "command":
        return _labelled("command", command_line(text))
    if kind == "shell_input":
        return _labelled("command", shell_line(text))
    return _labelled(kind, text)


def pending_call(db: sqlite3.Connection, client: Client) -> str | None:
    """Return the call that a waiting client asks about, if any.

    The client does not name it. Other threads may have calls that are running, so take the one that was made closest
    to the start of the wait. A call that starts a subagent stays open while that subagent asks, so it comes last.
    """
    if client.waiting_for == "dialog open":
        return None
    next_of_thread: dict[int, sqlite3.Row] = {}
    for call in db.execute(_UNANSWERED_CALLS, [client.session_id]):
        next_of_thread.setdefault(call["thread_id"], call)

    def rank(call: sqlite3.Row) -> tuple[bool, int]:
        return call["name"] in AGENT_TOOLS, abs(call["time_ms"] - client.status_since)

    likeliest = min(next_of_thread.values(), key=rank, default=None)
    return describe_call(likeliest["name"], json.loads(likeliest["body"] or "null")) if likeliest else None


def ending_since(db: sqlite3.Connection, session_id: str, time_ms: int) -> Literal["answer", "limit", "error"] | None:
    """Return how Claude ended its turn, if that is so recent. An interrupt or a command is the person's."""
    row = db.execute(_LAST_ACTION, {"session": session_id}).fetchone()
    if not row or row["kind"] not in _ACTIONS_OF_CLAUDE or (milliseconds(row["timestamp"]) or 0) < time_ms:
        return None
    if row["kind"] != "api_error":
        return "answer"
    return "limit" if (row["error_type"] or "").startswith("rate_limit") else "error"


def describe_call(tool: str, arguments: object) -> str:
    """Return the tool's name with its main argument, or with the question that it asks."""
    questions = mapping(arguments).get("questions")
    question = string(mapping(questions[0]).get("question")) if type(questions) is list and questions else None
    return _labelled(tool, question or subject_of(arguments))


def tool_of(described_call: str) -> str:
    return described_call.partition(": ")[0]


def _labelled(label: str, text: str | None) -> str:
    return f"{label}: {' '.join(text[:LONGEST_ACTION].split())}" if text else label
