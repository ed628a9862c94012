"""Claude Code's transcripts as Python objects, and the database that tailer makes of them.

Each name loads on first use, since every command pays for what this file imports.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tailer.errors import TailerError
    from tailer.library import connect, follow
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

__version__ = "0.5.0"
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
    "TailerError",
    "TitleMatch",
    "TokenUsage",
    "UserEntry",
    "connect",
    "find_orphaned_project_dirs",
    "find_session",
    "find_sessions_by_title",
    "follow",
    "from_line",
    "get_session_cwd",
    "read_session",
]
_MODULES = (  # A name is looked for in each in turn, so the slow ones come last.
    *("errors", "transcript.entries", "transcript.events", "transcript.usage", "transcript.nodes"),
    *("sources.lookups", "library"),
)


if not TYPE_CHECKING:  # Else any misspelled name would pass a type check.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'tailer' has no attribute {name!r}")
        modules = (import_module(f"tailer.{module}") for module in _MODULES)
        globals()[name] = next(getattr(module, name) for module in modules if hasattr(module, name))
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
