import json

import pytest

from tests.support.records import (
    AGENT,
    FORK,
    MAIN,
    OTHER,
    SESSION,
    SIDECAR,
    answer,
    assistant,
    at,
    compaction,
    jsonl,
    nested,
    record,
    replayed,
    tokens,
    use,
    user,
)

CALLS = "SELECT uuid, session_id, result, is_error, duration_ms FROM tool_calls ORDER BY 1"


def test_a_result_belongs_to_the_nearest_earlier_call_of_its_id(world):
    world.load(
        answer("early", "c", "too soon"),
        assistant("a", use("c")),
        assistant("b", use("c"), t=2),
        answer("r", "c", "second", t=4.5),
        assistant("c", use("c"), t=5),
        answer("s", "c", "", failed=True, t=6),
        nested("p", assistant("hidden", use("d"))),
    )
    assert world.rows(CALLS) == [
        ("a", SESSION, None, None, None),
        ("b", SESSION, "second", 0, 2500),
        ("c", SESSION, "", 1, 1000),
    ]


def test_a_result_that_is_written_before_its_call_is_found_by_its_parent(world):
    world.write(MAIN, b"")
    world.sync()  # So that this file is the earlier one.
    world.load(assistant("a", use("c")), assistant("b", use("d")), name=f"-mirror/{SESSION}.jsonl")
    world.load(answer("r", "c", "first", parent="a", t=2), answer("s", "d", "stray", parent="elsewhere"))
    assert world.rows(CALLS) == [("a", SESSION, "first", 0, 1000), ("b", SESSION, None, None, None)]
    world.cli("verify")


def test_a_replayed_call_is_one_and_its_result_may_be_only_in_the_fork(world):
    world.load(assistant("a", use("c")), assistant("a", use("c")))
    world.load(*replayed(assistant("a", use("c")), answer("r", "c", t=2)), name=FORK)
    assert world.rows(CALLS) == [("a", SESSION, "fine", 0, 1000)]


def test_a_call_counts_for_the_main_thread_and_not_for_a_subagent_that_copied_it(world):
    call = assistant("a", use("c"))
    world.load(call | {"agentId": "scout", "isSidechain": True}, name=AGENT)
    assert world.rows("SELECT tool_use_id, agent_id FROM tool_calls") == [("c", "scout")]
    world.load(call)
    assert world.rows("SELECT tool_use_id, agent_id FROM tool_calls") == [("c", None)]


def test_several_calls_and_results_on_one_line(world):
    results = answer("r", "c", "one")
    results["message"]["content"] += answer("r", "d", "two", failed=True)["message"]["content"]
    world.load(assistant("a", use("c", "Write", file_path="/x"), use("d", "NotebookEdit", notebook_path="/y")), results)
    assert world.rows("SELECT input, result FROM tool_calls") == [
        ('{"file_path":"/x"}', "one"),
        ('{"notebook_path":"/y"}', "two"),
    ]
    assert world.rows("SELECT file_path, name, is_error FROM file_edits") == [
        ("/x", "Write", 0),
        ("/y", "NotebookEdit", 1),
    ]


def test_api_errors_count_once_across_forks(world):
    busy = {"status": 529, "error": {"error": {"type": "overloaded_error", "message": "later"}}}
    errors = [
        record("system", "a", subtype="api_error", error=busy, retryAttempt=3),
        record("system", "b", subtype="api_error", error={}),
        record("system", "c", subtype="error", error={"cause": {"code": "ECONNRESET"}}),
        assistant("d", "API Error: 401 who?", isApiErrorMessage=True, error="authentication_failed"),
    ]
    world.load(*errors)
    world.load(*replayed(*errors), name=FORK)
    assert world.rows(
        "SELECT session_id, status, error_type, message, retry_attempt FROM api_errors ORDER BY uuid"
    ) == [
        (SESSION, 529, "overloaded_error", "later", 3),
        (SESSION, None, None, None, None),
        (SESSION, None, "ECONNRESET", None, None),
        (SESSION, 401, "authentication_failed", "API Error: 401 who?", None),
    ]


