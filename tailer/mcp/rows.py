"""Cut the reports' rows down to what Claude needs."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from tailer.display import formatting, wording
from tailer.display.log import last_word, worth_listing
from tailer.display.profile import Section
from tailer.reports.files.blame import Line
from tailer.reports.filters import Filters
from tailer.reports.sessions.log import Entry
from tailer.reports.sessions.rows import ListedSession, Node, Summary
from tailer.reports.usage.rows import Cost, Sums

MOST_SUBJECTS = 8

_SUBJECT_KEYS = ("subject", "times", "tokens")
_BLAME_KEYS = ("session_id", "started_at", "prompt")
_COST_KEYS = ("requests", "cost_usd", "total_cost_usd")
_THREAD_KEYS = ("session_id", "agent_id", "title", "project", *_COST_KEYS, "chain_id")
_SESSION_KEYS = ("session_id", "title", "project", "started_at", "ended_at", *_COST_KEYS, "chain_id")
_NODE_KEYS = ("id", "kind", "timestamp", "text", "tool_calls", "details")


def with_cost(row: Sums) -> dict[str, object]:
    """Return the row, with its cost as a person is to read it."""
    return {**row, "cost": formatting.cost_of(row)}


def of_thread(thread: Summary) -> dict[str, object]:
    return _only(with_cost(thread), (*_THREAD_KEYS, "cost"))


def of_session(session: ListedSession, filters: Filters) -> dict[str, object]:
    row = _only(with_cost(session), (*_SESSION_KEYS, "cost"))
    return row | {"filtered_cost": wording.filtered_cost(session)} if filters.can_split_a_session else row


def of_node(node: Node, turn: Cost | None) -> dict[str, object]:
    """Return the node without empty values. A tool call loses its `text`, which only repeats its input."""
    brief = _only(node, _NODE_KEYS)
    if turn:
        brief |= {"turn_cost_usd": turn["cost_usd"], "turn_unpriced_requests": turn["unpriced_requests"]}
    if node["kind"] == "tool_call":
        del brief["text"]
    return {key: value for key, value in brief.items() if value}


def of_cause(section: Section) -> dict[str, object]:
    subjects = [{**_only(row, _SUBJECT_KEYS), "cost_usd": round(row["cost_usd"], 4)} for row in section.rows]
    return {
        "cause": section.cause,
        "cost_usd": round(section.cost_usd, 4),
        "is_estimate": section.is_estimate,
        "what_changes_it": section.advice,
        "most_expensive": subjects[:MOST_SUBJECTS],
    }


def of_log(entries: Sequence[Entry]) -> Iterator[dict[str, object]]:
    """Yield a row for each day and project, and then one for each of its parts. So a busy day can span pages."""
    for entry in reversed(entries):
        yield _only(with_cost(entry), ("day", "project", "active_seconds", "cost"))
        yield from ({"pull_request": each["url"] or each["number"]} for each in entry["pull_requests"])
        yield from ({"commit": each["sha"], "subject": each["subject"]} for each in reversed(entry["commits"]))
        for session in reversed(worth_listing(entry)):
            yield _only(session, ("session_id", "title")) | {"last_reply": last_word(session["last_reply"] or "")}


def of_blame(lines: Sequence[Line]) -> list[dict[str, object]]:
    """Return a row for each edit, with the ranges of its lines."""
    by_edit: dict[str, dict[str, object]] = {}
    for tool_use_id, grouped in groupby(lines, key=lambda line: line["tool_use_id"]):
        first, *rest = grouped
        if tool_use_id:
            row = by_edit.setdefault(tool_use_id, {"lines": "", **_only(first, _BLAME_KEYS)})
            numbers = f"{first['line']}-{rest[-1]['line']}" if rest else first["line"]
            row["lines"] = f"{row['lines']} {numbers}".lstrip()
    return list(by_edit.values())


def _only(row: Mapping[str, object], keys: Sequence[str]) -> dict[str, object]:
    return {key: row[key] for key in keys}
