"""Measure `tail` and the status line beside a daemon, with five clients running."""

import json
import random
import sqlite3
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, closing
from functools import partial
from types import SimpleNamespace

from tests.benchmark.measure import finish, median_seconds, query, spread, started
from tests.benchmark.programs import Tailer
from tests.benchmark.stores import copy_of
from tests.support.live import client
from tests.support.records import jsonl, user

CLIENTS = 5
FLOOR = "import sqlite3, json"
LARGEST = """
    SELECT session_id, max(path) FROM files WHERE agent_id IS NULL GROUP BY 1 ORDER BY max(byte_offset) DESC LIMIT ?
"""


def report(scratch, options):
    effort = options.effort
    tailer = Tailer(scratch / "home", copy_of(options.real, scratch / "claude"))
    finish(tailer.sync())
    sessions = query(tailer.db, LARGEST, [CLIENTS])
    with ExitStack() as stack:
        statuses = start_clients(stack, tailer, [session_id for session_id, _ in sessions])
        stack.enter_context(tailer.daemon())
        tail = stack.enter_context(tailer.start("tail", "--json", stdout=subprocess.PIPE))
        time.sleep(3)  # For both to start.
        _latencies(tailer, tail.stdout, sessions[0], statuses[0], effort.quiet_appends)
        _status_line(tailer, sessions[0][0], statuses, effort.command_runs)


def start_clients(stack, tailer, session_ids):
    """Give each session a stand-in for a running Claude Code. Return the functions that set their statuses."""
    statuses = []
    for session_id in session_ids:
        pid = stack.enter_context(started(["sleep", "infinity"], tailer.home)).pid
        statuses.append(partial(client, SimpleNamespace(root=tailer.projects), session=session_id, pid=pid))
        statuses[-1]("idle")
    return statuses


def _latencies(tailer, events, session, set_status, count):
    session_id, transcript = session
    chance, of_rows, of_states = random.Random(0), [], []

    def seconds_until(key, value):
        begin = time.perf_counter()
        while json.loads(events.readline()).get(key) != value:
            pass
        return time.perf_counter() - begin

    for number in range(count):
        time.sleep(chance.uniform(1, 2))
        marker = str(uuid.uuid4())
        with open(transcript, "ab") as stream:
            stream.write(jsonl(user(marker, sessionId=session_id)))
        with closing(sqlite3.connect(f"{tailer.db.as_uri()}?mode=ro", uri=True)) as db:
            while not db.execute(tailer.visible, [session_id, marker]).fetchall():
                time.sleep(0.002)
        of_rows.append(seconds_until("uuid", marker))
        time.sleep(chance.uniform(1, 2))
        status, state = ("busy", "working") if number % 2 else ("waiting", "waiting")
        set_status(status, seconds=0)
        of_states.append(seconds_until("state", state))
    print("| to a line of `tail` | median / p99 |\n|---|--:|")
    print(f"| from a row | {spread(of_rows)} |\n| from a change of state | {spread(of_states)} |")


def _status_line(tailer, session_id, statuses, runs):
    limit = {"used_percentage": 40, "resets_at": round(time.time()) + 3600}
    cache = {"warm": True, "expires_at": time.time() + 300, "recache_tokens_if_cold": 100_000}
    told = {"session_id": session_id, "rate_limits": {"five_hour": limit, "seven_day": limit}, "prompt_cache": cache}
    (stdin := tailer.home / "stdin.json").write_text(json.dumps(told))

    def draw(status_of_another):
        statuses[1](status_of_another)
        finish(tailer.start("statusline", stdin=stdin, COLUMNS="200"))

    actions = {
        f'`python -c "{FLOOR}"`': lambda: finish(started([sys.executable, "-c", FLOOR], tailer.home)),
        "`tailer statusline`, with limits and the cache": partial(draw, "busy"),
        "the same, while another session waits": partial(draw, "waiting"),
    }
    medians = median_seconds(list(actions.values()), runs)
    if not all(part in (tailer.home / "log").read_text() for part in (" is waiting · ", " session · ")):
        raise SystemExit("the status line did not get as far as the database")
    print("\n| command | time | ratio to the first row |\n|---|--:|--:|")
    for name, seconds in zip(actions, medians, strict=True):
        print(f"| {name} | {1000 * seconds:.0f} ms | {seconds / medians[0]:.1f} |")
