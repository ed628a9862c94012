"""Write long conversations, and find their nodes on a session's page."""

import re
import time

from tests.support.records import SESSION, assistant, tokens, user
from tests.support.world import PATIENCE

HERE = f"session/{SESSION}"


def turns(first, stop, **fields):
    for n in range(first, stop):
        yield user(f"u{n}", f"Question {n}", parent=f"a{n - 1}", t=10 * n, **fields)
        usage = tokens(2000 * (n + 1))
        yield assistant(f"a{n}", f"Answer {n}", parent=f"u{n}", t=10 * n + 1, usage=usage, **fields)


def node(page, words):
    return page.locator(".node", has_text=re.compile(rf"{words}\b")).last


def scroll_on_to(page, words):
    deadline = time.monotonic() + PATIENCE
    while not node(page, words).count():
        assert time.monotonic() < deadline, f"{words} never came"
        page.keyboard.press("End")
    wait_until_still(page)  # The key starts an animation, which would go on after the test's next scroll.


def wait_until_still(page):
    """Wait until the page has loaded, and has not scrolled for some frames."""
    page.wait_for_load_state()
    page.evaluate("""async () => {
        for (let frames = 0; frames < 5; ) {
            const before = scrollY;
            await new Promise(requestAnimationFrame);
            frames = scrollY === before ? frames + 1 : 0;
        }
    }""")


def id_of(world, uuid):
    return world.value("SELECT id FROM nodes WHERE uuid = ?", uuid)
