"""Define the command `tail`."""

import json
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import click

from tailer import database
from tailer.cli import filter_options
from tailer.cli.options import json_option, with_settings
from tailer.cli.output import STATE_COLOURS, Column, pad, silence_stdout, style
from tailer.config import Settings
from tailer.display import formatting, live, outline, text, wording
from tailer.errors import TailerError
from tailer.live.stream import STATE, EventFilter, Stream, cursor_for
from tailer.reports.live.actions import describe_call
from tailer.reports.live.events import FAILED
from tailer.reports.live.rows import Event, NodeEvent
from tailer.reports.names import find_session_id
from tailer.reports.projects import find_projects_to_follow, project_names
from tailer.sources.projects import last_part
from tailer.system import native
from tailer.transcript.content import KINDS_WITH_TEXT

KINDS = (STATE, FAILED, *KINDS_WITH_TEXT, "attachment", "progress")
PROJECT_WIDTH = 12
WIDTH_IN_A_PIPE = 300

_KIND_HELP = "Only this kind, such as prompt, tool_call, failed or state; repeat for several."
_SHORT_LABELS = {"shell_input": "shell", "interrupt": "stopped", "tool_result": "result"}
_SHOWN_BY_DEFAULT = ("prompt", "command", "shell_input", "reply", "interrupt")


class _Entry(NamedTuple):
    """The end of a line, which says what happened."""

    label: str
    text: str
    colour: str | None = None


@click.command()
@click.option("--after", type=click.IntRange(min=0), metavar="ID", help="Go on after the node with this id.")
@filter_options.project
@filter_options.session
@click.option("--kind", "kinds", multiple=True, type=click.Choice(KINDS), metavar="KIND", help=_KIND_HELP)
@json_option
@with_settings
def tail(
    settings: Settings, after: int | None, project: str | None, session: str | None, kinds: list[str], as_json: bool
) -> None:
    """Follow all sessions, one line for each event."""
    with suppress(KeyboardInterrupt):
        with database.reading(settings.db) as db:
            session_id = None if session is None else find_session_id(db, session)
            if project is not None:
                find_projects_to_follow(db, project)
            cursor = cursor_for(db, after)
        event_filter = EventFilter(project, session_id, kinds)
        stream = Stream(settings.db, cursor, event_filter, with_present_waits=not as_json)
        try:
            _print(stream, cache(partial(_short_name, settings)), as_json=as_json, every_kind=bool(kinds))
        except OSError as error:
            if not native.is_broken_pipe(error):
                raise
            silence_stdout()


def _short_name(settings: Settings, project: str) -> str:
    with suppress(TailerError, sqlite3.Error), database.reading(settings.db) as db:  # The stream reports such errors.
        return project_names(db).get(project) or last_part(project)
    return last_part(project)


def _print(stream: Stream, name_of: Callable[[str], str], *, as_json: bool, every_kind: bool) -> None:
    """Print until stdout is closed. That is checked while idle too, so that `tail | head` ends without a next line."""
    for events in stream.batches():
        for event in events:
            for line in [json.dumps(event)] if as_json else _lines(event, name_of, every_kind=every_kind):
                click.echo(line)  # This flushes.
        if native.has_lost_its_reader(sys.stdout.fileno()):
            return


def _lines(event: Event, name_of: Callable[[str], str], *, every_kind: bool) -> Iterator[str]:
    unpriced = event["session_unpriced_requests"] + event["session_unpriced_unlogged_tokens"]
    columns = [
        _time(event["timestamp"]),
        pad(text.one_line(name_of(event["project"] or "")), Column("Project", keep_end=True), PROJECT_WIDTH),
        text.one_line(event["session_id"] or "")[:8].ljust(8),
        formatting.dollars(event["session_total_cost_usd"], unpriced).rjust(7),
    ]
    start = " ".join(columns)
    room = (text.terminal_width() if sys.stdout.isatty() else WIDTH_IN_A_PIPE) - text.width(start) - 1
    indent = "↳ " if event.get("agent_id") else ""
    for label, words, colour in _entries(event, every_kind=every_kind):
        said = " ".join(text.sanitize(words[: 10 * WIDTH_IN_A_PIPE]).split())
        end = text.clip(f"{label:<7} {indent}{said}".rstrip(), max(room, text.NARROWEST))
        yield f"{style(start, dim=True)} {style(end, fg=colour)}"


def _time(timestamp: str | None) -> str:
    """Format the time, with its date unless that is today."""
    today = time.strftime("%Y-%m-%d ")
    return formatting.local_time(timestamp, "%Y-%m-%d %H:%M:%S").removeprefix(today).ljust(len("12:00:00"))


def _entries(event: Event, *, every_kind: bool) -> Iterator[_Entry]:
    if event["event"] == "state":
        state = event["state"] or ""
        awaited = text.dotted(live.awaited(event), live.pane(event)) if state == "waiting" else ""
        yield _Entry(state, awaited, STATE_COLOURS.get(state))
    elif not event["is_copy"]:  # A fork begins with its parent's whole history.
        yield from _entries_of_node(event, every_kind=every_kind)


def _entries_of_node(node: NodeEvent, *, every_kind: bool) -> Iterator[_Entry]:
    if node["has_error"]:
        yield _Entry("failed", wording.failure(node["text"]), "red")
        return
    label = _SHORT_LABELS.get(node["kind"]) or wording.kind(node["kind"])
    for role, heading, said, _ in outline.messages(node):
        if role == "failure":
            yield _Entry("failed", heading, "red")
        elif role == "compaction":
            yield _Entry("compact", heading, "magenta")
        elif every_kind or node["kind"] in _SHOWN_BY_DEFAULT:
            words = text.dotted(heading, said) if role == "other_agent" else said
            yield _Entry(label, words, "cyan" if role == "person" else None)
    for call in node["tool_calls"]:
        yield _Entry("call", describe_call(call["name"] or "?", call["input"]), "blue")
