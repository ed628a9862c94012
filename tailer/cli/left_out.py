"""The note under a cost, on what it does not hold."""

from collections.abc import Iterator

import click

from tailer.cli.output import style
from tailer.display import spell
from tailer.reports import Record


def print_left_out(total: Record) -> None:
    for line in left_out(total):
        click.echo(line)


def left_out(total: Record) -> Iterator[str]:
    if total["unlogged_tokens"] or total["unlogged_cost_usd"]:
        amount = f"{spell.dollars(total['unlogged_cost_usd'])} and {spell.tokens(total['unlogged_tokens'])} tokens"
        yield f"Unlogged: {amount} more, which only Claude Code's own totals show."
        yield style("That is calls that leave no line, such as titles and prompt suggestions.", dim=True)
    if unpriced := total["unpriced_requests"]:
        yield f"Cost leaves out {spell.counted(unpriced, 'unpriced request')}; `tailer status` names the models."
