"""Build a stacked chart over time, with a column for each hour, day, week or month."""

import calendar
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from tailer.reports.filters import Filters
from tailer.system import native
from tailer.web import charts
from tailer.web.links import Links

# If even months need more columns, those with nothing in them are left out.
_MOST_COLUMNS = {"hour": 48, "day": 100, "week": 100, "month": 100}
_FIRST_YEAR = "0001"  # SQLite has earlier years, but Python does not.
_LENGTHS = {"hour": timedelta(hours=1), "day": timedelta(1), "week": timedelta(7), "month": timedelta(31)}
_AXIS_LABELS = {"hour": "%d %b %H:%M", "day": "%d %b", "week": "%d %b %Y", "month": "%b %Y"}
_HOVER_LABELS = {"hour": "%d %b %Y, %H:%M", "day": "%a %d %b %Y", "week": "Week of %d %b %Y", "month": "%B %Y"}


class Amount(NamedTuple):
    period: str | None  # A label from `reports.periods`.
    series: str
    value: float


class Timeline(NamedTuple):
    first: datetime  # Local time, as on a wall clock.
    last: datetime

    @property
    def unit(self) -> str:
        """Return the shortest unit that does not need too many columns."""
        return next((unit for unit in _LENGTHS if self._fits(unit)), "month")

    def chart(
        self,
        amounts: Iterable[Amount],
        links: Links,
        format_value: Callable[[float], str],
        *,
        finest_step: float,
        known_series: Sequence[str],
    ) -> charts.Chart:
        """Return the chart. A click on a column filters the page to that column's days.

        `known_series` has the names that any dates could show, so that each keeps its colour.
        """
        names, by_start = _stacked(amounts)
        styles = charts.styles_for(names, known_series)
        series = [
            charts.Series(styles[name], name, format_value(sum(values.get(name, 0) for values in by_start.values())))
            for name in names
        ]
        starts = sorted({*by_start, *(self._all_starts() if self._fits("month") else ())})
        columns = [self._column(start, names, by_start.get(start, {}), links, format_value) for start in starts]
        return charts.chart(series, columns, format_value, finest_step=finest_step)

    def _fits(self, unit: str) -> bool:
        return (self.last - self.first) / _LENGTHS[unit] < _MOST_COLUMNS[unit]

    def _all_starts(self) -> Iterator[datetime]:
        start = _start_of(self.unit, self.first)
        while start <= self.last:
            yield start
            start = _start_of(self.unit, start + _LENGTHS[self.unit])

    def _column(
        self,
        start: datetime,
        series: list[str],
        values: dict[str, float],
        links: Links,
        format_value: Callable[[float], str],
    ) -> charts.Column:
        unit = self.unit
        heading = f"{start.strftime(_HOVER_LABELS[unit])}: {format_value(sum(values.values()))}"
        parts = [f"{name}: {format_value(values[name])}" for name in series if values.get(name)]
        first_day = max(start.date(), self.first.date())
        last_day = min(_last_day(unit, start.date()), self.last.date())
        is_in_span = first_day <= last_day  # A time in a year that the system cannot convert is outside it.
        return charts.Column(
            label=start.strftime(_AXIS_LABELS[unit]).removeprefix("0"),
            values=[values.get(name, 0) for name in series],
            hover="\n".join([heading, *parts]),
            link=links.here(since=first_day, until=last_day) if values and is_in_span and unit != "hour" else None,
        )


def timeline(filters: Filters, first_activity: str | None, last_activity: str | None) -> Timeline:
    """Return the span of the chosen dates, up to the present. Where no date was chosen, use that of the activity.

    The activity has to be what the chart shows. The span begins at midnight, so one event does not fill the chart.
    """
    now = datetime.now(UTC)
    bounds = filters.parameters()
    first, last = (datetime.fromisoformat(time) if time else now for time in (first_activity, last_activity))
    if bounds["start"]:
        first = datetime.fromisoformat(bounds["start"])
        last = max(last, now)
    if bounds["stop"]:
        last = min(max(last, now), datetime.fromisoformat(bounds["stop"]) - timedelta(milliseconds=1))
    return Timeline(_start_of("day", _wall_clock(first)), _wall_clock(last))


def _wall_clock(time: datetime) -> datetime:
    first, last = (datetime(year, 1, 1, tzinfo=UTC) for year in (native.LOCAL_YEARS.start, native.LOCAL_YEARS.stop))
    return min(max(time, first), last).astimezone().replace(tzinfo=None)


def _stacked(amounts: Iterable[Amount]) -> tuple[list[str], dict[datetime, dict[str, float]]]:
    """Return the series, the largest first, and their values in each period. The smallest are merged into `OTHER`."""
    dated = [amount for amount in amounts if amount.value and (amount.period or "") >= _FIRST_YEAR]
    totals: defaultdict[str, float] = defaultdict(float)
    for amount in dated:
        totals[amount.series] += amount.value
    series = sorted(totals, key=lambda name: -totals[name])
    if len(series) > charts.MOST_SERIES:
        series = [*series[: charts.MOST_SERIES - 1], charts.OTHER]
    by_start: defaultdict[datetime, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for period, name, value in dated:
        by_start[_start_named(str(period))][name if name in series else charts.OTHER] += value
    return series, by_start


def _start_named(period: str) -> datetime:
    return datetime.fromisoformat(f"{period}-01" if period.count("-") == 1 else period)


def _start_of(unit: str, time: datetime) -> datetime:
    midnight = time.replace(hour=0, minute=0, second=0, microsecond=0)
    return {
        "hour": midnight.replace(hour=time.hour),
        "day": midnight,
        "week": midnight - timedelta(time.weekday()),
        "month": midnight.replace(day=1),
    }[unit]


def _last_day(unit: str, first: date) -> date:
    if unit == "month":
        _, length = calendar.monthrange(first.year, first.month)
        return first.replace(day=length)
    return first + timedelta(6 if unit == "week" else 0)
