"""Make the rows of tool calls and their results."""

import re

from tailer.derive.parse import commits
from tailer.derive.parse.line import Line, candidate
from tailer.derive.rows import NodeRow, Row, ShellEdit, ToolBlock
from tailer.system.times import milliseconds
from tailer.transcript.content import Content, content_of, text_beside_tools
from tailer.transcript.edits import changed_by_command, patch_lines
from tailer.transcript.fields import Json, mapping, storable
from tailer.transcript.json_text import json_text
from tailer.transcript.subjects import AGENT_TOOLS, short_subject

# Claude Code marks all of these as errors. Older clients tell them apart only by how the text begins.
_NOT_RUN = re.compile(
    r"""\s*(?:<tool_use_error>)?(?:Error:\ )?(?:
        (?P<denied>
            The\ user\ doesn't\ want\ to
          | User\ rejected
          | Claude\ requested\ permissions
          | Permission\ (?:to\ use|for\ this|to\ \w+\ [^\n]{1,300}has\ been\ denied)
          | File\ is\ in\ a\ directory\ that\ is\ denied
          | Blocked(?::|\ by\ hook)
          | Hook\ PreToolUse:\S+\ denied
          | Execution\ stopped\ by\ PreToolUse
          | This\ (?:Bash\ )?command\ [^\n]{0,100}requires?\ approval
          | Denied\ by
          | PreToolUse:\S+\ hook\ error
          | [^\n]{0,300}was\ blocked\.\ For\ security
        )
      | (?P<cancelled>
            Sibling\ tool\ call\ errored
          | Cancelled:
          | Interrupted\ by\ user
          | \[Request\ interrupted\ by\ user
        )
    )""",
    re.VERBOSE,
)


def calls(line: Line, content: Content) -> list[Row]:
    rows: list[Row] = []
    for call in content.calls:
        if call_id := storable(call.get("id")):
            name, arguments = storable(call.get("name")), mapping(call.get("input"))
            body = json_text(call["input"]) if "input" in call else None
            block = ToolBlock(
                *line.origin,
                tool_use_id=call_id,
                time_ms=milliseconds(line.timestamp),
                caller=line.identity,
                name=name,
                subject=short_subject(name, arguments),
                description=storable(arguments.get("description")) if name in AGENT_TOOLS else None,
                body=body,
                may_commit=commits.may_be_made_by(arguments.get("command")),
                characters=len(body or ""),
            )
            rows.append(block)
            if block.may_commit:
                rows += commits.subjects(line.origin, call_id, arguments["command"])
    return rows


def results(line: Line, content: Content, text_of_line: str | None) -> list[Row]:
    rows: list[Row] = []
    details = mapping(line.record.get("toolUseResult"))
    own_details = details if len(content.results) == 1 else {}  # Of several results, it is not known whose they are.
    added, removed = _lines_changed(own_details)
    for call_id, text, failed in content.results:
        if call_id:
            is_error = failed or own_details.get("is_error") is True
            block = ToolBlock(
                *line.origin,
                tool_use_id=call_id,
                time_ms=milliseconds(line.timestamp),
                is_error=is_error,
                body=None if text == text_of_line else text or "",
                lines_added=added,
                lines_removed=removed,
                outcome=_outcome(line.record, own_details, text or "", is_error),
                characters=len(text or ""),
                was_asked=_was_asked(line.record) if len(content.results) == 1 else None,
                spawn_id=_spawn_id(own_details),
            )
            rows += [block, *commits.mentioned(line.origin, call_id, text or "", own_details)]
            for file in changed_by_command(own_details):
                rows.append(ShellEdit(*line.origin, call_id, file["file_path"], *_count_signs(file["patch"])))
            if agent_id := storable(details.get("agentId")):
                rows += candidate(line.origin.in_thread(agent_id), "tool_use_id", call_id, is_fallback=True)
    return rows


def thinned(rows: list[Row], record: Json) -> list[Row]:
    """Return one line's rows without its tool inputs and outputs. All that was computed from those stays."""
    if not any(isinstance(row, ToolBlock) for row in rows):
        return rows
    thin: list[Row] = []
    for row in rows:
        if isinstance(row, ToolBlock):
            row = row._replace(body=None, is_thinned=True)
        elif isinstance(row, NodeRow) and row.type in ("user", "assistant"):
            row = row._replace(text=text_beside_tools(content_of(record)))
        thin.append(row)
    return thin


def teammate_id(name: object, team: object) -> str | None:
    """Return the spawn id of a teammate, which is how Claude Code addresses it."""
    return storable(f"{name}@{team}") if type(name) is str and type(team) is str else None


def _spawn_id(details: Json) -> str | None:
    return storable(details.get("runId")) or teammate_id(details.get("name"), details.get("team_name"))


def _was_asked(record: Json) -> bool | None:
    """Return whether a person was asked to allow the call, or None if the client does not say."""
    if record.get("toolDenialByPerson") is True:
        return True
    if source := storable(mapping(record.get("permissionDecision")).get("source")):
        return source.startswith("user")
    return False if record.get("toolDenialKind") == "permission-rule" else None


def _outcome(record: Json, details: Json, text: str, is_error: bool) -> str:
    if details.get("interrupted") is True:
        return "cancelled"
    if not is_error:
        return "ok"
    if denial := storable(record.get("toolDenialKind")):
        return "cancelled" if denial in ("interrupted", "cancelled") else "denied"
    opening = _NOT_RUN.match(text)
    return str(opening.lastgroup) if opening else "error"


def _lines_changed(details: Json) -> tuple[int, int] | tuple[None, None]:
    """Return how many lines an edit added and removed. A new file has no patch."""
    content = details.get("content")
    if details.get("type") == "create" and type(content) is str:
        added = content.removesuffix("\n").count("\n") + 1 if content else 0
        return added, 0
    return _count_signs(patch_lines(details.get("structuredPatch")))


def _count_signs(patch: list[str] | None) -> tuple[int, int] | tuple[None, None]:
    if patch is None:
        return None, None
    signs = [line[:1] for line in patch]
    return signs.count("+"), signs.count("-")
