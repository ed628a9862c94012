"""The geometry of a column chart. The template draws it with plain elements, so that it fits any width."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

STEPS = 4  # Of the value axis, at most.
LABELS = 6  # Below the columns, at most.
OTHER = "Other"
STYLES = [f"series{number}" for number in range(1, 8)]  # In charts.css. The last is grey, for `OTHER`.


class Column(NamedTuple):
    label: str
    values: Sequence[float]  # One for each series.
    hover: str
    link: str | None = None
    is_marked: bool = False


class Tick(NamedTuple):
    percent: float
    label: str


class Chart(NamedTuple):
    series: Sequence[str]
    columns: Sequence[Column]
    top: float  # The value at its full height.
    ticks: Sequence[Tick]
    label_every: int


def chart(
    series: Sequence[str], columns: Sequence[Column], spell: Callable[[float], str], *, finest_step: float
) -> Chart:
    tallest = max((sum(column.values) for column in columns), default=0)
    step = _round_step(max(tallest / STEPS, finest_step))
    steps = max(1, math.ceil(tallest / step))
    ticks = [Tick(100 * number / steps, spell(number * step)) for number in range(steps + 1)]
    return Chart(series, columns, steps * step, ticks, label_every=max(1, math.ceil(len(columns) / LABELS)))


def _round_step(least: float) -> float:
    """1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
