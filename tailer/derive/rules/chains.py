"""Join sessions into chains. A chain is one piece of work: sessions that were forked or continued from each other."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple


class Link(NamedTuple):
    earlier_id: str
    later_id: str


def chain_ids(links: Iterable[Link], started_at: Mapping[str, str]) -> dict[str, str]:
    """Return the first session of each linked session's chain. `started_at` has the sessions that we have.

    A session that we do not have still joins the sessions that came from it, but it never names a chain.
    """
    neighbours: defaultdict[str, set[str]] = defaultdict(set)
    followers = set()
    for earlier_id, later_id in links:
        neighbours[earlier_id].add(later_id)
        neighbours[later_id].add(earlier_id)
        if earlier_id in started_at:
            followers.add(later_id)

    def order(session_id: str) -> tuple[bool, str, str]:
        # A fork copies its parent's times, so the time alone cannot tell which came first.
        return session_id in followers, started_at[session_id], session_id

    first_of: dict[str, str] = {}
    for first_id in sorted(neighbours.keys() & started_at.keys(), key=order):
        pending = [first_id]
        while pending:
            session_id = pending.pop()
            if session_id not in first_of:
                first_of[session_id] = first_id
                pending += neighbours[session_id]
    return {session_id: first_id for session_id, first_id in first_of.items() if session_id in started_at}
