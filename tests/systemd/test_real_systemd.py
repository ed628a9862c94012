"""The service under a real systemd, and through power cuts. The tests share one machine."""

import json
import random
import shlex
import uuid

import pytest

from tailer.sources.layout import Root
from tests.support.records import FOLDER, assistant, jsonl, tokens, user
from tests.support.world import World
from tests.systemd.machine import HOME, Machine

ROOT = f"{HOME}/.claude/projects"
DB = f"{HOME}/.local/share/tailer/tailer.db"
CONFIG = f"{HOME}/.config/tailer/config.toml"
TEAM = '[team]\ndsn = "postgresql://ada@localhost/usage?sslmode=verify-full&sslrootcert=system"\n'

POWER_CUTS = 4
WATCHDOG_SECONDS = 30
TOTALS = """
    SELECT session_id, requests, input_tokens, output_tokens, round(cost_usd, 6),
        (SELECT count(*) FROM nodes WHERE session_id = u.session_id)
    FROM session_usage AS u ORDER BY 1
"""


def sessions(world, folder, *, count, turns):
    """Write made-up sessions, whose text does not compress well."""
    chance = random.Random(folder)
    for _ in range(count):
        session, lines = str(uuid.UUID(int=chance.getrandbits(128))), []
        for turn in range(turns):
            usage = tokens(chance.randrange(1, 9000), chance.randrange(900))
            lines.append(user(f"{session}-u{turn}", chance.randbytes(1000).hex(), t=turn, sessionId=session))
            lines.append(assistant(f"{session}-a{turn}", t=turn, usage=usage, sessionId=session))
        world.write(f"{folder}/{FOLDER}/{session}.jsonl", jsonl(*lines))


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """Return a world with the transcripts, and with the database that the guest's has to equal."""
    world = World(tmp_path_factory.mktemp("host"))
    sessions(world, "old", count=3, turns=50)
    sessions(world, "new", count=4, turns=800)
    return world


@pytest.fixture(scope="module")
def machine(request, host, tmp_path_factory):
    """Yield a machine that runs the service and has read the old sessions, whose transcripts are deleted."""
    if not (debian := request.config.getoption("--debian")):
        pytest.skip("needs --debian=FILE: see docs/contributing/testing.md")
    machine = Machine(tmp_path_factory.mktemp("machine"))
    machine.build(debian, {"opt/transcripts": host.root})
    try:
        machine.boot()
        machine.run("loginctl enable-linger ada; systemctl start user@1000", as_root=True)
        machine.run(f"mkdir {HOME}/.claude; cp -r /opt/transcripts/old {ROOT}")
        assert "Started" in machine.run("tailer setup --yes")
        machine.until(lambda: requests(machine) == 150)
        machine.run(f"rm {ROOT}/{FOLDER}/*; sync")
        yield machine
    finally:
        machine.cut_power()


def rows(machine, query):
    """Return the rows as any SQL client reads them, or None while there is no such table."""
    program = f"""
import json, sqlite3, sys
print(json.dumps(sqlite3.connect("file:{DB}?mode=ro", uri=True).execute(sys.argv[1]).fetchall()))"""
    status, output, _ = machine.attempt(shlex.join(["python3", "-c", program, query]))
    return None if status else list(map(tuple, json.loads(output)))


def requests(machine):
    found = rows(machine, "SELECT count(*) FROM token_usage")
    return found[0][0] if found else 0


def unit(machine, name, of="tailer.service"):
    return machine.attempt(f"systemctl --user show --value --property={name} {of}")[1].strip()


def wait_for_a_new_daemon(machine, old_pid="0"):
    machine.until(lambda: unit(machine, "MainPID") != old_pid and unit(machine, "ActiveState") == "active")
    status = json.loads(machine.run("tailer status --json"))
    assert (status["running"], str(status["pid"])) == (True, unit(machine, "MainPID"))


def test_it_is_ready_when_the_start_returns(machine):
    pids = machine.run(f"tailer service install >&2; cat {DB}.daemon; systemctl --user show -P MainPID tailer").split()
    assert pids == [pids[0], "run", pids[0]]
    assert (unit(machine, "Type"), unit(machine, "SubState")) == ("notify", "running")
    machine.until(lambda: f"following {ROOT}" in machine.run("journalctl --user -u tailer"))


def test_it_starts_from_a_path_with_a_quote(machine):
    pid = unit(machine, "MainPID")
    machine.run(f"""cp -a /opt/tailer "{HOME}/o'brien"; "{HOME}/o'brien/bin/python" -m tailer service install""")
    wait_for_a_new_daemon(machine, pid)
    assert "o'brien" in machine.run(f"cat /proc/{unit(machine, 'MainPID')}/cmdline")
    machine.run("tailer service install")


def test_it_starts_again_after_a_kill(machine):
    pid = unit(machine, "MainPID")
    machine.run(f"kill -KILL {pid}")
    wait_for_a_new_daemon(machine, pid)


