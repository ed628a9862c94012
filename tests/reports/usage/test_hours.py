"""Active time, and the log that is built on it."""

import pytest

from tailer.display.log import last_word
from tests.support.records import (
    AGENT,
    CWD,
    FORK,
    OTHER,
    SESSION,
    assistant,
    at,
    attached,
    jsonl,
    minutes_ago,
    replayed,
    tool,
    user,
)

MIDNIGHT = 15 * 3600
UTC = ("--timezone", "UTC")


def turn(name, start, end, reply="planted", **fields):
    return [user(f"{name}-u", t=start, **fields), assistant(name, reply, parent=f"{name}-u", t=end, **fields)]


def hours(world, by, *flags):
    return {row[by]: row["active_seconds"] for row in world.json("usage", "--hours", "--by", by, *UTC, *flags)}


def test_a_pause_is_over_fifteen_minutes_and_bookkeeping_is_no_work(world):
    world.load(*turn("a", 0, 900), attached("h", "hook_success", t=1500), *turn("b", 1801, 1900), user("late", t=9000))
    rows = [(SESSION, CWD, at(0), at(900)), (SESSION, CWD, at(1801), at(1900))]
    assert world.rows("SELECT * FROM activity ORDER BY started_at") == rows


def test_shared_time_counts_once_in_a_group_and_a_forks_history_not_at_all(world):
    first = turn("a", 0, 600)
    world.load(*first)
    world.load(*replayed(*first), *turn("b", 2000, 2400, sessionId=OTHER), name=FORK)
    world.load(*turn("c", 300, 720, sessionId="third"), name="-home-ada-garden/third.jsonl")
    assert hours(world, "session") == {SESSION: 600, OTHER: 400, "third": 420}
    assert hours(world, "project") == {CWD: 1120}
    *_, total, note = world.cli("usage", "--hours", "--by", "session").stdout.splitlines()
    assert total.endswith("0.31") and "once" in note


def test_midnight_splits_the_time_even_where_a_day_has_no_request(world):
    world.load(*turn("a", MIDNIGHT - 100, MIDNIGHT + 50))
    assert hours(world, "day") == {"2026-03-20": 100, "2026-03-21": 50}
    assert hours(world, "day", "--since", "2026-03-21") == {"2026-03-21": 50}
    assert [row["active_seconds"] for row in world.json("usage", "--hours", "--timezone", "Asia/Tokyo")] == [150]


def test_time_goes_to_the_branch_of_the_request_that_it_led_to(world):
    world.load(*turn("a", 0, 200), *turn("b", 700, 1000, gitBranch="beds"))
    assert hours(world, "branch") == {"trunk": 300, "beds": 700}
    assert hours(world, "project", "--branch", "beds") == {CWD: 700}


def test_time_goes_to_no_branch_across_a_pause(world):
    world.load(*turn("a", 0, 60, gitBranch="beds"), user("b", t=9000), user("c", t=9800))
    assert hours(world, "branch") == {"beds": 60, None: 800}


def test_the_main_thread_keeps_its_time_beside_a_subagent(world):
    world.write(AGENT, jsonl(*turn("s", 10, 100, agentId="scout", gitBranch="beds")))
    world.load(*turn("a", 0, 800))
    assert hours(world, "branch") == {"trunk": 800, "beds": 300}


def test_an_empty_branch_and_none_are_one_group(world):
    world.load(*turn("a", 0, 60, gitBranch=""), *turn("b", 70, 90, gitBranch=None))
    assert [(row["branch"], row["requests"]) for row in world.json("usage", "--by", "branch")] == [(None, 2)]
    assert world.json("log", "--branch", "(none)")[0]["sessions"][0]["last_reply"] == "planted"


@pytest.mark.parametrize("by", ["hour", "week", "window", "model", "chain", "agent", "agent-type", "source"])
def test_each_grouping_has_all_the_time(world, by):
    world.load(*turn("a", 0, 700))
    assert list(hours(world, by).values()) == [700]


def test_the_log_has_each_days_work_and_last_word(world):
    commit = tool("c", output="[trunk 974dcac] Plant *beans*", t=60, arguments={"command": "git commit -m x"})
    link = {"type": "pr-link", "sessionId": SESSION, "prNumber": 7, "prUrl": "https://x.test/7", "timestamp": at(70)}
    world.load(
        *turn("a", 0, 30), *commit, link, *turn("b", 100, 120, "Done. <b>Peas</b> are open"), *turn("d", 86400, 86410)
    )
    first, second = world.json("log", "--since", "2026-03", *UTC)
    assert (first["day"], first["project"], first["active_seconds"]) == ("2026-03-20", CWD, 120)
    assert ([each["subject"] for each in first["commits"]], second["commits"]) == (["Plant *beans*"], [])
    assert [each["number"] for each in first["pull_requests"]] == [7]
    assert [day["sessions"][0]["last_reply"] for day in (first, second)] == ["Done. <b>Peas</b> are open", "planted"]
    markdown = world.cli("log", "--until", "2026-03-20", "--markdown", *UTC).stdout
    assert markdown.startswith("## Friday 2026-03-20\n\n### garden · 2m · $")
    assert "Plant \\*beans\\*" in markdown and "\\<b\\>Peas" in markdown


def test_the_log_covers_two_days_or_a_whole_branch(world):
    world.write(FORK, jsonl(*turn("old", 0, 60, "on the beds", sessionId=OTHER, gitBranch="beds")))
    world.load(*turn("new", minutes_ago(2), minutes_ago(1), "just now"))
    assert ["just now" in (printed := world.cli("log").stdout), "on the beds" in printed] == [True, False]
    assert [each["sessions"][0]["session_id"] for each in world.json("log", "--branch", "beds")] == [OTHER]


def test_a_branchs_log_has_its_own_last_word_commits_and_pull_requests(world):
    def commit(sha, t):
        return tool(sha, output=f"[beds {sha}] Plant", t=t, arguments={"command": "git commit"})

    link = {"type": "pr-link", "sessionId": SESSION, "prNumber": 7, "timestamp": at(4070)}
    beds, hotfix = turn("a", 0, 60, "**half** done", gitBranch="beds"), turn("b", 4000, 4060, gitBranch="hotfix")
    hotfix[0]["parentUuid"] = "a"
    world.load(*beds, *hotfix, link, *commit("974dcac", 86400), *commit("0fa7ece", 86410))
    first, second = world.json("log", "--branch", "beds", *UTC)
    assert (first["sessions"][0]["last_reply"], first["pull_requests"]) == ("**half** done", [])
    assert [each["sha"] for each in second["commits"]] == ["974dcac", "0fa7ece"]
    printed = world.cli("log", "--branch", "beds").stdout
    assert "half done" in printed and "0fa7ece" in printed and "974dcac" not in printed
    assert "Pull request 7" in world.cli("log", "--branch", "hotfix").stdout
    assert world.json("log", "--since", "2026-03", "--model", "opus", *UTC)[1]["commits"] == second["commits"]


def test_a_last_word_loses_its_markdown_and_keeps_its_code():
    reply = "## Done\n**Fixed** `f(**kwargs)` and 2**8 in src/**/*.py:\n|---|\n```sh\nsee [this](https://x.test)\n```"
    assert last_word(reply) == "Done Fixed f(**kwargs) and 2**8 in src/**/*.py: see this"
