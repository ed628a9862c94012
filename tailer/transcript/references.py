"""Find what a transcript's bytes refer to, without parsing them. A field of a nested object counts too."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

LONGEST = 1024  # Bytes. A scan in pieces has to let them overlap by this much.

_SESSION_ID = re.compile(rb'"sessionId": ?"([^"]+)"')
_FIELD = re.compile(rb'"(uuid|messageUuid|sessionId|requestSessionId|slug)": ?"([^"]+)"')
_TEXT = rb'([^/"\\]{1,255})'  # A name, and perhaps the words after it.
_END_OF_NAME = re.compile(r"(?<=\S)(?!\.?[\w-])")
_IN_SESSION_FOLDER = re.compile(rb"/tool-results/" + _TEXT)
_BESIDE_PROJECTS = re.compile(rb"/(image-cache|uploads)/([\w-]+)/" + _TEXT)
_LONGEST_SESSION_ID = 100


class Pointer(NamedTuple):
    """The end of the path of a saved output, an image or an upload. A fork points into its parent's folders."""

    session_id: str
    folder: str
    name: str  # Of the file, or of a folder that holds it.


@dataclass
class References:
    uuids: set[str] = field(default_factory=set)  # Of the records, and of those that they copy.
    session_ids: set[str] = field(default_factory=set)  # In the same way.
    slugs: set[str] = field(default_factory=set)
    pointers: set[Pointer] = field(default_factory=set)

    def add(self, data: bytes) -> None:
        values_of = {
            b"uuid": self.uuids,
            b"messageUuid": self.uuids,
            b"sessionId": self.session_ids,
            b"requestSessionId": self.session_ids,
            b"slug": self.slugs,
        }
        for name, value in set(_FIELD.findall(data)):
            values_of[name].add(value.decode(errors="replace"))
        self.pointers |= pointers_in(data)


def session_ids_in(data: bytes) -> list[str]:
    return [value.decode(errors="replace") for value in _SESSION_ID.findall(data)]


def pointers_in(data: bytes) -> set[Pointer]:
    """Return each possible pointer. A name can have spaces, so any word in a sentence may be its last."""
    return {
        pointer._replace(name=pointer.name[: end.start()])
        for pointer in _with_text_after(data)
        for end in _END_OF_NAME.finditer(pointer.name)
    }


def pointer_to(path: bytes) -> Pointer | None:
    """Return the pointer that leads to a file, or None if the file is of another kind."""
    return min(_with_text_after(b"/" + path), default=None)


def _with_text_after(data: bytes) -> set[Pointer]:
    data = data.replace(b"\\\\", b"/")  # JSON writes the Windows separator as two backslashes.
    found = {(session_id, folder, text) for folder, session_id, text in _BESIDE_PROJECTS.findall(data)}
    for match in _IN_SESSION_FOLDER.finditer(data):
        before = data[max(0, match.start() - _LONGEST_SESSION_ID) : match.start()]
        found.add((before.rpartition(b"/")[2], b"tool-results", match[1]))
    return {Pointer(*(part.decode(errors="replace") for part in parts)) for parts in found}
