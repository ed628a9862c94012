"""The files and settings of the fixtures since format 2, on which each upkeep command has left its state."""

from datetime import date

from tests.support import everything, newer, typed, workday
from tests.support.records import FOLDER, assistant, cost_snapshot, jsonl, tokens, tool, used, user

FORGOTTEN = "f0290770-0000-4000-8000-00000000000f"
THINNED = "7417ed00-0000-4000-8000-000000000010"
REDACTED = "2edac7ed-0000-4000-8000-000000000011"
PLANNED = "91a22ed0-0000-4000-8000-000000000012"
IMPORTED = "1390d7ed-0000-4000-8000-000000000013"
NOT_YET_IMPORTED = "57099ed0-0000-4000-8000-000000000014"
SECRET = "hunter-two-under-the-shed"

# Only the session that is to be thinned is older than this.
TOOL_TEXT_DAYS = (date.today() - date(2015, 1, 1)).days
_TWENTY_YEARS_EARLIER = -20 * 365 * 86_400

CONFIG = f"""
tool_text_days = {TOOL_TEXT_DAYS}

[projects]
"/home/ada/estate" = ["/home/ada/orchard"]

[[prices]]
model = "sage"
input = 2.0
output = 4.0
cache_write_5m = 2.5
cache_write_1h = 4.0
cache_read = 0.2
"""


def _transcript(session, *lines):
    return {f"{FOLDER}/{session}.jsonl": jsonl(*(line | {"sessionId": session} for line in lines))}


FILES = {
    **everything.FILES,
    **newer.FILES,
    **workday.FILES,
    **_transcript(FORGOTTEN, user("g1", "Sell the goat"), assistant("g2", parent="g1")),
    **_transcript(THINNED, *tool("o1", output="heirloom seeds", t=_TWENTY_YEARS_EARLIER, arguments={"command": "ls"})),
    **_transcript(
        REDACTED,
        user("z1", f"The key is {SECRET}"),
        *tool("z2", "Read", output="compost " * 200, t=2),
        assistant("z3", parent="z2-result", t=4, model="claude-marrow-9", usage=tokens(1000, 100)),
        cost_snapshot(used(2000, 200, usd=0.009), "claude-marrow-9"),
    ),
}

# The format 3 fixture also has these.
FILES_SINCE_FORMAT_3 = {
    **typed.FILES,
    **_transcript(FORGOTTEN, user("g1", "Sell the goat", slug="shy-goat"), assistant("g2", parent="g1")),
    f"{FOLDER}/agent-goat.jsonl": jsonl(user("g3", "Find a buyer", sessionId=FORGOTTEN, agentId="goat")),
    f"{FOLDER}/agent-goat.meta.json": jsonl({"description": "Sell it"}),
    "../plans/shy-goat.md": b"1. Sell the goat\n",
    **_transcript(PLANNED, user("p1", "Plan the pond", slug="calm-pond")),
    "../plans/calm-pond.md": b"1. Dig\n",
    f"../tasks/{PLANNED}/1.json": b'{"subject": "Dig"}',
    f"../file-history/{PLANNED}/0a1b@v1": b"depth = 2\n",
}
IMPORTED_FILES = _transcript(IMPORTED, user("i1", "Mend the gate"), assistant("i2", parent="i1"))
FILES_OF_A_STOPPED_IMPORT = _transcript(NOT_YET_IMPORTED, user("n1", "Oil the hinge"))
