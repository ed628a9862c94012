"""What the server holds of this login's local databases, and the one call that changes it."""

from collections.abc import Collection, Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple

from tailer.team.server import Server, value

_MINE = 'developer = session_user::text COLLATE "default"'  # A reader sees the others' rows too.
_HOURS = f"""
    SELECT hour, CASE WHEN awaited = 0 AND digest IS NOT NULL THEN digest ELSE 'incomplete' END AS digest
    FROM team.hours WHERE {_MINE} AND store = %s
"""
_DIGEST_OF_HOURS = f"""
    SELECT sha256(convert_to(coalesce(string_agg(hour || ' ' || digest, ' ' ORDER BY hour), ''), 'UTF8'))
    FROM ({_HOURS}) AS hours
"""


class Store(NamedTuple):
    """The server's copy of one local database."""

    id: str
    token: str | None = None  # None while the server does not have it.
    withdrawn: str | None = None


def stores(server: Server) -> list[Store]:
    query = f"SELECT store::text, token::text, withdrawn FROM team.stores WHERE {_MINE} ORDER BY store"
    return list(map(Store._make, server.execute(query)))


def hours_that_differ(server: Server, store: Store, digests: Mapping[int, str]) -> list[int]:
    """`digests` has the hours that have rows here. If all agree, only one digest crosses the network."""
    listing = " ".join(f"{hour} {digest}" for hour, digest in sorted(digests.items()))
    if value(server, _DIGEST_OF_HOURS, store.id) == sha256(listing.encode()).digest():
        return []
    theirs = server.execute(_HOURS, [store.id]).fetchall()
    return sorted({hour for hour, _ in digests.items() ^ set(theirs)})


def sessions_in(server: Server, store_ids: Collection[str]) -> list[tuple[str, str]]:
    query = f"""
        SELECT DISTINCT store::text, session_id FROM team.copies
        WHERE {_MINE} AND store = ANY (%s::uuid[]) AND session_id IS NOT NULL ORDER BY 1, 2"""
    return server.execute(query, [list(store_ids)]).fetchall()


def send(server: Server, store: Store, token: str, items: Sequence[bytes]) -> list[str]:
    """One transaction, which fails unless the server's token is still `store.token`. Returns the refusals."""
    array = b"[" + b",".join(items) + b"]"
    return list(value(server, "SELECT team.push_v1(%s, %s, %s, %s)", store.id, store.token, token, array.decode()))


def report_in(server: Server) -> None:
    """Readers then see that this developer is up to date."""
    server.execute("SELECT team.push_v1(NULL, NULL, NULL, '[]')")
