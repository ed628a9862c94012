"""Make the row that ties a line to the other copies of its record, where its uuid and time may not."""

from tailer.derive.parse.line import Line, candidate
from tailer.derive.rows import CopyMark, Row
from tailer.transcript.content import Content
from tailer.transcript.fields import mapping, storable
from tailer.transcript.subjects import AGENT_TOOLS


def mark(line: Line, content: Content) -> list[Row]:
    """Return the rows for a fork's copy, or for a call that a subagent may repeat. Other lines have none."""
    if line.owner:
        # The Agent SDK gives each copy a new uuid, and names the old one.
        old_uuid = storable(mapping(line.record.get("forkedFrom")).get("messageUuid"))
        alias = old_uuid or line.identity
        renamed = candidate(line.origin, "renamed_until", line.timestamp) if alias != line.identity else []
        return [CopyMark(*line.origin, alias=alias, is_copy=True), *renamed]
    for call in content.calls:
        if call.get("name") in AGENT_TOOLS:
            # A subagent of the type `fork` begins with the call that started it, under a new uuid.
            message_id = mapping(line.record.get("message")).get("id")
            alias = ascii([line.origin.thread.session_id, message_id, call.get("id"), line.timestamp])
            return [CopyMark(*line.origin, alias=alias, is_copy=line.opens_a_subagent)]
    return []
