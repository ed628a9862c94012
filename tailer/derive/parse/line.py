"""What the functions that make rows need to know about a line."""

from typing import NamedTuple

from tailer.derive.rows import Candidate, Origin, Row
from tailer.transcript.fields import Json, mapping, storable


class Line(NamedTuple):
    """A record, with the values that all its rows share."""

    origin: Origin
    record: Json
    identity: str  # Its uuid, else a digest.
    timestamp: str | None
    git_branch: str | None

    @property
    def opens_a_subagent(self) -> bool:
        return self.origin.thread.agent_id is not None and self.record.get("parentUuid") is None

    @property
    def owner(self) -> str | None:
        """Return the session that the record came from, if it is a fork's copy."""
        if "requestSessionId" not in self.record and "forkedFrom" not in self.record:  # Most lines skip the lookups.
            return None
        return self._other_session(self.record.get("requestSessionId")) or self.branched_from

    @property
    def branched_from(self) -> str | None:
        """Return the session that `/branch` copied the record from. It can itself be a fork of the owner."""
        return self._other_session(mapping(self.record.get("forkedFrom")).get("sessionId"))

    def _other_session(self, written: object) -> str | None:
        session_id = storable(written)
        return session_id if session_id and session_id != self.origin.thread.session_id else None


def candidate(origin: Origin, name: str, value: str | None, *, is_fallback: bool = False) -> list[Row]:
    """Return a candidate row for an attribute, or no row if the value is missing."""
    return [Candidate(*origin, name, value, is_fallback)] if value else []
