"""Define the command `now`."""

from collections.abc import Iterator
from datetime import UTC, datetime

import click

from tailer import database
from tailer.cli.options import age_note, json_option, noting_the_age, with_settings
from tailer.cli.output import fitted, keep_on_screen, left_out, print_json, style
from tailer.config import Settings
from tailer.display import formatting, text, wording
from tailer.reports import ResultRow, windows
from tailer.reports.now import overview
from tailer.reports.sessions import ACTIVE_FOR
from tailer.transcript.projects import last_part

LONGEST_GAUGE = 30


@click.command()
@click.option("--watch", is_flag=True, help="Keep it on screen until Ctrl-C.")
@json_option
@with_settings
@noting_the_age
def now(settings: Settings, watch: bool, as_json: bool) -> None:
    """Show the open window, today's cost and the active sessions."""

    def read() -> ResultRow:
        with database.reading(settings.db) as db:
            return overview(db, datetime.now(UTC))

    if watch and as_json:
        raise click.UsageError("choose one of --watch and --json")
    if watch:
        keep_on_screen(lambda: [*_lines(read()), "", age_note(settings)])
    elif as_json:
        print_json(read())
    else:
        click.echo("\n".join(_lines(read())))


def _lines(report: ResultRow) -> Iterator[str]:
    today = report["today"]
    yield from _window(report["window"])
    yield _labelled("Today", wording.spent(today))
    yield from left_out(today)
    sessions = [session for session in report["sessions"] if not session["holds_only_clear"]]
    for session in sessions:
        yield from _session(session)
    if not sessions:
        yield ""
        yield f"No session was active in the last {formatting.duration(ACTIVE_FOR.total_seconds())}."


def _window(window: ResultRow | None) -> Iterator[str]:
    if not window:
        yield _labelled("Window", "none is open; the next request opens one")
        return
    start, end = (formatting.local_time(window[key], "%H:%M") for key in ("started_at", "ends_at"))
    length = min(LONGEST_GAUGE, text.terminal_width() // 4)
    left = round(length * 1000 * window["seconds_left"] / windows.LENGTH)
    gauge = "█" * (length - left) + "░" * left
    yield _labelled("Window", f"{start} {gauge} {end}  {formatting.duration(window['seconds_left'])} left")
    rate, projected = formatting.dollars(window["usd_per_hour"]), formatting.dollars(window["projected_usd"])
    yield _labelled("", text.dotted(wording.spent(window), f"{rate} an hour", f"{projected} by {end} at that rate"))


def _session(session: ResultRow) -> Iterator[str]:
    context = session["context_tokens"] and f"{formatting.tokens(session['context_tokens'])} context"
    model = formatting.model_name(session["model"])
    yield ""
    yield fitted(f"● {text.dotted(session['session_id'][:8], session['title'])}", bold=True)
    yield fitted(f"  {text.dotted(last_part(session['project'] or ''), model, context, formatting.cost_of(session))}")
    yield fitted(f"  {text.dotted(formatting.ago(session['ended_at']), session['last_action'])}", dim=True)


def _labelled(label: str, value: str) -> str:
    return style(f"{label:<8}", bold=True) + text.clip(value, text.terminal_width() - 8)
