"""Run programs in a scratch home, and watch their time, memory and latency."""

import os
import random
import select
import sqlite3
import statistics
import subprocess
import time
import uuid
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tests.support.records import jsonl, user


@contextmanager
def started(command, home, stdin=os.devnull, stdout=None, **variables):
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8", **variables}
    with (home / "log").open("ab") as log, open(stdin, "rb") as told:
        process = subprocess.Popen(command, env=environment, cwd=home, stdin=told, stdout=stdout or log, stderr=log)
        try:
            yield process
        finally:
            process.terminate()
            process.wait()


def family(pid):
    """A process and all that descend from it."""
    yield pid
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            yield from family(int(child))


def proc_field(pid, file, name):
    """The sum over a process's family. What ends while we look counts as 0."""
    total = 0
    with suppress(OSError):
        for member in family(pid):
            lines = Path(f"/proc/{member}/{file}").read_text().splitlines()
            total += sum(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))
    return total


def running_seconds(pid):
    """The CPU time of a process's living threads. It is not rounded to clock ticks."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def finish(launch, *, watch_memory=False):
    """Seconds to a successful exit, and the peak of resident MiB."""
    begin, peak = time.perf_counter(), 0
    with launch as process, open(os.pidfd_open(process.pid), "rb") as ended:
        while watch_memory and not select.select([ended], [], [], 0.05)[0]:
            peak = max(peak, proc_field(process.pid, "status", "VmHWM") / 1024)
        if process.wait():
            raise SystemExit(f"{process.args} exited with {process.returncode}")
        return time.perf_counter() - begin, peak


def median_seconds(actions, runs=11):
    """After one run to warm the caches. The actions take turns, since a machine's speed drifts."""
    times = [[] for _ in actions]
    for _ in range(runs + 1):
        for action, taken in zip(actions, times, strict=True):
            begin = time.perf_counter()
            action()
            taken.append(time.perf_counter() - begin)
    return [statistics.median(taken[1:]) for taken in times]


def query(db, sql, parameters=()):
    with closing(sqlite3.connect(f"{db.as_uri()}?mode=ro", uri=True)) as connection:
        return connection.execute(sql, parameters).fetchall()


def latencies(db, visible, transcript, count, pause, *, overlap=True, until=lambda: False):
    """Seconds from each append to its row. Without `overlap`, each pause begins once the last is visible."""
    waiting, delays, due, chance = {}, [], 0, random.Random(0)
    with closing(sqlite3.connect(f"{db.as_uri()}?mode=ro", uri=True)) as connection:
        while count or waiting:
            if count and time.perf_counter() >= due and (overlap or not waiting):
                marker = str(uuid.uuid4())
                with transcript.open("ab") as stream:
                    stream.write(jsonl(user(marker, f"probe {marker}", sessionId=transcript.stem)))
                waiting[marker] = time.perf_counter()
                count, due = 0 if until() else count - 1, waiting[marker] + pause
            for marker, sent in list(waiting.items()):
                if not connection.execute(visible, [transcript.stem, marker]).fetchall():
                    if time.perf_counter() - sent > 300:
                        raise SystemExit(f"an append never reached {db}")
                    break
                delays.append(time.perf_counter() - waiting.pop(marker))
                if not overlap:  # A fixed pause would meet a daemon's timer at the same point each time.
                    due = time.perf_counter() + pause * chance.uniform(1, 1.5)
            time.sleep(0.004)
    return delays


def spread(delays):
    ordered = sorted(delays)
    return f"{statistics.median(ordered) * 1000:,.0f} / {ordered[len(ordered) * 99 // 100] * 1000:,.0f} ms"
