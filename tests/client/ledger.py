"""Compare the database with the mock's ledger."""

import json
import sqlite3
from collections import Counter
from contextlib import suppress

from tests.client.mock_api import cue_in
from tests.support.world import until

PROMPT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
COUNTS = (*PROMPT_COUNTS, "output_tokens")
SPENT = " UNION ALL ".join(
    f"SELECT session_id, {', '.join(COUNTS)}, cost_usd FROM {view}" for view in ("token_usage", "unlogged_usage")
)


def billed_tokens(ledger, names):
    tokens = Counter()
    for entry in ledger:
        tokens.update({(entry.session_id, name): entry.usage[name] for name in names})
    return tokens


def stored_tokens(world, names):
    tokens = Counter()
    for session_id, *counts in world.rows(f"SELECT session_id, {', '.join(names)} FROM ({SPENT})"):
        tokens.update({(session_id, name): count for name, count in zip(names, counts, strict=True)})
    return tokens


def sent_calls(ledger):
    return [(entry.reply["id"], entry.session_id, entry.reply["name"]) for entry in ledger if entry.is_call]


def stored_calls(world):
    return world.rows("SELECT tool_use_id, session_id, name FROM tool_calls ORDER BY tool_use_id")


def sent_turns(ledger):
    """The numbers of requests and of tool calls, by session and cue. A subagent counts for the cue that started it."""
    started_by = {
        cue_in(json.dumps(entry.reply["input"])): entry.cue for entry in ledger if entry.reply.get("name") == "Agent"
    }
    requests, calls = Counter(), Counter()
    for entry in ledger:
        if entry.cue:
            turn = entry.session_id, started_by.get(entry.cue, entry.cue)
            requests[turn] += 1
            calls[turn] += entry.is_call
    return Counter((*turn, requests[turn], calls[turn]) for turn in requests)


def stored_turns(world):
    rows = world.rows("SELECT session_id, text, requests, tool_calls FROM turns WHERE requests OR tool_calls")
    return Counter((session_id, cue_in(text or ""), requests, calls) for session_id, text, requests, calls in rows)


def has_read_everything(world):
    with suppress(sqlite3.OperationalError):  # The daemon has yet to make the database.
        offsets = dict(world.rows("SELECT path, byte_offset FROM files"))
        transcripts = [*world.root.rglob("*.jsonl"), *world.root.rglob("*.jsonl.record")]
        return all(offsets.get(str(path)) == path.stat().st_size for path in transcripts)
    return False


async def agrees_with_the_ledger(world, ledger, counts=COUNTS):
    """Wait until the daemon has read everything. Then the tokens and the tool calls must be those of the ledger."""
    billed = billed_tokens(ledger, counts)
    with suppress(TimeoutError):  # The assertion shows the difference.
        await until(lambda: has_read_everything(world) and stored_tokens(world, counts) == billed)
    assert has_read_everything(world)
    assert stored_tokens(world, counts) == billed
    assert stored_calls(world) == sent_calls(ledger)