def test_the_watchdog_spares_an_idle_daemon_and_replaces_one_that_hangs(machine):
    shorter = f"{HOME}/.config/systemd/user/tailer.service.d/watchdog.conf"
    machine.write(shorter, f"[Service]\nWatchdogSec={WATCHDOG_SECONDS}\n")
    machine.run("systemctl --user daemon-reload; systemctl --user restart tailer")
    pid, started = unit(machine, "MainPID"), int(unit(machine, "ActiveEnterTimestampMonotonic"))
    machine.until(lambda: int(unit(machine, "WatchdogTimestampMonotonic")) > started + 1.5e6 * WATCHDOG_SECONDS)
    assert unit(machine, "MainPID") == pid

    machine.run(f"kill -STOP {pid}; rm {shorter}")
    wait_for_a_new_daemon(machine, pid)
    assert "Watchdog timeout" in machine.run("journalctl --user -u tailer")
    machine.run("systemctl --user daemon-reload; systemctl --user restart tailer")


def test_the_journal_knows_an_error_from_other_lines(machine):
    errors = "journalctl --user -u tailer --priority=err --output=cat"
    machine.write(CONFIG, "exclude = [")
    machine.until(lambda: "keeps its last good settings" in machine.run(errors))
    assert "following" not in machine.run(errors)

    assert machine.attempt("systemctl --user restart tailer")[0] != 0
    machine.until(lambda: f"Error: {CONFIG}: bad TOML" in machine.run(errors))
    machine.run(f"rm {CONFIG}")
    wait_for_a_new_daemon(machine)


def test_the_alerts_run_beside_it_until_the_last_is_removed(machine):
    told = f"{HOME}/told.jsonl"
    machine.write(CONFIG, f'[[alerts]]\nwhen = "quota"\npercent = 80\ncommand = ["tee", "-a", "{told}"]\n')
    assert "The alerts are running" in machine.run("tailer service install")
    limits = json.dumps({"rate_limits": {"seven_day": {"used_percentage": 81}}})
    machine.write(f"{HOME}/input.json", limits)
    machine.run(f"tailer statusline <{HOME}/input.json")
    machine.until(lambda: "alert 1 (quota) was sent" in machine.run("journalctl --user -u tailer-alerts"))
    assert json.loads(machine.run(f"cat {told}"))["message"] == "The 7-day limit is 81% used"

    machine.run(f"rm {CONFIG}; tailer service install")
    assert machine.run("systemctl --user list-units --no-legend 'tailer-alerts*'") == ""


def test_it_starts_at_boot_and_counts_exactly_after_power_cuts(machine, host):
    replay = f"python3 /opt/guest/replay.py /opt/transcripts/new {ROOT}"
    host.sync(roots=(Root(host.root / "old"), Root(host.root / "new")))
    expected = host.rows(TOTALS)
    in_all = host.value("SELECT count(*) FROM token_usage")

    machine.run("sync")
    for cut in range(1, POWER_CUTS + 1):
        machine.run(f"systemd-run --user {replay} {(cut + 0.9) / (POWER_CUTS + 1)}")
        machine.until(lambda cut=cut: requests(machine) > in_all * cut / (POWER_CUTS + 1))
        machine.cut_power()
        machine.boot()
        wait_for_a_new_daemon(machine)
    machine.run(f"{replay} 1")
    machine.until(lambda: json.loads(machine.run("tailer status --json"))["bytes_behind"] == 0)

    assert rows(machine, TOTALS) == expected
    assert rows(machine, "SELECT * FROM problems") == []
    assert rows(machine, "PRAGMA integrity_check") == [("ok",)]
    machine.run("tailer verify")


def test_the_timer_pushes_over_tls(machine):
    as_postgres = "cd /; runuser -u postgres --"
    machine.run(
        f"""systemctl start postgresql@15-main; {as_postgres} createdb --encoding=UTF8 --template=template0 usage
        {as_postgres} /opt/tailer/bin/tailer team init --dsn 'host=/run/postgresql dbname=usage'
        {as_postgres} /opt/tailer/bin/tailer team add ada --dsn 'host=/run/postgresql dbname=usage'
        {as_postgres} psql -c "ALTER ROLE ada PASSWORD 'tulip'"
        """,
        as_root=True,
    )
    machine.write(CONFIG, TEAM)
    machine.run(f"umask 077; echo 'localhost:*:usage:ada:tulip' >{HOME}/.pgpass")
    assert "certificate verify failed" in machine.attempt("tailer push")[2]

    assert "The timer is set" in machine.run("SSL_CERT_FILE=/opt/team.crt tailer service install")
    machine.until(lambda: "Pushed" in machine.run("journalctl --user -u tailer-push"))
    pushed = machine.run(f"{as_postgres} psql -At usage -c 'SELECT count(*) FROM team.token_usage'", as_root=True)
    assert int(pushed) == requests(machine) > 0
    machine.until(lambda: unit(machine, "SubState", of="tailer-push.timer") == "waiting")

    machine.run("tailer service uninstall")
    assert machine.run("systemctl --user list-units --no-legend 'tailer*'") == ""
