"""Does the cost of a megabyte stay the same as the input grows?"""

import os
import shutil
import time
from functools import partial

from tests.benchmark.measure import finish, latencies, query, running_seconds, spread
from tests.benchmark.programs import Tailer
from tests.benchmark.stores import copy_of, gateway, one_file, size_of
from tests.support.long_sessions import SHAPES, append_turns
from tests.support.records import MAIN, SESSION

TURNS, APPENDS = 1000, 20


def report(scratch, options):
    of_backfills(scratch, copy_of(options.grown, scratch / "grown", options.effort.most_bytes), options.effort)
    print(f"\n| a session of {TURNS:,} turns, with | CPU for one more |\n|---|--:|")
    for shape in SHAPES:
        tailer = Tailer(scratch / shape.__name__, scratch / shape.__name__ / "projects")
        print(f"| {shape.__name__.replace('_', ' ')} | {1000 * seconds_per_turn(tailer, shape):.1f} ms |")


def of_backfills(scratch, store, effort):
    inputs = {
        "the grown store": (partial(copy_of, store), size_of(store)),
        "the same as one file": (partial(one_file, store), size_of(store)),
        "one message id": (gateway, effort.gateway_requests),
    }
    print("| input | MB | ms per MB | over a tenth of it | peak MiB | append to row, median / p99 |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, (make, size) in inputs.items():
        costs = []
        for label, amount in (f"{name}, a tenth", size // 10), (name, size):
            work = scratch / "growth"
            projects = make(work, amount)
            tailer, megabytes = Tailer(work / "home", projects), size_of(projects) / 1e6
            os.sync()
            seconds, peak = finish(tailer.sync(), watch_memory=True)
            costs.append(1000 * seconds / megabytes)
            ratio = f"{costs[1] / costs[0]:.2f}" if costs[1:] else ""
            live = appends(tailer, 5 * effort.quiet_appends) if (projects / MAIN).exists() else ""
            print(f"| {label} | {megabytes:,.0f} | {costs[-1]:.0f} | {ratio} | {peak:.0f} | {live} |")
            shutil.rmtree(work)


def appends(tailer, count):
    probe = tailer.db, tailer.visible, tailer.projects / MAIN
    with tailer.daemon():
        latencies(*probe, 1, 0)
        return spread(latencies(*probe, count, 0.05))


def seconds_per_turn(tailer, shape):
    """The CPU time that the daemon takes for one more turn in a long session."""
    append_turns(tailer.projects, shape, range(TURNS))
    finish(tailer.sync())
    with tailer.daemon() as daemon:
        add_turn(tailer, shape, TURNS)
        time.sleep(3)  # For the rescans that follow a start.
        before = running_seconds(daemon.pid)
        for number in range(TURNS + 1, TURNS + 1 + APPENDS):
            add_turn(tailer, shape, number)
        return (running_seconds(daemon.pid) - before) / APPENDS


def add_turn(tailer, shape, number):
    append_turns(tailer.projects, shape, [number])
    while not query(tailer.db, f"{tailer.visible} AND agent_id IS NULL", [SESSION, f"reply{number}"]):
        time.sleep(0.02)
    time.sleep(0.05)
