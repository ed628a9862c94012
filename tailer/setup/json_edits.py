"""Add or remove one member of a JSON object, and leave every other character of the text as it is."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from tailer.errors import TailerError
from tailer.setup.text_file import line_end

_BETWEEN_VALUES = re.compile(r"[\s,:]*")


class _Member(NamedTuple):
    key: str
    start: int
    end: int


def parse(text: str, path: Path) -> dict[str, Any]:
    """Return the object. The other functions take only a text that this one accepts."""
    try:
        value = json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise TailerError(f"{path} is not valid JSON ({error})") from None
    if not isinstance(value, dict):
        raise TailerError(f"{path} is not a JSON object")
    return value


def member(key: str, value: object) -> str:
    return f"{json.dumps(key)}: {json.dumps(value)}"


def with_member(text: str, key: str, value: object) -> str:
    """Add it as the last member, laid out like the first."""
    text = without_member(text, key) if text.strip() else "{}\n"
    inside = text.index("{") + 1
    if not (members := _members(text)):
        return f"{text[:inside]}{line_end(text)}  {member(key, value)}{line_end(text)}{text[inside:].lstrip()}"
    indent, end = text[inside : members[0].start], members[-1].end
    return f"{text[:end]},{indent}{member(key, value)}{text[end:]}"


def without_member(text: str, key: str) -> str:
    members = _members(text)
    index = next((index for index, each in enumerate(members) if each.key == key), None)
    if index is None:
        return text
    if index:
        start, end = members[index - 1].end, members[index].end
    elif members[1:]:
        start, end = members[0].start, members[1].start
    else:
        start, end = text.index("{") + 1, text.rindex("}")
    return without_member(text[:start] + text[end:], key)  # JSON lets a key appear twice.


def _members(text: str) -> list[_Member]:
    def next_value(position: int) -> int:
        gap = _BETWEEN_VALUES.match(text, position)
        return gap.end() if gap else position

    decoder, members = json.JSONDecoder(), []
    start = next_value(text.index("{") + 1)
    while text[start] != "}":
        key, end = decoder.raw_decode(text, start)
        _, end = decoder.raw_decode(text, next_value(end))
        members.append(_Member(key, start, end))
        start = next_value(end)
    return members
