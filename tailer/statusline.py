"""Print Claude Code's status line.

It is drawn several times a second, so it prints what it has and never waits or fails. Most of its time goes into
imports, and a test keeps the heavy ones out.
"""

import json
import os
import select
import sqlite3
import sys
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from typing import NamedTuple

from tailer import config
from tailer.display import formatting, text
from tailer.reports import ResultRow, usage
from tailer.reports.age import data_age
from tailer.reports.context import current_context
from tailer.reports.filters import Filters
from tailer.reports.now import open_window, spent_today
from tailer.store.connection import limit_time, open_read_only, snapshot
from tailer.store.format import FORMAT, format_of
from tailer.transcript.fields import Json, mapping, number, storable

QUERY_SECONDS = 0.25
INPUT_SECONDS = 0.5  # A caller may leave stdin open. Claude Code writes its input before we start.
LONGEST_INPUT = 2**20
LONGEST_MODEL = 30


class _Figures(NamedTuple):
    """What was read from the database. A field is None if it is not available."""

    session: ResultRow | None = None
    today: ResultRow | None = None
    window: ResultRow | None = None
    as_of: str | None = None


def print_status_line(config_file: str | None, db: str | None) -> None:
    line = _status_line(_read_input(), config_file, db)
    with suppress(BrokenPipeError):  # Claude Code has begun the next redraw.
        os.write(1, f"{line}\n".encode())  # It reads UTF-8, whatever the locale.


def _read_input() -> Json:
    """Return the JSON object on stdin, or an empty one if none arrives in time."""
    data, deadline = b"", time.monotonic() + INPUT_SECONDS
    with suppress(OSError, AttributeError):  # There may be no stdin at all.
        stdin = sys.stdin.fileno()
        while len(data) < LONGEST_INPUT and select.select([stdin], [], [], max(0, deadline - time.monotonic()))[0]:
            if not (piece := os.read(stdin, LONGEST_INPUT)):
                break
            data += piece
            with suppress(ValueError, RecursionError):
                return mapping(json.loads(data.decode("utf-8-sig", errors="replace")))
    return {}


def _status_line(client: Json, config_file: str | None, db: str | None) -> str:
    """Build the line. `client` is Claude Code's input. In a narrow terminal, the last parts are dropped."""
    now = datetime.now(UTC)
    session_id = text.sanitize(storable(client.get("session_id")) or "")  # SQLite refuses half a surrogate pair.
    figures = _look_up(session_id, config_file, db, now)
    parts = [
        _model(client, figures),
        _context(client, figures),
        _session_cost(client, figures),
        figures.today and f"{formatting.cost_of(figures.today)} today",
        _limit(client, "five_hour", "5h", now, counts_down=True) or _our_window(figures.window),
        figures.as_of,
        _limit(client, "seven_day", "7d", now, counts_down=False),
    ]
    shown = [text.one_line(part) for part in parts if part] or ["tailer: no data yet"]
    while len(shown) > 1 and text.width(text.dotted(*shown)) > text.terminal_width():
        shown.pop()
    return text.dotted(*shown)


def _look_up(session_id: str, config_file: str | None, path: str | None, now: datetime) -> _Figures:
    try:
        settings = config.load(config_file, path)
        if not settings.db.is_file():
            return _Figures()
        with closing(open_read_only(settings.db, timeout=0)) as db, snapshot(db):
            if format_of(db) != FORMAT:  # A report would read it through a copy, which takes too long here.
                return _Figures()
            db.row_factory = sqlite3.Row
            limit_time(db, QUERY_SECONDS)
            session = None
            if session_id:
                session = usage.spent(db, Filters(session_id=session_id)) | current_context(db, session_id)
            today, window = spent_today(db, now), open_window(db, now)
        age = data_age(settings.db)
        return _Figures(session, today, window, None if age.has_daemon else formatting.as_of(age.caught_up_at))
    except Exception:  # This line has no room for an error. Any report will say what is wrong.
        return _Figures()


def _model(client: Json, figures: _Figures) -> str:
    ours = figures.session["model"] if figures.session else None
    name = storable(mapping(client.get("model")).get("display_name")) or formatting.model_name(ours)
    return text.clip(text.one_line(name), LONGEST_MODEL)


def _context(client: Json, figures: _Figures) -> str | None:
    window = mapping(client.get("context_window"))
    percentage = number(window.get("used_percentage"))
    if percentage is not None:
        return f"{percentage:.0f}% context"
    if window.get("total_input_tokens") == 0:  # After a rewind, the transcript says nothing until the next prompt.
        return None
    tokens = figures.session and figures.session["context_tokens"]
    return f"{formatting.tokens(tokens)} context" if tokens else None


def _session_cost(client: Json, figures: _Figures) -> str | None:
    """Format the session's cost as the reports give it. Until it has a priced request, use the client's figure."""
    if figures.session and figures.session["cost_usd"]:
        return f"{formatting.cost_of(figures.session)} session"
    cost = number(mapping(client.get("cost")).get("total_cost_usd"))
    return None if cost is None else f"{formatting.dollars(cost)} session"


def _limit(client: Json, name: str, label: str, now: datetime, *, counts_down: bool) -> str | None:
    """Format one of the client's rate limits. Only subscribers get these, and one that has since reset is not shown."""
    limit = mapping(mapping(client.get("rate_limits")).get(name))
    percentage, resets_at = number(limit.get("used_percentage")), number(limit.get("resets_at"))
    if percentage is None or (resets_at is not None and resets_at <= now.timestamp()):
        return None
    if resets_at is None or not counts_down:
        return f"{label} {percentage:.0f}%"
    return f"{label} {percentage:.0f}%, {formatting.duration(resets_at - now.timestamp())} left"


def _our_window(window: ResultRow | None) -> str | None:
    return f"5h {formatting.cost_of(window)}, {formatting.duration(window['seconds_left'])} left" if window else None
