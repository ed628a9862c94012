"""Draw the README's picture of the overview, on made-up data: `python -m tests.screenshot`."""

import random
import tempfile
from pathlib import Path

from tests.benchmark.measure import started
from tests.support.records import assistant, cost_snapshot, jsonl, minutes_ago, titled, tokens, used, user
from tests.support.site import chromium, serving
from tests.support.world import TAILER, World

PICTURE = Path(__file__).parent.parent / "docs/overview.png"
MODELS = ["claude-opus-4-7"] * 3 + ["claude-sonnet-4-6"] * 3 + ["claude-haiku-4-5"]
TASKS = {
    "garden": ["Fix the watering schedule", "Add frost warnings", "Map the beds", "Log each harvest"],
    "shed": ["Index the tools", "Speed up the inventory", "Print shelf labels"],
    "orchard": ["Plan the pruning", "Forecast the yield"],
    "apiary": ["Weigh the hives"],
}


def session(chance, number, minutes_since_its_end):
    project, title = chance.choice([(project, title) for project, titles in TASKS.items() for title in titles])
    model, count = chance.choice(MODELS), chance.randrange(20, 130)
    start = minutes_ago(minutes_since_its_end) - 40 * count
    lines = [user("u", title, t=start - 900), titled("ai", title)]
    lines.append(assistant(f"{number}", t=start - 900, model=model, usage=tokens(6, 300, 20_000)))
    for n in range(count):
        usage = tokens(6, 600, 1800, 20_000 + 900 * n) if n else tokens(6, 600, 21_000)
        lines.append(assistant(f"{number}-{n}", "Done.", t=start + 40 * n, model=model, usage=usage))
    lines.append(cost_snapshot(used(90_000, 3000), "claude-haiku-4-5", started=start))
    return jsonl(*(line | {"sessionId": f"s{number}", "cwd": f"/home/ada/{project}"} for line in lines))


def draw(folder):
    world, chance = World(folder), random.Random(3)
    endings = [2, 9] + [60 * (24 * day + hour) for day in range(1, 30) for hour in range(chance.randrange(6))]
    for number, minutes in enumerate(endings):
        world.write(f"-p/s{number}.jsonl", session(chance, number, minutes))
    daemon = started([*TAILER, *world.arguments("run")], folder)
    with daemon, serving(world.db, folder) as site, chromium(folder) as browser:
        page = browser.new_page(viewport={"width": 1200, "height": 840})
        while not page.locator("#over-time").count() or page.locator(".notice").count():  # Until all is read.
            page.goto(f"{site.address}?since=29d")
        page.wait_for_selector("#active-time:not([data-empty])")
        page.screenshot(path=PICTURE)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        draw(Path(scratch))
