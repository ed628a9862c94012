"""One API request, pieced together from every line that describes it.

A response is written once for each content block, again inside `progress`, and again in each fork.
`Request.merge` gives the same result in any order and with any repeats, so none of that is counted twice.
"""

from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple

import orjson

from tailer.transcript.fields import Json, mapping, storable
from tailer.transcript.usage import Charge, charges, usage_of

Claimant = tuple[int, str | None, str | None, str | None]  # The last four fields of a `Claim`.


class Standing:
    """Within a session, the lowest gets the credit."""

    MAIN = 0
    SIDECHAIN = 1
    NESTED_IN_PROGRESS = 2


class Claim(NamedTuple):
    """A line's bid to have the request counted as its own. Claims sort by discovery."""

    file_id: int
    version_id: int
    byte_offset: int
    standing: int
    session_id: str | None
    agent_id: str | None
    git_branch: str | None


@dataclass(slots=True)
class Request:
    message_id: str
    timestamp: str | None  # The earliest.
    claims: list[Claim]  # The first of each session and standing, sorted.
    weight: tuple[int, ...]  # The heaviest line supplies the fields below.
    request_id: str | None
    charges: list[Charge]

    def merge(self, other: "Request") -> None:
        if other.weight > self.weight:
            self.weight, self.request_id, self.charges = other.weight, other.request_id, other.charges
        if other.timestamp and (not self.timestamp or other.timestamp < self.timestamp):
            self.timestamp = other.timestamp
        first: dict[tuple[str | None, int], Claim] = {}
        for claim in sorted(self.claims + other.claims):
            first.setdefault((claim.session_id, claim.standing), claim)
        self.claims = list(first.values())

    def credit(self) -> Claim:
        """The best claim of the session whose file was discovered first."""
        best = self.claims[0]
        for claim in self.claims:
            if claim.session_id == best.session_id and claim.standing < best.standing:
                best = claim
        return best


Keyed = tuple[list[bytes], Request]  # Two requests that share a key are the same request.


class Requests:
    """The requests on the lines of one stretch of a file."""

    def __init__(self, file_id: int, version_id: int) -> None:
        self._file_id, self._version_id = file_id, version_id
        self._found: dict[tuple[str, str | None, int, int, int], Request] = {}
        self._last: object = None
        self._last_time = ""

    def add(self, record: Json, identity: str, timestamp: str | None, offset: int, claimant: Claimant) -> None:
        if not (usage := usage_of(record)):
            return
        message = mapping(record.get("message"))
        message_id, request_id = storable(message.get("id")) or identity, storable(record.get("requestId"))
        line = message_id, request_id, claimant, usage, message.get("model"), message.get("stop_reason")
        if line == self._last and "" < self._last_time <= (timestamp or ""):
            return  # The next block of the same response, with nothing to add.
        self._last, self._last_time = line, timestamp or ""

        found = charges(usage, message)
        if tokens := sum([sum(charge[:4]) for charge in found]):
            claim = Claim(self._file_id, self._version_id, offset, *claimant)
            weight = tokens, -claim.standing, -claim.file_id, claim.version_id, offset
            request = Request(message_id, timestamp, [claim], weight, request_id, found)
            fresh, _, written, read = found[0][:4]
            known = self._found.setdefault((message_id, request_id, fresh, written, read), request)
            if known is not request:
                known.merge(request)

    def keyed(self) -> list[Keyed]:
        return [
            ([_key(message_id, counts), *([_key(message_id, request_id)] if request_id else ())], request)
            for (message_id, request_id, *counts), request in self._found.items()
        ]


def _key(*parts: object) -> bytes:
    return blake2b(orjson.dumps(parts), digest_size=12).digest()
