"""Keep an answer small enough for a model's context."""

import json
from collections.abc import Iterable, Mapping

MOST_ROWS = 200
LONGEST_ANSWER = 24_000  # Bytes of JSON, under the 25,000 tokens that Claude Code allows a result.
LONGEST_TEXT = 2_000  # Characters in one value.
LONGEST_PROMPT = 200  # In a list, such as of edits.
LONGEST_IN_SQL = 20_000  # The tool `sql` allows more, so that it can fetch what the other tools cut.
ROOM_FOR_THE_REST = 2_000  # Bytes for the parts of an answer that are not rows.


def first_rows(rows: Iterable[Mapping[str, object]], longest_text: int = LONGEST_TEXT) -> tuple[list[object], bool]:
    """Return as many rows as fit, with long values cut, and whether any rows were left out."""
    taken: list[object] = []
    room = LONGEST_ANSWER - ROOM_FOR_THE_REST
    for row in rows:
        short = shortened(row, longest_text) if taken else _made_to_fit(row, longest_text, room)
        room -= _size(short) + 1
        if room < 0 or len(taken) == MOST_ROWS:
            return taken, True
        taken.append(short)
    return taken, False


def first_characters(text: str) -> str:
    """Return as much of the text's start as fits in an answer."""
    page = text[:LONGEST_IN_SQL]
    while _size(page) > LONGEST_ANSWER - ROOM_FOR_THE_REST:
        page = page[: len(page) * 3 // 4]
    return page


def shortened(value: object, longest: int = LONGEST_TEXT) -> object:
    """Return the value with each long text in it cut."""
    if isinstance(value, str) and len(value) > longest:
        return f"{value[:longest]}… [{len(value) - longest:,} more characters]"
    if isinstance(value, dict):
        return {key: shortened(item, longest) for key, item in value.items()}
    if isinstance(value, list):
        return [shortened(item, longest) for item in value]
    return value


def encoded(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _made_to_fit(row: Mapping[str, object], longest: int, room: int) -> object:
    """Cut the row's texts until it fits. Each page needs at least one row, or paging would never get past this one."""
    while longest:
        short = shortened(row, longest)
        if _size(short) < room:
            return short
        longest //= 2
    return "(a row too large to show)"


def _size(value: object) -> int:
    return len(encoded(value).encode())
