"""Extract a record's readable text, its tool calls and results, and its kind."""

import re
from typing import Any, NamedTuple

from tailer.system.terminal_codes import without_codes
from tailer.transcript.fields import Json, mapping, storable, string

OPENS_A_BRANCH = ("prompt", "command", "shell_input")  # A person can rewind to a node of these kinds.
SAID_KINDS = ("prompt", "command", "shell_input", "delegation", "reply", "thinking", "advice", "compact_summary")
KINDS_WITH_TEXT = (
    *SAID_KINDS,
    *("tool_call", "tool_result", "command_output", "shell_output", "interrupt", "notification", "meta"),
    *("compaction", "api_error", "system", "other"),
)
ACCEPTED_PLAN = "Implement the following plan:"
TASK_TAGS = "task-notification|bash-notification|agent-notification"  # Around the report of a background task.
MESSAGE_TAGS = "teammate-message|agent-message|cross-session-message"  # Around a message from another agent.

# Claude Code writes much that no person typed as `user` lines, and marks it only by how it begins.
_OPENINGS = re.compile(
    rf"""\s*(?:
        (?P<command><command-(?:name|message|args)>)
      | (?P<command_output><local-command-)
      | (?P<shell_input><bash-input>)
      | (?P<shell_output><bash-std(?:out|err)>)
      | (?P<interrupt>\[Request\ interrupted\ by\ user)
      | (?P<notification>
            <(?:{TASK_TAGS})\b
          | (?:Another\ Claude\ session\ sent\ a\ message[^\n<]*:\s*)?<(?:{MESSAGE_TAGS})\b
        )
      | (?P<meta><user-(?:memory-input|prompt-submit-hook)>)
    )""",
    re.VERBOSE,
)
# An IDE, Claude Code itself, or an app around it such as Conductor, puts these before what was typed.
_LEADING_CONTEXT = re.compile(r"\A(?:\s*<(ide_\w+|system-reminder|system[-_]instructions?)>.*?</\1>\s*)+", re.DOTALL)
_PASTE_TAG = re.compile(r'<pasted_content id="[^"\n]{0,64}">\n?|\n?</pasted_content(?: id="[^"\n]{0,64}")?>')
_CHANNEL_TAG = re.compile(r'<channel(?: [\w-]+="[^"]*")*>\n?|\n?</channel>')
_COMMAND_NAME = re.compile(r"<command-name>([^<]*)</command-name>")
# Any other text of the model `<synthetic>` is a real reply, which was interrupted.
_FILLERS = ("No response requested.", "(no content)")
_TEXT_KEYS = {"system": "content", "summary": "summary", "custom-title": "customTitle", "ai-title": "aiTitle"}
_MAIN_ARGUMENTS = ("command", "pattern", "file_path", "notebook_path", "url", "query", "description")


class ToolResult(NamedTuple):
    call_id: str | None
    text: str | None
    failed: bool


class Content:
    """A message's blocks, sorted by type in one pass."""

    __slots__ = ("advice", "calls", "has_media", "results", "texts", "thoughts")

    def __init__(self, content: object) -> None:
        self.texts: list[str] = [content] if type(content) is str else []
        self.thoughts: list[str] = []
        self.advice: list[str] = []
        self.calls: list[Json] = []
        self.results: list[ToolResult] = []
        self.has_media = False
        for block in content if type(content) is list else ():
            match block.get("type") if type(block) is dict else None:
                case "tool_use":
                    self.calls.append(block)
                case "tool_result":
                    self.results.append(_result(block))
                case "text" if type(block.get("text")) is str:
                    self.texts.append(block["text"])
                case "thinking" | "redacted_thinking":
                    self.thoughts.append(storable(block.get("thinking")) or "")
                case "advisor_tool_result":  # It has no text if it is encrypted, or if the advisor failed.
                    self.advice.append(string(mapping(block.get("content")).get("text")) or "")
                case "image" | "document":
                    self.has_media = True


def content_of(record: Json) -> Content:
    """Return the record's content blocks. An old record has its one call or result at the top level."""
    content = Content(mapping(record.get("message")).get("content"))
    if not content.calls and type(record.get("tool_use")) is dict:
        content.calls.append(record["tool_use"])
    if not content.results and type(record.get("tool_result")) is dict:
        content.results.append(_result(record["tool_result"]))
    return content


def has_error(record: Json, content: Content) -> bool:
    for result in content.results:
        if result.failed:
            return True
    if "tool_result" in record and _result(mapping(record["tool_result"])).failed:
        return True
    return "toolUseResult" in record and mapping(record["toolUseResult"]).get("is_error") is True


