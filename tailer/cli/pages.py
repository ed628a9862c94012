"""How the lists look: usage, sessions, search hits and query results."""

import re
import sys
from collections.abc import Iterator, Sequence

import click

from tailer.cli.output import Column, fitted, print_table, style, terminal_width
from tailer.display import text
from tailer.reports import Record, usage
from tailer.transcript.projects import last_part

ROOM_FOR_ALL_COLUMNS = 120  # With several labels in less, the token classes become one column.

_CLASS_HEADINGS = ("Input", "Output", "Cache wr", "Cache rd")
_LABEL_HEADINGS = {"mcp": "MCP server", "agent-type": "Agent type", "last_push": "Last push"}
_WITHOUT_LABEL = {"agent": "(main thread)", "agent-type": "(main thread)", "title": "", "last_push": "never"}
_ACTIVE, _GONE = "●", "○"


def print_usage(labels: Sequence[str], rows: Sequence[Record]) -> None:
    has_room = len(labels) == 1 or terminal_width() >= ROOM_FOR_ALL_COLUMNS

    def figures(row: Record) -> list[str]:
        counts = [row[column] for column in usage.TOKENS]
        return [f"{row['requests']:,}", *map(text.tokens, counts if has_room else [sum(counts)]), text.cost_of(row)]

    total = usage.total(rows)
    if list(labels) != ["developer", "last_push"]:  # There, a row of nothing says who has stopped pushing.
        rows = [row for row in rows if row["requests"]]
    headings = ["Requests", *(_CLASS_HEADINGS if has_room else ["Tokens"]), "Cost"]
    print_table(
        [*map(_label_column, labels), *(Column(heading, numeric=True) for heading in headings)],
        [[*(_label(name, row[name]) for name in labels), *figures(row)] for row in rows],
        footer=["Total", *[""] * (len(labels) - 1), *figures(total)],
        bars=[row["cost_usd"] or 0 for row in rows],
    )
    print_left_out(total)


def _label_column(name: str) -> Column:
    is_rigid = name in usage.PERIODS or name in ("session", "last_push")
    return Column(_LABEL_HEADINGS.get(name, name.title()), keep_end=name in ("project", "branch"), rigid=is_rigid)


def _label(name: str, value: str | None) -> str:
    if not value:
        return _WITHOUT_LABEL.get(name, "(none)")
    if name in ("hour", "window"):
        return value[:16].replace("T", " ")
    if name == "session":
        return value[:8]
    if name == "last_push":
        return text.ago(value)
    return text.model_name(value) if name == "model" else value


def print_sessions(rows: Sequence[Record]) -> None:
    project_room = terminal_width() // 5
    marks = [_ACTIVE if row["is_active"] else _GONE if row["missing_since"] else "" for row in rows]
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
                f"{row['session_id'][:8]} {mark}".rstrip(),
                text.local_time(row["ended_at"]),
                text.clip(last_part(row["project"] or ""), project_room),
                row["title"] or "",
                text.cost_of(row),
            ]
            for row, mark in zip(rows, marks, strict=True)
        ],
    )
    meanings = {_ACTIVE: "active", _GONE: "gone from disk; `tailer restore` brings it back"}
    if legend := [f"{mark} {meaning}" for mark, meaning in meanings.items() if mark in marks]:
        click.echo(style("   ".join(legend), dim=True))
    print_left_out(usage.total(rows))


def print_left_out(total: Record) -> None:
    for line in left_out(total):
        click.echo(line)


def left_out(total: Record) -> Iterator[str]:
    """What the cost above does not hold."""
    if total["unlogged_tokens"] or total["unlogged_cost_usd"]:
        amount = f"{text.dollars(total['unlogged_cost_usd'])} and {text.tokens(total['unlogged_tokens'])} tokens"
        yield f"Unlogged: {amount} more, which only Claude Code's own totals show."
        yield style("That is calls that leave no line, such as titles and prompt suggestions.", dim=True)
    if unpriced := total["unpriced_requests"]:
        yield f"Cost leaves out {text.counted(unpriced, 'unpriced request')}; `tailer status` names the models."


def print_hits(hits: Sequence[Record], pattern: re.Pattern[str]) -> None:
    for hit in hits:
        where = text.dotted((hit["session_id"] or "")[:8], text.local_time(hit["timestamp"]), hit["kind"], hit["title"])
        _print_hit(where, hit["snippet"], pattern, hit["resume"] or "")
    if not hits:
        click.echo("No matches.")


def print_files_holding(wanted: str, files: Sequence[Record]) -> None:
    for file in files:
        times = text.times(file["matches"])
        where = text.dotted((file["session_id"] or "")[:8], text.local_time(file["last_at"]), times, file["title"])
        path = file["path"] + " (gone from disk)" * bool(file["missing_since"])
        _print_hit(where, file["snippet"], re.compile(re.escape(wanted)), path)
    if not files:
        click.echo("No matches.")


def _print_hit(heading: str, snippet: str, pattern: re.Pattern[str], footer: str) -> None:
    click.echo(fitted(heading, bold=True))
    for line in text.wrap(text.one_line(snippet), terminal_width() - 2):
        click.echo("  " + pattern.sub(lambda match: style(match[0], fg="yellow", bold=True), line))
    click.echo(style(f"  {text.one_line(footer)}", dim=True) + "\n")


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
