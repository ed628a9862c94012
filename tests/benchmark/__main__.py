"""Run tailer beside its peers on scratch copies of transcript folders, and print Markdown tables."""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.benchmark import (
    backup_folder,
    everything,
    getting_back,
    growth,
    insight,
    live,
    pages,
    peers,
    prompt,
    release,
    search,
    shapes,
    team,
)
from tests.benchmark.stores import copy_of


class Effort(NamedTuple):
    most_bytes: int  # Of the grown store.
    backfills: int  # Of the real store.
    prompt_runs: int
    settle_seconds: float
    idle_seconds: float
    quiet_appends: int  # There are ten times as many busy ones.
    gateway_requests: int


FULL = Effort(
    most_bytes=sys.maxsize,
    backfills=7,
    prompt_runs=31,
    settle_seconds=20,
    idle_seconds=600,
    quiet_appends=40,
    gateway_requests=100_000,
)
QUICK = Effort(
    most_bytes=150 * 10**6,
    backfills=1,
    prompt_runs=11,
    settle_seconds=3,
    idle_seconds=10,
    quiet_appends=5,
    gateway_requests=20_000,
)


def report(scratch, options):
    effort = QUICK if options.quick else FULL
    print(f"{os.cpu_count()} cores")
    real = copy_of(options.real, scratch / "real")
    peers.on_the_real_store(real, options, effort)
    grown = copy_of(options.grown or options.real, scratch / "grown", effort.most_bytes)
    prompt.report(peers.on_the_grown_store(grown, options, effort), effort.prompt_runs)
    growth.report(scratch, grown, effort)


def projects_in(folder):
    path = Path(folder).resolve()
    return path / "projects" if (path / "projects").is_dir() else path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.benchmark", description=__doc__)
    parser.add_argument("real", type=projects_in, nargs="?", help="a folder of project folders")
    parser.add_argument("grown", type=projects_in, nargs="?", help="a larger one; the same by default")
    parser.add_argument("--agentsview", type=os.path.abspath, metavar="PROGRAM")
    parser.add_argument("--ccusage", type=os.path.abspath, metavar="PROGRAM")
    parser.add_argument("--quick", action="store_true", help="fewer runs, on 150 MB of the grown store")
    parser.add_argument("--everything", action="store_true", help="time each command, page, tool and view instead")
    parser.add_argument("--pages", action="store_true", help="measure the pages on both stores instead")
    parser.add_argument("--live", action="store_true", help="measure tail, alerts and the status line instead")
    parser.add_argument("--getting-back", action="store_true", help="measure import and edits instead")
    parser.add_argument("--backup", action="store_true", help="measure the backup folder instead")
    parser.add_argument("--insight", action="store_true", help="measure profile, log, hours and blame instead")
    parser.add_argument("--search", action="store_true", help="measure searches instead")
    parser.add_argument("--labelled", metavar="FILE", help="with --search: queries for REAL, and their sessions")
    parser.add_argument("--release", type=os.path.abspath, metavar="PROGRAM", help="compare with that tailer instead")
    parser.add_argument("--shapes", action="store_true", help="measure odd shapes of input instead; needs no store")
    parser.add_argument("--team", type=int, metavar="DEVELOPERS", help="measure the team database instead; likewise")
    options = parser.parse_args()
    if not (options.real or options.shapes or options.team):
        parser.error("name a store, or give --shapes or --team")
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        if options.shapes:
            shapes.report(Path(scratch))
        elif options.team:
            team.report(Path(scratch), options.team)
        elif options.release:
            release.report(Path(scratch), options.real, options.release)
        elif options.live:
            live.report(Path(scratch), options.grown or options.real, QUICK if options.quick else FULL)
        elif options.getting_back:
            getting_back.report(Path(scratch), options.real, options.grown or options.real)
        elif options.backup:
            backup_folder.report(Path(scratch), options.real, options.grown or options.real)
        elif options.insight:
            insight.report(Path(scratch), options.grown or options.real)
        elif options.search:
            search.report(Path(scratch), options.real, options.grown or options.real, options.labelled)
        elif options.everything:
            everything.report(Path(scratch), options.real, options.grown or options.real)
        elif options.pages:
            pages.report(Path(scratch), options.real, options.grown or options.real)
        else:
            report(Path(scratch), options)
