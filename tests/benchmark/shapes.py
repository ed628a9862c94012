"""Odd shapes of input, at two sizes. If ten times the input costs about ten times as much, the cost is linear."""

import logging
import os
import random
import shutil
import time
from contextlib import closing, contextmanager

from tailer import database
from tailer.config import Settings
from tailer.display import text
from tailer.ingest.ingester import Ingester
from tailer.ingest.work import work_through
from tailer.reports.sessions.conversation import conversation
from tailer.sources.layout import Root
from tailer.transcript.long_lines import LINE_LIMIT
from tailer.upkeep.forget.erase import erase
from tailer.upkeep.forget.plan import Request, plan
from tests.benchmark.measure import finish, median_seconds, query
from tests.benchmark.programs import Tailer
from tests.benchmark.stores import one_file
from tests.support.beside import CHECKPOINT, TASK
from tests.support.records import FOLDER, MAIN, OTHER, SESSION, answer, assistant, jsonl, replayed, use, user

CODE = "if (ripe) { pick(); } else { water(); }\n"


def subagents(count):
    main = []
    for n in range(count):
        main.append(assistant(f"a{n}", use(f"c{n}", "Agent", subagent_type="Explore")))
        main.append(answer(f"r{n}", f"c{n}", toolUseResult={"agentId": f"g{n}"}))
        yield f"{FOLDER}/{SESSION}/subagents/agent-g{n}.jsonl", jsonl(assistant(f"x{n}", agentId=f"g{n}"))
    yield MAIN, jsonl(*main)


def turns(count):
    *agents, (_, main) = subagents(count)
    calls = main.splitlines(keepends=True)
    yield from agents
    yield (
        MAIN,
        b"".join(jsonl(user(f"u{n}", parent=f"r{n - 1}")) + calls[2 * n] + calls[2 * n + 1] for n in range(count)),
    )


def sibling_prompts(count):
    yield MAIN, jsonl(user("first"), *(user(f"u{n}", parent="first") for n in range(count)))


def forks(count):
    history = [each for n in range(50) for each in (assistant(f"a{n}", use(f"c{n}")), answer(f"r{n}", f"c{n}"))]
    for n in range(count):
        yield f"{FOLDER}/fork-{n}.jsonl", jsonl(*replayed(*history, sessionId=f"fork-{n}"))


def equal_stubs(count):
    for n in range(count):
        yield f"{FOLDER}/stub-{n}.jsonl", b"moved\n"


def one_word(length):
    yield MAIN, jsonl(user("u", "x" * length))


def write(projects, files):
    for name, data in files:
        (projects / name).parent.mkdir(parents=True, exist_ok=True)
        (projects / name).write_bytes(data)


def sync_here(tailer, pieces=(b"",)):
    """Seconds, in this process: Python's start would hide what a small input costs. Each piece is appended first."""
    settings = Settings(tailer.db, (Root(tailer.projects),))
    with database.writing(tailer.db, "sync") as writer, closing(Ingester(writer, settings)) as ingester:
        begin = time.perf_counter()
        for piece in pieces:
            if piece:
                with (tailer.projects / MAIN).open("ab") as stream:
                    stream.write(piece)
            ingester.rescan()
            work_through(ingester, "")
        return time.perf_counter() - begin


def of_view(shape, view):
    def measure(tailer, size):
        write(tailer.projects, shape(size))
        return sync_here(tailer), *median_seconds([lambda: query(tailer.db, f"SELECT * FROM {view}")], runs=5)

    return measure


def of_show(tailer, size):
    def show():
        with database.reading(tailer.db) as db:
            text.wrap(conversation(db, SESSION)["turns"][0]["text"], 78)

    write(tailer.projects, one_word(size))
    return sync_here(tailer), *median_seconds([show], runs=3)


