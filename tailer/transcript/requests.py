"""One API request, pieced together from every line that describes it.

A response is written once for each content block, again inside `progress`, and again in each fork.
`Request.merge` gives the same result in any order and with any repeats, so none of that is counted twice.
"""

from dataclasses import dataclass
from enum import IntEnum
from hashlib import blake2b
from typing import NamedTuple

from tailer.transcript.usage import Charge


class Standing(IntEnum):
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

    @classmethod
    def of_line(
        cls, message_id: str, request_id: str | None, timestamp: str | None, claim: Claim, charges: list[Charge]
    ) -> "Request | None":
        tokens = sum([sum(charge[:4]) for charge in charges])
        weight = (tokens, -claim.standing, -claim.file_id, claim.version_id, claim.byte_offset)
        return cls(message_id, timestamp, [claim], weight, request_id, charges) if tokens else None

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

    def keys(self) -> tuple[bytes, ...]:
        """A line's identities. Two lines that share either one describe the same request."""
        fresh, _, written, read = self.charges[0][:4]
        by_counts = _digest(f"{self.message_id}\0{fresh}\0{written}\0{read}")
        return (by_counts, _digest(f"{self.message_id}\0{self.request_id}")) if self.request_id else (by_counts,)


def _digest(text: str) -> bytes:
    return blake2b(text.encode(), digest_size=12).digest()
