"""Claude Code's transcripts as Python objects. Nothing exported here needs a database."""

from tailer.sources.lookups import (
    OrphanedProject,
    SessionInfo,
    TitleMatch,
    find_orphaned_project_dirs,
    find_session,
    find_sessions_by_title,
    get_session_cwd,
    read_session,
)
from tailer.transcript.entries import AssistantEntry, HistoryEntry, InvalidLine, OtherEntry, UserEntry, from_line
from tailer.transcript.events import ApiError, CompactMetadata, EventMetadata, SystemEvent
from tailer.transcript.nodes import ExecutionNode
from tailer.transcript.usage import TokenUsage

__all__ = [
    "ApiError",
    "AssistantEntry",
    "CompactMetadata",
    "EventMetadata",
    "ExecutionNode",
    "HistoryEntry",
    "InvalidLine",
    "OrphanedProject",
    "OtherEntry",
    "SessionInfo",
    "SystemEvent",
    "TitleMatch",
    "TokenUsage",
    "UserEntry",
    "find_orphaned_project_dirs",
    "find_session",
    "find_sessions_by_title",
    "from_line",
    "get_session_cwd",
    "read_session",
]
