"""Made-up transcripts whose database is past each size at which tailer or SQLite changes its behaviour."""

import random

from tests.support.records import FOLDER, FORK, MAIN, OTHER, answer, assistant, jsonl, replayed, tokens, use, user

SECRET = "xyzzy-plugh-0451"
REQUESTS = 1500  # Of the long session. The other has one.
SAVED_OUTPUT = f"{FOLDER}/{OTHER}/tool-results/dump.bin"


def files():
    """Return a long session, and a short one with a large saved output. The secret is in each chunk of both."""
    chance = random.Random(7)
    long_session = []
    for n in range(REQUESTS):
        long_session.append(assistant(f"a{n}", use(f"c{n}"), usage=tokens(1, 1), t=n))
        long_session.append(answer(f"r{n}", f"c{n}", f"{SECRET} {chance.randbytes(2800).hex()}", t=n))
    return {
        MAIN: jsonl(*long_session),
        FORK: jsonl(*replayed(user("u"), assistant("b"))),
        SAVED_OUTPUT: SECRET.encode().join(chance.randbytes(2**20) for _ in range(36)),  # It does not compress.
    }
