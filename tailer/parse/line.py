"""A line as its rows see it."""

from typing import NamedTuple

from tailer.parse.rows import Candidate, Origin, Row
from tailer.transcript.fields import Json, storable


class Line(NamedTuple):
    """A record, with what all its rows need to know."""

    origin: Origin
    record: Json
    identity: str  # Its uuid, else a digest.
    timestamp: str | None
    git_branch: str | None

    @property
    def owner(self) -> str | None:
        """If this is a fork's copy, the session that it came from."""
        owner = storable(self.record.get("requestSessionId"))
        return owner if owner and owner != self.origin.thread.session_id else None


def candidate(origin: Origin, name: str, value: str | None, *, is_fallback: bool = False) -> list[Row]:
    return [Candidate(*origin, name, value, is_fallback)] if value else []
