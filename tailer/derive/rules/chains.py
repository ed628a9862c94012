"""Join sessions into chains. A chain is one piece of work: sessions that were forked or continued from each other."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from tailer.derive.rules.graph import components


class Link(NamedTuple):
    earlier_id: str
    later_id: str


def chain_ids(links: Collection[Link], started_at: Mapping[str, str]) -> dict[str, str]:
    """Return the first session of each linked session's chain. `started_at` has the sessions that we have.

    A session that we do not have still joins the sessions that came from it, but it never names a chain.
    """
    followers = {link.later_id for link in links if link.earlier_id in started_at}

    def order(session_id: str) -> tuple[bool, str, str]:
        # A fork copies its parent's times, so the time alone cannot tell which came first.
        return session_id in followers, started_at[session_id], session_id

    first_of: dict[str, str] = {}
    for chain in components(links):
        if stored := chain & started_at.keys():
            first_of |= dict.fromkeys(stored, min(stored, key=order))
    return first_of
