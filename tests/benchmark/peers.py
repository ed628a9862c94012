"""tailer beside its peers."""

import json
import os
import shutil
import sqlite3
import statistics
import time
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from tests.benchmark.measure import finish, latencies, median_seconds, query, spread
from tests.benchmark.programs import Agentsview, Ccusage, Tailer
from tests.benchmark.stores import copy_of, largest_transcript, newest_twentieth, size_of


class Figure(NamedTuple):
    text: str
    number: float | None = None  # If it is to be compared.


class Table:
    def __init__(self, title, projects):
        self._title = f"{title}: {size_of(projects) / 1e6:,.0f} MB"
        self._rows = defaultdict(dict)

    def add(self, program, figures):
        for row, figure in figures:
            self._rows[row][program.name] = figure

    def print(self):
        print(f"\n{self._title}\n\n| | tailer | peer | peer over tailer |\n|---|--:|--:|--:|")
        for row, figures in self._rows.items():
            ours = figures.pop("tailer")
            theirs = ", ".join(f"{peer} {figure.text}" for peer, figure in figures.items())
            ratios = ", ".join(f"{figure.number / ours.number:.2f}" for figure in figures.values() if ours.number)
            print(f"| {row} | {ours.text} | {theirs} | {ratios} |")


def report(scratch, options):
    on_the_real_store(copy_of(options.real, scratch / "real"), options)
    on_the_grown_store(copy_of(options.grown, scratch / "grown", options.effort.most_bytes), options)


def on_the_real_store(projects, options):
    table = Table("The real store", projects)
    indexers = fill(table, projects, options, options.effort.backfills)
    short_commands(table, indexers, options)
    table.add(indexers[0], sizes(indexers[0]))
    table.print()


def on_the_grown_store(projects, options):
    table, largest = Table("The grown store", projects), largest_transcript(projects)
    indexers = fill(table, projects, options, runs=1)
    short_commands(table, indexers, options)
    for program in indexers:
        table.add(program, following(program, largest, options.effort))
    table.add(indexers[0], appends_during_a_backfill(indexers[0], largest))
    table.print()


def fill(table, projects, options, runs):
    """Backfill with each program in turn. Returns them, tailer first."""
    indexers = [Tailer(projects.with_name("tailer"), projects)]
    if options.agentsview:
        indexers.append(Agentsview(projects.with_name("agentsview"), projects, options.agentsview))
    waits = [seconds_until_read(emptied(indexers[0]), newest_twentieth(projects)) for _ in range(runs // 2 + 1)]
    peaks, times = defaultdict(list), defaultdict(list)
    for number in range(runs):
        for program in indexers:
            # Watching takes CPU from a program that uses each core, so most runs go without it.
            seconds, peak = finish(emptied(program).sync(), watch_memory=number % 5 == 0)
            times[program].append(seconds)
            peaks[program] += [peak] if peak else []
    for program in indexers:
        seconds, peak = statistics.median(times[program]), statistics.median(peaks[program])
        wait = statistics.median(waits) if program is indexers[0] else seconds
        figures = {
            "backfill": Figure(f"{seconds:.2f} s", seconds),
            "the newest twentieth, against the peer's whole backfill": Figure(f"{wait:.2f} s", wait),
            "memory, backfill peak": in_mebibytes(peak),
            "database over source": share_of_source(program),
        }
        table.add(program, figures.items())
    os.sync()
    return indexers


def emptied(program):
    shutil.rmtree(program.home)
    program.home.mkdir()
    os.sync()
    return program


def seconds_until_read(tailer, files):
    """From the start of a first sync, until a client sees that all these files are read to their end."""
    paths = json.dumps(list(map(str, files)))
    read = """SELECT count(*) FROM json_each(?) CROSS JOIN catalog ON raw_path = CAST(value AS BLOB)
              WHERE stat_signature NOTNULL"""
    begin = time.perf_counter()
    with tailer.sync() as process:
        while process.poll() is None:
            with suppress(sqlite3.OperationalError):
                if query(tailer.db, read, [paths]) == [(len(files),)]:
                    return time.perf_counter() - begin
            time.sleep(0.03)
    raise SystemExit("the sync ended before the newest files were seen")


def short_commands(table, indexers, options):
    projects = indexers[0].projects
    others = [Ccusage(projects.with_name("ccusage"), projects, options.ccusage)] if options.ccusage else []
    for row, launches in (
        ("sync with nothing new", {program: program.sync for program in indexers}),
        ("usage report", {program: program.usage for program in [*indexers, *others]}),
    ):
        medians = median_seconds([lambda launch=launch: finish(launch()) for launch in launches.values()])
        for program, seconds in zip(launches, medians, strict=True):
            table.add(program, [(row, in_milliseconds(seconds))])


def sizes(tailer):
    share = size_of(tailer.db.with_suffix(".db.backup")) / size_of(tailer.projects)
    yield "backup folder over source", Figure(f"{share:.2f}")
    (config := tailer.home / "thin.toml").write_text("tool_text_days = 0")
    finish(tailer.start("sync", "--config", config))
    yield "database over source, with all tool text thinned", share_of_source(tailer)


def following(program, largest, effort):
    with program.daemon():
        probe = program.db, program.visible, largest
        latencies(*probe, 1, 0)
        time.sleep(10)  # For what follows a start.
        for name, delays in (
            ("append to row, quiet (median / p99)", latencies(*probe, effort.quiet_appends, 2, overlap=False)),
            ("append to row, 20 a second", latencies(*probe, 10 * effort.quiet_appends, 0.05)),
        ):
            yield name, Figure(spread(delays), statistics.median(delays))


def appends_during_a_backfill(tailer, largest):
    ((total,),) = query(tailer.db, "SELECT count(*) FROM files")
    again = Tailer(tailer.home.with_name("again"), tailer.projects)

    def files_read():
        with suppress(sqlite3.OperationalError):
            return query(again.db, "SELECT count(*) FROM catalog WHERE stat_signature NOTNULL AND kind = 'transcript'")[
                0
            ][0]
        return 0

    with again.daemon():
        while not files_read():
            time.sleep(0.05)
        delays = latencies(again.db, again.visible, largest, 10**6, 0.2, until=lambda: files_read() >= total - 1)
    shutil.rmtree(again.home)
    yield "append to row, during a backfill", Figure(spread(delays))


def share_of_source(program):
    stored = sum(path.stat().st_size for path in program.db.parent.glob(f"{program.db.name}*"))
    return Figure(f"{stored / size_of(program.projects):.2f}")


def in_milliseconds(seconds):
    return Figure(f"{seconds * 1000:,.0f} ms", seconds)


def in_mebibytes(mebibytes):
    return Figure(f"{mebibytes:.0f} MiB", mebibytes)
