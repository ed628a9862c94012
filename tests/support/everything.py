"""A few small files that between them reach every table and most of the parser's branches.

The golden file of the parser and the database of format 1 were both made from these.
"""

import json

from tests.support.records import (
    AGENT,
    CWD,
    FOLDER,
    FORK,
    MAIN,
    SESSION,
    SIDECAR,
    answer,
    assistant,
    compaction,
    encode,
    jsonl,
    nested,
    record,
    replayed,
    text,
    titled,
    tokens,
    use,
    user,
)

_ADVISED = tokens(
    9, 40, iterations=[tokens(9, 40, type="message"), tokens(70, 7, type="advisor_message", model="sage")]
)
_FOR_AN_HOUR = {"cache_creation": {"ephemeral_1h_input_tokens": 500}, "server_tool_use": {"web_search_requests": 1}}
_SCOUTED = assistant("x1", t=20, agentId="scout", model="claude-haiku-4-5", usage=tokens(900, 30))
_OPENING = [
    user("u1", [text("<ide_selection>x</ide_selection>"), text("Why are the beans dry?")], version="2.1.9", slug="dry"),
    assistant("t1", {"type": "thinking", "thinking": "hm"}, parent="u1", id="m1", usage=tokens(9, 1, 2000)),
    assistant("a1", use("c1", command="make rain"), parent="t1", t=2, id="m1", usage=tokens(9, 80, 2000)),
    answer("r1", "c1", "no clouds", failed=True, parent="a1", t=5),
]
_REST = [
    assistant("a2", use("c2", "Agent", subagent_type="Explore", description="look"), parent="r1", t=8, usage=_ADVISED),
    nested("p1", _SCOUTED, parentToolUseID="c2", t=21),
    nested("p2", assistant("only-in-progress", t=22), t=22),
    answer("r2", "c2", "a blocked hose", parent="a2", t=40, toolUseResult={"agentId": "scout"}),
    record("system", "e1", t=41, subtype="api_error", error={"status": 529, "error": {"type": "busy"}}, retryAttempt=1),
    assistant("e2", "API Error: 401 who?", t=42, isApiErrorMessage=True, usage=tokens(), model="<synthetic>"),
    user("regret", "Dig them up", parent="r2", t=50),
    assistant("a3", parent="regret", t=51),
    user("u2", "Mend the hose", parent="r2", t=60),
    assistant("a4", use("c3", "Edit", file_path=f"{CWD}/hose.py"), t=900, usage=tokens(3, 9, 2400, **_FOR_AN_HOUR)),
    assistant("a5", t=5000, usage=tokens(3, 9, 2500, speed="standard")),
    compaction("k1", "a4", t=5001, trigger="manual", preTokens=2400, postTokens=200),
    user("s1", "The hose was blocked.", "k1", t=5002, isCompactSummary=True),
    user("slash", "<command-name>/cost</command-name>", t=5003),
    record(
        "attachment", "q1", t=5004, attachment={"type": "queued_command", "prompt": "peas", "commandMode": "prompt"}
    ),
    record("hologram", "h1", t=5005, shade="blue"),
    {"type": "file-history-snapshot", "snapshot": {"bulk": 1}},
    titled("ai", "Dry beans"),
    titled("custom", "Hose"),
]

FILES = {
    MAIN: jsonl(*_OPENING, b"not json", *_REST, *_OPENING) + b'{"torn',
    AGENT: jsonl(user("x0", "Find the hose", t=9, agentId="scout"), _SCOUTED),
    SIDECAR: json.dumps({"agentType": "Plan", "description": "look closely"}).encode(),
    f"{FOLDER}/{SESSION}/tool-results/big.txt": b"drip " * 50,
    f"{FOLDER}/agent-flat.jsonl": encode(user("f0", t=30, agentId="flat"))
    + jsonl(assistant("f1", t=31, agentId="flat")),
    FORK: jsonl(_OPENING[0], *replayed(*_OPENING, assistant("b1", use("c4"), parent="r1", t=70))),
}
REWRITTEN_FORK = jsonl(_OPENING[0], *replayed(*_OPENING, assistant("b2", parent="r1", t=80), titled("custom", "Fork")))


def grow(world, sync=None):
    """A file at a time, and then one is rewritten."""
    for name, data in [*FILES.items(), (FORK, REWRITTEN_FORK)]:
        world.write(name, data)
        (sync or world.sync)()
