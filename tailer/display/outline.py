"""Outline a conversation: who says what in each node. `show`, `tail`, exports and the web page all draw this outline.

The text is not sanitized yet.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple, cast

from tailer.display import text, wording
from tailer.reports.live.rows import NodeEvent
from tailer.reports.sessions.rows import ApiError, BareNode, Compaction, Node, Subagent
from tailer.transcript.content import command_line, shell_line
from tailer.transcript.notifications import notifications_in

NO_TEXT = "(no text)"
NO_ADVICE = "(The advice is encrypted, or the advisor failed.)"

_SPEAKERS = {"prompt": "You", "command": "You", "shell_input": "You", "delegation": "Task"}
_IN_MARKDOWN = ("delegation", "thinking", "compact_summary")  # Claude wrote these, as it does a reply.
_AROUND_OUTPUT = re.compile(r"</?(?:local-command|bash)-(?:stdout|stderr)>")
_TAG = re.compile(r"</?[a-z]+(?:-[a-z]+)+>")


class Message(NamedTuple):
    role: Literal["person", "claude", "other_agent", "failure", "compaction", "aside"]
    heading: str  # Who speaks, or what has happened.
    text: str = ""
    is_markdown: bool = False


def messages(node: Node | NodeEvent, *, is_answered: bool = True) -> list[Message]:
    """Return what a node says, apart from its tool calls. A command that Claude has not answered is only an aside."""
    kind, said = node["kind"], _said(node)
    is_local_command = kind in ("command", "shell_input") and not is_answered
    if kind in _SPEAKERS and not is_local_command:
        return [Message("person", _SPEAKERS[kind], said or NO_TEXT, is_markdown=kind in _IN_MARKDOWN)]
    if kind == "reply":
        return [Message("claude", "Claude", said, is_markdown=True)]
    if kind == "advice":
        return [Message("other_agent", "Advisor", said or NO_ADVICE, is_markdown=True)]
    if kind == "notification":
        return _notifications(said)
    if kind == "api_error" and node["details"]:
        return [Message("failure", wording.api_error(cast(ApiError, node["details"])))]
    if kind == "compaction" and node["details"]:
        return [Message("compaction", wording.compaction(cast(Compaction, node["details"])))]
    if node["tool_calls"]:  # Its text only repeats their inputs.
        return []
    return [Message("aside", wording.kind(kind), said, is_markdown=kind in _IN_MARKDOWN)]


def by_starting_call(subagents: Iterable[Subagent]) -> dict[str | None, list[Subagent]]:
    """Group the subagents by the id of the tool call that started them. Each is shown after that call."""
    found = defaultdict(list)
    for agent in subagents:
        found[agent["tool_use_id"]].append(agent)
    return found


def _said(node: BareNode) -> str:
    """Return a node's text, without the tags that Claude Code puts around a command and its output."""
    written = node["text"] or ""
    if node["kind"] == "command":
        return command_line(written) or written
    if node["kind"] == "shell_input":
        return shell_line(written)
    if node["kind"] in ("command_output", "shell_output"):
        return _AROUND_OUTPUT.sub("\n", written).strip("\n")
    return written


def _notifications(said: str) -> list[Message]:
    found = []
    for notification in notifications_in(said):
        what = f"Message from {notification.sender}" if notification.sender else "Notification"
        heading = text.dotted(what, notification.status, notification.summary)
        found.append(Message("other_agent", _unescaped(heading), _unescaped(notification.body or ""), is_markdown=True))
    return found or [Message("other_agent", "Notification", _TAG.sub("", said).strip(), is_markdown=True)]


def _unescaped(written: str) -> str:
    """Undo the escapes that newer clients write. `html.unescape` would also change text such as `?a=1&copy=2`."""
    return written.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
