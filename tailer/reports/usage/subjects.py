"""Name what the profile adds tool calls up by, and find the calls of such a name."""

import re
import sqlite3
from functools import cache

from tailer.reports.filters import Filters
from tailer.reports.statement import statement
from tailer.sources.projects import inner_path, plain
from tailer.transcript.subjects import FILE_TOOLS

_PLACE = """
    SELECT top, value FROM threads AS t CROSS JOIN places AS p ON p.thread_id = t.id
    CROSS JOIN attributes AS a ON a.thread_id = t.id AND a.name = 'project' WHERE session_id = ? AND agent_id IS NULL
"""
_INNER_WORKTREE = re.compile(r"/\.claude/worktrees/[^/]+(?=/)")  # A subagent may work in one of its own.
_SAVED_OUTPUT = re.compile(r"/tool-results/[^/]+$")


class Subjects:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._place_of = cache(lambda session_id: db.execute(_PLACE, [session_id]).fetchone())
        self.name = cache(self._name)

    def _name(self, session_id: str | None, tool: str | None, subject: str | None) -> str:
        if tool and tool.startswith("mcp__"):
            return f"MCP {tool.split('__')[1]}"
        if tool in FILE_TOOLS and subject:
            subject = self._in_main_worktree(session_id, plain(subject))
        return " ".join(filter(None, (tool, subject))) or "(unknown tool)"

    def calls_named(self, name: str, filters: Filters) -> list[str]:
        """Return their ids, the latest first."""
        columns, order = ["session_id, name, subject, tool_use_id"], "ORDER BY started_at DESC, tool_use_id"
        query = statement(
            columns, "tool_calls", filters.conditions("started_at"), order, parameters=filters.parameters()
        )
        rows = self._db.execute(*query)
        return [tool_use_id for *call, tool_use_id in rows if self.name(*call) == name]

    def _in_main_worktree(self, session_id: str | None, path: str) -> str:
        if _SAVED_OUTPUT.search(path):
            return "(output that Claude Code had saved to a file)"
        if (place := self._place_of(session_id)) and (inner := inner_path(path, place["top"])):
            path = plain(place["value"]) + inner
        return _INNER_WORKTREE.sub("", path)
