"""What the programs that run all day cost a laptop: while a person works, and while nobody does."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from tests.benchmark import live
from tests.benchmark.measure import finish, latencies, proc_field, running_seconds
from tests.benchmark.programs import Agentsview, Tailer
from tests.benchmark.stores import copy_of, largest_transcript

LINES, PAUSE = 40, 3.5  # A person's pace, in seconds.
SETTLE = 70  # Seconds. Writes that were put off count too.
ALERTS = ('"waiting"', '"finished"', '"cost"\nper = "month"\nusd = 1e6', '"quota"\npercent = 80')


class Counters(NamedTuple):
    cpu_seconds: float
    wake_ups: int
    bytes_written: int
    mebibytes: float


class Cost(NamedTuple):
    kilobytes_a_line: float
    idle_cpu_percent: float
    wake_ups_a_second: float
    idle_mebibytes: float


def report(scratch, options):
    projects = copy_of(options.real, scratch / "claude")
    transcript = largest_transcript(projects)
    lines = transcript.read_bytes().splitlines(keepends=True)
    half = len(lines) // 2
    transcript.write_bytes(b"".join(lines[:half]))
    tailer = Tailer(scratch / "tailer", projects)
    tailer.configure("".join(f'[[alerts]]\nwhen = {keys}\ncommand = ["true"]\n' for keys in ALERTS))
    with ExitStack() as stack:
        live.start_clients(stack, tailer, [path.stem for path in sorted(projects.glob("*/*.jsonl"))[: live.CLIENTS]])
        processes = {"`tailer run`": stack.enter_context(tailer.daemon())}
        if options.agentsview:
            peer = Agentsview(scratch / "agentsview", projects, options.agentsview)
            processes["agentsview"] = stack.enter_context(peer.daemon())
        time.sleep(SETTLE / 2)  # For the backfill, whose lines are no news to the next two.
        processes |= {f"`tailer {name}`": stack.enter_context(tailer.start(name)) for name in ("tail", "alerts")}
        _print(_costs(processes, transcript, lines[half : half + LINES], options.effort.idle_seconds))
        (first_line,) = latencies(tailer.db, tailer.visible, transcript, 1, 0)
        time.sleep(SETTLE)
        waiting, _ = finish(tailer.sync())
    print(f"\nAfter the silence, a line became a row in {first_line:.2f} s, and `sync` took {waiting:.2f} s.")


def _costs(processes, transcript, lines, idle_seconds):
    def counters_after(seconds):
        time.sleep(seconds)
        return [_counters(process.pid) for process in processes.values()]

    at_start = counters_after(SETTLE)
    for line in lines:
        with transcript.open("ab") as stream:
            stream.write(line)
        time.sleep(PAUSE)
    after_work, at_end = counters_after(SETTLE), counters_after(idle_seconds)
    return {
        name: Cost(
            kilobytes_a_line=(worked.bytes_written - start.bytes_written) / len(lines) / 1000,
            idle_cpu_percent=100 * (end.cpu_seconds - worked.cpu_seconds) / idle_seconds,
            wake_ups_a_second=(end.wake_ups - worked.wake_ups) / idle_seconds,
            idle_mebibytes=end.mebibytes,
        )
        for name, start, worked, end in zip(processes, at_start, after_work, at_end, strict=True)
    }


def _counters(pid):
    threads = Path(f"/proc/{pid}/task").iterdir()
    return Counters(
        cpu_seconds=running_seconds(pid),
        wake_ups=sum(proc_field(pid, f"task/{each.name}/status", "voluntary_ctxt_switches") for each in threads),
        bytes_written=proc_field(pid, "io", "write_bytes"),
        mebibytes=proc_field(pid, "status", "VmRSS") / 1024,
    )


def _print(costs):
    print("| | kB written for each line | idle CPU | idle wake-ups a second | idle MiB |\n|---|--:|--:|--:|--:|")
    for name, cost in costs.items():
        print("| {} | {:.0f} | {:.3f}% | {:.1f} | {:.0f} |".format(name, *cost))
    if peer := costs.get("agentsview"):
        ratios = (f"{ours / theirs:.2f}" for ours, theirs in zip(costs["`tailer run`"], peer, strict=True))
        print(f"| `tailer run` / agentsview | {' | '.join(ratios)} |")
