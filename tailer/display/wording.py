"""Describe the parts of a conversation for `show`, `export` and the web page. The caller sanitizes the results."""

import re

from tailer.display import formatting, text
from tailer.reports.sessions.rows import (
    ApiError,
    CallInput,
    Chain,
    Compaction,
    Heading,
    Link,
    ListedSession,
    Subagent,
    Summary,
    Titled,
    Turn,
)
from tailer.reports.usage.rows import Cost, Sums
from tailer.transcript.content import subject_of
from tailer.transcript.fields import mapping

LENGTH_OF_CUT_TITLE = 80  # The view `sessions` cuts a first prompt to this length.
LONGEST_SUBJECT = 100
PARTS_OF_TOTAL = {
    "input": "Input",
    "output": "Output",
    "cache_write": "Cache writes",
    "cache_read": "Cache reads",
    "web_search": "Web searches",
    "unlogged": "Unlogged",
}
NO_PATCH = "(Claude Code recorded no diff)"
NOT_STORED = "not in this database"
ONLY_IN_PROGRESS = (
    "This subagent's own transcript was never read. Its requests are counted from the progress records of its parent. "
    "Its messages and tool calls are only in those records. `tailer show --raw`, without `--agent`, prints them."
)


def title(session: Titled) -> str:
    """Return the session's title. One that was cut from a first prompt ends in "…"."""
    named = session["title"] or "(untitled)"
    return f"{named}…" if len(named) == LENGTH_OF_CUT_TITLE else named


def subtitles(session: Summary) -> list[str]:
    """Return the lines below the title."""
    agent = session["agent_id"] and f"subagent {session['agent_id']}"
    lines = [
        text.dotted(session["session_id"], agent, session["project"]),
        text.dotted(times(session), formatting.counted(session["requests"], "request"), formatting.cost_of(session)),
    ]
    if not agent:
        lines += [link(linked, with_title=True) for linked in session["links"]]
        lines += [whole_chain(session["chain"])] if session["chain"] else []
    return lines


def link(linked: Link, *, with_title: bool) -> str:
    """Say where a session came from, or where it went."""
    phrase = f"{relation(linked)} {linked['session_id'][:8]}"
    if not linked["is_stored"]:
        return f"{phrase} ({NOT_STORED})"
    return f"{phrase} ({title(linked)})" if with_title else phrase


def whole_chain(chain: Chain) -> str:
    return f"whole chain: {formatting.counted(chain['sessions'], 'session')}, {spent(chain)}"


def relation(linked: Link) -> str:
    return linked["relation"].replace("_", " ")


def times(session: Heading) -> str:
    return " to ".join(filter(None, map(formatting.local_time, (session["started_at"], session["ended_at"]))))


def spent(sums: Cost) -> str:
    return f"{formatting.cost_of(sums)} in {formatting.counted(sums['requests'], 'request')}"


def unpriced(sums: Sums) -> str:
    """Say what has no price. The text is empty if all has one."""
    requests, tokens = sums["unpriced_requests"], sums["unpriced_unlogged_tokens"]
    parts = [formatting.counted(requests, "unpriced request")] if requests else []
    parts += [f"{formatting.tokens(tokens)} unpriced tokens of unlogged usage"] if tokens else []
    return " and ".join(parts)


def filtered_cost(session: ListedSession) -> str:
    return formatting.dollars(session["filtered_cost_usd"], session["filtered_cost_is_partial"])


def opening_of_turn(turn: Turn) -> str:
    return (turn["text"] or "(no text)") if turn["kind"] else "(before the first prompt)"


def cost_of_turn(turn: Cost | None) -> str | None:
    """Format a turn's cost and number of requests. Return None if it has no request."""
    if not turn or not turn["requests"]:
        return None
    return text.dotted(formatting.cost_of(turn), formatting.counted(turn["requests"], "request"))


def subject(call: CallInput) -> str:
    """Return a short subject for the heading of a tool call. A path keeps its end, which has the file's name."""
    whole = subject_of(call["input"])
    if is_about_a_path(call):
        return text.clip(text.one_line(whole), LONGEST_SUBJECT, keep_end=True)
    return text.clip(text.one_line(whole[: 10 * LONGEST_SUBJECT]), LONGEST_SUBJECT)


def is_about_a_path(call: CallInput) -> bool:
    arguments = mapping(call["input"])
    return subject_of(arguments) in (arguments.get(name) for name in ("file_path", "notebook_path", "path"))


def tool_name(name: str | None) -> str:
    """Return a tool's name. An MCP tool is named by its server and its own name, without the common prefix."""
    return name.removeprefix("mcp__").replace("__", ": ", 1) if name and name.startswith("mcp__") else name or "?"


def no_session(hidden_by_filters: int, commit: str | None, pr: str | None, title: str | None = None) -> str:
    """Say that a lookup found no session, and what may be the reason."""
    if hidden_by_filters:
        return f"No session matches. The other filters hide {formatting.counted(hidden_by_filters, 'session')}."
    if commit:
        return "No session matches. A rebase or a squash changes a commit's hash, so try a search for its subject."
    if pr:
        return "No session matches. Claude Code does not link every pull request, so try a search for its address."
    if title:
        return "No session matches. Only titles were compared, so try a search for these words."
    return "No session matches."


def failure(result: str | None) -> str:
    """Return the result of a failed call, without the tags around it."""
    return re.sub("</?tool_use_error>", "", result or "failed")


def api_error(details: ApiError) -> str:
    attempt = details["retry_attempt"] and f"(retry {details['retry_attempt']})"
    error_type = None if details["error_type"] == "unknown" else details["error_type"]
    words = ["API error", details["status"], error_type, details["message"], attempt]
    return " ".join(map(str, filter(None, words)))


def compaction(details: Compaction) -> str:
    sizes = " → ".join(formatting.tokens(n) for n in (details["pre_tokens"], details["post_tokens"]) if n is not None)
    return ", ".join(filter(None, [details["kind"], details["trigger"], sizes and f"{sizes} tokens"]))


def kind(name: str) -> str:
    return name.replace("_", " ")


def subagent(agent: Subagent) -> str:
    parent = agent["parent_agent_id"] and f"started by {agent['parent_agent_id']}"
    requests = formatting.counted(agent["requests"], "request")
    words = [agent["agent_id"], agent["agent_type"], parent, requests, formatting.cost_of(agent), agent["description"]]
    return f"subagent {text.dotted(*words)}"
