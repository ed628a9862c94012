"""What a record says: its readable text, its tool blocks, and what kind of thing it is."""

import re
from collections.abc import Iterable, Iterator

from tailer.transcript.fields import Json, mapping, storable

# Claude Code writes much that no person typed as `user` lines, and marks it only by how it begins.
_OPENINGS = re.compile(
    r"""\s*(?:
        (?P<command><command-(?:name|message|args)>)
      | (?P<command_output><local-command-)
      | (?P<shell_input><bash-input>)
      | (?P<shell_output><bash-std(?:out|err)>)
      | (?P<interrupt>\[Request\ interrupted\ by\ user)
      | (?P<notification><(?:(?:task|bash|agent)-notification|teammate-message)\b)
      | (?P<meta><user-(?:memory-input|prompt-submit-hook)>)
    )""",
    re.VERBOSE,
)
_LEADING_CONTEXT = re.compile(r"\A(?:\s*<(ide_\w+|system-reminder)>.*?</\1>\s*)+", re.DOTALL)
_TEXT_KEYS = {"system": "content", "summary": "summary", "custom-title": "customTitle", "ai-title": "aiTitle"}
_ERROR_MARK = "<tool_use_error>"


def describe(record: Json, record_type: str | None, *, sidechain: bool) -> tuple[str, str | None]:
    """A record's kind and its text."""
    if record_type == "progress":
        return "progress", None
    if record_type == "assistant":
        return _describe_reply(record)
    if record_type == "user":
        if results := tool_blocks(record, "tool_result"):
            said = blocks(mapping(record.get("message")).get("content"))
            return "tool_result", _join([*map(result_text, results), *_texts(said)])
        return _describe_input(record, mapping(record.get("message")).get("content"), sidechain)
    if record_type == "attachment":
        queued = mapping(record.get("attachment"))
        if queued.get("type") != "queued_command":
            return "attachment", None
        kind, text = _describe_input(queued, queued.get("prompt"), sidechain)
        return "notification" if kind == "prompt" and queued.get("commandMode") != "prompt" else kind, text
    text = storable(record.get(_TEXT_KEYS[record_type])) if record_type in _TEXT_KEYS else None
    if record_type != "system":
        return "other", text
    if record.get("subtype") in ("compact_boundary", "microcompact_boundary"):
        return "compaction", text
    return "api_error" if record.get("subtype") in ("error", "api_error") else "system", text


def _describe_reply(record: Json) -> tuple[str, str | None]:
    content = blocks(mapping(record.get("message")).get("content"))
    said = _texts(content)
    thoughts = [block.get("thinking") for block in content if block.get("type") == "thinking"]
    calls = tool_blocks(record, "tool_use")
    if record.get("isApiErrorMessage") is True:
        kind = "api_error"
    else:
        kind = "reply" if said else "tool_call" if calls else "thinking" if thoughts else "reply"
    return kind, _join([*thoughts, *said, *(text for call in calls for text in _leaves(call.get("input")))])


def _describe_input(record: Json, content: object, sidechain: bool) -> tuple[str, str | None]:
    parts = blocks(content)
    texts = _texts(parts)
    if record.get("isCompactSummary") is True:
        return "compact_summary", _join(texts)
    if record.get("isMeta") is True:
        return "meta", _join(texts)
    typed = _join(_LEADING_CONTEXT.sub("", text) for text in texts)
    if not typed and all(part.get("type") == "text" for part in parts):
        return "meta", _join(texts)
    if opening := _OPENINGS.match(typed or ""):
        return str(opening.lastgroup), typed
    if mapping(record.get("origin")).get("kind", "human") != "human" or record.get("promptSource") == "system":
        return "notification", typed
    return "delegation" if sidechain else "prompt", typed


def blocks(content: object) -> list[Json]:
    """Content as a list of blocks, whether it was written as one or as a string."""
    if type(content) is list:
        return [block for block in content if type(block) is dict]
    return [{"type": "text", "text": content}] if type(content) is str else []


def tool_blocks(record: Json, block_type: str) -> list[Json]:
    """A record's `tool_use` or `tool_result` blocks. Old records have one at the top level."""
    content = blocks(mapping(record.get("message")).get("content"))
    found = [block for block in content if block.get("type") == block_type]
    old = record.get(block_type)
    return [old] if not found and type(old) is dict else found


def result_text(block: Json) -> str | None:
    return _join(_texts(blocks(block.get("content"))))


def is_failure(result: Json) -> bool:
    if result.get("is_error") is True:
        return True
    return any(_ERROR_MARK in text for text in _texts(blocks(result.get("content"))))


def has_error(record: Json) -> bool:
    return (
        mapping(record.get("toolUseResult")).get("is_error") is True
        or ("tool_result" in record and is_failure(mapping(record["tool_result"])))
        or any(map(is_failure, tool_blocks(record, "tool_result")))
    )


def _texts(content: list[Json]) -> list[str]:
    return [text for block in content if block.get("type") == "text" and type(text := block.get("text")) is str]


def _leaves(value: object) -> Iterator[str]:
    """The strings in a tool's input, so that search sees real line breaks and not their escapes."""
    stack = [value]
    while stack:
        value = stack.pop()
        if type(value) is str:
            yield value
        elif type(value) is dict:
            stack.extend(reversed(value.values()))
        elif type(value) is list:
            stack.extend(reversed(value))


def _join(texts: Iterable[object]) -> str | None:
    return storable("\n".join([text for text in texts if text and type(text) is str])) or None
