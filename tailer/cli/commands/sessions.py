"""Define the command `sessions`."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import click

from tailer import database
from tailer.cli import filter_options
from tailer.cli.options import csv_option, json_option, text_argument, with_age_notes, with_settings
from tailer.cli.output import Column, print_data, print_left_out, print_table, style
from tailer.config import Settings
from tailer.display import formatting, text, wording
from tailer.reports.filters import parse_filters
from tailer.reports.projects import project_names
from tailer.reports.sessions.listing import ORDERS, list_sessions
from tailer.reports.sessions.lookup import Lookup, look_up
from tailer.reports.sessions.rows import ListedSession
from tailer.reports.usage import totals as usage_report

MOST_ON_A_TERMINAL = 50  # More would push the latest ones off the screen.
_ACTIVE, _GONE = "●", "○"


@click.command()
@click.argument("words", nargs=-1, type=text_argument)
@click.option("--commit", type=text_argument, metavar="SHA", help="Only the session that made this commit.")
@click.option("--pr", type=text_argument, metavar="N", help="Only sessions of this pull request: a number or address.")
@click.option(
    "--file", type=text_argument, metavar="PATH", help="Only sessions that edited this file, or a path's end."
)
@click.option("--title", type=text_argument, metavar="TEXT", help="Only sessions with exactly this custom title.")
@click.option("--orphaned", is_flag=True, help="Only sessions whose project folder is gone.")
@click.option("--sort", type=click.Choice(list(ORDERS)), default="recent", help="The order of the list.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the first N sessions.")
@filter_options.since
@filter_options.until
@filter_options.project
@filter_options.model
@filter_options.source
@filter_options.branch
@json_option
@csv_option
@with_settings
@with_age_notes
def sessions(
    settings: Settings,
    words: tuple[str, ...],
    commit: str | None,
    pr: str | None,
    file: str | None,
    title: str | None,
    orphaned: bool,
    sort: str,
    limit: int | None,
    as_json: bool,
    as_csv: bool,
    **options: Any,
) -> None:
    """List sessions, most recent first.

    With WORDS, list only those whose title has all of them.
    """
    is_for_a_person = not (limit or as_json or as_csv) and sys.stdout.isatty()
    if is_for_a_person:
        limit = MOST_ON_A_TERMINAL + 1
    with database.reading(settings.db) as db:
        filters = parse_filters(db, **options)
        among = look_up(db, Lookup(" ".join(words) or None, commit, pr, file, orphaned))
        rows = list_sessions(db, filters, title=title, among=among, order=sort, limit=limit)
        projects = project_names(db)
    names = ["session_id", "source", "project", "title", "started_at", "ended_at"]
    names += [*usage_report.SUMS, "missing_since", "is_active", "forked_from", "continued_from", "chain_id"]
    names = [*usage_report.in_released_order(names), "filtered_cost_usd", "filtered_cost_is_partial"]
    if print_data(names, rows, as_json, as_csv):
        return
    if is_for_a_person and len(rows) == limit:
        _print_sessions(rows[:-1], projects, with_whole=filters.can_split_a_session)
        click.echo(f"These are the first {MOST_ON_A_TERMINAL}. `--limit N` gives more, and a pipe gets all.")
    elif rows or among is None:
        _print_sessions(rows, projects, with_whole=filters.can_split_a_session)
    else:
        click.echo(wording.no_session(len(among), commit, pr, " ".join(words)))


def _print_sessions(rows: Sequence[ListedSession], projects: Mapping[str, str], *, with_whole: bool) -> None:
    project_room = text.terminal_width() // 5
    marks = list(map(_mark, rows))
    print_table(
        [
            Column("Session", rigid=True),
            Column("Last active", rigid=True),
            Column("Project", keep_end=True),
            Column("Title"),
            Column("Cost", numeric=True),
            *([Column("Whole", numeric=True)] if with_whole else []),
        ],
        [
            [
                f"{row['session_id'][:8]} {mark}".rstrip(),
                formatting.local_time(row["ended_at"]),
                text.clip(projects.get(row["project"] or "", ""), project_room, keep_end=True),
                row["title"] or "",
                wording.filtered_cost(row),
                *([formatting.cost_of(row)] if with_whole else []),
            ]
            for row, mark in zip(rows, marks, strict=True)
        ],
        notes=[text.dotted(*(wording.link(link, with_title=False) for link in row["links"])) for row in rows],
    )
    meanings = {_ACTIVE: "active", _GONE: "gone from disk; `tailer restore` brings it back"}
    if legend := [f"{mark} {meaning}" for mark, meaning in meanings.items() if mark in marks]:
        click.echo(style("   ".join(legend), dim=True))
    print_left_out(usage_report.total(rows))


def _mark(session: ListedSession) -> str:
    if session["is_active"]:
        return _ACTIVE
    return _GONE if session["missing_since"] else ""
