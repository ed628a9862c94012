"""`from_line` and the three entry types. A line is decoded once; an entry is a view of the result."""

import re
from dataclasses import dataclass
from typing import Any, ClassVar

import orjson

from tailer.transcript.fields import Json, flag, mapping, string

# Valid sequences are matched first, so that no match starts inside an escaped backslash or a whole pair.
_SURROGATE = re.compile(
    r"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}|[\ud800-\udfff]", re.IGNORECASE
)


class InvalidLine(ValueError):
    """The line is not valid JSON."""


def from_line(line: str | bytes) -> "UserEntry | AssistantEntry | OtherEntry":
    """Parse one line of a transcript. Only invalid JSON raises, with `InvalidLine`."""
    try:
        raw = orjson.loads(line)
    except orjson.JSONDecodeError:
        raw = _load_repaired(line)
    tag = raw.get("type") if type(raw) is dict else None
    if tag == "user":
        return UserEntry(raw)
    if tag == "assistant":
        return AssistantEntry(raw)
    return OtherEntry(raw)


def _load_repaired(line: str | bytes) -> Any:
    """Parse a line that orjson refused. It may have a byte order mark, or half an emoji where a string was cut."""
    try:
        text = (line if isinstance(line, str) else line.decode()).removeprefix("\ufeff")
        return orjson.loads(_SURROGATE.sub(lambda match: match[1] or "\ufffd", text))
    except ValueError as error:
        raise InvalidLine(str(error)) from None


@dataclass(slots=True)
class HistoryEntry:
    """The base class of all entries. `raw` is the decoded line."""

    raw: Any

    from_line = staticmethod(from_line)

    def field(self, key: str) -> Any:
        """Return a value that has no attribute of its own, by its key in the transcript."""
        return mapping(self.raw).get(key)

    def to_dict(self) -> Any:
        """Return the record as it was written, ready for `json.dumps`."""
        return dict(self.raw) if type(self.raw) is dict else self.raw

    @property
    def prompt_source(self) -> str | None:
        return string(self.field("promptSource"))

    @property
    def entrypoint(self) -> str | None:
        return string(self.field("entrypoint"))

    @property
    def is_meta(self) -> bool | None:
        return flag(self.field("isMeta"))

    @property
    def is_sidechain(self) -> bool | None:
        return flag(self.field("isSidechain"))

    @property
    def session_id(self) -> str | None:
        return string(self.field("sessionId"))

    @property
    def parent_uuid(self) -> str | None:
        return string(self.field("parentUuid"))


class _MessageEntry(HistoryEntry):
    __slots__ = ()
    _promoted: ClassVar[dict[str, type]] = {"type": str, "uuid": str, "timestamp": str, "message": dict}

    def field(self, key: str) -> Any:
        value = self.raw.get(key)
        return None if type(value) is self._promoted.get(key) else value

    @property
    def rest(self) -> Json:
        """The keys that have no attribute, and those whose value has the wrong type for it."""
        return {key: value for key, value in self.raw.items() if type(value) is not self._promoted.get(key)}

    @property
    def uuid(self) -> str | None:
        return string(self.raw.get("uuid"))

    @property
    def timestamp(self) -> str | None:
        return string(self.raw.get("timestamp"))

    @property
    def message(self) -> Json | None:
        message = self.raw.get("message")
        return message if type(message) is dict else None


class UserEntry(_MessageEntry):
    """A `user` record: a prompt, but more often a tool result or a command's output."""

    __slots__ = ()
    _promoted = _MessageEntry._promoted | {"cwd": str, "gitBranch": str}

    @property
    def cwd(self) -> str | None:
        return string(self.raw.get("cwd"))

    @property
    def git_branch(self) -> str | None:
        return string(self.raw.get("gitBranch"))


class AssistantEntry(_MessageEntry):
    """An `assistant` record: usually one content block of a response."""

    __slots__ = ()


class OtherEntry(HistoryEntry):
    """A record of any other type, or a JSON value that is not a record."""

    __slots__ = ()

    @property
    def type_tag(self) -> str:
        return string(self.field("type")) or ""
