"""Say what each dollar of a thread was spent on, by following its context from request to request.

A token costs its write, and its share of every later read until it leaves the context. The API gives only the size of
the whole context, so the parts are estimates. Their sum is exact.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

CHARACTERS_IN_TOKEN = 4  # Used only where the growth of the context does not tell the size of what came.
MOST_TOKENS_WITHOUT_TEXT = 5000  # Between two requests, such as for images. No text has more tokens than characters.

Cause = Literal["start", "prompt", "summary", "other", "tool", "output", "cache_miss", "unlogged"]
Cut = Literal["compaction", "clearing", "rewind"]  # Clearing takes old tool results out of the context.


class Item(NamedTuple):
    cause: Cause
    subject: str | None = None


MAKING, CARRYING = Item("output", "making it"), Item("output", "carrying it")
UNEXPLAINED = Item("other", "unexplained, such as @files, PDFs or thinking")


class Piece(NamedTuple):
    """Something that came into the context between two requests."""

    item: Item
    length: int  # In characters.


class Request(NamedTuple):
    pieces: Sequence[Piece]  # Since the request before, or since the cut.
    cut: Cut | None
    model: str | None
    time_ms: int | None
    context_tokens: int
    read_tokens: int  # From the cache.
    written_tokens: int
    output_tokens: int
    cache_seconds: int  # How long what it wrote stays there.
    is_counted: bool  # Otherwise it only shapes the context, and has no cost.
    context_cost: float
    read_rate: float  # For one token.


class Growth(NamedTuple):
    tokens: int
    largest: Item | None


@dataclass
class Spent:
    tokens: float = 0
    times: int = 0
    cost_usd: float = 0


class Profile:
    def __init__(self) -> None:
        self.spent: defaultdict[Item, Spent] = defaultdict(Spent)

    def add(self, item: Item, tokens: float, cost_usd: float, times: int = 1) -> None:
        spent = self.spent[item]
        spent.tokens += tokens
        spent.times += times
        spent.cost_usd += cost_usd

    def follow(self, start: Item, requests: Iterable[Request]) -> list[Growth]:
        """Add what a thread's context cost. Return how it grew at each request."""
        context = _Context(self, start)
        growths = [context.send(request) for request in requests]
        context.close()
        return growths


@dataclass(slots=True)
class _Segment:
    item: Item
    tokens: float
    number: int  # In order of arrival.
    paid_before: float  # The context's `_paid` when it came.
    is_counted: bool


class _Context:
    def __init__(self, profile: Profile, start: Item) -> None:
        self._profile, self._start = profile, start
        self._segments: defaultdict[Cause, deque[_Segment]] = defaultdict(deque)  # Oldest first.
        self._arrivals = self._size = 0
        self._paid = 0.0  # For a token that was always there. So a request need not visit each segment.
        self._last: Request | None = None

    def send(self, request: Request) -> Growth:
        if not request.context_tokens:
            self._profile.add(UNEXPLAINED, 0, request.context_cost, times=0)
            return Growth(0, None)
        new = self._make_room(request)
        new_tokens = request.context_tokens - self._size

        # Each token pays for a read. Those that were not read pay more: first the new ones, and then the missed ones.
        not_read = request.context_tokens - request.read_tokens
        extra_cost = request.context_cost - request.read_rate * request.context_tokens
        extra_rate = extra_cost / not_read if not_read else 0
        written = min(new_tokens, not_read)
        missed = min(not_read - written, max(0, self._was_cached() - request.read_tokens))
        if missed and self._last and request.is_counted:
            self._profile.add(Item("cache_miss", _why_missed(self._last, request)), missed, missed * extra_rate)
        for item, tokens in new:
            self._arrive(item, tokens, extra_rate * written * tokens / new_tokens, is_counted=request.is_counted)
        self._paid += (request.context_cost - extra_rate * (written + missed)) / request.context_tokens

        self._size, self._last = request.context_tokens, request
        return Growth(new_tokens, max(new, key=lambda pair: pair[1])[0] if new else None)

    def close(self) -> None:
        for segments in self._segments.values():
            for segment in segments:
                self._leave(segment, segment.tokens)

    def _was_cached(self) -> int:
        return min(self._size, self._last.read_tokens + self._last.written_tokens) if self._last else 0

    def _make_room(self, request: Request) -> list[tuple[Item, float]]:
        """Remove what has left the context. Return what is new in it, with the tokens of each."""
        if not self._last:
            return [(self._start, request.context_tokens)]
        output = 0 if request.cut in ("compaction", "rewind") else self._last.output_tokens
        if request.cut or request.context_tokens < self._size:
            estimate = output + sum(piece.length for piece in request.pieces) // CHARACTERS_IN_TOKEN
            stays = max(0, request.context_tokens - estimate)
            if request.cut == "compaction":
                stays = min(stays, round(sum(segment.tokens for segment in self._segments["start"])))
            self._shrink_to(stays, request.cut)
        growth = request.context_tokens - self._size
        output = min(output, growth)
        new = [(CARRYING, output), *_shared_out(growth - output, request.pieces)]
        return [(item, tokens) for item, tokens in new if tokens]

    def _shrink_to(self, size: int, cut: Cut | None) -> None:
        excess: float = self._size - size
        while excess > 0 and (next_out := self._next_to_leave(cut)):
            segments, end = next_out
            tokens = min(excess, segments[end].tokens)
            self._leave(segments[end], tokens)
            excess -= tokens
            if not segments[end].tokens:
                del segments[end]
        self._size = min(self._size, size)

    def _next_to_leave(self, cut: Cut | None) -> tuple[deque[_Segment], int] | None:
        """Return the segments of a cause, and at which end. Without a cut, it is mostly thinking that has left."""
        outputs, results = self._segments["output"], self._segments["tool"]
        if cut is None and outputs:
            return outputs, -1
        if cut in (None, "clearing") and results:
            return results, 0
        newest = max(filter(None, self._segments.values()), key=lambda each: each[-1].number, default=None)
        return (newest, -1) if newest else None

    def _arrive(self, item: Item, tokens: float, cost_of_write: float, *, is_counted: bool) -> None:
        self._arrivals += 1
        self._segments[item.cause].append(_Segment(item, tokens, self._arrivals, self._paid, is_counted))
        if is_counted:
            self._profile.add(item, tokens, cost_of_write)

    def _leave(self, segment: _Segment, tokens: float) -> None:
        if cost := tokens * (self._paid - segment.paid_before):
            if not segment.is_counted:  # It came before the first request that counts.
                self._profile.add(segment.item, segment.tokens, 0)
                segment.is_counted = True
            self._profile.add(segment.item, 0, cost, times=0)
        segment.tokens -= tokens


def _shared_out(tokens: int, pieces: Sequence[Piece]) -> list[tuple[Item, float]]:
    """Divide the tokens in proportion to length, unless the pieces are far too short to explain them."""
    characters = sum(length for _, length in pieces)
    if characters and tokens <= characters + MOST_TOKENS_WITHOUT_TEXT:
        return [(item, tokens * length / characters) for item, length in pieces]
    explained = [(item, length / CHARACTERS_IN_TOKEN) for item, length in pieces]
    return [*explained, (UNEXPLAINED, tokens - characters / CHARACTERS_IN_TOKEN)]


def _why_missed(before: Request, request: Request) -> str:
    if before.model != request.model:
        return "after a change of model"
    if before.time_ms and request.time_ms and request.time_ms - before.time_ms > 1000 * before.cache_seconds:
        return "after a pause"
    if request.cut or request.context_tokens < before.context_tokens:
        return "after content left the context"
    return "unknown"
