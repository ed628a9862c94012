"""Does the cost of a megabyte stay the same as the input grows?"""

import re
import shutil

from tests.benchmark.measure import finish, latencies, spread
from tests.benchmark.programs import Tailer
from tests.support.records import MAIN, SESSION, assistant, jsonl, tokens


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def one_file(store, projects, size):
    """The store's lines as a single session."""
    (projects / MAIN).parent.mkdir(parents=True)
    with (projects / MAIN).open("wb") as out:
        for path in sorted(store.rglob("*.jsonl")):
            if out.tell() < size:
                lines = path.read_bytes().rstrip(b"\n") + b"\n"
                out.write(re.sub(rb'"sessionId": ?"[^"]*"', b'"sessionId":"%s"' % SESSION.encode(), lines))
    return projects


def gateway(projects, requests):
    (projects / MAIN).parent.mkdir(parents=True)
    with (projects / MAIN).open("wb") as out:
        for n in range(requests):
            out.write(jsonl(assistant(f"a{n}", t=n, id="gateway", requestId=None, usage=tokens(n + 1, 9))))
    return projects


def report(scratch, small, large):
    inputs = {
        "smaller store": lambda _: small,
        "larger store": lambda _: large,
        "one file, a tenth": lambda folder: one_file(large, folder, 10**8),
        "one file": lambda folder: one_file(large, folder, 10**9),
        "one message id, 10,000 requests": lambda folder: gateway(folder, 10_000),
        "one message id, 100,000 requests": lambda folder: gateway(folder, 100_000),
    }
    print("| input | MB | ms per MB | peak MiB | append to row, median / p99 |\n|---|--:|--:|--:|--:|")
    for name, make in inputs.items():
        (work := scratch / "growth").mkdir()
        tailer = Tailer(work / "home", make(work / "projects"))
        megabytes = size_of(tailer.projects) / 1e6
        seconds, peak = finish(tailer.sync(), watch_memory=True)
        seconds -= finish(tailer.start("--version"))[0]
        live = ""
        if tailer.projects.is_relative_to(work):
            with tailer.daemon():
                latencies(tailer.db, tailer.visible, tailer.projects / MAIN, 1, 0)
                live = spread(latencies(tailer.db, tailer.visible, tailer.projects / MAIN, 200, 0.05))
        print(f"| {name} | {megabytes:,.0f} | {1000 * seconds / megabytes:.0f} | {peak:.0f} | {live} |", flush=True)
        shutil.rmtree(work)
