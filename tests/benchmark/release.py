"""This tailer beside another one, such as the last release. The two take turns."""

import json
import os
import shutil
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tests.benchmark.measure import finish, median_seconds, query
from tests.benchmark.programs import Tailer
from tests.benchmark.stores import copy_of
from tests.support.long_sessions import SHAPES, append_turns
from tests.support.records import SESSION, tool
from tests.support.repositories import SHOP, repository, session_in, worktree
from tests.support.world import World

COMMANDS = [
    *("sync", "statusline", "usage", "usage --by project", "sessions", "now", "status"),
    *("search error", "show {session}", "export {session}"),
]
TURNS, APPENDS, WORKTREES = 1000, 20, 1000


def report(scratch, real, other_program):
    print("| what | this | the other | this / the other |\n|---|--:|--:|--:|")
    projects = copy_of(real, scratch / "real")
    both = [Tailer(scratch / "this", projects), Tailer(scratch / "other", projects, other_program)]
    row("backfill", median_seconds([partial(backfill, tailer) for tailer in both], runs=9))

    ((session,),) = query(both[0].db, "SELECT session_id FROM session_usage ORDER BY requests DESC LIMIT 1")
    (told := scratch / "told.json").write_text(json.dumps({"session_id": session}))
    for command in COMMANDS:
        arguments = command.format(session=session).split()
        row(f"`{command}`", median_seconds([partial(run, tailer, arguments, told) for tailer in both], runs=21))

    for shape in SHAPES:
        row(f"CPU for one more turn: {shape.__name__}", seconds_per_turn(scratch / "shape", shape, other_program))
        shutil.rmtree(scratch / "shape")
    among_worktrees(scratch / "worktrees", other_program)


def among_worktrees(folder, other_program):
    """One repository with a session in each worktree. Half of the worktrees are gone."""
    shop, world = repository(folder / "shop", SHOP), World(folder)
    for number in range(WORKTREES):
        cwd = folder / f"conductor/workspaces/shop/w{number}"
        turns = (record for turn in range(10) for record in tool(f"c{number}-{turn}", t=60 * number + turn))
        session_in(world, worktree(shop, cwd) if number % 2 else cwd, f"s{number}", *turns, t=60 * number)
    both = [Tailer(folder / "this", world.root), Tailer(folder / "other", world.root, other_program)]
    name = f"{WORKTREES:,} worktrees"
    row(f"{name}: backfill", median_seconds([partial(backfill, tailer) for tailer in both], runs=9))
    for command in "sync", "usage --project shop/w1":
        arguments = command.replace("shop/w1", f"{folder}/conductor/workspaces/shop/w1").split()
        row(
            f"{name}: `{command}`",
            median_seconds([partial(run, each, arguments, os.devnull) for each in both], runs=11),
        )
    row(f"{name}: CPU for one more turn", seconds_per_turn(folder / "turns", SHAPES[0], other_program, world.root))


def row(name, seconds):
    this, other = seconds
    print(f"| {name} | {1000 * this:,.1f} ms | {1000 * other:,.1f} ms | {this / other:.2f} |")


def backfill(tailer):
    tailer.lose_data()
    finish(tailer.sync())


def run(tailer, arguments, stdin):
    finish(tailer.start(*arguments, stdin=stdin))


def seconds_per_turn(folder, shape, other_program, beside=None):
    """The CPU time that each daemon takes for one more turn in a long session."""
    folder.mkdir()
    both = [Tailer(folder / "this", folder / "a"), Tailer(folder / "other", folder / "b", other_program)]
    with ExitStack() as stack:
        daemons = []
        for tailer in both:
            if beside:
                shutil.copytree(beside, tailer.projects, dirs_exist_ok=True)
            append_turns(tailer.projects, shape, range(TURNS))
            finish(tailer.sync())
            daemons.append(stack.enter_context(tailer.daemon()))
            add_turn(tailer, shape, TURNS)
        time.sleep(3)  # For the rescans that follow a start.
        spent = dict.fromkeys(both, 0)
        for number in range(TURNS + 1, TURNS + 1 + APPENDS):
            for tailer, daemon in zip(both, daemons, strict=True):
                before = cpu_seconds(daemon.pid)
                add_turn(tailer, shape, number)
                spent[tailer] += cpu_seconds(daemon.pid) - before
        return [seconds / APPENDS for seconds in spent.values()]


def add_turn(tailer, shape, number):
    append_turns(tailer.projects, shape, [number])
    while not query(tailer.db, f"{tailer.visible} AND agent_id IS NULL", [SESSION, f"reply{number}"]):
        time.sleep(0.02)
    time.sleep(0.05)


def cpu_seconds(pid):
    """From the scheduler, since the clock ticks in /proc/PID/stat are too coarse for one append."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
