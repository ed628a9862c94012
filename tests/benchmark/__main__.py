"""Run tailer beside its peers on a scratch copy of a transcript folder, and print a Markdown table."""

import argparse
import os
import shutil
import sqlite3
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path

from tailer import database
from tailer.config import Settings
from tailer.reports.search import search
from tailer.reports.selection import Selection
from tailer.reports.terms import terms_of
from tailer.sources.layout import Root
from tests.benchmark import growth, pages, shapes, team
from tests.benchmark.measure import finish, idle, latencies, median_seconds, query, spread
from tests.benchmark.programs import Agentsview, Ccusage, Tailer

SEARCHES = ["the", "error", "permission denied", "package.json"]


def backfill(program):
    """Here and below, a figure is a pair: the number to compare, and its text."""
    os.sync()
    seconds, peak = finish(program.sync(), watch_memory=True)
    yield "backfill", (seconds, f"{seconds:.1f} s")
    yield "memory, backfill peak", (peak, f"{peak:.0f} MiB")
    stored = sum(path.stat().st_size for path in program.db.parent.glob(f"{program.db.name}*"))
    yield "database size over source size", (None, f"{stored / growth.size_of(program.projects):.2f}")


def following(program, largest, idle_seconds):
    with program.daemon() as process:
        probe = program.db, program.visible, largest
        time.sleep(10)
        latencies(*probe, 1, 0)
        time.sleep(20)
        cpu, memory, written = idle(process, idle_seconds)
        yield "memory, idle", (memory, f"{memory:.0f} MiB")
        yield "idle CPU, and bytes written", (None, f"{cpu:.2f}%, {written:,} B")
        for name, delays in (
            ("append to row, quiet (median / p99)", latencies(*probe, 40, 2, overlap=False)),
            ("append to row, 20 a second", latencies(*probe, 400, 0.05)),
        ):
            yield name, (statistics.median(delays), spread(delays))


def tailer_alone(tailer, largest):
    (session,) = query(tailer.db, "SELECT session_id FROM nodes GROUP BY 1 ORDER BY count(*) DESC LIMIT 1")
    conversation = "SELECT * FROM conversation WHERE session_id = ?"
    yield "the longest session's `conversation`", timed(lambda: query(tailer.db, conversation, session))
    yield "`daily_usage`", timed(lambda: query(tailer.db, "SELECT * FROM daily_usage"))
    with database.reading(tailer.db) as db:
        settings = Settings(tailer.db, (Root(tailer.projects),))
        searches = [partial(search, db, terms_of(text), Selection(), settings, limit=10) for text in SEARCHES]
        yield "a search, the slowest of four", max(map(timed, searches))

    ((total,),) = query(tailer.db, "SELECT count(*) FROM files")
    again = Tailer(tailer.home.with_name("again"), tailer.projects)

    def files_read():
        with suppress(sqlite3.OperationalError):
            return query(again.db, "SELECT count(*) FROM catalog WHERE stamp NOTNULL AND kind = 'transcript'")[0][0]
        return 0

    with again.daemon():
        while not files_read():
            time.sleep(0.05)
        delays = latencies(again.db, again.visible, largest, 10**6, 0.2, until=lambda: files_read() >= total - 1)
    yield "append to row, during a backfill", (None, spread(delays))


def timed(action):
    return in_milliseconds(*median_seconds([action]))


def in_milliseconds(seconds):
    return seconds, f"{seconds * 1000:,.0f} ms"


def compare(scratch, store, options):
    projects = Path(shutil.copytree(store, scratch / "claude" / "projects"))
    largest = max(projects.glob("*/*-*-*-*-*.jsonl"), key=lambda path: path.stat().st_size)
    print(f"{growth.size_of(projects) / 1e6:,.0f} MB, {os.cpu_count()} cores\n", flush=True)
    indexers = {"tailer": Tailer(scratch / "tailer", projects)}
    if options.agentsview:
        indexers["agentsview"] = Agentsview(scratch / "agentsview", projects, options.agentsview)
    reporters = dict(indexers)
    if options.ccusage:
        reporters["ccusage"] = Ccusage(scratch / "ccusage", projects, options.ccusage)
    table = defaultdict(dict)

    def note(name, figures):
        for row, figure in figures:
            table[row][name] = figure

    for name, program in indexers.items():
        note(name, backfill(program))
    os.sync()
    for row, launches in (
        ("sync with nothing new", {name: program.sync for name, program in indexers.items()}),
        ("usage report", {name: program.usage for name, program in reporters.items()}),
    ):
        medians = median_seconds([lambda launch=launch: finish(launch()) for launch in launches.values()])
        table[row] = dict(zip(launches, map(in_milliseconds, medians), strict=True))
    for name, program in indexers.items():
        note(name, following(program, largest, options.idle))
    note("tailer", tailer_alone(indexers["tailer"], largest))
    print_table(table)


def print_table(table):
    print("| | tailer | peer | peer over tailer |\n|---|--:|--:|--:|")
    for row, figures in table.items():
        number, text = figures.pop("tailer")
        theirs = ", ".join(f"{peer} {figure[1]}" for peer, figure in figures.items())
        ratios = ", ".join(f"{figure[0] / number:.1f}" for figure in figures.values() if number)
        print(f"| {row} | {text} | {theirs} | {ratios} |")


def projects_in(folder):
    path = Path(folder).resolve()
    return path / "projects" if (path / "projects").is_dir() else path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.benchmark", description=__doc__)
    parser.add_argument("store", type=projects_in, nargs="?", help="a folder of project folders")
    parser.add_argument("--agentsview", type=os.path.abspath, metavar="PROGRAM")
    parser.add_argument("--ccusage", type=os.path.abspath, metavar="PROGRAM")
    parser.add_argument("--idle", type=float, default=600, metavar="SECONDS", help="how long to watch idle daemons")
    parser.add_argument("--growth", type=projects_in, metavar="LARGER", help="measure growth up to this store instead")
    parser.add_argument("--pages", type=projects_in, metavar="LARGER", help="measure the pages on both stores instead")
    parser.add_argument("--shapes", action="store_true", help="measure odd shapes of input instead; needs no store")
    parser.add_argument("--team", type=int, metavar="DEVELOPERS", help="measure the team store instead; likewise")
    options = parser.parse_args()
    if not (options.store or options.shapes or options.team):
        parser.error("name a store, or give --shapes or --team")
    with tempfile.TemporaryDirectory() as scratch:
        if options.shapes:
            shapes.report(Path(scratch))
        elif options.team:
            team.report(Path(scratch), options.team)
        elif options.pages:
            pages.report(Path(scratch), options.store, options.pages)
        elif options.growth:
            growth.report(Path(scratch), options.store, options.growth)
        else:
            compare(Path(scratch), options.store, options)
