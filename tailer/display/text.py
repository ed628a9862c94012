"""Make untrusted text safe for a terminal, measure it, and spell numbers."""

import json
import re
import shutil
import textwrap
import time
import unicodedata
from collections.abc import Mapping
from datetime import datetime
from functools import cache
from typing import Any

NARROWEST = 30  # Columns.
WORD_LINES = 50  # A word that fills this many lines is cut up before it is wrapped.

_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA_STARTS = ("=", "+", "-", "@")


def inert(text: str) -> str:
    """The text without anything that a terminal would obey. Tabs and newlines stay."""
    return _CONTROLS.sub("\ufffd", _COLOURS.sub("", text).replace("\r\n", "\n"))


def inert_cell(text: str) -> str:
    """Nor anything that a spreadsheet would."""
    cell = inert(text)
    return f"'{cell}" if cell.startswith("\t") or cell.lstrip().startswith(_FORMULA_STARTS) else cell


def of_value(value: object) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def one_line(text: str) -> str:
    return text if text.isprintable() else " ".join(inert(text).split())


def width(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_cells, text))


def terminal_width() -> int:
    return max(NARROWEST, shutil.get_terminal_size((80, 24)).columns)


def clip(text: str, room: int, *, keep_end: bool = False) -> str:
    if len(text) <= room and width(text) <= room:
        return text
    kept = (text[::-1] if keep_end else text)[: max(0, room - 1)]
    while kept and width(kept) >= room:
        kept = kept[:-1]
    return "…" + kept[::-1] if keep_end else kept + "…"


def wrap(line: str, room: int) -> list[str]:
    """textwrap counts characters, so each wide one gets a filler. A break before the filler costs one cell."""
    filled = line if line.isascii() else "".join(each + "\0" * (_cells(each) - 1) for each in line)
    if filled != line:
        room -= 1
    # textwrap copies the rest of a word for each line that it cuts off, so a huge word is cut into pieces first.
    in_pieces = re.sub(rf"(?<!\S)\S{{{WORD_LINES * room},}}", lambda word: _spaced_out(word[0], room), filled)
    return [part.replace("\0", "") for part in textwrap.wrap(in_pieces, room, break_on_hyphens=False)]


def masked(secret: str) -> str:
    """Enough to tell one key from another. A fifth of it at most."""
    shown = min(4, len(secret) // 10)
    return f"{secret[:shown]}…{secret[len(secret) - shown :]}, {counted(len(secret), 'character')}"


def compact(number: float, units: str = "kMGT", suffix: str = "") -> str:
    """Three or four figures: 999, 12.3k, 153.3M."""
    for unit in ("", *units):
        if number < 999.95 or unit == units[-1]:
            break
        number /= 1000
    return f"{number:.{1 if unit else 0}f}{' ' if suffix else ''}{unit}{suffix}"


def size(number: int) -> str:
    return compact(number, suffix="B")


def tokens(number: int) -> str:
    return compact(number, "kMB")


def dollars(cost: float | None, unpriced: int = 0) -> str:
    """A `+` marks a sum that leaves out unpriced requests."""
    return "?" if cost is None else f"${cost:,.2f}{'+' if unpriced else ''}"


def duration(seconds: float) -> str:
    """In its two largest units, and no finer than it needs to be: 40s, 12m, 3h 05m, 9d 4h."""
    seconds = max(0, int(seconds))
    minutes = seconds // 60
    hours = minutes // 60
    if hours >= 24:
        return f"{hours // 24}d {hours % 24}h"
    if hours:
        return f"{hours}h {minutes % 60:02}m"
    return f"{minutes}m" if minutes else f"{seconds}s"


def milliseconds(count: float) -> str:
    if count < 1000:
        return f"{count:.0f} ms"
    return f"{count / 1000:.1f} s" if count < 60_000 else duration(count / 1000)


def ago(timestamp: str) -> str:
    return f"{duration(time.time() - datetime.fromisoformat(timestamp).timestamp())} ago"


def dotted(*parts: str | None) -> str:
    return " · ".join(filter(None, parts))


def cost_of(row: Mapping[str, Any]) -> str:
    return dollars(row["cost_usd"], row["unpriced_requests"])


def model_name(model: str | None) -> str:
    return (model or "").removeprefix("claude-")


def number(count: float) -> str:
    return f"{count:,.0f}"


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def times(number: int) -> str:
    return "once" if number == 1 else f"{number:,} times"


def local_time(timestamp: str | None, pattern: str = "%Y-%m-%d %H:%M") -> str:
    try:
        return datetime.fromisoformat(timestamp or "").astimezone().strftime(pattern)
    except (ValueError, OverflowError):
        return ""


def _spaced_out(word: str, room: int) -> str:
    """Each gap is as wide as a line, so that it becomes a line break and never shows."""
    length = WORD_LINES * room
    return (" " * room).join(word[start : start + length] for start in range(0, len(word), length))


@cache
def _cells(character: str) -> int:
    return 0 if unicodedata.combining(character) else 2 if unicodedata.east_asian_width(character) in "WF" else 1
