"""The note under a cost, on what it does not hold."""

from collections.abc import Iterator

import click

from tailer.cli.output import style
from tailer.display import formatting
from tailer.reports import ResultRow


def print_left_out(total: ResultRow) -> None:
    for line in left_out(total):
        click.echo(line)


def left_out(total: ResultRow) -> Iterator[str]:
    if total["unlogged_tokens"] or total["unlogged_cost_usd"]:
        amount = (
            f"{formatting.dollars(total['unlogged_cost_usd'])} and {formatting.tokens(total['unlogged_tokens'])} tokens"
        )
        yield f"Unlogged: {amount} more, which only Claude Code's own totals show."
        yield style("That is calls that leave no line, such as titles and prompt suggestions.", dim=True)
    if unpriced := total["unpriced_requests"]:
        yield f"Cost leaves out {formatting.counted(unpriced, 'unpriced request')}; `tailer status` names the models."