def of_pieces(tailer, size):
    line = jsonl(user("u", CODE * (size // len(CODE))))
    write(tailer.projects, [(MAIN, b"")])
    return sync_here(tailer, [line[start : start + 4096] for start in range(0, len(line), 4096)]), None


def of_forget(tailer, size):
    """The same session goes, whatever else there is. The purge is left out."""
    write(tailer.projects, [(MAIN, jsonl(*(assistant(f"a{n}") for n in range(2000))))])
    others = (assistant(f"b{n}", sessionId=OTHER) for n in range(size))
    write(tailer.projects, [(f"{FOLDER}/{OTHER}.jsonl", jsonl(*others))])
    synced = sync_here(tailer)
    with database.writing(tailer.db, "forget") as writer:
        begin = time.perf_counter()
        erase(writer, plan(writer.db, Settings(tailer.db), Request([SESSION])))
        return synced, time.perf_counter() - begin


def of_rewritten_task(tailer, count):
    write(tailer.projects, [(MAIN, jsonl(user("u")))])
    settings = Settings(tailer.db, (Root(tailer.projects),))
    with database.writing(tailer.db, "sync") as writer, closing(Ingester(writer, settings)) as ingester:
        ingester.rescan()
        for n in range(count):
            write(tailer.projects, [(TASK, b'{"status": "step %d"}' % n)])
            ingester.discovery.notice([str((tailer.projects / TASK).resolve())])
            work_through(ingester, "")
    importer = Tailer(tailer.home / "importer", tailer.home / "nothing")
    importer.configure("backup_dir = false")
    return None, finish(importer.start("import", tailer.db))[0]


def of_equal_checkpoints(tailer):
    text = random.Random(0).randbytes(500_000).hex().encode()
    write(tailer.projects, [(MAIN, jsonl(user("u"))), *((f"{CHECKPOINT}{n}", text) for n in range(500))])
    finish(tailer.sync())
    yield "500 equal checkpoints of 1 MB: the database", f"{tailer.db.stat().st_size / 1e6:.1f} MB"


def of_upload(tailer, megabytes):
    write(tailer.projects, [(MAIN, jsonl(user("u"))), (upload := f"../uploads/{SESSION}/film.mp4", b"")])
    with (tailer.projects / upload).open("wb") as file:
        file.writelines(os.urandom(10**6) for _ in range(megabytes))
    importer = Tailer(tailer.home / "importer", tailer.home / "nothing")
    for name, launch in {
        "`sync`": tailer.sync(),
        "`import`": importer.start("import", tailer.db),
        "`import` again": importer.start("import", tailer.db),
        "`secrets`": tailer.start("secrets", "--json"),
    }.items():
        yield (
            f"an upload of {megabytes:,} MB: {name}",
            "{:.1f} s, {:.0f} MiB".format(*finish(launch, watch_memory=True)),
        )


def of_long_session(tailer, store, megabytes):
    one_file(store, tailer.projects.parent, megabytes * 10**6)
    finish(tailer.sync())
    for command in "show --json", "forget --keep-copies --yes":
        result = finish(tailer.start(*command.split(), SESSION), watch_memory=True)
        yield f"a session of {megabytes} MB: `{command}`", "{:.2f} s, {:.0f} MiB".format(*result)


SHAPES = {
    "`subagents`: 2,000 in a session": (of_view(subagents, "subagents"), 2000),
    "`turns`: 2,000, each with a subagent": (of_view(turns, "turns"), 2000),
    "`conversation`: 2,000 prompts under one parent": (of_view(sibling_prompts, "conversation"), 2000),
    "`tool_calls`: 200 forks": (of_view(forks, "tool_calls"), 200),
    "`problems`: 2,000 equal stubs": (of_view(equal_stubs, "problems"), 2000),
    "`show`: a word of 4 MB": (of_show, 4 * 10**6),
    "a line of 10 MB, in pieces of 4 KB": (of_pieces, 10**7),
    "`forget`: 2,000 nodes beside 100,000": (of_forget, 100_000),
    "`import`: a task that was rewritten 10,000 times": (of_rewritten_task, 10_000),
}
FULL_LINES = {
    "one reply": lambda: assistant("a", CODE * ((LINE_LIMIT - 1000) // (len(CODE) + 1))),
    "one tool call": lambda: assistant("a", use("c", "Write", content=CODE * ((LINE_LIMIT - 1000) // (len(CODE) + 1)))),
    "small JSON objects": lambda: user("u", leaves=[{"n": 1}] * ((LINE_LIMIT - 1000) // 10)),
}


def report(scratch, options):
    logging.disable(logging.WARNING)  # Each stub is a problem.

    @contextmanager
    def new_tailer():
        (work := scratch / "shape").mkdir()
        yield Tailer(work / "home", work / "projects")
        shutil.rmtree(work)

    def run(measure, *arguments):
        with new_tailer() as tailer:
            return measure(tailer, *arguments)

    def peak_memory(tailer, record):
        write(tailer.projects, [(MAIN, jsonl(record()))])
        return finish(tailer.sync(), watch_memory=True)[1]

    print("| input | sync | over a tenth of it | query | over a tenth of it |\n|---|--:|--:|--:|--:|")
    for name, (measure, size) in SHAPES.items():
        pairs = zip(run(measure, size // 10), run(measure, size), strict=True)
        cells = [f"{large * 1000:,.0f} ms | {large / small:.1f}" if large else " | " for small, large in pairs]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print("\n| large input | result |\n|---|--:|")
    for measure, *arguments in (
        [of_equal_checkpoints],
        [of_upload, min(2000, options.effort.most_bytes // 10**6)],
        [of_long_session, options.grown, 20],
        [of_long_session, options.grown, 200],
    ):
        with new_tailer() as tailer:
            for name, result in measure(tailer, *arguments):
                print(f"| {name} | {result} |")
    for name, record in FULL_LINES.items():
        print(f"| a line of 64 MiB: {name} | {run(peak_memory, record):,.0f} MiB |", flush=True)
