"""Outcomes, commits and hooks."""

import pytest

from tests.support.records import (
    AGENT,
    FORK,
    OTHER,
    SESSION,
    assistant,
    at,
    attached,
    copied,
    hook,
    nested,
    stop_summary,
    tool,
    use,
    user,
)

REFUSAL = "The user doesn't want to proceed with this tool use."
COMMIT = {"command": "git add . && git commit -m Sow"}


@pytest.mark.parametrize(
    ("output", "failed", "fields", "expected"),
    [
        (REFUSAL, False, {}, "ok"),
        (f"Exit code 1\n{REFUSAL}", True, {}, "error"),
        ("Permission denied (publickey)", True, {}, "error"),
        ("<tool_use_error>File does not exist.</tool_use_error>", False, {}, "error"),
        (REFUSAL, True, {}, "denied"),
        ("Claude requested permissions to use WebSearch, but you haven't granted it yet.", True, {}, "denied"),
        ("This command requires approval", True, {}, "denied"),
        (
            "This Bash command contains multiple operations. The following parts require approval: rm",
            True,
            {},
            "denied",
        ),
        ("Permission to use Bash has been denied.", True, {}, "denied"),
        ("ls in '/etc' was blocked. For security, Claude Code may only list some folders", True, {}, "denied"),
        ("PreToolUse:Bash hook error: [guard]: not today", True, {}, "denied"),
        ("anything", True, {"toolDenialKind": "some-new-kind"}, "denied"),
        ("anything", True, {"toolDenialKind": "interrupted"}, "cancelled"),
        ("<tool_use_error>Sibling tool call errored</tool_use_error>", True, {}, "cancelled"),
        ("[Request interrupted by user for tool use]", True, {}, "cancelled"),
        ("half of it", False, {"toolUseResult": {"interrupted": True}}, "cancelled"),
    ],
)
def test_outcomes(world, output, failed, fields, expected):
    world.load(*tool("c", output=output, failed=failed, **fields), assistant("unanswered", use("d")))
    assert world.column("SELECT outcome FROM tool_calls ORDER BY tool_use_id") == [expected, None]


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        (
            "git commit",
            "lint passed\r\n[main 1a2b3c4] Sow [peas]\r\n 1 file changed",
            [("1a2b3c4", "main", "Sow [peas]")],
        ),
        ("git -C shed commit", "[a/b (root-commit) 1a2b3c4] Sow", [("1a2b3c4", "a/b", "Sow")]),
        ("git rebase --continue", "[detached HEAD 1a2b3c4d5] Sow", [("1a2b3c4d5", None, "Sow")]),
        ("git cherry-pick a b", "[x 1111111] A\n[x 2222222] B", [("1111111", "x", "A"), ("2222222", "x", "B")]),
        ("git commit", "nothing to commit, see [main 1a2b3c4] Sow", []),
        ("git status; cat commit.log", "[main 1a2b3c4] Sow", []),
    ],
)
def test_commits_in_the_output_of_git(world, command, output, expected):
    world.load(*tool("c", output=output, arguments={"command": command}))
    assert world.rows("SELECT sha, branch, subject FROM commits ORDER BY sha") == expected


@pytest.mark.parametrize(("output", "subject"), [("", None), ("[main 1a2b3c4] Sow", "Sow")])
def test_a_commit_that_the_client_names_counts_whatever_the_command(world, output, subject):
    named = {"gitOperation": {"commit": {"sha": "1a2b3c4", "branch": "main"}}}
    world.load(*tool("c", output=output, arguments={"command": "make release"}, toolUseResult=named))
    assert world.rows("SELECT * FROM commits") == [("1a2b3c4", "main", subject, SESSION, at(1), None, "c")]


def test_a_commit_counts_once_and_even_if_the_push_after_it_failed(world):
    made = tool("c", output="[main 1a2b3c4] Sow\nrejected", failed=True, arguments=COMMIT)
    world.load(*copied(*made), name=FORK)
    world.load(*made, *tool("printed again", output="[main 1a2b3c4] Sow", t=9, arguments=COMMIT))
    assert world.rows("SELECT session_id, tool_use_id FROM commits") == [(SESSION, "c")]


def test_hook_runs(world):
    world.load(stop_summary("s", {"command": "tidy"}, t=9, agentId="scout"), name=AGENT)
    world.load(
        hook("a", "PostToolUse", "lint", 34, t=1, exitCode=0, toolUseID="reused"),
        hook("b", "PostToolUse", "lint", 21, t=2, kind="hook_non_blocking_error", exitCode=7, toolUseID="reused"),
        attached("c", "hook_blocking_error", t=3, hookEvent="PreToolUse", blockingError={"command": "guard"}),
        attached("no run", "hook_additional_context", hookEvent="PreToolUse"),
        stop_summary("d", {"command": "chime", "durationMs": 51}, {"command": "chime"}, "junk", t=4),
    )
    assert world.rows("SELECT * FROM hook_runs ORDER BY timestamp, duration_ms") == [
        (SESSION, at(1), "PostToolUse", "lint", 34, 0, None),
        (SESSION, at(2), "PostToolUse", "lint", 21, 7, None),
        (SESSION, at(3), "PreToolUse", "guard", None, None, None),
        (SESSION, at(4), "Stop", "chime", None, None, None),
        (SESSION, at(4), "Stop", "chime", 51, None, None),
        (SESSION, at(9), "SubagentStop", "tidy", None, None, "scout"),
    ]


def test_a_hook_counts_once_though_a_summary_and_a_fork_repeat_it(world):
    lines = [
        assistant("a"),
        hook("h", "Stop", "chime", 50, exitCode=0, toolUseID="stop"),
        stop_summary("s", {"command": "chime", "durationMs": 50}, {"command": "quiet"}, toolUseID="stop"),
    ]
    world.load(*copied(*lines), name=FORK)
    world.load(*lines)
    rows = world.rows("SELECT session_id, command, exit_code FROM hook_runs ORDER BY 2")
    assert rows == [(SESSION, "chime", 0), (SESSION, "quiet", None)]
    world.cli("forget", SESSION, "--keep-copies", "--yes")
    assert world.column("SELECT session_id FROM hook_runs") == [OTHER, OTHER]


def test_a_request_has_its_skill_from_whichever_line_names_it(world):
    named = assistant("x", agentId="scout", attributionSkill="prune", attributionMcpServer="shears", effort="high")
    world.load(user("u"), nested("p", named))
    world.load(named | {"uuid": "first block", "effort": None}, named, name=AGENT)
    assert world.rows("SELECT skill, mcp_server, effort FROM token_usage") == [("prune", "shears", "high")]
