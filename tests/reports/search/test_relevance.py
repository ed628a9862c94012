"""Half-remembered questions about a small history. The sessions that each should find are model-labelled."""

import pytest

from tests.support.records import assistant, jsonl, user

# Nearly every session has the words "fix" and "test". Each other word is in few.
HISTORY = {
    "webhook": ["the stripe webhook is rejected", "Its signature was checked after parsing."],
    "login": ["fix the login test", "The test ran before the cookie was set. That is the fix."],
    "lint": ["fix the lint test", "This fix makes the test pass."],
    "build": ["fix the build test", "The test needed a newer compiler. Here is the fix."],
    "dates": ["fix the test for dates", "The test assumed a timezone. The fix sets one."],
    "upload": ["fix the upload test", "The test left a file behind. The fix removes it."],
    "deadlock": ["postgres reports a deadlock in the invoice job", "Two transactions lock rows in opposite order."],
    "index": ["which postgres index is unused", "The one on created_at. The fix is to drop it, and test again."],
    "pdf": ["render the invoice as a pdf", "I added a template and a test."],
    "docker": ["the docker image is too large", "A second stage is the fix. The test still passes."],
    "redis": ["redis evicts our sessions", "Its memory policy was wrong. The fix has a test."],
}


@pytest.fixture
def history(world):
    for name, (prompt, reply) in HISTORY.items():
        lines = user(f"{name}-u", prompt, sessionId=name), assistant(f"{name}-a", reply, sessionId=name)
        world.write(f"-p/{name}.jsonl", jsonl(*lines))
    world.sync()
    return world


def found(history, question):
    return list(dict.fromkeys(hit["session_id"] for hit in history.json("search", "--loose", question)))


@pytest.mark.parametrize("rare", ["webhook", "deadlock"])
def test_one_rare_word_counts_for_more_than_two_common_ones(history, rare):
    assert found(history, f"fix the {rare} test")[0] == rare


@pytest.mark.parametrize(
    ("question", "sessions"),
    [
        ("postgres deadlock with invoices yesterday", ["deadlock"]),  # The others have only one of its words.
        ("postgres deadlock crash", ["deadlock"]),
        ("shrinking the docker images", ["docker"]),
        ("redis eviction", ["redis"]),
        ("stripe webhok signatures", ["webhook"]),
        ("kubernetes helm chart rollback test", []),
    ],
)
def test_a_question_finds_its_sessions_and_no_others(history, question, sessions):
    assert found(history, question) == sessions
