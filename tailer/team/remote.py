"""What the server holds of this login's local databases, and the one call that changes it."""

from collections.abc import Collection, Iterable, Mapping
from hashlib import sha256
from typing import NamedTuple

from tailer.team.items import Call
from tailer.team.server import Server, value

_MINE = 'developer = session_user::text COLLATE "default"'  # A reader sees the others' rows too.
_HOURS = f"""
    SELECT hour, CASE WHEN is_complete AND digest IS NOT NULL THEN digest ELSE 'incomplete' END AS digest
    FROM team.hours WHERE {_MINE} AND store = %s
"""
_DIGEST_OF_HOURS = f"""
    SELECT sha256(convert_to(coalesce(string_agg(hour || ' ' || digest, ' ' ORDER BY hour), ''), 'UTF8'))
    FROM ({_HOURS}) AS hours
"""
_PUSH = "SELECT team.push_v1(my_store => %s, last_token => %s, new_token => %s, changes_json => %s, rows_json => %s)"


class Store(NamedTuple):
    """The server's copy of one local database."""

    id: str
    token: str | None = None  # None while the server does not have it.
    withdrawn: str | None = None


def stores(server: Server) -> list[Store]:
    query = f"SELECT store::text, token::text, withdrawn FROM team.stores WHERE {_MINE} ORDER BY store"
    return list(map(Store._make, server.execute(query)))


def digests(server: Server, store: Store, expected: Mapping[int, str]) -> Mapping[int, str]:
    """By hour. If they are the expected ones, only a digest of them all crosses the network."""
    listing = " ".join(f"{hour} {digest}" for hour, digest in sorted(expected.items()))
    if value(server, _DIGEST_OF_HOURS, store.id) == sha256(listing.encode()).digest():
        return expected
    return dict(server.execute(_HOURS, [store.id]).fetchall())


def sessions_in(server: Server, store_ids: Collection[str]) -> list[tuple[str, str]]:
    query = f"""
        SELECT DISTINCT store::text, session_id FROM team.copies
        WHERE {_MINE} AND store = ANY (%s::uuid[]) AND session_id IS NOT NULL ORDER BY 1, 2"""
    return server.execute(query, [list(store_ids)]).fetchall()


def names_in(server: Server, store_ids: Collection[str]) -> list[tuple[str, str]]:
    """Each name that a transcript gave to a row, with the id of its store."""
    query = f"""
        SELECT DISTINCT store::text, name
        FROM team.copies, unnest(ARRAY[project, git_branch, skill, mcp_server]) AS name
        WHERE {_MINE} AND store = ANY (%s::uuid[]) AND name IS NOT NULL ORDER BY 1, 2"""
    return server.execute(query, [list(store_ids)]).fetchall()


def can_mask_names(server: Server) -> bool:
    """Whether the server can mask names. One that an older tailer set up passes over such a change."""
    return bool(value(server, "SELECT to_regproc('team.mask_names')"))


def send(server: Server, store: Store, token: str, call: Call) -> list[str]:
    """One transaction, which fails unless the server's token is still `store.token`. Returns the refusals."""
    return list(value(server, _PUSH, store.id, store.token, token, _array(call.changes), _array(call.rows())))


def report_in(server: Server) -> None:
    """A call with no store, no tokens and no items. Readers then see that this developer is up to date."""
    value(server, _PUSH, None, None, None, "[]", "[]")


def _array(elements: Iterable[bytes]) -> str:
    return f"[{b','.join(elements).decode()}]"
