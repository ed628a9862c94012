"""The inputs, each made as `projects` in a folder of its own."""

import re
import shutil
import sys

from tests.support.records import MAIN, SESSION, assistant, jsonl, tokens


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def copy_of(store, folder, size=sys.maxsize):
    """Whole projects, until there is this much."""
    for project in sorted(path for path in store.iterdir() if path.is_dir()):
        if size > 0:
            size -= size_of(shutil.copytree(project, folder / "projects" / project.name))
    return folder / "projects"


def one_file(store, folder, size):
    """The store's lines as a single session."""
    with _main_transcript(folder) as out:
        for path in sorted(store.rglob("*.jsonl")):
            if out.tell() < size:
                lines = path.read_bytes().rstrip(b"\n") + b"\n"
                out.write(re.sub(rb'"sessionId": ?"[^"]*"', b'"sessionId":"%s"' % SESSION.encode(), lines))
    return folder / "projects"


def gateway(folder, requests):
    with _main_transcript(folder) as out:
        for n in range(requests):
            out.write(jsonl(assistant(f"a{n}", t=n, id="gateway", requestId=None, usage=tokens(n + 1, 9))))
    return folder / "projects"


def _main_transcript(folder):
    (path := folder / "projects" / MAIN).parent.mkdir(parents=True)
    return path.open("wb")
