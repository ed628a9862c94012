"""Measure a large team database, filled by real pushes, on a PostgreSQL with its default settings."""

import json
import math
import random
import time
import uuid
from functools import partial

from tailer.config import Settings
from tailer.team import server
from tailer.team.push import push
from tests.benchmark.measure import finish, median_seconds
from tests.benchmark.programs import Tailer
from tests.support import postgres
from tests.support.records import assistant, jsonl, tokens
from tests.support.team import TeamDatabase

REQUESTS_A_DAY = 100
MONTH_DAYS, HISTORY_DAYS = 30, 1000
MODELS = ("claude-opus-4-7", "claude-sonnet-4-6", "claude-haiku-4-5")
FROM_ROLLUP = """
    SELECT developer, day, sum(cost_usd) FROM team.daily_usage
    WHERE day >= '2026-03-20' AND day < '2026-04-19' GROUP BY 1, 2"""
FROM_ROWS = """
    SELECT developer, (timestamp AT TIME ZONE 'UTC')::date, sum(cost_usd) FROM team.token_usage
    WHERE timestamp >= '2026-03-20Z' AND timestamp < '2026-04-19Z' GROUP BY 1, 2"""


def machine(folder, days):
    """Make a machine with two sessions a day, in different projects, over eight hours and with three models."""
    chance = random.Random(days)
    for number in range(2 * days):
        session, project = str(uuid.UUID(int=chance.getrandbits(128))), f"project-{number % 7}"
        start = number // 2 * 86_400 + number % 2 * 4 * 3600
        records = [
            assistant(
                chance.randbytes(12).hex(),
                t=start + chance.randrange(4 * 3600),
                usage=tokens(*(chance.randrange(limit) for limit in (50, 2000, 9000, 150_000))),
                model=chance.choice(MODELS),
                sessionId=session,
                cwd=f"/code/{project}",
            )
            for _ in range(REQUESTS_A_DAY // 2)
        ]
        (path := folder / "projects" / f"-code-{project}" / f"{session}.jsonl").parent.mkdir(
            parents=True, exist_ok=True
        )
        path.write_bytes(jsonl(*records))
    tailer = Tailer(folder / "home", folder / "projects")
    finish(tailer.sync())
    return tailer


def pushing(tailer, team, login):
    seconds, _ = finish(tailer.start("push", "--dsn", team.dsn(login)))
    return seconds


def fill(team, tailer, developers):
    """Push one month under each login in turn. Return the seconds that the pushes took."""
    seconds = 0
    for number in range(developers):
        team.add(login := f"developer{number}")
        begin = time.perf_counter()
        with server.connected_as_member(team.dsn(login)) as connection:
            push(Settings(tailer.db), connection)
        seconds += time.perf_counter() - begin
    return seconds


def report(scratch, options):
    if not (developers := options.team):
        return
    month, history = machine(scratch / "month", MONTH_DAYS), machine(scratch / "history", HISTORY_DAYS)
    with postgres.primary(settings=[]) as cluster:
        small, large = TeamDatabase(cluster), TeamDatabase(cluster)
        print(f"PostgreSQL {large.value('SHOW server_version')}\n\n| what | result |\n|---|--:|")
        seconds = fill(large, month, developers)
        rows = large.value("SELECT count(*) FROM team.token_usage")
        assert rows == developers * MONTH_DAYS * REQUESTS_A_DAY
        show(f"first pushes of {developers:,} developers, {rows:,} requests", f"{rows / seconds:,.0f} rows/s")
        large.rows("VACUUM ANALYZE")
        size = large.value("SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables")
        show("on the server, with indexes and sums", f"{size / rows:.0f} bytes a request")
        queries(large)
        pushes(small, large, month, history)
        with postgres.replica_of(cluster, settings=[]) as replica:
            on_a_replica(large, replica, month)


def queries(team):
    with team.connect("lead") as reader, team.connect("developer0") as member:
        costs = [{row[:2]: row[2] for row in reader.execute(query)} for query in (FROM_ROLLUP, FROM_ROWS)]
        assert costs[0].keys() == costs[1].keys() and all(
            math.isclose(costs[0][key], costs[1][key]) for key in costs[0]
        )
        asked = [(reader, FROM_ROLLUP), (reader, FROM_ROWS), (member, FROM_ROWS)]
        rollup, rows, own = median_seconds([lambda ask=ask: ask[0].execute(ask[1]).fetchall() for ask in asked])
    show("a month's cost by developer and day: from `token_usage`", f"{1000 * rows:,.0f} ms")
    show("from `daily_usage`", f"{1000 * rollup:,.0f} ms, {rows / rollup:.1f} times as fast")
    show("a member's own month, from `token_usage`", f"{1000 * own:,.0f} ms")


def pushes(small, large, month, history):
    rows = HISTORY_DAYS * REQUESTS_A_DAY
    show(f"one first push of {rows:,} requests", f"{rows / pushing(history, large, 'ada'):,.0f} rows/s")
    cases = {
        "nothing new: a month here, alone on the server": (month, small, "bob"),
        "a month here, the whole team there": (month, large, "bob"),
        f"{rows:,} requests here, the whole team there": (history, large, "ada"),
    }
    medians = median_seconds([partial(pushing, *case) for case in cases.values()])
    for name, seconds in zip(cases, medians, strict=True):
        show(name, f"{1000 * seconds:,.0f} ms, {seconds / medians[0]:.2f} of the first")

    transcript, times = next(history.projects.glob("*/*.jsonl")), []
    for number in range(5):
        with transcript.open("ab") as stream:
            stream.write(jsonl(assistant(f"late-{number}", sessionId=transcript.stem)))
        finish(history.sync())
        times.append(pushing(history, large, "ada"))
    show("one new request there", f"{1000 * sorted(times)[2]:,.0f} ms")


def on_a_replica(team, replica, tailer):
    team.add("latecomer")
    pushing(tailer, team, "latecomer")
    postgres.wait_for_replay(replica, team.cluster)
    reports, log = [], tailer.home / "log"
    for dsn in team.dsn("lead"), replica.dsn(team.database, "lead"):
        log.write_text("")
        seconds, _ = finish(tailer.start("usage", "--team", "--by", "developer", "--json", "--dsn", dsn))
        reports.append(
            {row["developer"]: (row["requests"], round(row["cost_usd"], 6)) for row in json.loads(log.read_text())}
        )
    assert reports[0] == reports[1] and reports[1]["latecomer"][0] == MONTH_DAYS * REQUESTS_A_DAY
    show("`usage --team --by developer` on a streaming replica", f"{1000 * seconds:,.0f} ms, the primary's figures")


def show(what, result):
    print(f"| {what} | {result} |", flush=True)