def describe(record: Json, record_type: str | None, content: Content, sidechain: bool) -> tuple[str, str | None]:
    """Return a record's kind and its text."""
    if record_type == "assistant":
        text = _join(content.thoughts + content.advice + content.texts + _arguments(content.calls))
        if record.get("isApiErrorMessage") is True:
            return "api_error", text
        if text in _FILLERS and mapping(record.get("message")).get("model") == "<synthetic>":
            return "meta", text
        if content.advice and not (content.texts or content.calls):
            return "advice", text
        if content.texts or not (content.calls or content.thoughts):
            return "reply", text
        return "tool_call" if content.calls else "thinking", text
    if record_type == "user":
        if content.results:
            return "tool_result", _join([result.text or "" for result in content.results] + content.texts)
        return _describe_input(record, content, sidechain)
    if record_type == "attachment":
        queued = mapping(record.get("attachment"))
        if queued.get("type") != "queued_command":
            return "attachment", None
        kind, text = _describe_input(queued, Content(queued.get("prompt")), sidechain)
        return "notification" if kind == "prompt" and queued.get("commandMode") != "prompt" else kind, text
    if record_type == "queue-operation" and record.get("operation") == "enqueue":
        kind, text = _describe_input(record, Content(record.get("content")), sidechain)
        is_typed = kind == "prompt" and not (text or "").startswith('{"task_id"')
        return "other", text if is_typed else None  # It may never be delivered, and is then in no other record.
    text = _readable(record.get(_TEXT_KEYS[record_type])) if record_type in _TEXT_KEYS else None
    if record_type != "system":
        return "other", text
    if record.get("subtype") in ("compact_boundary", "microcompact_boundary"):
        return "compaction", text
    if record.get("subtype") == "local_command" and (opening := _OPENINGS.match(text or "")):
        return str(opening.lastgroup), text
    return "api_error" if record.get("subtype") in ("error", "api_error") else "system", text


def text_beside_tools(content: Content) -> str | None:
    """Return a message's text without tool inputs and tool results."""
    return _join(content.thoughts + content.advice + content.texts)


def subject_of(arguments: object) -> str:
    """Return the argument that best describes a call."""
    if not isinstance(arguments, dict):
        return ""
    values = [*(arguments.get(key) for key in _MAIN_ARGUMENTS), *arguments.values()]
    return next((value for value in values if isinstance(value, str)), "")


def command_line(text: str) -> str | None:
    """Return a command as it was typed, given the text of its node."""
    name = _COMMAND_NAME.search(text)
    if not name:
        return None
    arguments = text.partition("<command-args>")[2].partition("</command-args>")[0]
    return f"{name[1].strip()} {arguments}".strip()


def shell_line(text: str) -> str:
    """Return a shell command as it was typed, with its `!`, given the text of its node."""
    return "!" + text.strip().removeprefix("<bash-input>").removesuffix("</bash-input>")


def is_accepted_plan(record: Json, text: str) -> bool:
    """Return whether Claude Code wrote this message because a person accepted a plan and cleared the context."""
    return "planContent" in record or text.startswith(ACCEPTED_PLAN)


def _describe_input(record: Json, content: Content, sidechain: bool) -> tuple[str, str | None]:
    if record.get("isCompactSummary") is True:
        return "compact_summary", _join(content.texts)
    typed = _join([_LEADING_CONTEXT.sub("", text) for text in content.texts])
    origin = mapping(record.get("origin")).get("kind", "human")
    if origin == "channel" and typed and not sidechain:  # A person wrote it in a chat, although it has `isMeta`.
        return "prompt", _CHANNEL_TAG.sub("", typed)
    if record.get("isMeta") is True or not (typed or content.has_media):
        return "meta", _join(content.texts)
    if opening := _OPENINGS.match(typed or ""):
        return str(opening.lastgroup), typed
    is_automatic = origin != "human" or record.get("promptSource") == "system"
    if is_automatic and not is_accepted_plan(record, typed or ""):
        return "notification", typed
    return "delegation" if sidechain else "prompt", typed and _without_paste_tags(typed)


def _without_paste_tags(typed: str) -> str:
    has_a_paste = "<pasted_content " in typed and "</pasted_content" in typed
    return _PASTE_TAG.sub("", typed).strip("\n") if has_a_paste else typed


def _result(block: Json) -> ToolResult:
    content = block.get("content")
    if type(content) is list:
        content = _join([_text_of_part(part) for part in map(mapping, content)])
    text = _readable(content) or None
    failed = block.get("is_error") is True or (text is not None and "<tool_use_error>" in text)
    return ToolResult(storable(block.get("tool_use_id")), text, failed)


def _text_of_part(part: Json) -> str:
    """Return the text of one part of a result. A tool search returns references, whose text is the tool's name."""
    return string(part.get("tool_name" if part.get("type") == "tool_reference" else "text")) or ""


def _arguments(calls: list[Json]) -> list[str]:
    """Return the strings in the calls' inputs, so that search sees real line breaks and not their escapes."""
    strings = []
    stack: list[Any] = [call.get("input") for call in calls] if calls else []
    while stack:
        value = stack.pop()
        if type(value) is str:
            strings.append(value)
        elif type(value) is dict:
            stack += value.values()
        elif type(value) is list:
            stack += value
    return strings[::-1]


def _join(texts: list[str]) -> str | None:
    return _readable("\n".join(filter(None, texts))) or None


def _readable(value: object) -> str | None:
    """Return a string without colour codes. The search index would take the end of one as the start of a word."""
    text = storable(value)
    return text and without_codes(text)
