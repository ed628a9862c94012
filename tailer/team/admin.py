"""Do an administrator's tasks: create or upgrade the schema, and give logins access."""

from psycopg import sql

from tailer.errors import TailerError
from tailer.team.server import MIGRATIONS, NEWER, SQL_FOLDER, Server, require_schema, schema_version, value

OLDEST_SERVER = 15  # The first with `security_invoker`.
LONGEST_NAME = 63  # Bytes. PostgreSQL cuts a longer name short, and it may then be another role's.
LONGEST_DATABASE_NAME = LONGEST_NAME - len("tailer__member")


def init(server: Server) -> int:
    """Create or upgrade the schema in one transaction. Return its previous version, which is 0 for a new one."""
    _check_server(server)
    with server.transaction():
        server.execute("SET LOCAL search_path = pg_catalog, pg_temp")
        server.execute("SET LOCAL lock_timeout = '30s'")  # Other queries queue behind a waiting lock.
        if schema_version(server):
            server.execute("LOCK team.setup IN EXCLUSIVE MODE")
            server.execute("LOCK team.developers")  # Each push locks this table first, so no push is then in progress.
        before = schema_version(server)
        if before > len(MIGRATIONS):
            raise TailerError(NEWER)
        for script in *MIGRATIONS[before:], *sorted(SQL_FOLDER.glob("*.sql")):
            server.execute(script.read_bytes())
        if before < len(MIGRATIONS):  # The sums may have new columns.
            server.execute(
                "SELECT team.sum_days(developer, array_agg(DISTINCT hour)) FROM team.copies GROUP BY developer"
            )
        server.execute("UPDATE team.setup SET version = %s", [len(MIGRATIONS)])
    return before


def add(server: Server, login: str, *, as_reader: bool) -> bool:
    """Give a login access. Return whether it had to be created, in which case it has no password yet."""
    if not 0 < len(login.encode()) <= LONGEST_NAME:
        raise TailerError(f"a login's name has 1 to {LONGEST_NAME} bytes")
    with server.transaction():
        require_schema(server)
        ((member_role, reader_role),) = server.execute("SELECT member_role, reader_role FROM team.setup").fetchall()
        if login in (member_role, reader_role):
            raise TailerError(f"{login} is one of the team database's own roles: name a login")
        is_new = not value(server, "SELECT count(*) FROM pg_roles WHERE rolname = %s", login)
        if is_new:
            server.execute(sql.SQL("CREATE ROLE {} LOGIN").format(sql.Identifier(login)))
        group = reader_role if as_reader else member_role
        server.execute(sql.SQL("GRANT {} TO {}").format(sql.Identifier(group), sql.Identifier(login)))
        if not as_reader:  # This lets readers see who has never pushed.
            server.execute("INSERT INTO team.developers (developer) VALUES (%s) ON CONFLICT DO NOTHING", [login])
    return is_new


def _check_server(server: Server) -> None:
    if server.info.server_version < OLDEST_SERVER * 10_000:
        raise TailerError(f"the team database needs PostgreSQL {OLDEST_SERVER} or later")
    if server.info.parameter_status("server_encoding") != "UTF8":
        raise TailerError("the team database needs ENCODING 'UTF8'")
    if len(server.info.dbname.encode()) > LONGEST_DATABASE_NAME:
        raise TailerError(f"roles are named after the database, so its name has {LONGEST_DATABASE_NAME} bytes at most")
