"""Measure how long each page takes on a small database and on a large one, in Chromium and at the server."""

import statistics
import time
from contextlib import contextmanager

from tests.benchmark.measure import finish, query
from tests.benchmark.programs import Tailer
from tests.benchmark.shapes import write
from tests.support.records import MAIN, SESSION, assistant, jsonl, tool, user
from tests.support.site import chromium, serving

RUNS = 11
NODES_IN_A_TURN = 10
PAGES = {
    "overview": "",
    "overview, by project": "?stack=project",
    "overview, one project": "?project={project}",
    "sessions": "sessions",
    "sessions, by cost": "sessions?sort=cost",
    "the most expensive session": "session/{session}",
    "search for `the`": "search?q=the",
    "search for `permission denied`": "search?q=permission+denied",
    "tools": "tools",
}
LOADED_MS = "performance.getEntriesByType('navigation')[0].loadEventStart"


def one_session(projects, nodes):
    lines = []
    for n in range(nodes // NODES_IN_A_TURN):
        lines.append(user(f"u{n}", f"Weed bed {n}", parent=f"a{n - 1}", t=60 * n))
        for step in range(4):
            lines += tool(f"c{n}-{step}", output="weeded\n" * 30, t=60 * n + 5 * step, arguments={"command": "hoe"})
        lines.append(assistant(f"a{n}", f"Bed {n} is **clear**.", t=60 * n + 30))
    write(projects, [(MAIN, jsonl(*lines))])
    return projects


@contextmanager
def served(home, projects):
    """Serve the projects. Yield the site, and the names that fill in its addresses."""
    tailer = Tailer(home, projects)
    finish(tailer.sync())
    most_expensive = "SELECT {0} FROM token_usage GROUP BY 1 ORDER BY sum(cost_usd) DESC LIMIT 1"
    ((session,),), ((project,),) = (query(tailer.db, most_expensive.format(name)) for name in ("session_id", "project"))
    with serving(tailer.db, home) as site:
        yield site, {"session": session, "project": project}


def load_times(page, site, path):
    """Return the milliseconds until Chromium has loaded the page, and those for the server's answer alone."""
    page.goto(site.address + path)
    in_browser = page.evaluate(LOADED_MS)
    page.locator("#turns[data-empty]").wait_for(state="detached")  # That fetch would slow the next measurement.
    page.goto("about:blank")
    begin = time.perf_counter()
    site.get(path)
    return in_browser, 1000 * (time.perf_counter() - begin)


def row(name, page, path, pair):
    """Print one row of the table.

    The two sites take turns, since a machine's speed drifts. The first run is a warm-up.
    """
    runs = [[], []]
    for _ in range(RUNS + 1):
        for (site, names), times in zip(pair, runs, strict=True):
            times.append(load_times(page, site, path.format(**names)))
    small, large = (map(statistics.median, zip(*times[1:], strict=True)) for times in runs)
    cells = [f"{a:,.0f} ms | {b:,.0f} ms | {b / a:.1f}" for a, b in zip(small, large, strict=True)]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def report(scratch, small, large):
    print("| page | in Chromium: small | large | ratio | at the server: small | large | ratio |\n|---|" + "--:|" * 6)
    with chromium(scratch) as browser:
        page = browser.new_page()
        with served(scratch / "small", small) as first, served(scratch / "large", large) as second:
            for name, path in PAGES.items():
                row(name, page, path, [first, second])
        short, long = (one_session(scratch / f"{nodes}-nodes", nodes) for nodes in (200, 50_000))
        with served(scratch / "short", short) as first, served(scratch / "long", long) as second:
            row("a session of 200 nodes, and of 50,000", page, f"session/{SESSION}", [first, second])
            row("the same, at its end", page, f"session/{SESSION}?at=end", [first, second])
            row("its charts and outline, which load afterwards", page, f"session/{SESSION}/turns", [first, second])
