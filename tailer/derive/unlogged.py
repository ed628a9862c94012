"""What the client's running totals hold that no request explains. No I/O.

Claude Code writes a total when it exits. The total runs on across resumes, and a fork starts from its parent's;
all of those share a `startTime`. A run that is killed is in no total. Where the files leave a doubt, these rules
choose the smaller figure, so the result is a lower bound.

Times tell which requests came before a total, since a subagent's are in another file. Where the clock was set back,
they do not, and the order of the main transcript's lines is used.
"""

from collections.abc import Iterator, Sequence
from itertools import filterfalse
from operator import attrgetter
from typing import NamedTuple

from tailer.derive.tables import LAST_PLACE, Place
from tailer.pricing.tally import Tally

Usage = dict[str, Tally]  # By the model's canonical name.


class Logged(NamedTuple):
    """A request."""

    time: str
    model: str
    tally: Tally
    place: Place | None  # None unless it is in the main thread.

    def is_written_after(self, place: Place) -> bool:
        """Whether it is later in the same file as that place."""
        if self.place is None:
            return False
        own_version_id, own_offset = self.place
        version_id, offset = place
        return own_version_id == version_id and own_offset > offset


class RunningTotal(NamedTuple):
    """These sort in the order that they were written."""

    time: str  # That of the line before it, since it has none of its own. Empty if no line has one.
    is_of_fork: bool
    place: Place
    session_id: str
    start_ms: int | None
    next_time: str | None  # That of the line after it.
    usage: Usage
    latest_request_time: str  # Of the main thread's requests that are written before it.

    @property
    def clock_went_back(self) -> bool:
        return self.next_time is not None and max(self.time, self.latest_request_time) > self.next_time

    def covers(self, request: Logged) -> bool:
        """Whether the request was made before this total. A subagent's can be later than the line before."""
        if self.clock_went_back:
            return not request.is_written_after(self.place)
        return request.time <= self.time or not self.next_time or request.time < self.next_time


def unexplained(
    totals: Sequence[RunningTotal], requests: Sequence[Logged], inherited: Usage
) -> Iterator[tuple[RunningTotal, Usage]]:
    """Each of a session's totals, with what it is the first to show."""
    not_yet_covered = sorted(requests, key=attrgetter("time"), reverse=True)
    by_start: dict[int | None, Usage] = {}
    spent: Usage = {}
    explained = inherited
    for total in totals:
        before = by_start.get(total.start_ms, {})
        growth = _less(total.usage, before)
        by_start[total.start_ms] = plus(before, growth)
        spent = plus(spent, growth)
        for request in _take_covered(not_yet_covered, total):
            explained = plus(explained, {request.model: request.tally})
        news = _less(spent, _by_names_asked_for(explained, spent))
        explained = plus(explained, news)
        yield total, news


def _take_covered(latest_first: list[Logged], total: RunningTotal) -> list[Logged]:
    """Remove the requests that the total covers from the list, and return them."""
    if total.clock_went_back:
        covered = list(filter(total.covers, latest_first))
        latest_first[:] = filterfalse(total.covers, latest_first)
        return covered
    covered = []
    while latest_first and total.covers(latest_first[-1]):
        covered.append(latest_first.pop())
    return covered


def latest_request_times(requests: Sequence[Logged], places: Sequence[Place]) -> dict[Place, str]:
    """For each place in turn, the latest time of the main thread's requests that are written before it."""
    last_first = sorted(((request.place, request.time) for request in requests if request.place), reverse=True)
    times, latest = {}, ""
    for place in places:
        while last_first and last_first[-1][0] < place:
            _, time = last_first.pop()
            latest = max(latest, time)
        times[place] = latest
    return times


def made_since(requests: Sequence[Logged], time: str) -> list[Logged]:
    """The requests from that time on, with those that follow them in the transcript whatever their own time."""
    first = min((request.place for request in requests if request.place and request.time >= time), default=LAST_PLACE)
    return [request for request in requests if request.time >= time or request.is_written_after(first)]


def parents_total(
    first: RunningTotal, related: Sequence[RunningTotal], parent_id: str | None, began: str
) -> RunningTotal | None:
    """The total that a session started from. `related` has all that share the start of its `first`, in order.

    `began` is a time that is known to lie before `first`. If it seems later, the clock was set back, and only the sizes
    tell which total came first.
    """
    candidates = [total for total in related if total.session_id == parent_id] or related
    for total in reversed(candidates):
        is_smaller = not _fits_in(first.usage, total.usage)
        is_earlier = total < first._replace(time=max(first.time, began)) or (began > first.time and is_smaller)
        if is_earlier and total.session_id != first.session_id and _fits_in(total.usage, first.usage):
            return total
    return None


def inheritance(first: RunningTotal, saved: RunningTotal | None, since_then: Sequence[Logged]) -> Usage:
    """A fork that is made inside a running client also starts from the requests that its parent has not yet saved."""
    inherited = saved.usage if saved else {}
    with_unsaved = inherited
    for request in since_then:
        with_unsaved = plus(with_unsaved, {request.model: request.tally})
    return with_unsaved if _fits_in(with_unsaved, first.usage) else inherited


def _by_names_asked_for(explained: Usage, spent: Usage) -> Usage:
    """Behind a gateway, a total names the model that was asked for, and a request the one that answered."""
    renamed = {model: tally for model, tally in explained.items() if model in spent}
    for model, tally in explained.items():
        if model not in spent:
            room = _less(spent, renamed)
            asked_for = next((name for name in room if tally.fits_in(room[name])), model)
            renamed = plus(renamed, {asked_for: tally})
    return renamed


def plus(usage: Usage, more: Usage) -> Usage:
    return usage | {model: tally.plus(usage.get(model, Tally())) for model, tally in more.items()}


def _less(usage: Usage, taken: Usage) -> Usage:
    """Without the models of which nothing is left."""
    left = {model: tally.less(taken.get(model, Tally())) for model, tally in usage.items()}
    return {model: tally for model, tally in left.items() if any(tally)}


def _fits_in(usage: Usage, other: Usage) -> bool:
    return not _less(usage, other)
