"""As `everything`, for what people leave who type at Claude Code, work with a team of agents, or use a gateway."""

from tests.support.records import FOLDER, answer, assistant, encode, jsonl, tokens, use, user

PLANNING = "91a22100-0000-4000-8000-00000000000e"
BUILDING = "b011d100-0000-4000-8000-00000000000f"
BRANCH = "b2a2c400-0000-4000-8000-000000000010"
PLAN = "# Trellis\n\n1. Sink two posts.\n2. Stretch the wire.\n"
QUESTIONS = [{"question": "Which wood?", "options": [{"label": "Larch"}, {"label": "Oak"}]}]
ANSWERED = 'User has answered your questions: "Which wood?"="Oak, but "green"". You can now continue.'
FINISHED = """<task-notification>
<task-id>w1</task-id>
<status>failed</status>
<summary>Workflow "Measure" stopped</summary>
<result>Only 3 &lt; 4 posts stand.
The wire is slack.</result>
</task-notification>"""
ASKED = {"permissionDecision": {"decision": "accept", "source": "user_temporary"}}


def accepted_plan(uuid, earlier, plan=PLAN, **fields):
    text = f"Implement the following plan:\n\n{plan}\n\nRead more at: /home/ada/.claude/projects/x/{earlier}.jsonl"
    return user(uuid, text, **{"origin": {"kind": "auto-continuation"}, "planContent": plan, **fields})


def message(sender, body, attributes=""):
    return f'<teammate-message teammate_id="{sender}" color="red"{attributes}>\n{body}\n</teammate-message>'


def advice(words):
    content = {"type": "advisor_result", "text": words} if words else {"type": "advisor_redacted_result"}
    return {"type": "advisor_tool_result", "tool_use_id": "srvtoolu_1", "content": content}


def pull_request(number, timestamp, **fields):
    link = {"prNumber": number, "prRepository": "ada/garden", "prUrl": f"https://example.org/pull/{number}"}
    return {"type": "pr-link", "timestamp": timestamp, **link, **fields}


def in_session(session_id, *records):
    return [record | {"sessionId": session_id} for record in records]


def branched(records, parent, into):
    """The same records, as `/branch` copies them."""
    return [record | {"sessionId": into, "forkedFrom": {"sessionId": parent}} for record in records]


_PLANNING = [
    user("p1", "<system_instruction>\nYou are in an app.\n</system_instruction>\n\nplan a trellis"),
    assistant("p2", use("q", "AskUserQuestion", questions=QUESTIONS), parent="p1"),
    answer("p3", "q", ANSWERED, parent="p2", t=30, **ASKED),
    assistant("p4", advice("Mind the frost line."), parent="p3", t=31),
    assistant("p5", use("exit", "ExitPlanMode", plan=PLAN), parent="p4", t=32),
]
_BUILDING = [
    accepted_plan("b1", PLANNING, t=40),
    assistant("b2", use("flow", "Workflow"), use("mate", "Agent"), parent="b1", t=41),
    answer("b3", "flow", parent="b2", t=42, toolUseResult={"runId": "wf_1"}),
    answer("b4", "mate", parent="b3", t=42, toolUseResult={"name": "digger", "team_name": "yard"}),
    user("b5", "<bash-input>ls shed</bash-input>", parent="b4", t=43),
    assistant("b6", parent="b5", t=44, id="proxied", usage=tokens(900), requestId=None),
    assistant("b7", use("git", command="git commit -qm Posts"), parent="b6", t=44, id="proxied", requestId=None),
    answer("b8", "git", "abc1234 Posts\n0000000 Soil", parent="b7", t=45, **ASKED),
    user("b9", FINISHED, parent="b8", t=60),
    user("b10", "Another Claude session sent a message:\n" + message("digger", "Two holes."), parent="b9", t=61),
]
_SUBAGENTS = f"{FOLDER}/{BUILDING}/subagents"

FILES = {
    f"{FOLDER}/{BRANCH}.jsonl": jsonl(*branched(_BUILDING[:2], BUILDING, BRANCH)),
    f"{FOLDER}/{BUILDING}.jsonl": jsonl(*in_session(BUILDING, *_BUILDING, pull_request(7, "2026-03-20T09:01:02Z"))),
    f"{FOLDER}/{PLANNING}.jsonl": jsonl(*in_session(PLANNING, *_PLANNING)),
    f"{_SUBAGENTS}/workflows/wf_1/agent-w.jsonl": jsonl(*in_session(BUILDING, assistant("w", t=50, agentId="w"))),
    f"{_SUBAGENTS}/agent-d.jsonl": jsonl(*in_session(BUILDING, assistant("d", t=50, agentId="d"))),
    f"{_SUBAGENTS}/agent-d.meta.json": encode({"name": "digger", "teamName": "yard"}),
    f"{FOLDER}/{BUILDING}/workflows/scripts/measure-wf_1.js": b"await agent('measure')",
}


def grow(world):
    """Each session is found before the one that it came from."""
    for name, data in FILES.items():
        world.write(name, data)
        world.sync()
