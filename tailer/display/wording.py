"""The words for the parts of a conversation, which `show` and `export` share. None of it is made safe yet."""

import re
from collections import defaultdict
from collections.abc import Iterable

from tailer.display import text
from tailer.reports import Record
from tailer.transcript.content import command_line

SPEAKERS = {"prompt": "You", "command": "You", "delegation": "Task"}
ONLY_IN_PROGRESS = (
    "This subagent's own transcript was never read. Its requests are counted from the progress records of its parent. "
    "Its messages and tool calls are only inside those: `tailer show --raw`, without `--agent`, prints them."
)

_AROUND_OUTPUT = re.compile(r"</?(?:local-command|bash)-(?:input|stdout|stderr)>")


def title(session: Record) -> str:
    return str(session["title"] or "(untitled)")


def facts(session: Record) -> list[str]:
    """The lines below the title."""
    agent = session["agent_id"] and f"subagent {session['agent_id']}"
    times = " to ".join(filter(None, map(text.local_time, (session["started_at"], session["ended_at"]))))
    return [
        text.dotted(session["session_id"], agent, session["project"]),
        text.dotted(times, text.counted(session["requests"], "request"), text.cost_of(session)),
    ]


def cost_of_turn(node: Record) -> str | None:
    """None unless the node opens a turn that has a request."""
    turn = node.get("turn")
    if not turn or not turn["requests"]:
        return None
    return text.dotted(text.cost_of(turn), text.counted(turn["requests"], "request"))


def api_error(node: Record) -> str:
    details = node["details"]
    attempt = details["retry_attempt"] and f"(retry {details['retry_attempt']})"
    words = ["API error", details["status"], details["error_type"], details["message"], attempt]
    return " ".join(map(str, filter(None, words)))


def compaction(node: Record) -> str:
    details = node["details"]
    sizes = " → ".join(text.tokens(n) for n in (details["pre_tokens"], details["post_tokens"]) if n is not None)
    return ", ".join(filter(None, [details["kind"], details["trigger"], sizes and f"{sizes} tokens"]))


def kind(node: Record) -> str:
    return str(node["kind"].replace("_", " "))


def said(node: Record) -> str:
    """A node's text, without the tags that Claude Code puts around a command and its output."""
    written: str = node["text"] or ""
    if node["kind"] == "command":
        return command_line(written) or written
    if node["kind"] in ("command_output", "shell_input", "shell_output"):
        return _AROUND_OUTPUT.sub("\n", written).strip("\n")
    return written


def subagent(agent: Record) -> str:
    parent = agent["parent_agent_id"] and f"started by {agent['parent_agent_id']}"
    requests = text.counted(agent["requests"], "request")
    words = [agent["agent_id"], agent["agent_type"], parent, requests, text.cost_of(agent), agent["description"]]
    return f"subagent {text.dotted(*words)}"


def by_starting_call(subagents: Iterable[Record]) -> dict[str | None, list[Record]]:
    found = defaultdict(list)
    for agent in subagents:
        found[agent["tool_use_id"]].append(agent)
    return found
