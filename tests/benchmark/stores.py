"""The inputs, each made as `projects` in a folder of its own."""

import os
import random
import re
import shutil
import sys
import uuid

from tailer.sources.layout import main_transcript
from tailer.system.times import moment
from tests.support.records import MAIN, SESSION, answer, assistant, jsonl, tokens, use, user

_TIMESTAMP = re.compile(r'"timestamp": ?"([^"]+)"')


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def copy_of(store, folder, size=sys.maxsize):
    """Whole projects, until there is this much."""
    for project in sorted(path for path in store.iterdir() if path.is_dir()):
        if size > 0:
            size -= size_of(shutil.copytree(project, folder / "projects" / project.name))
    return _dated(folder / "projects")


def _dated(projects):
    """Give each file the time of its last line, as Claude Code left it. A file without one gets its session's."""
    last_times = {}
    for path in projects.rglob("*.jsonl"):
        if times := list(filter(None, map(moment, _TIMESTAMP.findall(path.read_text("latin-1"))))):
            last_times[path] = times[-1].timestamp()
    for path in filter(os.path.isfile, projects.rglob("*")):
        main = projects / main_transcript(path.relative_to(projects).as_posix())
        written = last_times.get(path) or last_times.get(main) or min(last_times.values())
        os.utime(path, (written, written))
    return projects


def largest_transcript(projects):
    return max(projects.glob("*/*-*-*-*-*.jsonl"), key=lambda path: path.stat().st_size)


def newest_twentieth(projects):
    """The latest files that together have a twentieth of the bytes."""
    newest, left = [], size_of(projects) / 20
    files = filter(os.path.isfile, projects.rglob("*"))
    for path in sorted(files, key=lambda path: (-path.stat().st_mtime, path)):
        if left > 0:
            newest.append(path)
            left -= path.stat().st_size
    return newest


def one_file(store, folder, size):
    """The store's lines as a single session."""
    with _main_transcript(folder) as out:
        for path in sorted(store.rglob("*.jsonl")):
            if out.tell() < size:
                lines = path.read_bytes().rstrip(b"\n") + b"\n"
                out.write(re.sub(rb'"sessionId": ?"[^"]*"', b'"sessionId":"%s"' % SESSION.encode(), lines))
    return folder / "projects"


def short_sessions(folder, count):
    """Sessions of one turn in 200 projects, as a script that calls `claude -p` leaves them."""
    for n in range(count):
        session, cwd = str(uuid.UUID(int=random.Random(n).getrandbits(128))), f"/jobs/plot{n % 200}"
        shared = {"sessionId": session, "cwd": cwd}
        written = {"file_path": f"{cwd}/notes.md", "content": f"Bed number {n} was weeded today, and then watered.\n"}
        records = [
            user(f"u{n}", f"Weed bed {n}, and note each error", t=900 * n, **shared),
            assistant(f"a{n}", use(f"c{n}", "Write", **written), parent=f"u{n}", t=900 * n + 5, **shared),
            answer(f"r{n}", f"c{n}", parent=f"a{n}", t=900 * n + 6, **shared),
            assistant(f"b{n}", f"Bed {n} is clear.", parent=f"r{n}", t=900 * n + 9, **shared),
        ]
        (path := folder / "projects" / cwd.replace("/", "-") / f"{session}.jsonl").parent.mkdir(
            parents=True, exist_ok=True
        )
        path.write_bytes(jsonl(*records))
    return folder / "projects"


def gateway(folder, requests):
    with _main_transcript(folder) as out:
        for n in range(requests):
            out.write(jsonl(assistant(f"a{n}", t=n, id="gateway", requestId=None, usage=tokens(n + 1, 9))))
    return folder / "projects"


def _main_transcript(folder):
    (path := folder / "projects" / MAIN).parent.mkdir(parents=True)
    return path.open("wb")
