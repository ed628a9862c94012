"""Make the rows of compactions and API errors."""

import re

from tailer.derive.parse.line import Line
from tailer.derive.rows import ApiErrorRow, CompactBoundaryRow
from tailer.transcript.entries import OtherEntry
from tailer.transcript.events import ApiError, CompactMetadata, SystemEvent
from tailer.transcript.fields import count, storable

_STATUS_IN_REPLY = re.compile(r"API Error\W+(\d{3})\b")


def compact_boundary(line: Line) -> CompactBoundaryRow:
    event = SystemEvent.from_entry(OtherEntry(line.record))
    sizes = event.compact_metadata or CompactMetadata.from_json({})
    return CompactBoundaryRow(
        *line.origin,
        kind="compact" if event.is_compact_boundary() else "microcompact",
        logical_parent_uuid=storable(event.logical_parent_uuid),
        trigger=storable(sizes.trigger),
        pre_tokens=sizes.pre_tokens,
        post_tokens=sizes.post_tokens,
        tokens_saved=sizes.tokens_saved,
        duration_ms=sizes.duration_ms,
    )


def api_error(line: Line, text: str | None) -> ApiErrorRow:
    record = line.record
    if type(record.get("error")) is dict:
        error = ApiError.from_json(record["error"])
    else:  # The reply that reports the last failure has only a name, and often a status only in its text.
        name = storable(record.get("error"))
        if name in (None, "unknown"):
            name = ApiError.from_json({"message": text}).error_type or name
        error = ApiError(name, None, {"status": record.get("apiErrorStatus")})
    status = count(error.extra.get("status"))
    if status is None and (match := _STATUS_IN_REPLY.match(text or "")):
        status = int(match[1])
    return ApiErrorRow(
        *line.origin,
        status=status,
        error_type=storable(error.error_type),
        message=storable(error.message) or text,
        retry_attempt=count(record.get("retryAttempt")),
    )


def error_text(error: ApiErrorRow) -> str:
    """Return the text for the node of a retried error, whose record has none."""
    return " ".join(map(str, filter(None, ["API error", error.status, error.error_type, error.message])))
