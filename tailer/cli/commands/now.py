"""Define the command `now`."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import click

from tailer import database
from tailer.cli.options import age_notes, json_option, printing_age_notes, with_settings
from tailer.cli.output import STATE_COLOURS, fitted, keep_on_screen, left_out, print_json, style
from tailer.config import Settings
from tailer.display import formatting, live, text, wording
from tailer.reports.live.now import overview
from tailer.reports.live.rows import ActiveSession, Limit, Overview
from tailer.reports.projects import project_names
from tailer.reports.sessions.listing import ACTIVE_FOR
from tailer.reports.usage import windows
from tailer.reports.usage.rows import Window

LONGEST_GAUGE = 30
LABEL_WIDTH = 8


@click.command()
@click.option("--watch", is_flag=True, help="Keep it on screen until Ctrl-C.")
@json_option
@with_settings
def now(settings: Settings, watch: bool, as_json: bool) -> None:
    """Show which sessions wait or work, and the limits."""

    def read() -> Overview:
        with database.reading(settings.db) as db:
            report = overview(db, datetime.now(UTC))
            if report["sessions"] and not as_json:
                names = project_names(db)
                for session in report["sessions"]:
                    session["project"] = names.get(session["project"] or "")
            return report

    def frame() -> list[str]:
        notes = age_notes(settings)
        return [*_lines(read()), "", *notes]

    if watch and as_json:
        raise click.UsageError("choose one of --watch and --json")
    if watch:
        keep_on_screen(frame)
        return
    with printing_age_notes(settings):
        if as_json:
            print_json(read())
        else:
            click.echo("\n".join(_lines(read())))


def _lines(report: Overview) -> Iterator[str]:
    today = report["today"]
    yield from _window(report["window"])
    for limit in report["quota"]:
        yield from _limit(limit, report["quota"])
    yield _labelled("Today", wording.spent(today))
    sessions = report["sessions"]
    ended = [session for session in sessions if session["state"] == "ended"]
    for session in sessions:
        if session["state"] != "ended":
            yield from _session(session)
    if ended:
        yield ""
        yield from map(_ended_session, ended)
    if not sessions:
        yield ""
        yield f"No session was active in the last {formatting.duration(ACTIVE_FOR.total_seconds())}."
    if notes := list(left_out(today)):
        yield from ["", *notes]


def _window(window: Window | None) -> Iterator[str]:
    if not window:
        yield _labelled("Window", "none is open; the next request opens one")
        return
    start, end = (formatting.local_time(time, "%H:%M") for time in (window["started_at"], window["ends_at"]))
    length = min(LONGEST_GAUGE, text.terminal_width() // 4)
    left = round(length * 1000 * window["seconds_left"] / windows.LENGTH)
    gauge = "█" * (length - left) + "░" * left
    yield _labelled("Window", f"{start} {gauge} {end}  {formatting.duration(window['seconds_left'])} left")
    if window["account"]:
        yield _labelled("", f"of {text.one_line(window['account'])}")
    rate, projected = live.rate(window), live.projection(window)
    yield _labelled("", text.dotted(wording.spent(window), f"{rate} an hour", f"{projected} by {end} at that rate"))


def _limit(limit: Limit, all_limits: Sequence[Limit]) -> Iterator[str]:
    yield _labelled("Limit", f"{live.limit_name(limit)}{live.of_account(limit, all_limits)}: {live.limit_use(limit)}")
    if estimates := live.limit_estimates(limit):
        yield _labelled("", estimates)


def _session(session: ActiveSession) -> Iterator[str]:
    context = f"{formatting.tokens(session['context_tokens'])} context" if session["context_tokens"] else None
    model = formatting.model_name(session["model"])
    colour = STATE_COLOURS.get(session["state"] or "")
    yield ""
    yield fitted(f"● {text.dotted(session['session_id'][:8], session['title'])}", bold=True)
    if session["state"]:
        yield fitted(f"  {text.dotted(live.state(session), session['waiting_for'], live.pane(session))}", fg=colour)
    yield fitted(f"  {text.dotted(session['project'], model, context, formatting.cost_of(session))}")
    if session["pending_call"]:
        yield fitted(f"  {session['pending_call']}", fg=colour)
    else:
        yield fitted(f"  {live.last_action(session)}", dim=True)


def _ended_session(session: ActiveSession) -> str:
    project, cost = session["project"], formatting.cost_of(session)
    parts = [session["session_id"][:8], live.state(session), project, cost, session["title"]]
    return fitted(f"○ {text.dotted(*parts)}", dim=True)


def _labelled(label: str, value: str) -> str:
    return style(label.ljust(LABEL_WIDTH), bold=True) + text.clip(value, text.terminal_width() - LABEL_WIDTH)
