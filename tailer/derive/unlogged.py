"""What the client's running totals hold that no request explains. No I/O.

Claude Code writes a total when it exits. The total runs on across resumes, and a fork starts from its parent's;
all of those share a `startTime`. A run that is killed is in no total. Where the files leave a doubt, these rules
choose the smaller figure, so the result is a lower bound.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tailer.derive.tables import Place
from tailer.pricing.tally import Tally

Usage = dict[str, Tally]  # By the model's canonical name.


class RunningTotal(NamedTuple):
    """These sort in the order that they were written."""

    time: str  # That of the line before it, since it has none of its own. Empty if no line has one.
    is_of_fork: bool
    place: Place
    session_id: str
    start_ms: int | None
    next_time: str | None  # That of the line after it.
    usage: Usage

    def covers(self, time: str) -> bool:
        """Whether a request of that time was made before it. A subagent's can be later than the line before."""
        return time <= self.time or not self.next_time or time < self.next_time


class Logged(NamedTuple):
    """A request. These sort by time."""

    time: str
    model: str
    tally: Tally


def unexplained(
    totals: Sequence[RunningTotal], requests: Sequence[Logged], inherited: Usage
) -> Iterator[tuple[RunningTotal, Usage]]:
    """Each of a session's totals, with what it is the first to show."""
    not_yet_covered = sorted(requests, reverse=True)
    by_start: dict[int | None, Usage] = {}
    spent: Usage = {}
    explained = inherited
    for total in totals:
        before = by_start.get(total.start_ms, {})
        growth = _less(total.usage, before)
        by_start[total.start_ms] = plus(before, growth)
        spent = plus(spent, growth)
        while not_yet_covered and total.covers(not_yet_covered[-1].time):
            request = not_yet_covered.pop()
            explained = plus(explained, {request.model: request.tally})
        news = _less(spent, _by_names_asked_for(explained, spent))
        explained = plus(explained, news)
        yield total, news


def parents_total(first: RunningTotal, related: Sequence[RunningTotal], parent_id: str | None) -> RunningTotal | None:
    """The total that a session started from. `related` has all that share the start of its `first`, in order."""
    candidates = [total for total in related if total.session_id == parent_id] or related
    for total in reversed(candidates):
        if total < first and total.session_id != first.session_id and _fits_in(total.usage, first.usage):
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
