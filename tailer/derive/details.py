"""The rows that only some records have: tool blocks, boundaries, API errors and sightings of requests."""

import re
from typing import NamedTuple

import orjson

from tailer.derive.tables import Boundary, FailedRequest, Offer, Origin, Row, Sighting, Standing, ToolBlock
from tailer.transcript.content import Content
from tailer.transcript.entries import OtherEntry
from tailer.transcript.events import ApiError, CompactMetadata, SystemEvent
from tailer.transcript.fields import Json, count, json_text, mapping, milliseconds, storable, utc_text
from tailer.transcript.usage import charges, usage_of

_STATUS_IN_REPLY = re.compile(r"API Error\W+(\d{3})\b")


class Line(NamedTuple):
    """A record, with what all its rows need to know."""

    origin: Origin
    record: Json
    identity: str  # Its uuid, else a digest.
    timestamp: str | None
    git_branch: str | None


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
            )
            rows.append(block)
    outcome = mapping(line.record.get("toolUseResult"))
    for call_id, own_text, failed in content.results:
        if call_id:
            is_error = failed or (len(content.results) == 1 and outcome.get("is_error") is True)
            body = None if own_text == text else own_text or ""
            rows.append(ToolBlock(*line.origin, call_id, time_ms, is_error=is_error, body=body))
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
        error = ApiError(storable(record.get("error")), None, {"status": record.get("apiErrorStatus")})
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


def sighting(line: Line, standing: Standing) -> list[Row]:
    """Nothing, unless the line counts a token."""
    usage = usage_of(line.record)
    if not usage:
        return []
    message = mapping(line.record.get("message"))
    found = charges(usage, message)
    if not any(charge.tokens for charge in found):
        return []
    own = found[0]
    return [
        Sighting(
            *line.origin,
            standing=standing.value,
            message_id=storable(message.get("id")) or line.identity,
            request_id=storable(line.record.get("requestId")) or None,
            prompt_size=f"{own.input_tokens} {own.cache_creation_input_tokens} {own.cache_read_input_tokens}",
            git_branch=line.git_branch,
            timestamp=line.timestamp,
            charges=orjson.dumps(found, default=tuple).decode(),
        )
    ]


def nested_in_progress(line: Line) -> list[Row]:
    """A subagent's lines are repeated in its parent's file, and may survive only there."""
    data = mapping(line.record.get("data"))
    inner = mapping(data["message"])
    origin, rows = line.origin, []
    agent_id = storable(data.get("agentId"))
    if agent_id and agent_id != origin.thread.agent_id:
        origin = origin.in_thread(agent_id)
        rows = offer(origin, "tool_use_id", storable(line.record.get("parentToolUseID")), is_fallback=True)
    identity = storable(inner.get("uuid")) or line.identity
    timestamp = utc_text(inner.get("timestamp")) or line.timestamp
    return rows + sighting(Line(origin, inner, identity, timestamp, line.git_branch), Standing.NESTED_IN_PROGRESS)


def _subject(tool: str | None, arguments: Json) -> tuple[str | None, str | None]:
    """The file that a call edits, or the type and description of the subagent that it starts."""
    if tool in ("Agent", "Task"):
        return storable(arguments.get("subagent_type")), storable(arguments.get("description"))
    if tool in ("Edit", "MultiEdit", "Write", "NotebookEdit"):
        return storable(arguments.get("file_path") or arguments.get("notebook_path")), None
    return None, None
