"""`SystemEvent`: a `system` entry, such as a compaction or a failed API call."""

from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Self

from tailer.system.times import moment
from tailer.transcript.entries import HistoryEntry, InvalidLine, from_line
from tailer.transcript.fields import Json, count, mapping, string


@dataclass(frozen=True, slots=True)
class CompactMetadata:
    trigger: str | None
    pre_tokens: int | None
    post_tokens: int | None
    tokens_saved: int | None
    duration_ms: int | None

    @classmethod
    def from_json(cls, data: Json) -> Self:
        before, after = count(data.get("preTokens")), count(data.get("postTokens"))
        saved = count(data.get("tokensSaved")) if before is None or after is None else before - after
        return cls(string(data.get("trigger")), before, after, saved, count(data.get("durationMs")))


@dataclass(frozen=True, slots=True)
class ApiError:
    error_type: str | None
    message: str | None
    extra: Json

    @classmethod
    def from_json(cls, data: Json) -> Self:
        """Read an error. The API's own is nested in wrappers, or quoted in a message. A network error has a `cause`."""
        inner = _innermost(data)
        inner = _innermost(_quoted_body(inner.get("message"))) or inner
        cause = mapping(data.get("cause") or data.get("connection"))
        return cls(
            string(inner.get("type")) or string(cause.get("code")),
            string(inner.get("message")) or string(data.get("message")) or string(cause.get("message")),
            {key: value for key, value in data.items() if key not in ("type", "message")},
        )


def _innermost(error: Json) -> Json:
    while type(error.get("error")) is dict:
        error = error["error"]
    return error


def _quoted_body(message: object) -> Json:
    """Return the response that is quoted in a message such as `429 {"type": "error", "error": {...}}`."""
    text = string(message) or ""
    try:
        body = mapping(from_line(text[text.find("{") : text.rfind("}") + 1]).raw)
    except InvalidLine:
        return {}
    return body if type(body.get("error")) is dict else {}


@dataclass(frozen=True, slots=True)
class EventMetadata:
    uuid: str | None
    parent_uuid: str | None
    session_id: str | None
    timestamp: datetime | None
    is_sidechain: bool | None
    user_type: str | None
    cwd: str | None
    version: str | None
    git_branch: str | None
    slug: str | None


@dataclass(frozen=True, slots=True)
class SystemEvent(EventMetadata):
    logical_parent_uuid: str | None
    subtype: str | None
    content: str | None
    is_meta: bool | None
    level: str | None
    compact_metadata: CompactMetadata | None
    error: ApiError | None

    @classmethod
    def from_entry(cls, entry: HistoryEntry) -> Self:
        """Convert an entry. Raise `ValueError` unless its type is `system`."""
        get = mapping(entry.raw).get
        if get("type") != "system":
            raise ValueError(f"not a system entry: its type is {get('type')!r}")
        compaction, error = get("compactMetadata", get("microcompactMetadata")), get("error")
        return cls(
            uuid=string(get("uuid")),
            parent_uuid=entry.parent_uuid,
            session_id=entry.session_id,
            timestamp=moment(get("timestamp")),
            is_sidechain=entry.is_sidechain,
            user_type=string(get("userType")),
            cwd=string(get("cwd")),
            version=string(get("version")),
            git_branch=string(get("gitBranch")),
            slug=string(get("slug")),
            logical_parent_uuid=string(get("logicalParentUuid")),
            subtype=string(get("subtype")),
            content=string(get("content")),
            is_meta=entry.is_meta,
            level=string(get("level")),
            compact_metadata=CompactMetadata.from_json(compaction) if type(compaction) is dict else None,
            error=ApiError.from_json(error) if type(error) is dict else None,
        )

    def is_compact_boundary(self) -> bool:
        return self.subtype == "compact_boundary"

    def is_microcompact_boundary(self) -> bool:
        return self.subtype == "microcompact_boundary"

    def is_error(self) -> bool:
        return self.subtype in ("error", "api_error")

    def metadata(self) -> EventMetadata:
        return EventMetadata(*(getattr(self, field.name) for field in fields(EventMetadata)))

    def to_dict(self) -> Json:
        return asdict(self) | {"timestamp": self.timestamp and self.timestamp.isoformat()}
