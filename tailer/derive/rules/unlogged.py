"""Compute the usage that the client's cost snapshots hold and that no logged request explains.

Claude Code writes a cost snapshot when it exits. Its count runs on across resumes, and a fork starts from its parent's
count. All of those share a `startTime`. A run that is killed is in no snapshot. Where the files leave a doubt, these
rules choose the smaller figure, so the result is a lower bound.

Times tell which requests came before a snapshot, because a subagent's requests are in another file. Where the clock
was set back, the order of the main transcript's lines is used instead.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse
from operator import attrgetter
from typing import NamedTuple

from tailer.derive.pricing.tally import Tally
from tailer.derive.rows import LAST_LOCATION, Location

Usage = dict[str, Tally]  # By the model's canonical name.


class Request(NamedTuple):
    time: str
    model: str
    tally: Tally
    location: Location | None  # None unless it is in the main thread.

    def is_written_after(self, location: Location) -> bool:
        """Return whether the request is later in the same file as that location."""
        if self.location is None:
            return False
        own_generation_id, own_offset = self.location
        generation_id, offset = location
        return own_generation_id == generation_id and own_offset > offset


class Snapshot(NamedTuple):
    """A cost snapshot, with all its models. These sort in the order in which they were written."""

    time: str  # The previous line's timestamp, since a snapshot has none. Empty if no line has one.
    is_of_fork: bool
    location: Location
    session_id: str
    start_ms: int | None
    next_time: str | None  # That of the line after it.
    usage: Usage
    model_names: dict[str, str]  # How it writes each canonical name.
    latest_request_time: str  # Of the main thread's requests that are written before it.

    @property
    def clock_went_back(self) -> bool:
        return self.next_time is not None and max(self.time, self.latest_request_time) > self.next_time

    def covers(self, request: Request) -> bool:
        """Return whether the request was made before this snapshot. A subagent's can be later than the line before."""
        if self.clock_went_back:
            return not request.is_written_after(self.location)
        return request.time <= self.time or not self.next_time or request.time < self.next_time


class Finding(NamedTuple):
    """The unlogged usage of one model that a snapshot is the first to show."""

    snapshot: Snapshot
    model: str  # As the session first wrote it.
    tally: Tally


def unexplained(snapshots: Sequence[Snapshot], requests: Sequence[Request], inherited: Usage) -> Iterator[Finding]:
    """Yield the unlogged usage that each of a session's snapshots adds."""
    not_yet_covered = sorted(_up_to_last(snapshots, requests), key=attrgetter("time"), reverse=True)
    counted: dict[int | None, Usage] = {}  # The highest count so far, by its start.
    spent: Usage = {}  # The sum of those.
    explained = inherited  # This gains what is logged, and what is already reported as unlogged.
    model_names: dict[str, str] = {}
    for snapshot in snapshots:
        counted_before = counted.get(snapshot.start_ms, {})
        growth = _subtract_usage(snapshot.usage, counted_before)
        counted[snapshot.start_ms] = add_usage(counted_before, growth)
        spent = add_usage(spent, growth)
        explained = _with_requests(explained, _take_covered(not_yet_covered, snapshot))
        unlogged = _subtract_usage(spent, _by_names_asked_for(explained, spent))
        explained = add_usage(explained, unlogged)
        model_names = snapshot.model_names | model_names
        for model, tally in unlogged.items():
            if any(possible := _with_possible_split(tally)):
                yield Finding(snapshot, model_names[model], possible)


def inherited_without_parent(first: Snapshot, related: Sequence[Snapshot], started: str) -> Usage:
    """Return what a session that names no parent took over. `related` has all snapshots with its start, in order."""
    saved = _starting_snapshot(first, related, began=started)
    return saved.usage if saved else {}


class Parent(NamedTuple):
    session_id: str
    requests: Sequence[Request]
    copied_until: str  # The latest time in the lines that the fork copied.


def inherited_by_fork(
    snapshots: Sequence[Snapshot],
    requests: Sequence[Request],
    related: Sequence[Snapshot],
    started: str,
    parent: Parent,
) -> Usage:
    """Return what a fork took over: its parent's last snapshot, and maybe the requests that were not yet in one.

    It has those requests if it was made inside a running client, which shows in the size of its first snapshot.
    """
    first = snapshots[0]
    own_times = [first.time, _end_of(snapshots), *(request.time for request in requests)]
    # A fork is no older than the lines that it copied, even if the clock was set back since.
    forked = max(parent.copied_until, min(own_times))
    of_parent = [snapshot for snapshot in related if snapshot.session_id == parent.session_id]
    saved = _starting_snapshot(first, of_parent or related, began=max(started, parent.copied_until))
    unsaved = [
        request
        for request in _made_since(parent.requests, started)
        if request.time <= forked and not (saved and saved.covers(request))
    ]
    inherited = saved.usage if saved else {}
    with_unsaved = _with_requests(inherited, unsaved)
    return with_unsaved if _fits_in(with_unsaved, first.usage) else inherited


