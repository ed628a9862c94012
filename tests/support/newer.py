"""As `everything`, for what Claude Code 2.1.358 writes and the first release did not understand."""

import json

from tests.support.records import (
    FOLDER,
    SIDE_CALLS,
    answer,
    assistant,
    attached,
    command,
    copied,
    cost_snapshot,
    jsonl,
    live_leaf,
    record,
    side_call,
    tokens,
    use,
    used,
    user,
)
from tests.support.records import SESSION as PLACEHOLDER

PARENT = "9a2e4700-0000-4000-8000-00000000000c"
CHILD = "c41d0000-0000-4000-8000-00000000000d"
MODEL = "claude-opus-5-6"

_STEPS = [
    tokens(700, 70, type="compaction"),
    tokens(500, 50, type="message", model="claude-fable-5"),
    tokens(20, 2, type="fallback_message"),
]
_BUSY = '529 {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}'
_SHARED = [
    command("n1", "harvest", "peas"),
    attached("n2", "prompt_snapshot", parent="n1", systemPrompt=["You are a gardener."]),
    assistant("n3", use("d1", "ToolSearch"), parent="n2", model=MODEL, usage=tokens("1000", 100)),
    answer("n4", "d1", [{"type": "tool_reference", "tool_name": "Trowel"}], parent="n3", t=2),
    cost_snapshot(used(3000, 300), MODEL),
]
_PARENT = [
    *_SHARED,
    record("system", "n5", "n4", t=10, subtype="local_command", content="<local-command-stdout>$1"),
    record("system", "n6", "n5", t=11, subtype="api_error", error={"status": 529, "message": _BUSY}),
    user("n7", '<pasted_content id="1">\nbeets\n</pasted_content id="1">', parent="n6", t=12),
    assistant(
        "n8",
        use("d2", "Edit"),
        parent="n7",
        t=13,
        model=MODEL,
        usage=tokens(20, 2, iterations=_STEPS, inference_geo="us"),
    ),
    assistant("n9", "No response requested.", parent="n8", t=14, model="<synthetic>", usage=tokens()),
    answer("n12", "d2", parent="n9", t=14, toolUseResult={"structuredPatch": [{"lines": ["+a", "-b", "+c"]}]}),
    live_leaf("n9"),
    {"type": "relocated", "relocatedCwd": "/home/ada/orchard", "sessionId": PLACEHOLDER},
]


def _in_parent(*records):
    return [each | {"sessionId": PARENT} for each in records]


FILES = {
    f"{FOLDER}/{CHILD}.jsonl": jsonl(
        *copied(*_in_parent(*_SHARED[:-1]), sessionId=CHILD),
        assistant("n10", parent="n4", t=5, model=MODEL, usage=tokens(400, 40), sessionId=CHILD),
        cost_snapshot(used(3450, 345), MODEL, sessionId=CHILD),
    ),
    f"{FOLDER}/{PARENT}.jsonl": jsonl(*_in_parent(*_PARENT)),
    SIDE_CALLS.replace(PLACEHOLDER, PARENT): jsonl(*_in_parent(*side_call("n11", tokens(60, 6), t=15, model=MODEL))),
    f"{FOLDER}/{PARENT}/custom-title.json": json.dumps({"customTitle": "Harvest"}).encode(),
    f"{FOLDER}/{PARENT}/sketches/rows.jsonl": jsonl(assistant("no-node", sessionId=PARENT)),
    f"{FOLDER}/{PARENT}.jsonl.superseded-1": b"older",
}


def grow(world, sync=None):
    """The fork is found first."""
    for name, data in FILES.items():
        world.write(name, data)
        (sync or world.sync)()
