"""Measure how long each command takes, compared with a Python program that only imports sqlite3 and json."""

import json
import sys
import time
from functools import partial

from tailer.store import lock
from tests.benchmark.measure import finish, median_seconds, query, started

FLOOR = "import sqlite3, json"
COMMANDS = ["statusline", "usage", "usage --by project", "sessions --limit 10", "now", "status"]


def report(tailer, runs):
    ((session_id,),) = query(tailer.db, "SELECT session_id FROM session_usage ORDER BY requests DESC LIMIT 1")
    (stdin := tailer.home / "stdin.json").write_text(json.dumps({"session_id": session_id}))
    launches = {f'python -c "{FLOOR}"': partial(started, [sys.executable, "-c", FLOOR], tailer.home)}
    launches |= {f"tailer {command}": partial(tailer.start, *command.split(), stdin=stdin) for command in COMMANDS}
    with tailer.daemon():
        while not lock.daemon(tailer.db):
            time.sleep(0.1)
        medians = median_seconds([lambda launch=launch: finish(launch()) for launch in launches.values()], runs)
    if " session · " not in (tailer.home / "log").read_text():
        raise SystemExit("the status line did not get as far as the database")
    print("\nAt the prompt\n\n| command | time | over the first |\n|---|--:|--:|")
    for name, seconds in zip(launches, medians, strict=True):
        print(f"| `{name}` | {1000 * seconds:.0f} ms | {seconds / medians[0]:.1f} |")
