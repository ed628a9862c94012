"""Each refresh step does what it declares, and its short cuts change no result."""

import random
import sqlite3
from collections import defaultdict

import pytest

from tailer.derive import refresh, write
from tailer.derive.refresh import SEARCH_STEP, STEPS, changes
from tailer.store import schema
from tests.support import everything, newer, typed, workday
from tests.support.records import (
    AGENT,
    FORK,
    MAIN,
    OTHER,
    SESSION,
    assistant,
    cost_snapshot,
    jsonl,
    live_leaf,
    renamed,
    route,
    summary,
    titled,
    used,
    user,
)
from tests.support.world import catch_up, refreshed_from_nothing

ALL_STEPS = (*STEPS, SEARCH_STEP)
MATERIALIZED = {*schema.tables_in("materialized"), *schema.tables_in("search")}
WRITING = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)


def test_each_step_comes_after_those_that_it_reads():
    for number, step in enumerate(ALL_STEPS):
        written_later = {table for later in ALL_STEPS[number + 1 :] for table in later.writes}
        written_before = {table for earlier in ALL_STEPS[:number] for table in earlier.writes}
        assert step.reads <= written_before
        assert step.triggers <= changes.LOGS - written_later


def test_each_materialized_table_has_a_step():
    assert {table for step in ALL_STEPS for table in step.writes} >= MATERIALIZED


def test_the_declarations_are_what_the_sql_does(world, monkeypatch):
    read, written = defaultdict(set), defaultdict(set)

    def watched(step):
        def note(action, table, *_):
            if table in MATERIALIZED | changes.LOGS and action == sqlite3.SQLITE_READ:
                read[step.run].add(table)
            elif action in WRITING and (table in schema.declarations() or table in changes.LOGS):
                written[step.run].add(table)
            return sqlite3.SQLITE_OK

        def run(db):
            db.set_authorizer(note)  # SQLite then compiles each statement again, and names its tables.
            step.run(db)
            db.set_authorizer(None)

        return step._replace(run=run)

    monkeypatch.setattr(write, "refreshing", lambda db, _=None: refresh.refreshing(db, list(map(watched, ALL_STEPS))))
    for samples in everything, newer, typed, workday:
        samples.grow(world)
    world.load(summary("Beans", leaf="u1"), route("key"), assistant("paid"))
    world.load(user("w", sessionId="worker", cwd="/w/shop/.worktrees/tax"), name="other/worker.jsonl")
    grandchild = renamed(*renamed(assistant("paid"), session="missing"), session="grandchild")
    world.load(*grandchild, name="other/grandchild.jsonl")
    bills = [used(10**6, usd=2), used(10**6, read=10**6, usd=2.5), used(2 * 10**6, read=10**6, usd=4.5)]
    world.load(*(cost_snapshot(bill, "newcomer", sessionId=OTHER) for bill in bills), name=f"other/{FORK}")

    for step in ALL_STEPS:
        assert written[step.run] == step.writes, step.run.__module__
        assert read[step.run] - step.writes == (step.reads | step.triggers) - step.writes, step.run.__module__


FILES = [MAIN] * 5 + [FORK, AGENT, AGENT.replace("scout", "helper"), f"-mirror/{SESSION}.jsonl"]
QUERIES = [
    "SELECT session_id, position, uuid FROM conversation ORDER BY 1, 2",
    "SELECT session_id, timestamp, input_tokens FROM unlogged_usage ORDER BY 1, 2, 3",
    "SELECT session_id, cwd, title, started_at, ended_at, forked_from FROM sessions ORDER BY 1",
    "SELECT message_id, session_id, agent_id, credential FROM token_usage ORDER BY 1",
    "SELECT session_id, credential, sum(requests), sum(unlogged_tokens) FROM usage_sums GROUP BY 1, 2",
]


def random_line(chance, number, t):
    """Any line that a step has a short cut for. Now and then the clock is set back."""
    name, parent = f"n{number}", f"n{number - chance.choice([1, 1, 1, 4])}"
    t -= chance.choice([0] * 30 + [40])
    lines = [
        user(name, parent=parent, t=t, cwd=f"/{name}"),
        assistant(name, parent=parent, t=t, requestSessionId=chance.choice([None, SESSION])),
        cost_snapshot(used(20 * number), started=chance.choice([0, 0, 0, 9])),
    ]
    without_uuid = [titled("custom", name), live_leaf(parent), route(chance.choice(["key", "login"]))]
    return chance.choice([*lines, *lines, *without_uuid])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_each_append_gives_what_a_refresh_of_everything_does(world, seed):
    chance = random.Random(seed)
    for name in FILES:
        world.write(name, b"")
    with world.ingesting() as ingester:
        for number in range(60):
            name = chance.choice(FILES)
            line = random_line(chance, number, t=number // 2) | {"sessionId": OTHER if name == FORK else SESSION}
            world.append(name, jsonl(line))
            ingester.discovery.notice([str(world.root / name)])
            catch_up(ingester)
            if number % 3 == 2:
                assert list(map(world.rows, QUERIES)) == [refreshed_from_nothing(world, query) for query in QUERIES]
    assert all(map(world.rows, QUERIES))
