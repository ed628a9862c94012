"""Decide what a file held after an edit, from all that a session shows about the file. Nothing is guessed.

The text is known if the edit's own record has it, or if a checkpoint proves it. An earlier edit alone proves nothing,
because any program may have changed the file since.
"""

from codecs import BOM_UTF16_LE
from collections.abc import Sequence
from typing import NamedTuple

from tailer.transcript.edits import Edit


class Copy(NamedTuple):
    """The file's bytes at one moment, from a checkpoint."""

    data: bytes

    @property
    def encoding(self) -> str:
        return "utf-16-le" if self.data.startswith(BOM_UTF16_LE) else "utf-8"  # Claude Code edits only these two.

    @property
    def text(self) -> str:
        return self.data.decode(self.encoding, errors="replace")

    @property
    def text_with_lf(self) -> str:
        return _with_lf(self.text)


class PossibleChange(NamedTuple):
    """Something that may have changed the file in an unknown way, such as a shell command."""


Event = Edit | Copy | PossibleChange


def content_after(earlier: Sequence[Event], edit: Edit, later: Sequence[Event]) -> bytes | None:
    """Return the file's bytes as the edit left them, or None if they are not known. Events are in order of time."""
    text = edit.recorded_text()
    if text is None:
        text = _text_from_checkpoints(earlier, edit, later)
    if text is None:
        return None
    # The next checkpoint shows best how the text was saved, unless something may have converted the file before it.
    saved = _as_saved(text, edit, earlier)
    following = next((event for event in later if not isinstance(event, PossibleChange)), None)
    if isinstance(following, Copy) and following.text_with_lf == _with_lf(text):
        return following.data if following is later[0] or saved is None else saved
    return saved


def _text_from_checkpoints(earlier: Sequence[Event], edit: Edit, later: Sequence[Event]) -> str | None:
    known, events_since = _last_known_text(earlier)
    replayed = _replay(known, [*events_since, edit])
    if earlier and isinstance(earlier[-1], Copy):
        return replayed
    # If all edits between two known states lead from one exactly to the other, nothing else changed the file.
    for index, event in enumerate(later):
        if isinstance(event, Copy):
            if _replay(replayed, later[:index]) == event.text_with_lf:
                return replayed
            break
    # Where the edits should explain the next checkpoint and do not, a person has changed the file in between.
    should_explain = known is not None and not any(isinstance(event, PossibleChange) for event in events_since)
    if later and isinstance(later[0], Copy) and not should_explain and edit.may_have_left(later[0].text_with_lf):
        return later[0].text_with_lf
    return None


def _last_known_text(events: Sequence[Event]) -> tuple[str | None, Sequence[Event]]:
    """Return the file's last known text, and the events after that."""
    for index, event in reversed(list(enumerate(events))):
        if isinstance(event, Copy):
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


def _as_saved(text: str, edit: Edit, earlier: Sequence[Event]) -> bytes | None:
    """Give the text the encoding and line endings that the file last had. An edit keeps both, and records neither."""
    copies = [event for event in earlier if isinstance(event, Copy)]
    encoding = copies[-1].encoding if copies and text.startswith("\ufeff") else "utf-8"
    if edit.written is not None or "\r\n" in text:
        return text.encode(encoding)
    before = _last_text_as_saved(earlier)
    if "\r\n" not in before:
        return text.encode(encoding)
    has_mixed_endings = before.count("\r\n") != before.count("\n")
    return None if has_mixed_endings else text.replace("\n", "\r\n").encode(encoding)


def _last_text_as_saved(events: Sequence[Event]) -> str:
    for event in reversed(events):
        if isinstance(event, Copy):
            return event.text
        if isinstance(event, Edit) and event.written is not None:
            return event.written
    return ""


def _with_lf(text: str) -> str:
    return text.replace("\r\n", "\n")
