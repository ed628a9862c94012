"""Make the rows that tie a session to something outside it: the sessions that it came from, and its pull requests."""

import re

from tailer.derive.parse.line import Line, candidate
from tailer.derive.rows import Continuation, PullRequestRow, Row, Summary
from tailer.sources.layout import UUID
from tailer.transcript.content import is_accepted_plan
from tailer.transcript.fields import count, mapping, storable

_TRANSCRIPT_PATH = re.compile(rf"[/\\]({UUID})\.jsonl\b")


def accepted_plan(line: Line, prompt: str) -> list[Row]:
    """Link a plan that was accepted with cleared context to its session. That transcript's path follows the plan."""
    if not is_accepted_plan(line.record, prompt):
        return []
    plan = storable(line.record.get("planContent")) or ""
    named = _TRANSCRIPT_PATH.findall(prompt.replace(plan.strip(), "", 1))
    return _continuation(line, named[-1] if named else None, line.origin.thread.session_id)


def forked_from(line: Line) -> list[Row]:
    return candidate(line.origin, "forked_from", line.branched_from or line.owner) if line.owner else []


def summary(line: Line, text: str | None) -> list[Row]:
    leaf_uuid = storable(line.record.get("leafUuid"))
    return [Summary(*line.origin, leaf_uuid)] if leaf_uuid and text else []


def continued_in(line: Line) -> list[Row]:
    return _continuation(line, line.origin.thread.session_id, storable(line.record.get("continuedInSessionId")))


def worktree(line: Line) -> list[Row]:
    state = mapping(line.record.get("worktreeSession"))  # It is null after the worktree was left.
    path, entered_from = storable(state.get("worktreePath")), storable(state.get("originalCwd"))
    if not path or not entered_from:
        return []
    origin = line.origin.in_thread(None)
    return candidate(origin, "worktree_path", path) + candidate(origin, "worktree_origin", entered_from)


def pull_request(line: Line) -> list[Row]:
    row = PullRequestRow(
        *line.origin,
        repository=storable(line.record.get("prRepository")),
        number=count(line.record.get("prNumber")),
        url=storable(line.record.get("prUrl")),
        timestamp=line.timestamp,
    )
    return [row] if row.url or row.number is not None else []


def _continuation(line: Line, earlier_id: str | None, later_id: str | None) -> list[Row]:
    if not earlier_id or not later_id or earlier_id == later_id:
        return []
    return [Continuation(*line.origin, earlier_id, later_id)]
