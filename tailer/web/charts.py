"""Compute the geometry of a column chart. The template draws it with plain elements, so that it fits any width."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

STEPS = 4  # The value axis has at most this many steps.
LABELS = 6  # At most this many columns have a label.
OTHER = "Other"
MOST_SERIES = 7  # With more, the smallest are merged into `OTHER`.
STYLES = [f"series{number}" for number in range(1, 13)]  # See charts.css.

_DECIMALS = re.compile(r"\.0*[1-9]")


class Series(NamedTuple):
    style: str
    name: str
    total: str | None = None  # For the legend.


class Marker(NamedTuple):
    """An event that is drawn above a column."""

    hover: str
    link: str


class Column(NamedTuple):
    label: str
    values: Sequence[float]  # One for each series.
    hover: str
    link: str | None = None
    markers: Sequence[Marker] = ()


class Tick(NamedTuple):
    percent: float
    label: str


class Chart(NamedTuple):
    series: Sequence[Series]
    columns: Sequence[Column]
    top: float  # The value at the top of the chart.
    ticks: Sequence[Tick]
    label_every: int


def chart(
    series: Sequence[Series], columns: Sequence[Column], format_value: Callable[[float], str], *, finest_step: float
) -> Chart:
    tallest = max((sum(column.values) for column in columns), default=0)
    step = _round_step(max(tallest / STEPS, finest_step))
    steps = max(1, math.ceil(tallest / step))
    labels = [format_value(number * step) for number in range(steps + 1)]
    if not any(map(_DECIMALS.search, labels)):
        labels = [re.sub(r"\.0+", "", label) for label in labels]
    ticks = [Tick(100 * number / steps, label) for number, label in enumerate(labels)]
    return Chart(series, columns, steps * step, ticks, label_every=max(1, math.ceil(len(columns) / LABELS)))


def styles_for(names: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    """Give each name a style of its own. The style depends on its place among all `known` names, not on its size.

    So a series keeps its colour when the dates change. Only if two would have the same does the later one give way.
    """
    place_of = {name: place for place, name in enumerate(dict.fromkeys([*known, *names]))}
    styles = {OTHER: "other"}
    for name in sorted(set(names) - {OTHER}, key=place_of.__getitem__):
        place = place_of[name] % len(STYLES)
        styles[name] = next(style for style in STYLES[place:] + STYLES[:place] if style not in styles.values())
    return styles


def _round_step(least: float) -> float:
    """Round up to 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
