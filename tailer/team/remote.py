"""Ask the server what it holds of this login's client databases, and send it changes."""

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


class ClientDatabase(NamedTuple):
    """The server's record of one client database: a row of `team.stores`."""

    id: str
    token: str | None = None  # None while the server does not have it.
    withdrawn: str | None = None


def clients(server: Server) -> list[ClientDatabase]:
    query = f"SELECT store::text, token::text, withdrawn FROM team.stores WHERE {_MINE} ORDER BY store"
    return list(map(ClientDatabase._make, server.execute(query)))


def digests(server: Server, client: ClientDatabase, expected: Mapping[int, str]) -> Mapping[int, str]:
    """Return the server's digest of each hour. If they are as expected, only one digest crosses the network."""
    listing = " ".join(f"{hour} {digest}" for hour, digest in sorted(expected.items()))
    if value(server, _DIGEST_OF_HOURS, client.id) == sha256(listing.encode()).digest():
        return expected
    return dict(server.execute(_HOURS, [client.id]).fetchall())


def sessions_in(server: Server, client_ids: Collection[str]) -> list[tuple[str, str]]:
    query = f"""
        SELECT DISTINCT store::text, session_id FROM team.copies
        WHERE {_MINE} AND store = ANY (%s::uuid[]) AND session_id IS NOT NULL ORDER BY 1, 2"""
    return server.execute(query, [list(client_ids)]).fetchall()


def names_in(server: Server, client_ids: Collection[str]) -> list[tuple[str, str]]:
    """Return each name in the rows that came from a transcript, with the id of its client database."""
    query = f"""
        SELECT DISTINCT store::text, name
        FROM team.copies, unnest(ARRAY[project, git_branch, skill, mcp_server]) AS name
        WHERE {_MINE} AND store = ANY (%s::uuid[]) AND name IS NOT NULL ORDER BY 1, 2"""
    return server.execute(query, [list(client_ids)]).fetchall()


def send(server: Server, client: ClientDatabase, token: str, call: Call) -> list[str]:
    """Send one call, and return why each refused row was refused. It fails unless the server has `client.token`."""
    return list(value(server, _PUSH, client.id, client.token, token, _array(call.changes), _array(call.rows())))


def send_heartbeat(server: Server) -> None:
    """Send an empty call, so that readers see that this developer is up to date."""
    value(server, _PUSH, None, None, None, "[]", "[]")


def _array(elements: Iterable[bytes]) -> str:
    return f"[{b','.join(elements).decode()}]"
