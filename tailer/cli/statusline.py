"""Print Claude Code's status line.

It is drawn several times a second, so it prints what it has and never waits or fails. Most of its time goes into
imports, and a test keeps the heavy ones out.
"""

import json
import os
import sqlite3
import sys
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from tailer import config
from tailer.derive.pricing.tally import LONG_CACHE_SECONDS, SHORT_CACHE_SECONDS
from tailer.display import formatting, text
from tailer.reports.age import data_age, unfinished
from tailer.reports.filters import Filters
from tailer.reports.live.states import waiting_projects
from tailer.reports.sessions.context import Context, cache_write_cost, current_context
from tailer.reports.usage import totals
from tailer.reports.usage.accounts import uses_a_key
from tailer.reports.usage.rows import Sums, Window
from tailer.reports.usage.spending import open_window, spent_today
from tailer.sources import quota_file
from tailer.sources.layout import printable
from tailer.sources.projects import last_part
from tailer.store import side_files
from tailer.store.connection import limit_time, open_read_only, snapshot
from tailer.store.format import FORMAT, format_of
from tailer.system import native
from tailer.system.times import milliseconds, utc_text
from tailer.transcript import quota
from tailer.transcript.fields import Json, mapping, number, storable
from tailer.transcript.quota import QuotaReading

QUERY_SECONDS = 0.25
INPUT_SECONDS = 0.5  # A caller may leave stdin open. Claude Code writes its input before we start.
LONGEST_INPUT = 2**20
MARGIN = 4  # The columns that Claude Code keeps free around the line.
LONGEST_NAME = 30  # Of a model or a project.


class _Figures(NamedTuple):
    """What was read from the database. A field is None if it is not available."""

    session: Sums | None = None
    context: Context = Context()
    today: Sums | None = None
    window: Window | None = None
    age: str | None = None
    waiting: tuple[str | None, ...] = ()  # The project of each other session that waits.
    recache_usd: float | None = None


class _Cache(NamedTuple):
    """What Claude Code says about the session's prompt cache."""

    is_warm: bool
    expires_at: float | None  # Seconds since the epoch.
    lifetime: int  # Seconds.
    tokens: float | None  # How many are written again after it has expired.


def print_status_line(config_file: str | None, db: str | None) -> None:
    line = _status_line(_read_input(), config_file, db)
    with suppress(OSError):  # Claude Code has begun the next redraw.
        os.write(1, f"{line}\n".encode())  # It reads UTF-8, whatever the locale.


def _read_input() -> Json:
    """Return the JSON object on stdin, or an empty one if none arrives in time."""
    data, deadline = b"", time.monotonic() + INPUT_SECONDS
    with suppress(OSError, AttributeError):  # There may be no stdin at all.
        stdin = sys.stdin.fileno()
        while len(data) < LONGEST_INPUT and native.wait_for_input(stdin, max(0, deadline - time.monotonic())):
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
    limits = {reading.name: reading for reading in quota.in_status_input(client, now, _account())}
    cache = _cache_in(client)
    figures, path = _Figures(), None
    with suppress(Exception):  # This line has no room for the details of an error. Any report will give them.
        path = config.load(config_file, db).db
        _keep_limits(path, list(limits.values()), cache)
        figures = _look_up(path, session_id, cache, now, with_window=quota.FIVE_HOUR not in limits)
    parts = [
        _others_waiting(figures),
        _model(client, figures),
        _context(client, figures),
        _session_cost(client, figures),
        f"{formatting.cost_of(figures.today)} today" if figures.today else None,
        _limit(limits.get(quota.FIVE_HOUR), "5h", now, counts_down=True) or _our_window(figures.window),
        figures.age,
        _limit(limits.get(quota.SEVEN_DAY), "7d", now, counts_down=False),
        None if path else "tailer: bad config file",
        _cache_expiry(cache, figures, now),
    ]
    shown = [text.one_line(part) for part in parts if part] or ["tailer: no data yet"]
    while len(shown) > 1 and text.width(text.dotted(*shown)) > text.terminal_width() - MARGIN:
        shown.pop()
    return text.dotted(*shown)


