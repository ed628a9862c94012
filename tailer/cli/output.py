"""Write to stdout as a table, JSON or CSV. We draw tables ourselves, because rich takes 2 ms for each row."""

import csv
import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import click

from tailer.display import text, wording
from tailer.reports.usage.rows import Sums, lacks_a_price

GAP = "  "
REDRAW_SECONDS = 1.0
STATE_COLOURS = {"waiting": "yellow", "working": "green"}
_HOME, _CLEAR_LINE, _CLEAR_BELOW = "\x1b[H", "\x1b[K", "\x1b[J"
_NO_WRAP, _WRAP = "\x1b[?7l", "\x1b[?7h"  # A line that wrapped would push the frame off the screen.


class Column(NamedTuple):
    heading: str
    numeric: bool = False  # A numeric column is aligned to the right, and never clipped.
    keep_end: bool = False  # Clip the start and not the end, as suits a path.
    rigid: bool = False  # Never clip it.


def style(line: str, **look: Any) -> str:
    """Style a line unless NO_COLOR is set. `click.echo` removes the style if stdout is not a terminal."""
    return line if os.environ.get("NO_COLOR") else click.style(line, **look)


def fitted(line: str, **look: Any) -> str:
    """Return the text as one styled line that fits the terminal. Its indent stays."""
    words = line.lstrip(" ")
    indent = line[: len(line) - len(words)]
    return style(text.clip(indent + text.one_line(words), text.terminal_width()), **look)


def keep_on_screen(draw: Callable[[], Iterable[str]]) -> None:
    """Redraw until Ctrl-C. Each frame overwrites the last, so nothing flickers. A pipe gets all frames in turn."""
    with suppress(KeyboardInterrupt):
        while True:
            lines = [f"{line}\n" for line in draw()]
            if sys.stdout.isatty():
                room = shutil.get_terminal_size().lines - 1
                if len(lines) > room:
                    lines[room - 1 :] = [f"… and {len(lines) - room + 1} more lines\n"]
                lines = [_HOME, _NO_WRAP, *(_CLEAR_LINE + line for line in lines), _CLEAR_BELOW, _WRAP]
            click.echo("".join(lines), nl=False)
            time.sleep(REDRAW_SECONDS)


def silence_stdout() -> None:
    """Discard all further output, after a pipe has closed. Python would fail again when it flushes at its exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def print_lines(lines: Iterable[str]) -> None:
    """Print each line as soon as it is there."""
    for line in lines:
        click.echo(text.sanitize(line))


def print_data(names: Sequence[str], rows: Sequence[Mapping[str, object]], as_json: bool, as_csv: bool) -> bool:
    """Print the rows as JSON or CSV. Return False if neither format was asked for."""
    if as_json and as_csv:
        raise click.UsageError("choose one of --json and --csv")
    if as_json:
        print_json(rows)
    elif as_csv:
        print_csv(names, ([row[name] for name in names] for row in rows))
    return as_json or as_csv


def print_json(value: object) -> None:
    """Print it piece by piece, since it can be large. It is ASCII, so no control character reaches a terminal."""
    json.dump(value, sys.stdout, indent=2)
    click.echo()


def print_csv(names: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_csv_cell, names))
    writer.writerows(map(_csv_cell, row) for row in rows)


def _csv_cell(value: object) -> object:
    return text.sanitize_cell(value) if isinstance(value, str) else value


def print_table(
    columns: Sequence[Column],
    rows: Sequence[Sequence[str]],
    *,
    footer: Sequence[str] = (),
    bars: Sequence[float] = (),
    notes: Sequence[str] = (),
    room: int | None = None,
) -> None:
    """Print a table, and clip its widest text columns until it fits.

    Each row's bar is drawn to scale in the space left, and its note goes on a line below it.
    """
    room = room or text.terminal_width()
    headings = [column.heading for column in columns]
    cells = [list(map(text.one_line, row)) for row in (headings, *rows, *([footer] if footer else []))]
    widths = [max(map(text.width, column)) for column in zip(*cells, strict=True)]
    flexible = [index for index, column in enumerate(columns) if not (column.numeric or column.rigid)]
    spare = room - sum(widths) - len(GAP) * (len(columns) - 1)
    while flexible and spare < (8 if bars else 0):
        widest = max(flexible, key=widths.__getitem__)
        if widths[widest] <= 10:
            break
        cut = max(1, widths[widest] - room)
        widths[widest] -= cut
        spare += cut

    lines = [GAP.join(map(pad, row, columns, widths)).rstrip() for row in cells]
    longest = max(bars, default=0)
    for number, value in enumerate(bars, 1):
        if value and spare > len(GAP):
            lines[number] += GAP + style(bar(value / longest * min(spare - len(GAP), 30)), fg="cyan")
    for number, note in enumerate(notes, 1):
        if note:
            lines[number] += "\n" + fitted(f"  ↳ {note}", dim=True)
    rule = style("─" * (sum(widths) + len(GAP) * (len(columns) - 1)), dim=True)
    end = [rule, style(lines.pop(), bold=True)] if footer else []
    click.echo("\n".join([style(lines[0], bold=True), rule, *lines[1:], *end]))


def pad(cell: str, column: Column, width: int) -> str:
    """Clip or fill the cell to exactly this width."""
    cell = text.clip(cell, width, keep_end=column.keep_end)
    padding = " " * (width - text.width(cell))
    return padding + cell if column.numeric else cell + padding


def bar(length: float) -> str:
    whole, eighths = divmod(max(1, round(length * 8)), 8)
    return "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()


def print_left_out(total: Sums) -> None:
    for line in left_out(total):
        click.echo(line)


def left_out(total: Sums) -> Iterator[str]:
    """Yield a note on what a cost with a `+` does not include, if anything."""
    if lacks_a_price(total):
        yield f"Cost leaves out {wording.unpriced(total)}; `tailer status` names the models."
