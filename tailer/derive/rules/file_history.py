"""Decide what a file held after an edit, from all that a session shows about the file.

The text is known if the edit's own record has it, or if a checkpoint proves it. An earlier edit alone proves nothing,
because any program may have changed the file since.
"""

from codecs import BOM_UTF16_LE
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tailer.transcript.edits import Edit


class FileCopy(NamedTuple):
    """The file's bytes at one moment, from a checkpoint."""

    data: bytes

    @property
    def encoding(self) -> str:
        return encoding_of(self.data)

    @property
    def text(self) -> str:
        return self.data.decode(self.encoding, errors="replace")

    @property
    def text_with_lf(self) -> str:
        return _with_lf(self.text)


class PossibleChange(NamedTuple):
    """Something that may have changed the file in an unknown way, such as a shell command."""


Event = Edit | FileCopy | PossibleChange


def encoding_of(data: bytes) -> str:
    return "utf-16-le" if data.startswith(BOM_UTF16_LE) else "utf-8"  # Claude Code edits only these two.


def content_after(earlier: Sequence[Event], edit: Edit, later: Sequence[Event]) -> bytes | None:
    """Return the file's bytes as the edit left them, or None if they are not known. Events are in order of time."""
    text = edit.recorded_text()
    for rule in _from_checkpoint_before, _from_two_known_texts, _from_checkpoint_after:
        if text is None:
            text = rule(earlier, edit, later)
    return None if text is None else _as_saved(text, earlier, edit, later)


def _from_checkpoint_before(earlier: Sequence[Event], edit: Edit, later: Sequence[Event]) -> str | None:
    """Apply the edit to a checkpoint just before it, unless one just after it disagrees."""
    before, after = _if_copy(earlier[-1:]), _if_copy(later[:1])
    text = edit.applied_to(before.text_with_lf) if before else None
    was_rewound = after in earlier
    return text if not after or after.text_with_lf == text or was_rewound else None


def _from_two_known_texts(earlier: Sequence[Event], edit: Edit, later: Sequence[Event]) -> str | None:
    """Apply the edits since the last known text, if they and the later ones lead exactly to the next checkpoint."""
    known, events_since = _last_known_text(earlier)
    text = _replay(known, [*events_since, edit])
    for index, event in enumerate(later):
        if isinstance(event, FileCopy):
            return text if _replay(text, later[:index]) == event.text_with_lf else None
    return None


def _from_checkpoint_after(earlier: Sequence[Event], edit: Edit, later: Sequence[Event]) -> str | None:
    """Take a checkpoint just after the edit, if it shows the edit and no earlier text is known.

    With an earlier text, the rule above has failed. Something unseen has changed the file then, perhaps after the edit.
    """
    after = _if_copy(later[:1])
    known, _ = _last_known_text(earlier)
    return after.text_with_lf if after and known is None and edit.shows_in(after.text_with_lf) else None


def _if_copy(events: Iterable[Event]) -> FileCopy | None:
    """Return the first of the events if it is a copy."""
    first = next(iter(events), None)
    return first if isinstance(first, FileCopy) else None


def _last_known_text(events: Sequence[Event]) -> tuple[str | None, Sequence[Event]]:
    """Return the file's last known text, and the events after that."""
    for index, event in reversed(list(enumerate(events))):
        if isinstance(event, FileCopy):
            return event.text_with_lf, events[index + 1 :]
        if isinstance(event, Edit) and (text := event.recorded_text()) is not None:
            return _with_lf(text), events[index + 1 :]
    return None, events


def _replay(text: str | None, events: Sequence[Event]) -> str | None:
    """Apply the edits in turn. A Write gives None, since what follows it says nothing about the text before."""
    for event in events:
        if isinstance(event, Edit):
            text = event.applied_to(text)
    return text


def _as_saved(text: str, earlier: Sequence[Event], edit: Edit, later: Sequence[Event]) -> bytes | None:
    """Give the text its encoding and line endings. An edit keeps both, and records neither."""
    as_before = _saved_as_before(text, earlier, edit)
    following = _if_copy(event for event in later if event != PossibleChange())
    if not following or following.text_with_lf != _with_lf(text):
        return as_before
    if following is later[0] or as_before in (None, following.data):
        return following.data
    # The two disagree, so a command may have converted the file. It is not known whether before or after the edit.
    is_certain = edit.written is not None or _if_copy(earlier[-1:])
    return as_before if is_certain else None


def _saved_as_before(text: str, earlier: Sequence[Event], edit: Edit) -> bytes | None:
    """Save the text in the way that the file was last seen. Return None if that had mixed line endings."""
    copies = [event for event in earlier if isinstance(event, FileCopy)]
    encoding = copies[-1].encoding if copies and text.startswith("\ufeff") else "utf-8"
    before = _last_text_as_saved(earlier)
    if edit.written is not None or "\r\n" in text or "\r\n" not in before:
        return text.encode(encoding)
    has_mixed_endings = before.count("\r\n") != before.count("\n")
    return None if has_mixed_endings else text.replace("\n", "\r\n").encode(encoding)


def _last_text_as_saved(events: Sequence[Event]) -> str:
    for event in reversed(events):
        if isinstance(event, FileCopy):
            return event.text
        if isinstance(event, Edit) and event.written is not None:
            return event.written
    return ""


def _with_lf(text: str) -> str:
    return text.replace("\r\n", "\n")
