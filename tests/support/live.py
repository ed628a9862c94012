"""Stand-ins for what a running Claude Code leaves beside its transcripts, and tells its status line."""

import json
import os
import sys
import time
from pathlib import Path

import psutil

from tests.support.records import FOLDER, SESSION, assistant, at, jsonl, minutes_ago, tokens, user

DOLLAR = tokens(200_000)
PARENT_PID = psutil.Process().ppid()  # `os.getppid` crashes under wine.
CAT = [sys.executable, "-c", "import sys; sys.stdin.read()"]  # A process that lives until its input ends.
NO_SUCH_PID = 2**22 + 1  # Above Linux's highest.


def at_work(world, session=SESSION, *more, minutes=1, usage=DOLLAR, **fields):
    """Load a session with one turn, and any more records."""
    t, name = minutes_ago(minutes), session[:4]
    turn = [user(f"{name}-u", f"Sow {name}", t=t), assistant(f"{name}-a", "Sown.", t=t, usage=usage)]
    records = [record | {"sessionId": session, **fields} for record in [*turn, *more]]
    world.load(*records, name=f"{FOLDER}/{session}.jsonl")


def ms_ago(seconds):
    return round(1000 * (time.time() - seconds))


def client(world, status, session=SESSION, *, pid=None, seconds=60, **fields):
    """Write a client's file. Its process is this one, unless `pid` names another."""
    pid = pid or os.getpid()
    stat = Path(f"/proc/{pid}/stat")
    ticks = stat.read_text().rpartition(")")[2].split()[19] if stat.exists() else "1"
    own = {"pid": pid, "procStart": ticks, "sessionId": session, "status": status, "statusUpdatedAt": ms_ago(seconds)}
    if sys.platform != "linux" and "startedAt" not in fields:  # There the start time is compared, and ours may be late.
        own |= {"startedAt": ms_ago(0), "sessionSince": 1}
    (path := world.root.parent / "sessions" / f"{pid}.json").parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(own | fields))
    return path


def readings(world, name, resets, *changes):
    """Append to the quota file. Each change is a time, like `t` and `resets`, and a percentage."""
    lines = [
        {"timestamp": at(t), "name": name, "used_percentage": used, "resets_at": at(resets)} for t, used in changes
    ]
    with open(world.quota_file, "ab") as file:
        file.write(jsonl(*lines))
