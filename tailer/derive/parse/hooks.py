"""Make the rows of hook runs. An attachment reports one run, and a `stop_hook_summary` all the runs of one stop."""

from collections import Counter

from tailer.derive.parse.line import Line
from tailer.derive.rows import HookRunRow, Row
from tailer.transcript.fields import count, mapping, storable

_ENDINGS = (
    "hook_success",
    "hook_non_blocking_error",
    "hook_blocking_error",
    "hook_error_during_execution",
    "hook_cancelled",
)


def in_attachment(line: Line) -> list[Row]:
    attachment = mapping(line.record.get("attachment"))
    if attachment.get("type") not in _ENDINGS:
        return []
    event = storable(attachment.get("hookEvent"))
    # The summary reports a stop's hooks again, under this id. Other events have a call's id, which gateways reuse.
    stop_id = storable(attachment.get("toolUseID")) if event in ("Stop", "SubagentStop") else None
    row = HookRunRow(
        *line.origin,
        identity=stop_id or line.identity,
        occurrence=1,
        timestamp=line.timestamp,
        event=event,
        command=storable(attachment.get("command") or mapping(attachment.get("blockingError")).get("command")),
        duration_ms=count(attachment.get("durationMs")),
        exit_code=count(attachment.get("exitCode")),
    )
    return [row]


def in_summary(line: Line) -> list[Row]:
    hooks = line.record.get("hookInfos")
    if line.record.get("subtype") != "stop_hook_summary" or type(hooks) is not list:
        return []
    stop_id = storable(line.record.get("toolUseID")) or line.identity
    runs: Counter[str | None] = Counter()
    rows: list[Row] = []
    for hook in filter(None, map(mapping, hooks)):
        command = storable(hook.get("command"))
        runs[command] += 1
        row = HookRunRow(
            *line.origin,
            identity=stop_id,
            occurrence=runs[command],
            timestamp=line.timestamp,
            event="SubagentStop" if line.origin.thread.agent_id else "Stop",
            command=command,
            duration_ms=count(hook.get("durationMs")),
            exit_code=None,
        )
        rows.append(row)
    return rows
