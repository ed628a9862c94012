"""What Claude Code writes only when a person types at it."""

import pytest

from tests.support.records import FORK, OTHER, SESSION, answer, assistant, at, attached, copied, tool, use, user
from tests.support.typed import ASKED, FINISHED, advice, pull_request

TURNS = "SELECT kind, text, requests FROM turns WHERE session_id = ? ORDER BY started_at"


def shell(name, t):
    typed = user(name, f"<bash-input>{name}</bash-input>", t=t)
    return [typed, user(f"{name}-out", "<bash-stdout>ok</bash-stdout>", t=t), attached(f"{name}-more", "todo", t=t)]


@pytest.mark.parametrize("record_type", ["api-request-blob", "a-type-of-next-week"])
def test_only_messages_make_calls_and_results(world, record_type):
    call, result = tool("c", failed=True)
    repeats = [{"type": record_type, "message": {"content": each["message"]["content"]}} for each in (call, result)]
    world.load(repeats[0], call, repeats[1], result)
    assert world.rows("SELECT uuid, duration_ms FROM tool_calls") == [("c-call", 1000)]
    assert world.column("SELECT uuid FROM nodes WHERE has_error") == ["c-result"]


def test_a_shell_command_opens_a_turn_only_if_it_gets_a_reply(world):
    records = [
        *(user("u", "sow"), assistant("a")),
        *(*shell("before-a-notification", 2), user("n", FINISHED, t=3), assistant("b", t=3)),
        *(*shell("before-another", 4), *shell("answered", 5), assistant("c", t=6)),
        *shell("last", 7),
    ]
    world.load(*records)
    world.load(*copied(*records), name=FORK)
    assert world.rows(TURNS, SESSION) == [("prompt", "sow", 2), ("shell_input", "!answered", 1)]
    assert world.rows(TURNS, OTHER) == [("prompt", "sow", 0), ("shell_input", "!answered", 0)]


@pytest.mark.parametrize(
    ("name", "fields", "was_asked", "timed"),
    [
        ("Bash", ASKED, 1, 0),
        ("Bash", {"permissionDecision": {"source": "config"}}, 0, 1),
        ("Bash", {}, None, 1),
        ("Bash", {"permissionDecision": "yes"}, None, 1),
        ("Bash", {"failed": True, "toolDenialKind": "user-rejected", "toolDenialByPerson": True}, 1, 0),
        ("Bash", {"failed": True, "toolDenialKind": "permission-rule"}, 0, 1),
        ("Bash", {"failed": True, "output": "The user doesn't want to proceed"}, None, 0),
        ("AskUserQuestion", {}, None, 0),
        ("ExitPlanMode", {}, None, 0),
    ],
)
def test_a_wait_for_a_person_is_in_no_tools_timings(world, name, fields, was_asked, timed):
    world.load(*tool("c", name, **fields))
    assert world.rows("SELECT was_asked, duration_ms FROM tool_calls") == [(was_asked, 1000)]
    assert world.rows("SELECT calls, timed, total_ms FROM tool_sums") == [(1, timed, 1000 if timed else None)]


@pytest.mark.parametrize(
    ("output", "outcome"),
    [
        ("<tool_use_error>Blocked: sleep 90 followed by: ls</tool_use_error>", "denied"),
        ("Blocked by hook", "denied"),
        ("Hook PreToolUse:Bash denied this tool", "denied"),
        ("Permission to read /srv/key has been denied.", "denied"),
        ("<tool_use_error>File is in a directory that is denied by your permission settings.", "denied"),
        ("Exit code 1\nBlocked: by the firewall", "error"),
        ("Permission to ada/garden.git denied to bob.", "error"),
    ],
)
def test_refusals(world, output, outcome):
    world.load(assistant("a", use("c")), answer("r", "c", output, failed=True))
    assert world.value("SELECT outcome FROM tool_calls") == outcome


def test_a_pull_request_counts_once_in_each_session_at_its_first_mention(world):
    elsewhere = pull_request(7, at(4), prRepository="ada/shed")
    world.load(pull_request(7, at(9)), pull_request("7", at(3)), pull_request(7, None), elsewhere, {"type": "pr-link"})
    world.load(pull_request(7, at(20)), name=FORK)
    assert world.rows("SELECT session_id, repository, number, timestamp FROM pull_requests ORDER BY 4") == [
        (SESSION, "ada/garden", 7, at(3)),
        (SESSION, "ada/shed", 7, at(4)),
        (OTHER, "ada/garden", 7, at(20)),
    ]


def test_advice_is_a_kind_of_node_and_can_be_found(world):
    world.load(assistant("a", advice("Mulch first.")), assistant("b", advice(None)), assistant("c", advice("x"), "y"))
    assert world.rows("SELECT kind, text FROM nodes ORDER BY uuid") == [
        ("advice", "Mulch first."),
        ("advice", None),
        ("reply", "x\ny"),
    ]
    assert [hit["uuid"] for hit in world.json("search", "mulch", "--kind", "advice")] == ["a"]
