"""A team database, and machines that push to it."""

import json
import shutil
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import PureWindowsPath

from psycopg import sql

from tests.support.postgres import PASSWORD, SUPERUSER
from tests.support.world import World, cli, rounded

VIEWS = ("token_usage", "unlogged_usage", "daily_usage")


class TeamDatabase:
    """A team database whose administrator is not a superuser, as on a hosted server. `lead` is a reader."""

    def __init__(self, cluster, members=("ada", "bob")):
        self.cluster, self.database = cluster, cluster.new_database()
        if not self.rows("SELECT 1 FROM pg_roles WHERE rolname = 'admin'"):
            cluster.run(f"CREATE ROLE admin LOGIN CREATEROLE PASSWORD '{PASSWORD}'")
        cluster.run("ALTER DATABASE {} OWNER TO admin", self.database)
        self.administer("init")
        for login in members:
            self.add(login)
        self.add("lead", "--reader")

    def dsn(self, login):
        return self.cluster.dsn(self.database, login)

    def connect(self, login=SUPERUSER):
        return self.cluster.connect(self.database, login)

    def administer(self, *arguments, **options):
        return cli("team", *arguments, "--dsn", self.dsn("admin"), **options)

    def add(self, login, *flags):
        result = self.administer("add", login, *flags)
        if "is new" in result.stdout:
            self.cluster.run(f"ALTER ROLE {{}} PASSWORD '{PASSWORD}'", login)
        return result

    def rows(self, query, *parameters, login=SUPERUSER):
        with self.connect(login) as connection:
            cursor = connection.execute(query, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def column(self, query, *parameters, **options):
        return [value for (value,) in self.rows(query, *parameters, **options)]

    def value(self, query, *parameters, **options):
        (value,) = self.column(query, *parameters, **options)
        return value

    def usage(self, *arguments, login="lead", **options):
        return cli("usage", "--team", "--dsn", self.dsn(login), *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self.usage(*arguments, "--json", **options).stdout)

    def answers(self, developer):
        """Return the three views as a reader sees them, with the values in SQLite's form."""
        with self.connect("lead") as connection:
            query = sql.SQL("SELECT * FROM team.{} WHERE developer = %s")
            found = {view: connection.execute(query.format(sql.Identifier(view)), [developer]) for view in VIEWS}
            return {
                view: sorted((rounded(map(_as_text, row[1:])) for row in rows), key=repr)
                for view, rows in found.items()
            }

    def dump(self):
        return self.cluster.tool("pg_dump", "--clean", "--if-exists", "--dbname", self.dsn(SUPERUSER))

    def restore(self, dump):
        self.cluster.tool("psql", "--quiet", "--set=ON_ERROR_STOP=1", "--dbname", self.dsn(SUPERUSER), input=dump)


class Machine(World):
    """A world with its own config file, which names the team database."""

    def __init__(self, folder, dsn):
        super().__init__(folder)
        self.dsn, self.config = dsn, self.folder / "config.toml"
        self.configure()

    def configure(self, *, exclude=(), before=""):
        self.config.write_text(f"{before}\n[team]\ndsn = {json.dumps(self.dsn)}\nexclude = {json.dumps(exclude)}\n")

    def arguments(self, command, *arguments):
        return super().arguments(command, "--config", self.config, *arguments)

    def sync(self):
        return self.cli("sync")

    def push(self, *arguments, **options):
        return self.cli("push", *arguments, **options)

    def dry_run(self):
        return list(map(json.loads, self.push("--dry-run").stdout.splitlines()))

    def backup(self):
        self.cli("backup", path := self.folder / "backup.db")
        data = path.read_bytes()
        path.unlink()
        return data

    def go_back_to(self, backup):
        """Restore the backup and delete the transcripts, so that nothing brings the newer rows back."""
        for suffix in "-wal", "-shm":
            (self.folder / f"store.db{suffix}").unlink(missing_ok=True)
        self.db.write_bytes(backup)
        shutil.rmtree(self.root)
        self.root.mkdir()

    def pushed_columns(self, view):
        return self.column("SELECT name FROM pragma_table_info(?) WHERE name != 'credential'", view)

    def as_the_team_sees_it(self):
        """Return the three local views, with each project's path cut to its last part."""
        answers = self.answers({view: ", ".join(self.pushed_columns(view)) for view in VIEWS})
        for view in "token_usage", "unlogged_usage":
            index = self.pushed_columns(view).index("project")
            rows = [(*row[:index], _last_part(row[index]), *row[index + 1 :]) for row in answers[view]]
            answers[view] = sorted(rows, key=repr)
        return answers


class Killed(BaseException):
    """Simulates a kill. Nothing catches it, so only the closing of files runs after it."""


@contextmanager
def killed_at(patch, module, name, *, call=1, after=False):
    """Die at the given call of a function: before it runs, or after it, as when its reply is lost."""
    real, calls = getattr(module, name), []

    def dying(*arguments):
        calls.append(arguments)
        if len(calls) != call:
            return real(*arguments)
        if after:
            real(*arguments)
        raise Killed

    with patch.context() as context:
        context.setattr(module, name, dying)
        try:
            yield calls
        except Killed:
            return


def _last_part(path):
    return path and PureWindowsPath(path).name  # This class knows both separators.


def _as_text(value):
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return value.isoformat() if hasattr(value, "isoformat") else value
