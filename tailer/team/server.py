"""Connect to the team database, and say in one line why that failed. No message quotes the DSN."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

from tailer.errors import TailerError

Server = psycopg.Connection[tuple[Any, ...]]

SQL_FOLDER = Path(__file__).with_name("sql")
MIGRATIONS = sorted(SQL_FOLDER.glob("migrations/*.sql"))
NEWER = "the team database has a newer schema: upgrade tailer"
_OLDER = "the team database has an older schema: an administrator runs `tailer team init` with this version of tailer"

# The DSN can override these. A laptop that sleeps or changes its network leaves a dead connection behind.
_KEEPALIVES = {
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
    "tcp_user_timeout": "60000",
}
_CONNECT_SECONDS = "10"
_BAD_DSN = (
    "the DSN is malformed: write it as postgresql://USER@HOST/DATABASE or as `host=... dbname=...`, "
    "and put the password in ~/.pgpass"
)
_LIBPQ_PREAMBLE = re.compile(r"^connection (?:failed|is bad): (?:connection to server )?")
_NEXT_ATTEMPT = re.compile(r"\n(?:connection to server |Multiple connection attempts failed)")


@contextmanager
def connected(dsn: str) -> Iterator[Server]:
    """Yield a connection in autocommit mode. No statement is prepared, so it works through a connection pooler."""
    try:
        server = psycopg.connect(autocommit=True, prepare_threshold=None, **_options(dsn))
    except psycopg.Error as error:
        raise TailerError(f"cannot connect to the team database: {_cause(error)}") from None
    try:
        with server:
            yield server
    except psycopg.Error as error:
        raise TailerError(f"the team database failed: {_cause(error)}") from None


@contextmanager
def connected_as_member(dsn: str) -> Iterator[Server]:
    """Yield a connection for a member or a reader."""
    with connected(dsn) as server:
        login = server.info.user
        try:
            require_schema(server)
            yield server
        except errors.InsufficientPrivilege:
            raise TailerError(
                f"{login} lacks a grant: an administrator runs `tailer team add {login}`, with --reader to see everyone"
            ) from None
        except errors.ReadOnlySqlTransaction:
            raise TailerError("the team database is read-only here, as on a replica: push to the primary") from None


def schema_version(server: Server) -> int:
    """Return the schema's version, which is 0 before `team init`."""
    if not value(server, "SELECT to_regclass('team.setup')"):
        return 0
    return int(value(server, "SELECT version FROM team.setup"))


def require_schema(server: Server) -> None:
    """Raise an error unless the server has the schema of this tailer."""
    version = schema_version(server)
    if not version:
        database = server.info.dbname
        raise TailerError(f"the database {database} has no team schema: an administrator runs `tailer team init`")
    if version != len(MIGRATIONS):
        raise TailerError(NEWER if version > len(MIGRATIONS) else _OLDER)


def value(server: Server, query: str, *parameters: object) -> Any:
    """Return the result of a query that has one row and one column."""
    ((only,),) = server.execute(query, parameters or None).fetchall()
    return only


def _options(dsn: str) -> dict[str, Any]:
    try:
        given = conninfo_to_dict(dsn)
    except (psycopg.Error, UnicodeError):
        raise TailerError(_BAD_DSN) from None
    # A password's `@` or `/` that is not escaped ends it early. The rest would be shown as a host, port or database.
    if "://" in dsn and any("@" in str(given[key]) for key in given.keys() - {"user", "password"}):
        raise TailerError(_BAD_DSN)
    if not re.fullmatch(r"[\d,]*", str(given.get("port", ""))):
        raise TailerError(_BAD_DSN)
    timeout = os.environ.get("PGCONNECT_TIMEOUT", _CONNECT_SECONDS)
    defaults = _KEEPALIVES | {"connect_timeout": timeout, "fallback_application_name": "tailer"}
    return defaults | given | {"client_encoding": "UTF8"}


def _cause(error: psycopg.Error) -> str:
    """Return the message as one line, with libpq's hint. Of several attempts, such as IPv4 and IPv6, keep the first."""
    message = error.diag.message_primary or str(error)
    cause, *remedy = _NEXT_ATTEMPT.split(message)[0].strip().splitlines() or [""]
    return " ".join(". ".join([_LIBPQ_PREAMBLE.sub("", cause).rstrip("."), *remedy]).split())
