"""How the lists look: usage, sessions, search hits and query results."""

import re
import sys
from collections.abc import Sequence

import click

from tailer.cli import text
from tailer.cli.output import Column, print_table, style, terminal_width
from tailer.reports import usage
from tailer.reports.sessions import Record

_HEADINGS = ("Requests", "Input", "Output", "Cache wr", "Cache rd", "Cost")


def print_usage(by: str, rows: Sequence[Record]) -> None:
    def cells(label: str | None, row: Record) -> list[str]:
        counts = [text.tokens(row[column]) for column in usage.TOKENS]
        label = label or ("(main thread)" if by == "agent" else "(none)")
        return [label, f"{row['requests']:,}", *counts, text.dollars(row["cost_usd"], row["unpriced_requests"])]

    def shorten(label: str | None) -> str | None:
        if label and by == "window":
            return label[:16].replace("T", " ")
        return label and (label.removeprefix("claude-") if by == "model" else label)

    total = usage.total(rows)
    rows = [row for row in rows if row["requests"]]
    print_table(
        [
            Column(by.title(), keep_end=by in ("project", "branch"), rigid=by == "window"),
            *(Column(heading, numeric=True) for heading in _HEADINGS),
        ],
        [cells(shorten(row[by]), row) for row in rows],
        footer=cells("Total", total),
        bars=[row["cost_usd"] or 0 for row in rows],
    )
    print_left_out(total)


def print_sessions(rows: Sequence[Record]) -> None:
    project_room = terminal_width() // 5
    print_table(
        [
            Column("Session", rigid=True),
            Column("Last active", rigid=True),
            Column("Project", keep_end=True),
            Column("Title"),
            Column("Cost", numeric=True),
        ],
        [
            [
                row["session_id"][:8],
                text.local_time(row["ended_at"]),
                text.clip(_folder_name(row["project"]), project_room),
                row["title"] or "",
                text.dollars(row["cost_usd"], row["unpriced_requests"]),
            ]
            for row in rows
        ],
    )
    print_left_out(usage.total(rows))


def print_left_out(total: Record) -> None:
    """What the cost above does not hold."""
    if total["unlogged_tokens"] or total["unlogged_cost_usd"]:
        amount = f"{text.dollars(total['unlogged_cost_usd'])} and {text.tokens(total['unlogged_tokens'])} tokens"
        click.echo(f"Unlogged: {amount} more, which only Claude Code's own totals show.")
        click.echo(style("That is calls that leave no line, such as titles and prompt suggestions.", dim=True))
    if unpriced := total["unpriced_requests"]:
        click.echo(f"Cost leaves out {text.counted(unpriced, 'unpriced request')}; `tailer status` names the models.")


def print_hits(hits: Sequence[Record], pattern: re.Pattern[str]) -> None:
    room = terminal_width()
    for hit in hits:
        where = [(hit["session_id"] or "")[:8], text.local_time(hit["timestamp"]), hit["kind"], hit["title"]]
        click.echo(style(text.clip(text.one_line(" · ".join(filter(None, where))), room), bold=True))
        for line in text.wrap(text.one_line(hit["snippet"]), max(20, room - 2)):
            click.echo("  " + pattern.sub(lambda match: style(match[0], fg="yellow", bold=True), line))
        click.echo(style(f"  {text.one_line(hit['resume'] or '')}", dim=True) + "\n")
    if not hits:
        click.echo("No matches.")


def print_query(names: Sequence[str], rows: Sequence[Record]) -> None:
    """Values are clipped only to fit a terminal."""
    if names:
        print_table(
            [Column(name, numeric=bool(rows) and not any(type(row[name]) is str for row in rows)) for name in names],
            [[_cell(value) for value in row.values()] for row in rows],
            room=None if sys.stdout.isatty() else sys.maxsize,
        )


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def _folder_name(path: str | None) -> str:
    return re.split(r"[/\\]", (path or "").rstrip("/\\"))[-1]
