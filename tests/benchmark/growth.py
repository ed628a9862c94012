"""Does the cost of a megabyte stay the same as the input grows?"""

import os
import shutil
from functools import partial

from tests.benchmark.measure import finish, latencies, spread
from tests.benchmark.programs import Tailer
from tests.benchmark.stores import copy_of, gateway, one_file, size_of
from tests.support.records import MAIN


def report(scratch, store, effort):
    inputs = {
        "the grown store": (partial(copy_of, store), size_of(store)),
        "the same as one file": (partial(one_file, store), size_of(store)),
        "one message id": (gateway, effort.gateway_requests),
    }
    print("\nGrowth\n\n| input | MB | ms per MB | over a tenth of it | peak MiB | append to row, median / p99 |")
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