def _account() -> str:
    """Return the config folder of the client that runs this. Each folder has its own login."""
    return printable(os.path.realpath(os.path.expanduser(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude")))


def _cache_in(client: Json) -> _Cache:
    cache = mapping(client.get("prompt_cache"))
    return _Cache(
        is_warm=cache.get("warm") is not False,
        expires_at=number(cache.get("expires_at")),
        lifetime=LONG_CACHE_SECONDS if cache.get("ttl") == "1h" else SHORT_CACHE_SECONDS,
        tokens=number(cache.get("recache_tokens_if_cold")),
    )


def _keep_limits(path: Path, readings: list[QuotaReading], cache: _Cache) -> None:
    if readings:
        requested_at = utc_text(1000 * (cache.expires_at - cache.lifetime)) if cache.expires_at else None
        with suppress(OSError):  # A database in a read-only folder can still be read.
            quota_file.append_changes(side_files.path_of(path, side_files.QUOTA), readings, requested_at)


def _look_up(path: Path, session_id: str, cache: _Cache, now: datetime, *, with_window: bool) -> _Figures:
    if not path.is_file():
        return _Figures()
    with closing(open_read_only(path, timeout=0)) as db, snapshot(db):
        if format_of(db) != FORMAT:
            return _Figures()
        db.row_factory = sqlite3.Row
        limit_time(db, QUERY_SECONDS)
        session = recache_usd = None
        context = Context()
        if session_id:
            session, context = totals.spent(db, Filters(session_id=session_id)), current_context(db, session_id)
        if cache.tokens:
            for_an_hour = cache.lifetime == LONG_CACHE_SECONDS
            recache_usd = cache_write_cost(db, session_id, cache.tokens, for_an_hour=for_an_hour)
        today = spent_today(db, now)
        window = open_window(db, now) if with_window and not uses_a_key(db, session_id) else None
        waiting = waiting_projects(db, except_session=session_id)
        return _Figures(session, context, today, window, _age(db, path), waiting, recache_usd)


def _age(db: sqlite3.Connection, path: Path) -> str | None:
    backfill, imports = unfinished(db)
    if backfill:
        return f"complete back to {formatting.local_time(backfill.complete_since)}"
    if imports:
        return "import not finished"
    age = data_age(path)
    return None if age.has_daemon else formatting.as_of(age.caught_up_at)


def _others_waiting(figures: _Figures) -> str | None:
    if len(figures.waiting) != 1:
        return f"{len(figures.waiting)} other sessions are waiting" if figures.waiting else None
    project = text.clip(text.one_line(last_part(figures.waiting[0] or "")), LONGEST_NAME)
    return f"{project or 'another session'} is waiting"


def _model(client: Json, figures: _Figures) -> str:
    name = storable(mapping(client.get("model")).get("display_name")) or formatting.model_name(figures.context.model)
    return text.clip(text.one_line(name), LONGEST_NAME)


def _context(client: Json, figures: _Figures) -> str | None:
    window = mapping(client.get("context_window"))
    percentage = number(window.get("used_percentage"))
    if percentage is not None:
        return f"{percentage:.0f}% context"
    if window.get("total_input_tokens") == 0:  # After a rewind, the transcript says nothing until the next prompt.
        return None
    tokens = figures.context.tokens
    return f"{formatting.tokens(tokens)} context" if tokens else None


def _session_cost(client: Json, figures: _Figures) -> str | None:
    """Format the session's cost as the reports give it, or as the client does if that is more.

    The client knows of unlogged usage before it writes a snapshot, and may know a price that we lack.
    """
    ours = figures.session and figures.session["total_cost_usd"]
    theirs = number(mapping(client.get("cost")).get("total_cost_usd"))
    if figures.session and ours and ours >= (theirs or 0):
        return f"{formatting.cost_of(figures.session)} session"
    return None if theirs is None else f"{formatting.dollars(theirs)} session"


def _limit(reading: QuotaReading | None, label: str, now: datetime, *, counts_down: bool) -> str | None:
    """Format one of the account's limits. Only subscribers get these."""
    if not reading:
        return None
    used, reset_ms = f"{label} {reading.used_percentage:.0f}%", milliseconds(reading.resets_at)
    if reset_ms is None or not counts_down:
        return used
    return f"{used}, {formatting.duration(reset_ms / 1000 - now.timestamp())} left"


def _cache_expiry(cache: _Cache, figures: _Figures, now: datetime) -> str | None:
    """Say when the prompt cache goes cold, and what the next request will then cost to fill it."""
    if cache.expires_at is None and (cache.is_warm or not cache.tokens):
        return None
    seconds_left = (cache.expires_at or 0) - now.timestamp()
    when = f"cache cold in {formatting.duration(seconds_left)}" if cache.is_warm and seconds_left > 0 else "cache cold"
    return when if figures.recache_usd is None else f"{when}, {formatting.dollars(figures.recache_usd)} to refill"


def _our_window(window: Window | None) -> str | None:
    return f"5h {formatting.cost_of(window)}, {formatting.duration(window['seconds_left'])} left" if window else None
