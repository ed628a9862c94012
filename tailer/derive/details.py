"""The rows that only some records have: tool blocks, boundaries and API errors."""

import re
from typing import NamedTuple

from tailer.derive.tables import Boundary, FailedRequest, Offer, Origin, Row, ToolBlock
from tailer.transcript.content import Content
from tailer.transcript.entries import OtherEntry
from tailer.transcript.events import ApiError, CompactMetadata, SystemEvent
from tailer.transcript.fields import Json, count, json_text, mapping, milliseconds, storable

_STATUS_IN_REPLY = re.compile(r"API Error\W+(\d{3})\b")


class Line(NamedTuple):
    """A record, with what all its rows need to know."""

    origin: Origin
    record: Json
    identity: str  # Its uuid, else a digest.
    timestamp: str | None
    git_branch: str | None

    @property
    def owner(self) -> str | None:
        """If this is a fork's copy, the session that it came from."""
        owner = storable(self.record.get("requestSessionId"))
        return owner if owner and owner != self.origin.thread.session_id else None


def offer(origin: Origin, name: str, value: str | None, *, is_fallback: bool = False) -> list[Row]:
    return [Offer(*origin, name, value, is_fallback)] if value else []


def tool_blocks(line: Line, content: Content, text: str | None) -> list[Row]:
    rows: list[Row] = []
    time_ms = milliseconds(line.timestamp)
    for call in content.calls:
        if call_id := storable(call.get("id")):
            name = storable(call.get("name"))
            subject, description = _subject(name, mapping(call.get("input")))
            arguments = json_text(call["input"]) if "input" in call else None
            block = ToolBlock(
                *line.origin,
                tool_use_id=call_id,
                time_ms=time_ms,
                caller=line.identity,
                name=name,
                subject=subject,
                description=description,
                body=arguments,
                is_copy=line.owner is not None,
            )
            rows.append(block)
    outcome = mapping(line.record.get("toolUseResult"))
    own_outcome = outcome if len(content.results) == 1 else {}  # Of several results, it is not known whose it is.
    added, removed = _lines_changed(own_outcome)
    for call_id, own_text, failed in content.results:
        if call_id:
            is_error = failed or own_outcome.get("is_error") is True
            body = None if own_text == text else own_text or ""
            block = ToolBlock(
                *line.origin, call_id, time_ms, is_error=is_error, body=body, lines_added=added, lines_removed=removed
            )
            rows.append(block)
            if agent_id := storable(outcome.get("agentId")):
                rows += offer(line.origin.in_thread(agent_id), "tool_use_id", call_id, is_fallback=True)
    return rows


def boundary(line: Line) -> Boundary:
    event = SystemEvent.from_entry(OtherEntry(line.record))
    sizes = event.compact_metadata or CompactMetadata.from_json({})
    return Boundary(
        *line.origin,
        kind="compact" if event.is_compact_boundary() else "microcompact",
        logical_parent_uuid=storable(event.logical_parent_uuid),
        trigger=storable(sizes.trigger),
        pre_tokens=sizes.pre_tokens,
        post_tokens=sizes.post_tokens,
        tokens_saved=sizes.tokens_saved,
        duration_ms=sizes.duration_ms,
    )


def failed_request(line: Line, text: str | None) -> FailedRequest:
    record = line.record
    if type(record.get("error")) is dict:
        error = ApiError.from_json(record["error"])
    else:  # The reply that reports the last failure has a bare name, and often a status only in its text.
        name = storable(record.get("error"))
        if name in (None, "unknown"):
            name = ApiError.from_json({"message": text}).error_type or name
        error = ApiError(name, None, {"status": record.get("apiErrorStatus")})
    status = count(error.extra.get("status"))
    if status is None and (match := _STATUS_IN_REPLY.match(text or "")):
        status = int(match[1])
    return FailedRequest(
        *line.origin,
        identity=line.identity,
        status=status,
        error_type=storable(error.error_type),
        message=storable(error.message) or text,
        retry_attempt=count(record.get("retryAttempt")),
    )


def _lines_changed(outcome: Json) -> tuple[int, int] | tuple[None, None]:
    """Added and removed. A new file has no patch."""
    content, hunks = outcome.get("content"), outcome.get("structuredPatch")
    if outcome.get("type") == "create" and type(content) is str:
        added = content.removesuffix("\n").count("\n") + 1 if content else 0
        return added, 0
    if type(hunks) is not list:
        return None, None
    patches = [hunk["lines"] for hunk in map(mapping, hunks) if type(hunk.get("lines")) is list]
    signs = [line[:1] for patch in patches for line in patch if type(line) is str]
    return signs.count("+"), signs.count("-")


def _subject(tool: str | None, arguments: Json) -> tuple[str | None, str | None]:
    """The file that a call edits, or the type and description of the subagent that it starts."""
    if tool in ("Agent", "Task"):
        return storable(arguments.get("subagent_type")), storable(arguments.get("description"))
    if tool in ("Edit", "MultiEdit", "Write", "NotebookEdit"):
        return storable(arguments.get("file_path") or arguments.get("notebook_path")), None
    return None, None
