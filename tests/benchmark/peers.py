"""tailer beside its peers."""

import json
import os
import shutil
import sqlite3
import statistics
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from tailer import database
from tailer.config import Settings
from tailer.reports.search.matches import Scope
from tailer.reports.search.query import parse_query
from tailer.reports.search.results import search
from tailer.sources.layout import Root
from tests.benchmark.measure import finish, idle, latencies, median_seconds, query, spread
from tests.benchmark.programs import Agentsview, Ccusage, Tailer
from tests.benchmark.stores import newest_twentieth, size_of

SEARCHES = ["the", "error", "permission denied", "package.json"]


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
            ratios = ", ".join(f"{figure.number / ours.number:.1f}" for figure in figures.values() if ours.number)
            print(f"| {row} | {ours.text} | {theirs} | {ratios} |")


def on_the_real_store(projects, options, effort):
    table = Table("The real store", projects)
    indexers = fill(table, projects, options, effort.backfills)
    short_commands(table, indexers, options)
    table.add(indexers[0], thinned(indexers[0]))
    table.print()


def on_the_grown_store(projects, options, effort):
    """Returns the tailer that holds it."""
    table = Table("The grown store", projects)
    largest = max(projects.glob("*/*-*-*-*-*.jsonl"), key=lambda path: path.stat().st_size)
    indexers = fill(table, projects, options, runs=1)
    short_commands(table, indexers, options)
    for program in indexers:
        table.add(program, following(program, largest, effort))
    tailer = indexers[0]
    table.add(tailer, [*appends_during_a_backfill(tailer, largest), *queries(tailer)])
    table.print()
    return tailer


def fill(table, projects, options, runs):
    """Backfill with each program in turn. Returns them, tailer first."""
    indexers = [Tailer(projects.with_name("tailer"), projects)]
    if options.agentsview:
        indexers.append(Agentsview(projects.with_name("agentsview"), projects, options.agentsview))
    backfills, waits = defaultdict(list), []
    for _ in range(runs):
        waits.append(seconds_until_read(emptied(indexers[0]), newest_twentieth(projects)))
        for program in indexers:
            backfills[program].append(finish(emptied(program).sync(), watch_memory=True))
    for program, results in backfills.items():
        seconds, peak = map(statistics.median, zip(*results, strict=True))
        wait = statistics.median(waits) if program is indexers[0] else seconds
        figures = {
            "backfill": Figure(f"{seconds:.1f} s", seconds),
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


def thinned(tailer):
    (config := tailer.home / "thin.toml").write_text("tool_text_days = 0")
    finish(tailer.start("sync", "--config", config))
    yield "database over source, with all tool text thinned", share_of_source(tailer)


def following(program, largest, effort):
    with program.daemon() as process:
        probe = program.db, program.visible, largest
        time.sleep(effort.settle_seconds)
        latencies(*probe, 1, 0)
        time.sleep(effort.settle_seconds)
        cpu, memory, written = idle(process, effort.idle_seconds)
        yield "memory, idle", in_mebibytes(memory)
        yield "idle CPU, and bytes written", Figure(f"{cpu:.2f}%, {written:,} B")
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


def queries(tailer):
    (session,) = query(tailer.db, "SELECT session_id FROM nodes GROUP BY 1 ORDER BY count(*) DESC LIMIT 1")
    conversation = "SELECT * FROM conversation WHERE session_id = ?"
    yield "the longest session's `conversation`", slowest_of([partial(query, tailer.db, conversation, session)])
    yield "`daily_usage`", slowest_of([partial(query, tailer.db, "SELECT * FROM daily_usage")])
    with database.reading(tailer.db) as db:
        settings = Settings(tailer.db, (Root(tailer.projects),))
        searches = [partial(search, db, parse_query(text), Scope(), settings, limit=10) for text in SEARCHES]
        yield "a search, the slowest of four", slowest_of(searches)


def slowest_of(actions):
    return in_milliseconds(max(median_seconds(actions)))


def share_of_source(program):
    stored = sum(path.stat().st_size for path in program.db.parent.glob(f"{program.db.name}*"))
    return Figure(f"{stored / size_of(program.projects):.2f}")


def in_milliseconds(seconds):
    return Figure(f"{seconds * 1000:,.0f} ms", seconds)


def in_mebibytes(mebibytes):
    return Figure(f"{mebibytes:.0f} MiB", mebibytes)
