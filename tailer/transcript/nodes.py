"""`ExecutionNode`: any entry, seen as a step in the session's tree."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from tailer.system.times import milliseconds
from tailer.transcript.content import content_of, has_error
from tailer.transcript.entries import HistoryEntry
from tailer.transcript.fields import Json, flag, mapping, string
from tailer.transcript.usage import Counts, TokenUsage, usage_of


@dataclass(frozen=True, slots=True)
class ExecutionNode:
    uuid: str | None = None
    parent_uuid: str | None = None
    timestamp: int | None = None  # Milliseconds since the epoch.
    node_type: str = ""
    is_sidechain: bool | None = None
    session_id: str | None = None
    cwd: str | None = None
    message: Any = None
    tool_use: Any = None
    tool_result: Any = None
    tool_use_result: Any = None
    thinking: Any = None
    progress: Any = None
    token_usage: TokenUsage | None = None
    extra: Json = field(default_factory=dict)

    @classmethod
    def from_entry(cls, entry: HistoryEntry) -> Self:
        rest = dict(mapping(entry.raw))
        usage = rest.pop("token_usage", None)
        return cls(
            uuid=string(rest.pop("uuid", None)),
            parent_uuid=string(rest.pop("parentUuid", None)),
            timestamp=milliseconds(rest.pop("timestamp", None)),
            node_type=string(rest.pop("type", None)) or "",
            is_sidechain=flag(rest.pop("isSidechain", None)),
            session_id=string(rest.pop("sessionId", None)),
            cwd=string(rest.pop("cwd", None)),
            message=rest.pop("message", None),
            tool_use=rest.pop("tool_use", None),
            tool_result=rest.pop("tool_result", None),
            tool_use_result=rest.pop("toolUseResult", None),
            thinking=rest.pop("thinking", None),
            progress=rest.pop("progress", None),
            token_usage=TokenUsage(*Counts().tokens(usage)) if type(usage) is dict else None,
            extra=rest,
        )

    def effective_token_usage(self) -> TokenUsage | None:
        """Return the top-level usage that old records have, or else the message's."""
        usage = usage_of({"message": self.message})
        return self.token_usage or (None if usage is None else TokenUsage(*Counts().tokens(usage)))

    def has_error(self) -> bool:
        """Return whether a tool failed, by any of the signs that Claude Code has used."""
        record = {"message": self.message, "tool_result": self.tool_result, "toolUseResult": self.tool_use_result}
        return has_error(record, content_of(record))

    def to_dict(self) -> Json:
        return asdict(self)
