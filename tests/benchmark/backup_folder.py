"""What the backup folder costs, and how fast it fills a new database."""

import os
import shutil
from functools import partial
from statistics import median

from tests.benchmark.measure import finish, median_seconds, query
from tests.benchmark.programs import Tailer
from tests.benchmark.release import row
from tests.benchmark.stores import copy_of, size_of

_TOTALS = "SELECT (SELECT count(*) FROM nodes), (SELECT sum(output_tokens) FROM token_usage)"


def report(scratch, real, grown):
    for name, store, runs in ("real", real, 15), ("grown", grown, 3):
        print(f"\n| {name} | with the folder | without | ratio |\n|---|--:|--:|--:|")
        _measure(scratch / name, copy_of(store, scratch / name), runs)
        shutil.rmtree(scratch / name)


def _measure(scratch, projects, runs):
    on, off, new = (
        Tailer(scratch / "on", projects),
        Tailer(scratch / "off", projects),
        Tailer(scratch / "new", scratch / "no"),
    )
    new.projects.mkdir()
    folder = on.home / "tailer.db.backup"
    on.configure("backup_dir = true")
    off.configure("backup_dir = false")
    new.configure(f"backup_dir = '{scratch / 'carried'}'")
    _first_sync(on)
    shutil.copytree(folder, scratch / "carried")

    rounds = [[_first_sync(each) for each in (on, off, new)] for _ in range(runs)]
    writing, without, filling = map(median, zip(*rounds, strict=True))
    if query(new.db, _TOTALS) != query(off.db, _TOTALS):
        raise SystemExit("the database that was filled from the folder has other totals")
    copies, transcripts = size_of(folder), size_of(projects)
    sizes = f"{copies / 1e6:,.1f} MB | {transcripts / 1e6:,.1f} MB"
    print(f"| its size; the transcripts | {sizes} | {copies / transcripts:.3f} |")
    row("first `sync`", [writing, without])
    row("`sync` with nothing new", median_seconds([partial(_sync, each) for each in (on, off)], runs=31))
    row("filling a new database from it; from the transcripts", [filling, without])


def _first_sync(tailer):
    """Seconds, without the time that deleting the last run's files takes."""
    tailer.lose_data()
    os.sync()
    return finish(tailer.sync())[0]


def _sync(tailer):
    finish(tailer.sync())
