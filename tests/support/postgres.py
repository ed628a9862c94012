"""A real PostgreSQL in a scratch folder, on loopback. `python -m tests.support.postgres` says which is found."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg
from psycopg import sql
from psycopg.conninfo import make_conninfo

from tests.support.world import PATIENCE

PASSWORD = "tulip-under-glass"  # Of every login.
SUPERUSER = "postgres"
QUICK = ["fsync=off", "synchronous_commit=off", "full_page_writes=off"]


def programs():
    """The folder of `initdb`, which Debian keeps off the PATH. None if there is none."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Cluster:
    def __init__(self, folder):
        self.folder, self.data, self.port = folder, folder / "data", free_port()
        self._numbers = count()

    def dsn(self, database, login=SUPERUSER, password=PASSWORD):
        return make_conninfo(host="127.0.0.1", port=self.port, dbname=database, user=login, password=password)

    def connect(self, database="postgres", login=SUPERUSER):
        return psycopg.connect(self.dsn(database, login), autocommit=True)

    def run(self, statement, *names):
        """`{}` stands for each name."""
        with self.connect() as connection:
            connection.execute(sql.SQL(statement).format(*map(sql.Identifier, names)))

    def new_database(self, options=""):
        name = f"usage{next(self._numbers)}"
        self.run(f"CREATE DATABASE {{}} {options}", name)
        return name

    def tool(self, name, *arguments, **options):
        command = [programs() / name, *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, **self._as_owner(), **options).stdout

    @contextmanager
    def running(self, settings):
        settings = ["listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories=", *settings]
        command = [programs() / "postgres", "-D", self.data, *(f"--{setting}" for setting in settings)]
        with (self.folder / "log").open("ab") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, **self._as_owner())
        try:
            self._wait_until_ready(process)
            yield self
        finally:
            process.send_signal(signal.SIGQUIT)
            process.wait()

    def _wait_until_ready(self, process):
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                return self.connect().close()
            except psycopg.OperationalError:
                assert process.poll() is None and time.monotonic() < deadline, (self.folder / "log").read_text()
                time.sleep(0.02)

    def _as_owner(self):
        status = self.folder.stat()
        owner = {"user": status.st_uid, "group": status.st_gid, "extra_groups": []} if os.geteuid() == 0 else {}
        return {"cwd": self.folder, "env": {"HOME": str(self.folder), "PATH": os.defpath, "LC_ALL": "C"}, **owner}


@contextmanager
def primary(settings=QUICK):
    with _scratch_cluster() as cluster:
        (password_file := cluster.folder / "password").write_text(PASSWORD)
        password_file.chmod(0o644)
        options = ["--no-sync", "--encoding=UTF8", "--auth=scram-sha-256", f"--pwfile={password_file}"]
        cluster.tool("initdb", *options, f"--username={SUPERUSER}", cluster.data)
        with cluster.running(settings):
            yield cluster


@contextmanager
def replica_of(source, settings=QUICK):
    """It streams from the source."""
    with _scratch_cluster() as cluster:
        options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
        cluster.tool("pg_basebackup", *options, "--dbname", source.dsn("postgres"), "--pgdata", cluster.data)
        with cluster.running(settings):
            yield cluster


def wait_for_replay(replica, source):
    with source.connect() as writer, replica.connect() as reader:
        (written,) = writer.execute("SELECT pg_current_wal_insert_lsn()").fetchone()
        writer.execute("CHECKPOINT")  # Which sends on what a lazy commit has left in memory.
        deadline = time.monotonic() + PATIENCE
        while not reader.execute("SELECT pg_last_wal_replay_lsn() >= %s", [written]).fetchone()[0]:
            assert time.monotonic() < deadline
            time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _scratch_cluster():
    """Not under pytest's folder, which no other user can enter: PostgreSQL refuses to run as root."""
    with tempfile.TemporaryDirectory(prefix="tailer-postgres-") as folder:
        if os.geteuid() == 0:
            import pwd  # Windows has none.

            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        yield Cluster(Path(folder))


if __name__ == "__main__":
    if not programs():
        raise SystemExit("no PostgreSQL server is installed")
    subprocess.run([programs() / "postgres", "--version"], check=True)
