"""Run tailer beside its peers on scratch copies of transcript folders, and print Markdown tables."""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.benchmark import background, everything, growth, live, peers, recall, shapes, team


class Effort(NamedTuple):
    most_bytes: int  # Of the grown store.
    backfills: int  # Of the real store.
    command_runs: int
    idle_seconds: float
    quiet_appends: int  # There are ten times as many busy ones.
    gateway_requests: int


FULL = Effort(
    most_bytes=sys.maxsize, backfills=15, command_runs=31, idle_seconds=600, quiet_appends=20, gateway_requests=100_000
)
QUICK = Effort(
    most_bytes=150 * 10**6, backfills=1, command_runs=11, idle_seconds=10, quiet_appends=5, gateway_requests=20_000
)
PARTS = {
    "peers": peers.report,
    "background": background.report,
    "live": live.report,
    "everything": everything.report,
    "growth": growth.report,
    "shapes": shapes.report,
    "recall": recall.report,
    "team": team.report,
}


def projects_in(folder):
    path = Path(folder).resolve()
    return path / "projects" if (path / "projects").is_dir() else path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.benchmark", description=__doc__)
    parser.add_argument("real", type=projects_in, help="a folder of project folders")
    parser.add_argument("grown", type=projects_in, nargs="?", help="a larger one; the same by default")
    parser.add_argument("--agentsview", type=os.path.abspath, metavar="PROGRAM")
    parser.add_argument("--ccusage", type=os.path.abspath, metavar="PROGRAM")
    parser.add_argument("--labelled", metavar="FILE", help="queries for REAL, and their sessions")
    parser.add_argument("--team", type=int, metavar="DEVELOPERS", help="also measure a team database of this size")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), help="run only these parts")
    parser.add_argument(
        "--quick", dest="effort", action="store_const", const=QUICK, default=FULL, help="fewer runs, on less data"
    )
    options = parser.parse_args()
    options.grown = options.grown or options.real
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{os.cpu_count()} cores")
    for name in options.only:
        print(f"\n## {name}\n")
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](Path(scratch), options)
