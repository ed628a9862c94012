"""As `everything`, for turns, commits, hooks, refusals and skills."""

from tests.support.records import FOLDER, assistant, command, hook, jsonl, stop_summary, tokens, tool, user

WORKDAY = "3041cda0-0000-4000-8000-00000000000e"

_EDITED = {"structuredPatch": [{"lines": ["-dry", "+wet", "+green"]}]}
_LINES = [
    user("w1", "Round the yield 収穫"),
    hook("w2", "UserPromptSubmit", "date", 30, exitCode=0),
    *tool("w3", "Edit", t=1, arguments={"file_path": "/home/ada/garden/yield.py"}, toolUseResult=_EDITED),
    *tool("w4", output="The user doesn't want to proceed with this tool use.", failed=True, t=3),
    *tool(
        "w5", output="[trunk 5eed123] Round the yield", t=5, arguments={"command": "git commit -am 'Round the yield'"}
    ),
    stop_summary("w6", {"command": "chime", "durationMs": 900}, t=7),
    command("w7", "prune", "roses", t=60),
    assistant(
        "w8", t=61, usage=tokens(200_000), attributionSkill="prune", attributionMcpServer="shears", effort="high"
    ),
]
FILES = {f"{FOLDER}/{WORKDAY}.jsonl": jsonl(*(line | {"sessionId": WORKDAY} for line in _LINES))}


def grow(world):
    for name, data in FILES.items():
        world.write(name, data)
    world.sync()
