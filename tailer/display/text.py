"""Make untrusted text safe for a terminal, and make it fit."""

import json
import re
import shutil
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache

from tailer.system.terminal_codes import without_codes

NARROWEST = 30  # Columns.
WORD_LINES = 50  # A word that fills this many lines is cut up before it is wrapped.

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA_STARTS = ("=", "+", "-", "@")


def sanitize(text: str) -> str:
    """Remove all that a terminal would treat as a command. Tabs and newlines stay."""
    return _CONTROLS.sub("\ufffd", without_codes(text).replace("\r\n", "\n"))


def sanitize_cell(text: str) -> str:
    """Sanitize a CSV cell, and keep a spreadsheet from treating it as a formula."""
    cell = sanitize(text)
    return f"'{cell}" if cell.startswith("\t") or cell.lstrip().startswith(_FORMULA_STARTS) else cell


def for_markdown(line: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&~|#]", r"\\\g<0>", line)


def of_value(value: object) -> str:
    """Return text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def one_line(text: str) -> str:
    return text if text.isprintable() else " ".join(sanitize(text).split())


def width(text: str) -> int:
    """Return how many terminal columns the text takes."""
    return len(text) if text.isascii() else sum(map(_columns, text))


def terminal_width() -> int:
    return max(NARROWEST, shutil.get_terminal_size((80, 24)).columns)


def clip(text: str, room: int, *, keep_end: bool = False) -> str:
    """Cut the text to `room` columns, and mark the cut with "…"."""
    if len(text) <= room and width(text) <= room:
        return text
    kept = (text[::-1] if keep_end else text)[: max(0, room - 1)]
    while kept and width(kept) >= room:
        kept = kept[:-1]
    return "…" + kept[::-1] if keep_end else kept + "…"


def wrap(line: str, room: int) -> list[str]:
    """Wrap a line to `room` columns.

    textwrap counts characters, so a filler is put after each wide character. A line can break before the filler, so one
    column is kept free.
    """
    filled = line if line.isascii() else "".join(each + "\0" * (_columns(each) - 1) for each in line)
    if filled != line:
        room -= 1
    # textwrap copies the rest of a word for each line that it cuts off, so a huge word is cut into pieces first.
    in_pieces = re.sub(rf"(?<!\S)\S{{{WORD_LINES * room},}}", lambda word: _spaced_out(word[0], room), filled)
    return [part.replace("\0", "") for part in textwrap.wrap(in_pieces, room, break_on_hyphens=False)]


def dotted(*parts: str | None) -> str:
    """Join the parts that are not empty with a dot between them."""
    return " · ".join(filter(None, parts))


def split_at(text: str, spans: Iterable[tuple[int, int]]) -> Iterator[tuple[str, bool]]:
    """Yield the text in pieces, each with whether it is one of the spans."""
    done = 0
    for start, stop in spans:
        yield text[done:start], False
        yield text[start:stop], True
        done = stop
    yield text[done:], False


def _spaced_out(word: str, room: int) -> str:
    """Cut a word into pieces. Each gap is as wide as a line, so it becomes a line break and never shows."""
    length = WORD_LINES * room
    return (" " * room).join(word[start : start + length] for start in range(0, len(word), length))


@cache
def _columns(character: str) -> int:
    return 0 if unicodedata.combining(character) else 2 if unicodedata.east_asian_width(character) in "WF" else 1
