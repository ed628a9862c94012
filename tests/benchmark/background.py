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
    kilobytes_a_large_line: float
    idle_cpu_percent: float
    wake_ups_a_second: float
    idle_mebibytes: float


def report(scratch, options):
    projects = copy_of(options.real, scratch / "claude")
    longest = max(projects.glob("*/*-*-*-*-*.jsonl"), key=lambda path: path.read_bytes().count(b"\n"))
    to_append = [(path, _cut_in_half(path)) for path in (longest, largest_transcript(projects))]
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
        _print(_costs(processes, to_append, options.effort.idle_seconds), to_append)
        (first_line,) = latencies(tailer.db, tailer.visible, longest, 1, 0)
        time.sleep(SETTLE)
        waiting, _ = finish(tailer.sync())
    print(f"\nAfter the silence, a line became a row in {first_line:.2f} s, and `sync` took {waiting:.2f} s.")


def _cut_in_half(transcript):
    """Return the first lines that were cut off."""
    lines = transcript.read_bytes().splitlines(keepends=True)
    transcript.write_bytes(b"".join(lines[: len(lines) // 2]))
    return lines[len(lines) // 2 :][:LINES]


def _costs(processes, to_append, idle_seconds):
    def counters_after(seconds):
        time.sleep(seconds)
        return [_counters(process.pid) for process in processes.values()]

    moments = [counters_after(SETTLE)]
    for transcript, lines in to_append:
        for line in lines:
            with transcript.open("ab") as stream:
                stream.write(line)
            time.sleep(PAUSE)
        moments.append(counters_after(SETTLE))
    moments.append(counters_after(idle_seconds))
    return {
        name: Cost(
            kilobytes_a_line=(between.bytes_written - start.bytes_written) / LINES / 1000,
            kilobytes_a_large_line=(worked.bytes_written - between.bytes_written) / LINES / 1000,
            idle_cpu_percent=100 * (end.cpu_seconds - worked.cpu_seconds) / idle_seconds,
            wake_ups_a_second=(end.wake_ups - worked.wake_ups) / idle_seconds,
            idle_mebibytes=end.mebibytes,
        )
        for name, start, between, worked, end in zip(processes, *moments, strict=True)
    }


def _counters(pid):
    threads = Path(f"/proc/{pid}/task").iterdir()
    return Counters(
        cpu_seconds=running_seconds(pid),
        wake_ups=sum(proc_field(pid, f"task/{each.name}/status", "voluntary_ctxt_switches") for each in threads),
        bytes_written=proc_field(pid, "io", "write_bytes"),
        mebibytes=proc_field(pid, "status", "VmRSS") / 1024,
    )


def _print(costs, to_append):
    sizes = [f"kB written for a line of {sum(map(len, lines)) / LINES / 1000:.0f} kB" for _, lines in to_append]
    print(f"| | {' | '.join(sizes)} | idle CPU | idle wake-ups a second | idle MiB |\n|---|{'--:|' * 5}")
    for name, cost in costs.items():
        print("| {} | {:.0f} | {:.0f} | {:.3f}% | {:.1f} | {:.0f} |".format(name, *cost))
    if peer := costs.get("agentsview"):
        pairs = zip(costs["`tailer run`"], peer, strict=True)
        ratios = (f"{ours / theirs:.2f}" if theirs else "" for ours, theirs in pairs)
        print(f"| `tailer run` / agentsview | {' | '.join(ratios)} |")
