"""How `tailer now` looks."""

from collections.abc import Iterator

from tailer.cli.output import fitted, style, terminal_width
from tailer.cli.pages import left_out
from tailer.display import text, wording
from tailer.reports import Record, windows
from tailer.reports.sessions import ACTIVE_FOR
from tailer.transcript.projects import last_part

LONGEST_GAUGE = 30


def lines(overview: Record) -> Iterator[str]:
    today = overview["today"]
    yield from _window(overview["window"])
    yield _labelled("Today", wording.spent(today))
    yield from left_out(today)
    for session in overview["sessions"]:
        yield from _session(session)
    if not overview["sessions"]:
        yield ""
        yield f"No session was active in the last {text.duration(ACTIVE_FOR.total_seconds())}."


def _window(window: Record | None) -> Iterator[str]:
    if not window:
        yield _labelled("Window", "none is open; the next request opens one")
        return
    start, end = (text.local_time(window[key], "%H:%M") for key in ("started_at", "ends_at"))
    length = min(LONGEST_GAUGE, terminal_width() // 4)
    left = round(length * 1000 * window["seconds_left"] / windows.LENGTH)
    gauge = "█" * (length - left) + "░" * left
    yield _labelled("Window", f"{start} {gauge} {end}  {text.duration(window['seconds_left'])} left")
    rate, projected = text.dollars(window["usd_per_hour"]), text.dollars(window["projected_usd"])
    yield _labelled("", text.dotted(wording.spent(window), f"{rate} an hour", f"{projected} by {end} at that rate"))


def _session(session: Record) -> Iterator[str]:
    context = session["context_tokens"] and f"{text.tokens(session['context_tokens'])} context"
    model = text.model_name(session["model"])
    yield ""
    yield fitted(f"● {text.dotted(session['session_id'][:8], session['title'])}", bold=True)
    yield fitted(f"  {text.dotted(last_part(session['project'] or ''), model, context, text.cost_of(session))}")
    yield fitted(f"  {text.dotted(text.ago(session['ended_at']), session['last_action'])}", dim=True)


def _labelled(label: str, value: str) -> str:
    return style(f"{label:<8}", bold=True) + text.clip(value, terminal_width() - 8)
