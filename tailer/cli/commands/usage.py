"""Define the command `usage`."""

import sqlite3
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import click

from tailer import database
from tailer.cli import filter_options
from tailer.cli.commands import team
from tailer.cli.options import csv_option, json_option, printing_age_notes, with_settings
from tailer.cli.output import Column, print_data, print_left_out, print_table
from tailer.config import Settings
from tailer.display import comparison as comparison_wording
from tailer.display import formatting, text
from tailer.reports.filters import parse_filters
from tailer.reports.labels import NO_LABEL
from tailer.reports.projects import project_names
from tailer.reports.usage import comparison
from tailer.reports.usage import totals as usage_report
from tailer.reports.usage.rows import Change, Figures, Group, Sums

ROOM_FOR_ALL_COLUMNS = 120  # In a narrower terminal, a table with several labels has one column of tokens.

_CLASS_HEADINGS = ("Input", "Output", "Cache wr", "Cache rd")
_LABEL_HEADINGS = {"mcp": "MCP server", "agent-type": "Agent type", "last_push": "Last push"}
_WITHOUT_LABEL = {"agent": "(main thread)", "agent-type": "(main thread)", "title": "", "last_push": "never"}


@click.command()
@click.option(
    "--by",
    type=click.Choice([*usage_report.GROUPINGS, "developer"]),
    metavar="GROUP",
    multiple=True,
    help=f"One of {', '.join(usage_report.GROUPINGS)}, or developer with --team. A window is five hours. "
    "A chain is a session with its forks and continuations. Repeat --by to split each group. "
    "The default is day, or project with --compare.",
)
@click.option(
    "--compare", is_flag=True, help="Show the change from the period before. Without dates, this month so far."
)
@click.option("--hours", is_flag=True, help="Add the active time. A pause of over 15 minutes does not count.")
@filter_options.of_usage
@click.option("--team", "of_team", is_flag=True, help="Read the team database. Its days are in UTC by default.")
@team.dsn_option
@json_option
@csv_option
@with_settings
def usage(
    settings: Settings,
    by: tuple[str, ...],
    compare: bool,
    hours: bool,
    of_team: bool,
    dsn: str | None,
    as_json: bool,
    as_csv: bool,
    **options: Any,
) -> None:
    """Add up tokens and estimated cost."""
    if not of_team and ("developer" in by or dsn is not None):
        raise click.UsageError("--by developer and --dsn need --team")
    if compare and (of_team or not set(by).isdisjoint(usage_report.PERIODS)):
        raise click.UsageError("--compare works neither with --team nor with a --by of time, such as day")
    if hours and (of_team or compare):
        raise click.UsageError("--hours works neither with --team nor with --compare")
    by = by or ("project" if compare else "day",)
    if of_team:
        labels, groups = team.usage(settings, dsn, by, options)
        _print(by, labels, groups, as_json=as_json, as_csv=as_csv)
        return
    with printing_age_notes(settings):
        if compare:
            _compare(settings, by, options, as_json=as_json, as_csv=as_csv)
            return
        if hours:
            _hours(settings, by, options, as_json=as_json, as_csv=as_csv)
            return
        with database.reading(settings.db) as db:
            groups = usage_report.grouped(db, by, parse_filters(db, **options))
            if not (as_json or as_csv):
                groups = _with_short_names(db, groups)
        _print(by, usage_report.labels(by), groups, as_json=as_json, as_csv=as_csv)


def _with_short_names(db: sqlite3.Connection, groups: list[Group[Figures]]) -> list[Group[Figures]]:
    if not groups or "project" not in groups[0].labels:
        return groups
    names = project_names(db)
    return [
        group._replace(labels={**group.labels, "project": names.get(group.labels["project"] or "")}) for group in groups
    ]


def _print(by: Sequence[str], labels: Sequence[str], groups: list[Group[Sums]], *, as_json: bool, as_csv: bool) -> None:
    names = usage_report.in_released_order([*by, *usage_report.SUMS, *labels])
    if not print_data(names, [group.as_row() for group in groups], as_json, as_csv):
        _print_usage(labels, groups)