def end_of_copies(snapshots: Sequence[Snapshot], requests: Sequence[Request]) -> Location:
    """Return where a fork's own lines begin at the latest."""
    own = (request.location for request in _up_to_last(snapshots, requests) if request.location)
    return min([snapshots[0].location, *own])


def latest_request_times(requests: Sequence[Request], locations: Sequence[Location]) -> dict[Location, str]:
    """Return for each location the latest time of the main thread's requests that are written before it."""
    last_first = sorted(((request.location, request.time) for request in requests if request.location), reverse=True)
    times, latest = {}, ""
    for location in locations:
        while last_first and last_first[-1][0] < location:
            _, time = last_first.pop()
            latest = max(latest, time)
        times[location] = latest
    return times


def add_usage(usage: Usage, more: Usage) -> Usage:
    return usage | {model: tally.plus(usage.get(model, Tally())) for model, tally in more.items()}


def _end_of(snapshots: Sequence[Snapshot]) -> str:
    """Return the time after which no request can be in any of the snapshots."""
    last = snapshots[-1]
    return last.next_time if last.next_time and not last.clock_went_back else "9999-99"


def _up_to_last(snapshots: Sequence[Snapshot], requests: Sequence[Request]) -> list[Request]:
    end = _end_of(snapshots)
    return [request for request in requests if request.time <= end]


def _take_covered(latest_first: list[Request], snapshot: Snapshot) -> list[Request]:
    """Remove the requests that the snapshot covers from the list, and return them."""
    if snapshot.clock_went_back:
        covered = list(filter(snapshot.covers, latest_first))
        latest_first[:] = filterfalse(snapshot.covers, latest_first)
        return covered
    covered = []
    while latest_first and snapshot.covers(latest_first[-1]):
        covered.append(latest_first.pop())
    return covered


def _made_since(requests: Sequence[Request], time: str) -> list[Request]:
    """Return the requests from that time on, and those that follow them in the transcript whatever their own time."""
    locations = (request.location for request in requests if request.location and request.time >= time)
    first = min(locations, default=LAST_LOCATION)
    return [request for request in requests if request.time >= time or request.is_written_after(first)]


def _starting_snapshot(first: Snapshot, related: Sequence[Snapshot], began: str) -> Snapshot | None:
    """Return the snapshot of another session that the count in `first` started from.

    `began` is a time that is known to lie before `first`. If it seems later, the clock was set back, and only the sizes
    tell which snapshot came first.
    """
    for other in reversed(related):
        if other.session_id != first.session_id and _fits_in(other.usage, first.usage):
            is_smaller = not _fits_in(first.usage, other.usage)
            was_written_earlier = other < first._replace(time=max(first.time, began))
            clock_went_back = began > first.time
            if was_written_earlier or (clock_went_back and is_smaller):
                return other
    return None


def _by_names_asked_for(explained: Usage, spent: Usage) -> Usage:
    """Move each request's usage to the model name under which the snapshots count it.

    Behind a gateway, a snapshot names the model that was asked for, and a request names the one that answered.
    """
    renamed = {model: tally for model, tally in explained.items() if model in spent}
    for model, tally in explained.items():
        if model not in spent:
            room = _subtract_usage(spent, renamed)
            asked_for = next((name for name in room if tally.fits_in(room[name])), model)
            renamed = add_usage(renamed, {asked_for: tally})
    return renamed


def _with_requests(usage: Usage, requests: Iterable[Request]) -> Usage:
    by_model = defaultdict(list)
    for request in requests:
        by_model[request.model].append(request.tally)
    return add_usage(usage, {model: Tally.total(tallies) for model, tallies in by_model.items()})


def _with_possible_split(tally: Tally) -> Tally:
    """Limit the one-hour cache writes to all cache writes. Each count was subtracted alone, so they can be more."""
    for_an_hour = min(tally.cache_creation_1h_input_tokens, tally.cache_creation_input_tokens)
    return tally._replace(cache_creation_1h_input_tokens=for_an_hour)


def _subtract_usage(usage: Usage, taken: Usage) -> Usage:
    """Subtract one usage from another, and leave out the models of which nothing is left."""
    left = {model: tally.less(taken.get(model, Tally())) for model, tally in usage.items()}
    return {model: tally for model, tally in left.items() if any(tally)}


def _fits_in(usage: Usage, other: Usage) -> bool:
    return not _subtract_usage(usage, other)
