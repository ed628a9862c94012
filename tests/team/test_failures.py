"""Each failure of a push prints one line without the password, and loses nothing."""

import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tailer.team import remote
from tests.support import postgres
from tests.support.postgres import PASSWORD
from tests.support.records import assistant
from tests.support.world import cli


@pytest.fixture
def fails(store, desk):
    """Yield a function that pushes and expects a failure. Afterwards, a normal push must still deliver."""
    desk.load(assistant("a"))

    def push_and_fail(*arguments):
        result = desk.push(*arguments, status=1)
        (line,) = result.output.splitlines()
        assert PASSWORD not in line
        return line

    yield push_and_fail
    desk.push()
    assert store.answers("ada") == desk.as_the_team_sees_it()
    assert store.value("SELECT count(*) FROM team.stores") == 1


def test_an_unreachable_server(fails):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        dsn = f"postgresql://ada:{PASSWORD}@127.0.0.1:{not_listening.getsockname()[1]}/usage"
        assert "Connection refused" in fails("--dsn", dsn)


def test_libpqs_remedy_is_kept_and_told_once(fails):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        line = fails("--dsn", f"host=127.0.0.1,127.0.0.1 port={not_listening.getsockname()[1]}")
    assert line.count("Connection refused. Is the server running") == 1


def test_a_missing_ca_file_comes_with_libpqs_remedy(fails):
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as threads:

        def offer_tls():
            with listener.accept()[0] as client:
                client.recv(8)
                client.sendall(b"S")
                client.recv(1)

        threads.submit(offer_tls)
        line = fails("--dsn", f"host=127.0.0.1 port={listener.getsockname()[1]} sslmode=verify-full gssencmode=disable")
    assert "root.crt" in line and "sslrootcert=system" in line


def test_a_server_that_never_answers(fails):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "timeout" in fails("--dsn", f"host=127.0.0.1 port={silent.getsockname()[1]} connect_timeout=2")


def test_a_wrong_or_missing_password(fails, cluster, store):
    line = fails("--dsn", cluster.dsn(store.database, "ada", password="hunter2"))
    assert "password authentication failed" in line and "hunter2" not in line
    assert "no password" in fails("--dsn", cluster.dsn(store.database, "ada", password=None))


@pytest.mark.parametrize(
    "dsn",
    [
        "postgresql://ada:hun@ter2@127.0.0.1:{port}/usage",
        "postgresql://127.0.0.1:hun/ter2@127.0.0.1:{port}/usage",
        "postgresql://127.0.0.1:{port}/ter2@127.0.0.1/usage",
        "postgresql://ada:hun%ter2@127.0.0.1:{port}/usage",
        "postgresql+psycopg://ada:hunter2@127.0.0.1:{port}/usage",
        "host=127.0.0.1 port={port} password=hun ter2",
        "host=127.0.0.1 port={port} password='hunter2",
    ],
)
def test_a_malformed_dsn_is_not_quoted(fails, cluster, dsn):
    line = fails("--dsn", dsn.format(port=cluster.port))
    assert "malformed" in line and "hun" not in line and "ter2" not in line


def test_a_missing_grant(fails, cluster, store):
    cluster.run(f"CREATE ROLE stranger LOGIN PASSWORD '{PASSWORD}'")
    assert "`tailer team add stranger`" in fails("--dsn", store.dsn("stranger"))
    assert "`tailer team add lead`" in fails("--dsn", store.dsn("lead"))
    assert "`tailer team add stranger`" in store.usage(login="stranger", status=1).stderr


def test_a_database_with_no_team_database(fails, cluster):
    assert "`tailer team init`" in fails("--dsn", cluster.dsn("postgres", "ada"))


def test_a_newer_schema(fails, store):
    store.rows("UPDATE team.setup SET version = version + 1")
    for error in fails(), store.administer("init", status=1).stderr, store.usage(login="ada", status=1).stderr:
        assert "newer schema: upgrade tailer" in error
    store.rows("UPDATE team.setup SET version = version - 1")


def test_an_older_schema(fails, store):
    store.rows("UPDATE team.setup SET version = version - 1")
    for error in fails(), store.usage(login="ada", status=1).stderr:
        assert "older schema: an administrator runs `tailer team init`" in error
    store.rows("UPDATE team.setup SET version = version + 1")


def test_a_connection_that_breaks(fails, store, monkeypatch):
    real_send = remote.send

    def cut_off(server, *arguments):
        store.rows("SELECT pg_terminate_backend(%s, 30000)", server.info.backend_pid)
        return real_send(server, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(remote, "send", cut_off)
        assert "the team database failed" in fails()


def test_a_replica_serves_readers_and_refuses_a_push(fails, cluster, store, machine):
    bobs = machine("bobs", "bob")
    bobs.load(assistant("b"))
    with postgres.replica_of(cluster) as replica:
        bobs.push()
        postgres.wait_for_replay(replica, cluster)
        report = cli("usage", "--team", "--by", "developer", "--json", "--dsn", replica.dsn(store.database, "lead"))
        assert report.stdout == store.usage("--by", "developer", "--json").stdout and '"requests": 1' in report.stdout
        assert "push to the primary" in fails("--dsn", replica.dsn(store.database, "ada"))
    store.rows("DELETE FROM team.stores WHERE developer = 'bob'")


@pytest.mark.parametrize("source", ["file", "variable"])
def test_the_password_comes_from_libpqs_file_or_variable(store, desk, cluster, scratch_home, monkeypatch, source):
    if source == "file":
        (file := scratch_home / ".pgpass").write_text(f"*:*:*:ada:{PASSWORD}\n")
        file.chmod(0o600)
    else:
        monkeypatch.setenv("PGPASSWORD", PASSWORD)
    desk.load(assistant("a"))
    assert "Pushed 1 row" in desk.push("--dsn", cluster.dsn(store.database, "ada", password=None)).stdout


def test_with_no_dsn_or_no_extra(monkeypatch):
    commands = ["push"], ["team", "init"], ["team", "add", "ada"], ["usage", "--team"]
    for command in commands:
        assert "Give --dsn" in cli(*command, status=1).stderr
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.delitem(sys.modules, "tailer.team.server")
    for command in commands:
        assert "this needs the team extra" in cli(*command, status=1).stderr