def _hours(settings: Settings, by: Sequence[str], options: dict[str, Any], *, as_json: bool, as_csv: bool) -> None:
    from tailer.reports.usage.hours import Hours

    with database.reading(settings.db) as db:
        hours = Hours(db, parse_filters(db, **options))
        groups, in_all = hours.grouped(by), hours.in_all()
        if not (as_json or as_csv):
            groups = _with_short_names(db, groups)
    labels = usage_report.labels(by)
    names = [*usage_report.in_released_order([*by, *usage_report.SUMS, *labels]), "active_seconds"]
    if print_data(names, [group.as_row() for group in groups], as_json, as_csv):
        return

    def figures(row: Sums, seconds: int) -> list[str]:
        return [f"{row['requests']:,}", formatting.cost_of(row), f"{seconds / 3600:,.2f}"]

    total = usage_report.total([group.figures for group in groups])
    seconds = [group.figures["active_seconds"] for group in groups]
    print_table(
        [*map(_label_column, labels), *(Column(heading, numeric=True) for heading in ("Requests", "Cost", "Hours"))],
        [[*_labels_of(group, labels), *figures(group.figures, group.figures["active_seconds"])] for group in groups],
        footer=["Total", *[""] * (len(labels) - 1), *figures(total, in_all)],
        bars=seconds,
    )
    if sum(seconds) > in_all + len(seconds):  # Each is rounded.
        click.echo("Some of these ran at the same time. The total counts that time once.")
    print_left_out(total)


def _compare(settings: Settings, by: Sequence[str], options: dict[str, Any], *, as_json: bool, as_csv: bool) -> None:
    periods = comparison.periods_for(options["since"], options["until"], datetime.now(options["zone"]).date())
    with database.reading(settings.db) as db:
        filters = parse_filters(db, **options)
        compared = comparison.compare(db, by, filters, periods)
        if not (as_json or as_csv):
            compared = compared._replace(groups=_with_short_names(db, compared.groups))
    labels = usage_report.labels(by)
    dates = {
        "since": str(periods.current.first),
        "until": str(periods.current.last),
        "previous_since": str(periods.previous.first),
        "previous_until": str(periods.previous.last),
    }
    names = usage_report.in_released_order([*labels, *usage_report.SUMS, *comparison.CHANGES, *dates])
    if not print_data(names, [group.as_row() | dates for group in compared.groups], as_json, as_csv):
        _print_comparison(labels, compared, periods)


def _print_comparison(labels: Sequence[str], compared: comparison.Comparison, periods: comparison.Periods) -> None:
    def figures(row: Change) -> list[str]:
        return [
            comparison_wording.previous_cost(row),
            formatting.cost_of(row),
            comparison_wording.change(row),
            comparison_wording.change_in_percent(row),
        ]

    current, previous = map(comparison_wording.days, periods)
    click.echo(f"{current}, compared with {previous}\n")
    headings = ["Before", "Cost", "Change", "Percent"]
    print_table(
        [*map(_label_column, labels), *(Column(heading, numeric=True) for heading in headings)],
        [[*_labels_of(group, labels), *figures(group.figures)] for group in compared.groups],
        footer=["Total", *[""] * (len(labels) - 1), *figures(compared.total)],
    )
    print_left_out(compared.total)


def _print_usage(labels: Sequence[str], groups: Sequence[Group[Sums]]) -> None:
    has_room = len(labels) == 1 or text.terminal_width() >= ROOM_FOR_ALL_COLUMNS

    def figures(row: Sums) -> list[str]:
        counts = [row[column] for column in usage_report.TOKENS]
        return [
            f"{row['requests']:,}",
            *map(formatting.tokens, counts if has_room else [sum(counts)]),
            formatting.cost_of(row),
        ]

    total = usage_report.total([group.figures for group in groups])
    headings = ["Requests", *(_CLASS_HEADINGS if has_room else ["Tokens"]), "Cost"]
    print_table(
        [*map(_label_column, labels), *(Column(heading, numeric=True) for heading in headings)],
        [[*_labels_of(group, labels), *figures(group.figures)] for group in groups],
        footer=["Total", *[""] * (len(labels) - 1), *figures(total)],
        bars=[group.figures["total_cost_usd"] or 0 for group in groups],
    )
    print_left_out(total)


def _label_column(name: str) -> Column:
    is_rigid = name in usage_report.PERIODS or name in ("session", "chain", "last_push")
    return Column(_LABEL_HEADINGS.get(name, name.title()), keep_end=name in ("project", "branch"), rigid=is_rigid)


def _labels_of(group: Group[Figures], names: Sequence[str]) -> list[str]:
    return [_label(name, group.labels[name]) for name in names]


def _label(name: str, value: str | None) -> str:
    if not value:
        return _WITHOUT_LABEL.get(name, NO_LABEL)
    if name in ("hour", "window"):
        return value[:16].replace("T", " ")
    if name in ("session", "chain"):
        return value[:8]
    if name == "last_push":
        return formatting.ago(value)
    return formatting.model_name(value) if name == "model" else value
