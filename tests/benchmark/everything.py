"""Time each command, page, MCP tool, public view and Python function, on inputs of several sizes and shapes."""

import asyncio
import os
import shlex
import shutil
import sqlite3
import statistics
import time
from collections import defaultdict
from contextlib import closing, suppress
from functools import partial
from itertools import islice

from mcp import Client, StdioServerParameters

import tailer as library
from tailer.store import schema
from tests.benchmark import stores
from tests.benchmark.measure import finish, query
from tests.benchmark.programs import Tailer
from tests.support.site import clean_environment, serving

QUICK_SECONDS = 1  # What is quicker is the median of three runs. The rest runs once.
READING = [
    *("sync", "status", "now", "statusline", "usage", "usage --by project", "usage --by window"),
    *("usage --hours", "usage --compare --since {month} --until {month}", "profile", "profile {session}"),
    *("log --since {month} --until {month}", "sessions", "sessions --sort cost", "sessions --file {file}"),
    *("show {session}", "show {session} --json", "show {session} --raw", "export {session}"),
    *("search error", "search -- '->'", "search 'how was the failing test fixed'", "search --archive ECONNREFUSED"),
    *(
        "edits {file}",
        "blame {on_disk}",
        "sql 'SELECT count(*) FROM nodes'",
    ),
    *("secrets --json", "verify"),
]
WRITING = [
    *("backup copy.db", "import copy.db", "restore --all --to restored", "sync --recheck", "rebuild"),
    *("resume {session} --print --in .", "redact --yes", "forget {session} --keep-copies --yes"),
]
PAGES = [
    *("", "part/profile", "part/active", "profile", "sessions", "search?q=error", "tools", "calls", "errors"),
    *("session/{session}", "session/{session}/turns", "node/{node}", "session/{session}/export.md"),
]
TOOLS = {
    "search": {"text": "error"},
    "sessions": {},
    "read_session": {"session": "{session}"},
    "log": {"since": "{month}", "until": "{month}"},
    "edits": {"path": "{file}"},
    "blame": {"path": "{on_disk}"},
    "usage": {},
    "profile": {},
    "now": {},
    "schema": {},
    "sql": {"statement": "SELECT count(*) FROM nodes"},
}
_LARGEST = "SELECT session_id, path FROM files WHERE agent_id IS NULL ORDER BY byte_offset DESC LIMIT 1"
_BUSIEST = "SELECT substr(timestamp, 1, 7), count(*) FROM token_usage GROUP BY 1 ORDER BY 2, 1"
_BY_EDITS = """
    SELECT file_path, count(*), min(session_id) FROM file_edits JOIN sessions USING (session_id)
    WHERE is_error = 0 AND name != 'Bash' AND instr(file_path, cwd || '/') = 1 GROUP BY 1 ORDER BY 2, 1
"""
# Each edit's new text, so that the file on disk has lines to trace.
_WRITTEN = """
    SELECT DISTINCT coalesce(json_extract(input, '$.content'), json_extract(input, '$.new_string'), '')
    FROM tool_calls WHERE subject = ? AND name IN ('Write', 'Edit')
"""


def report(scratch, options):
    real, grown = options.real, options.grown
    inputs = {
        "real": lambda folder: stores.copy_of(real, folder),
        "grown": lambda folder: stores.copy_of(grown, folder, options.effort.most_bytes),
        "one session": lambda folder: stores.one_file(grown, folder, 200 * 10**6),
        "short sessions": lambda folder: stores.short_sessions(folder, 20_000),
    }
    rows = defaultdict(list)
    for name, make in inputs.items():
        folder = scratch / name.replace(" ", "-")
        for row, seconds in timings(Tailer(folder / "home", make(folder))):
            rows[row].append(f"{1000 * seconds:,.0f}")
        shutil.rmtree(folder)
    print(f"| ms | {' | '.join(inputs)} |\n|---|{'--:|' * len(inputs)}")
    for row, cells in rows.items():
        print(f"| {row} | {' | '.join(cells)} |")