def test_conversation_drops_what_was_rewound_and_keeps_other_siblings(world):
    world.load(user("task", agentId="scout"), name=AGENT)
    world.load(
        user("first", t=50),
        assistant("a", parent="first"),
        assistant("child-before-parent", parent="regret"),
        user("regret", parent="a"),
        compaction("undone", "regret"),
        user("undone-summary", parent="undone", isCompactSummary=True),
        user("again", parent="a"),
        answer("r1", "c", parent="again"),
        answer("r2", "d", parent="again"),
        compaction("c", "nowhere"),
        user("rootless"),
    )
    world.load(*replayed(user("regret", parent="a")), name=FORK)
    query = "SELECT position, uuid FROM conversation WHERE session_id = ? ORDER BY position"
    assert world.rows(query, SESSION) == list(
        enumerate(["first", "a", "again", "r1", "r2", "c", "rootless", "task"], 1)
    )
    assert world.rows(query, OTHER) == [(1, "regret")]


def test_a_loop_of_parents_ends(world):
    world.load(user("a", parent="b"), assistant("b", parent="a"), user("c", parent="b"), user("d"))
    assert world.column("SELECT uuid FROM conversation") == ["d"]


def test_a_subagent_is_described_by_its_sidecar_else_its_call(world):
    query = "SELECT session_id, agent_id, tool_use_id, agent_type, description, requests, cost_usd FROM subagents"
    world.load(assistant("x", agentId="scout", usage=tokens(10**5)), name=AGENT)
    assert world.rows(query) == [(SESSION, "scout", None, None, None, 1, 0.5)]
    call = assistant("a", use("c", "Agent", subagent_type="Explore", description="find slugs"))
    world.load(call, answer("r", "c", toolUseResult={"agentId": "scout"}))
    assert world.rows(query) == [(SESSION, "scout", "c", "Explore", "find slugs", 1, 0.5)]
    sidecar = json.dumps({"agentType": "Plan", "toolUseId": "d", "description": "é"}, indent=2).encode()
    for end in 20, None:
        world.write(SIDECAR, sidecar[:end])
        world.sync()
    world.rebuild()
    assert world.rows(query) == [(SESSION, "scout", "d", "Plan", "é", 1, 0.5)]
    assert (world.value("SELECT count(*) FROM files"), world.rows("SELECT * FROM problems")) == (2, [])


def test_session_usage_counts_what_is_unpriced(world):
    world.load(assistant("a", usage=tokens(10**5, 0, 0, 0)), assistant("b", model="homegrown", agentId="scout"))
    world.load(*replayed(user("u")), name=FORK)
    assert world.rows(
        "SELECT requests, unpriced_requests, input_tokens, cost_usd FROM session_usage ORDER BY session_id"
    ) == [
        (2, 1, 100_010, 0.5),
        (0, 0, 0, 0),
    ]


def test_cache_rewrites_are_writes_after_the_cache_has_expired(world):
    hour = {"cache_creation": {"ephemeral_1h_input_tokens": 1200}}
    world.load(
        assistant("a", t=0, usage=tokens(1, 1, 1000)),
        assistant("warm", t=200, usage=tokens(1, 1, 100, 1000)),
        assistant("cold", t=900, usage=tokens(1, 1, 1200, 0, **hour)),
        assistant("within-the-hour", t=2000, usage=tokens(1, 1, 1300)),
    )
    assert world.rows(
        "SELECT timestamp, idle_seconds, rewritten_tokens, cost_usd, extra_cost_usd FROM cache_rewrites"
    ) == [(at(900), 700, 1100, pytest.approx(0.011), pytest.approx(0.01045))]


def test_the_search_index_is_merged_as_small_commits_come(world):
    world.load(user("first", "fern"))
    segments = []
    for n in range(70):
        world.append(MAIN, jsonl(user(f"u{n}", "fern")))
        world.sync()
        segments.append(world.value("SELECT count(DISTINCT segid) FROM nodes_fts_idx"))
    assert segments[30] == 32  # With its defaults, FTS5 would have stalled a commit at 16, to merge them all.
    assert segments[-1] < 16
    assert world.value("SELECT count(*) FROM nodes_fts('fern')") == 71


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        ({"structuredPatch": [{"lines": [" a", "+b", "-c"]}, {"lines": ["+-", "\\ No newline"]}]}, (2, 1)),
        ({"type": "create", "content": "a\n\nb\u2028c\n", "structuredPatch": []}, (3, 0)),
        ({"type": "create", "content": "a\r\nb"}, (2, 0)),
        ({"type": "create", "content": ""}, (0, 0)),
        ({"structuredPatch": [7, {"lines": "+"}, {"lines": [None]}]}, (0, 0)),
        ("Error: no such file", (None, None)),
    ],
)
def test_the_lines_that_an_edit_changed(world, outcome, expected):
    world.load(assistant("a", use("c", "Write")), answer("r", "c", toolUseResult=outcome))
    assert world.rows("SELECT lines_added, lines_removed FROM file_edits") == [expected]
