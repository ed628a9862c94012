"""Compute the geometry of a column chart. The template draws it with plain elements, so that it fits any width."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

STEPS = 4  # The value axis has at most this many steps.
LABELS = 6  # At most this many columns have a label.
OTHER = "Other"
STYLES = [f"series{number}" for number in range(1, 8)]  # See charts.css. The last is grey, for `OTHER`.

_DECIMALS = re.compile(r"\.0*[1-9]")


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
    top: float  # The value at the top of the chart.
    ticks: Sequence[Tick]
    label_every: int


def chart(
    series: Sequence[str], columns: Sequence[Column], format_value: Callable[[float], str], *, finest_step: float
) -> Chart:
    tallest = max((sum(column.values) for column in columns), default=0)
    step = _round_step(max(tallest / STEPS, finest_step))
    steps = max(1, math.ceil(tallest / step))
    labels = [format_value(number * step) for number in range(steps + 1)]
    if not any(map(_DECIMALS.search, labels)):
        labels = [re.sub(r"\.0+", "", label) for label in labels]
    ticks = [Tick(100 * number / steps, label) for number, label in enumerate(labels)]
    return Chart(series, columns, steps * step, ticks, label_every=max(1, math.ceil(len(columns) / LABELS)))


def _round_step(least: float) -> float:
    """Round up to 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