def timings(tailer):
    yield "first `sync`", finish(tailer.sync())[0]
    names = names_in(tailer)
    for command in READING:
        yield f"`{command}`", typical(partial(run, tailer, command, names))
    with serving(tailer.db, tailer.home) as site:
        for path in PAGES:
            yield f"page `/{path}`", typical(partial(site.get, path.format(**names)))
    yield from asyncio.run(of_tools(tailer, names))
    for view in schema.public_views():
        yield f"view `{view}`, 10 rows", typical(partial(read, tailer.db, f"{view} LIMIT 10"))
        yield f"view `{view}`", typical(partial(read, tailer.db, view))
    yield from of_functions(tailer.projects, tailer.db, names)
    # Without a PATH it starts no Claude Code.
    yield "`setup`, after a `sync`", once(lambda: finish(tailer.start("setup", "--yes", "--no-service", PATH="")))
    for command in WRITING:
        yield f"`{command}`", once(partial(run, tailer, command, names))


def names_in(tailer):
    """The largest session, the busiest month and the most edited file."""
    ((session, transcript),) = query(tailer.db, _LARGEST)
    ((node,),) = query(tailer.db, "SELECT max(id) FROM node_rows")
    month, _ = query(tailer.db, _BUSIEST)[-1]
    file, _, editor = query(tailer.db, _BY_EDITS)[-1]
    (tailer.home / "stdin").write_text("a-key-that-is-in-no-file")
    on_disk = put_on_disk(tailer, file, editor)
    return {
        "session": session,
        "transcript": transcript,
        "node": node,
        "month": month,
        "file": file,
        "on_disk": on_disk,
    }


def put_on_disk(tailer, path, session):
    """Put the file into a folder that counts as a checkout of its project."""
    ((project, cwd),) = query(tailer.db, "SELECT project, cwd FROM sessions WHERE session_id = ?", [session])
    (file := tailer.home / session / os.path.relpath(path, cwd)).parent.mkdir(parents=True, exist_ok=True)
    file.write_text("\n".join(text for (text,) in query(tailer.db, _WRITTEN, [path])))
    tailer.configure(f"[projects]\n'{project}' = ['{tailer.home / session}']")
    finish(tailer.sync())
    return file


def run(tailer, command, names):
    arguments = [word.format(**names) for word in shlex.split(command)]
    finish(tailer.start(*arguments, stdin=tailer.home / "stdin"))


def read(db, source):
    with closing(sqlite3.connect(f"{db.as_uri()}?mode=ro", uri=True)) as connection:
        for _ in connection.execute(f"SELECT * FROM {source}"):
            pass


async def of_tools(tailer, names):
    server = StdioServerParameters(
        command=str(tailer.program),
        args=["mcp", "--all-projects", "--db", str(tailer.db)],
        env=clean_environment(tailer.home),
    )
    rows = []
    async with Client(server) as client:
        for tool, arguments in TOOLS.items():
            filled_in = {key: value.format(**names) for key, value in arguments.items()}
            for _ in range(2):  # The first call of `sql` starts a process.
                begin = time.perf_counter()
                result = await client.call_tool(tool, filled_in)
            if result.is_error:
                raise SystemExit(f"{tool}: {result.content}")
            rows.append((f"MCP `{tool}`", time.perf_counter() - begin))
    return rows


def of_functions(projects, db, names):
    transcript = names["transcript"]

    def each_line():
        with open(transcript, "rb") as lines:
            for line in lines:
                with suppress(library.InvalidLine):
                    library.from_line(line)

    functions = {
        "from_line": each_line,
        "read_session": lambda: sum(1 for _ in library.read_session(transcript)),
        "get_session_cwd": partial(library.get_session_cwd, transcript),
        "find_session": partial(library.find_session, names["session"], projects),
        "find_sessions_by_title": lambda: library.find_sessions_by_title("Weeding", projects.iterdir()),
        "find_orphaned_project_dirs": partial(library.find_orphaned_project_dirs, projects),
    }
    rows = [(f"`{name}()`", typical(function)) for name, function in functions.items()]
    rows.append(("`connect()`", typical(lambda: library.connect(db).close())))
    count = min(10_000, query(db, "SELECT count(*) FROM node_rows")[0][0])  # It would wait for more.
    rows.append(("`follow()`, 10,000 nodes", typical(lambda: list(islice(library.follow(0, path=db), count)))))
    return rows


def typical(action):
    first = once(action)
    return first if first > QUICK_SECONDS else statistics.median([first, once(action), once(action)])


def once(action):
    begin = time.perf_counter()
    action()
    return time.perf_counter() - begin
