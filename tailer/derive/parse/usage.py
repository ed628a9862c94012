"""Make the rows that say what was spent: usage observations and cost snapshots."""

from zlib import crc32

import orjson

from tailer.derive.parse.line import Line, candidate
from tailer.derive.rows import CostSnapshot, Priority, ProblemRow, Row, UsageObservation
from tailer.sources.layout import SIDE_CALLS
from tailer.system.times import milliseconds, utc_text
from tailer.transcript.fields import Json, mapping, number, storable
from tailer.transcript.usage import Counts, charges, usage_of


def response(line: Line, priority: Priority) -> list[Row]:
    usage = usage_of(line.record)
    if not usage:
        return []
    message = mapping(line.record.get("message"))
    return _observation(line, priority, usage, message, line.record.get("requestId"), purpose="turn")


def side_call(line: Line) -> list[Row]:
    """Read a request that the client makes for itself, such as a compaction. An earlier line names its model."""
    attachment = mapping(line.record.get("attachment"))
    if attachment.get("type") != "model_call":
        return []
    if line.origin.thread.agent_id == SIDE_CALLS:
        line = line._replace(origin=line.origin.in_thread(None))
    came = mapping(attachment.get("came"))
    purpose = storable(attachment.get("source")) or "side_call"
    return _observation(line, Priority.SIDE_CALL, mapping(came.get("usage")), came, came.get("requestId"), purpose)


def nested_in_progress(line: Line) -> list[Row]:
    """Read a subagent's line that a `progress` record repeats. It may survive only there."""
    data = mapping(line.record.get("data"))
    inner = mapping(data["message"])
    origin, rows = line.origin, []
    agent_id = storable(data.get("agentId"))
    if agent_id and agent_id != origin.thread.agent_id:
        origin = origin.in_thread(agent_id)
        rows = candidate(origin, "tool_use_id", storable(line.record.get("parentToolUseID")), is_fallback=True)
    identity = storable(inner.get("uuid")) or line.identity
    timestamp = utc_text(inner.get("timestamp")) or line.timestamp
    return rows + response(Line(origin, inner, identity, timestamp, line.git_branch), Priority.NESTED_IN_PROGRESS)


def cost_snapshots(line: Line) -> list[Row]:
    """Read a `cost-state` record into one row for each model."""
    counts = Counts()
    knows_prices = line.record.get("hasUnknownModelCost") is not True
    rows: list[Row] = []
    for model, value in mapping(line.record.get("modelUsage")).items():
        used = mapping(value)
        snapshot = CostSnapshot(
            *line.origin.in_thread(None),
            start_ms=milliseconds(line.record.get("startTime")),
            model=str(storable(model)).removesuffix("[1m]"),
            cost_usd=number(used.get("costUSD")) if knows_prices else None,
            input_tokens=counts.read(used, "inputTokens"),
            output_tokens=counts.read(used, "outputTokens"),
            cache_creation_input_tokens=counts.read(used, "cacheCreationInputTokens"),
            cache_read_input_tokens=counts.read(used, "cacheReadInputTokens"),
            cache_creation_1h_input_tokens=counts.read(used, "cacheCreationEphemeral1hInputTokens"),
            web_search_requests=counts.read(used, "webSearchRequests"),
            has_cache_split=used.get("cacheCreationEphemeral1hInputTokens") is not None,
        )
        rows.append(snapshot)
    return _problem(line, counts) or rows


def _observation(
    line: Line, priority: Priority, usage: Json, response: Json, request_id: object, purpose: str
) -> list[Row]:
    """Return a usage observation if the line counts any token, and a problem if a count cannot be read."""
    counts = Counts()
    found = charges(usage, response, purpose, counts)
    rows = _problem(line, counts)
    if any(charge.tokens for charge in found):
        own = found[0]
        request = storable(request_id) or None
        observation = UsageObservation(
            *line.origin,
            priority=priority.value,
            message_id=storable(response.get("id")) or line.identity,
            request_id=request,
            prompt_size=f"{own.input_tokens} {own.cache_creation_input_tokens} {own.cache_read_input_tokens}",
            owner=line.owner,
            git_branch=line.git_branch,
            timestamp=line.timestamp,
            charges=orjson.dumps(found, default=tuple).decode(),
            skill=storable(line.record.get("attributionSkill")),
            mcp_server=storable(line.record.get("attributionMcpServer")),
            effort=storable(line.record.get("effort")),
            parent_uuid=storable(line.record.get("parentUuid")),
            estimate_uuid=None if own.output_tokens or request else line.identity,
        )
        rows.append(observation)
    return rows


def _problem(line: Line, counts: Counts) -> list[Row]:
    if not counts.unreadable:
        return []
    reason = f"not a count: {', '.join(counts.unreadable)}"
    return [ProblemRow(line.origin.generation_id, line.origin.byte_offset, reason, crc32(line.identity.encode()))]
