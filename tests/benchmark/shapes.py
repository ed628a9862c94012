"""Odd shapes of input, at two sizes. If ten times the input costs about ten times as much, the cost is linear."""

import logging
import shutil
import time
from contextlib import closing

from tailer import database
from tailer.config import Settings
from tailer.display import text
from tailer.ingest.ingester import Ingester
from tailer.reports.sessions.conversation import conversation
from tailer.sources.layout import Root
from tailer.transcript.long_lines import LINE_LIMIT
from tailer.upkeep.forget.erase import erase
from tailer.upkeep.forget.plan import Request, plan
from tests.benchmark.measure import finish, median_seconds, query
from tests.benchmark.programs import Tailer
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
            while ingester.has_work:
                ingester.step()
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


SHAPES = {
    "`subagents`: 2,000 in a session": (of_view(subagents, "subagents"), 2000),
    "`turns`: 2,000, each with a subagent": (of_view(turns, "turns"), 2000),
    "`conversation`: 2,000 prompts under one parent": (of_view(sibling_prompts, "conversation"), 2000),
    "`tool_calls`: 200 forks": (of_view(forks, "tool_calls"), 200),
    "`problems`: 2,000 equal stubs": (of_view(equal_stubs, "problems"), 2000),
    "`show`: a word of 4 MB": (of_show, 4 * 10**6),
    "a line of 10 MB, in pieces of 4 KB": (of_pieces, 10**7),
    "`forget`: 2,000 nodes beside 100,000": (of_forget, 100_000),
}
FULL_LINES = {
    "one reply": lambda: assistant("a", CODE * ((LINE_LIMIT - 1000) // (len(CODE) + 1))),
    "one tool call": lambda: assistant("a", use("c", "Write", content=CODE * ((LINE_LIMIT - 1000) // (len(CODE) + 1)))),
    "small JSON objects": lambda: user("u", leaves=[{"n": 1}] * ((LINE_LIMIT - 1000) // 10)),
}


def report(scratch):
    logging.disable(logging.WARNING)  # Each stub is a problem.

    def run(measure, *arguments):
        (work := scratch / "shape").mkdir()
        result = measure(Tailer(work / "home", work / "projects"), *arguments)
        shutil.rmtree(work)
        return result

    def peak_memory(tailer, record):
        write(tailer.projects, [(MAIN, jsonl(record()))])
        return finish(tailer.sync(), watch_memory=True)[1]

    print("| input | sync | over a tenth of it | query | over a tenth of it |\n|---|--:|--:|--:|--:|")
    for name, (measure, size) in SHAPES.items():
        pairs = zip(run(measure, size // 10), run(measure, size), strict=True)
        cells = [f"{large * 1000:,.0f} ms | {large / small:.1f}" if large else " | " for small, large in pairs]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print("\n| a line at the limit | peak MiB |\n|---|--:|")
    for name, record in FULL_LINES.items():
        print(f"| {name} | {run(peak_memory, record):,.0f} |", flush=True)
