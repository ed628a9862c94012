"""A person types into Claude Code while the daemon follows. Each prompt has a cue of its own, which names its turn."""

import json
import os
import re
import shlex
import shutil
import signal
from contextlib import closing, suppress

import pytest

from tests.client.ledger import COUNTS, PROMPT_COUNTS, agrees_with_the_ledger, sent_turns, stored_turns
from tests.client.mock_api import OPENING_OUTPUT_TOKENS
from tests.client.terminal import Person
from tests.support.world import TAILER, cli, contents, until

TOLD = ("waiting", "finished")
LARGE = {"cache_read_input_tokens": 120_000}


def bash(command):
    return "Bash", {"command": command}


def plan_file(asked):
    """Claude Code makes up the file's name, and tells the model."""
    return {"file_path": re.findall(r"/[\w/.-]+/plans/[\w-]+\.md", json.dumps(asked))[-1], "content": "PLAY:sow\n"}


@pytest.fixture
def scripts(project):
    script = str(project / "water.sh")
    beds = [{"label": "North", "description": "In the shade"}, {"label": "South", "description": "In the sun"}]
    question = {"question": "Which bed?", "header": "Bed", "multiSelect": False, "options": beds}
    delegate = {"description": "Count", "prompt": "PLAY:count", "subagent_type": "general-purpose"}
    return {
        "beans": [bash("touch beans.txt")],
        "weeds": [bash("touch weeds.txt")],
        "rules": [bash("mkdir shed"), bash("rm -r shed")],
        "question": [("AskUserQuestion", {"questions": [question]})],
        "commit": [bash("git commit -q -m 'Sow the radishes' && git log --oneline -2")],
        "count": [bash("seq 3"), bash("seq 4")],
        "delegate": [("Agent", delegate | {"run_in_background": True})],
        "chores": [
            ("Read", {"file_path": script}),
            ("Edit", {"file_path": script, "old_string": "beans", "new_string": "leeks"}),  # The size stays the same.
            *(("TaskCreate", {"subject": subject, "description": "Soon"}) for subject in ("Sand the shed", "Mow")),
            ("TaskUpdate", {"taskId": "2", "status": "deleted"}),
        ],
        "list": [("TaskList", {})],
        "plan": [("EnterPlanMode", {}), ("Write", plan_file), ("ExitPlanMode", {})],
    }


@pytest.fixture
async def person(world, claude, spawn):
    status_line = shlex.join([*TAILER, *world.arguments("statusline")])
    settings = {
        "statusLine": {"type": "command", "command": status_line, "refreshInterval": 1},
        "permissions": {"allow": ["Bash(mkdir:*)", "Bash(git:*)"], "deny": ["Bash(rm:*)"]},
        "showClearContextOnPlanAccept": True,
    }
    claude.make_repository()
    claude.root.mkdir(parents=True)
    spawn()
    with closing(Person(claude, settings)) as person:
        person.wait_until(person.status_line, "a status line from the daemon's database")
        yield person


async def leave_and_compare(world, api, person, counts=COUNTS):
    """Only the exit records the requests for titles, so the tokens cannot agree earlier."""
    person.leave()
    await agrees_with_the_ledger(world, api.ledger, counts)
    assert stored_turns(world) == sent_turns(api.ledger)
    status = world.json("status")
    assert [status[key] for key in ("unpriced_models", "unknown_record_types", "unknown_files")] == [[], [], []]
    assert world.rows("SELECT * FROM problems") == []


async def daemon_has_read(world, api, cue):
    request_id = api.requests(cue)[-1].request_id
    await until(lambda: world.rows("SELECT 1 FROM token_usage WHERE request_id = ?", request_id))


def session_of(api, cue):
    return api.requests(cue)[0].session_id


def context_of(api, cue):
    return sum(api.requests(cue)[-1].usage[name] for name in PROMPT_COUNTS)


def session_now(world):
    (session,) = world.json("now")["sessions"]
    return session


def context_now(world):
    return session_now(world)["context_tokens"]


def context_on_screen(person):
    return [part for part in person.status_line().split(" · ") if part.endswith("context")]


def turns(world):
    """The turns that led to a request."""
    return world.rows("SELECT kind, text FROM turns WHERE requests > 0 ORDER BY started_at")


def kept_prompts(world):
    return world.column("SELECT text FROM conversation WHERE kind = 'prompt' ORDER BY position")


def calls(world):
    return world.rows("SELECT name, outcome, was_asked FROM tool_calls ORDER BY tool_use_id")


def chains(world):
    query = "SELECT session_id, forked_from, continued_from, chain_id FROM sessions"
    return {session_id: tuple(links) for session_id, *links in world.rows(query)}


def requests_by_chain(world):
    return {row["chain"]: row["requests"] for row in world.json("usage", "--by", "chain")}


async def test_a_person_allows_one_call_and_denies_another_and_rules_decide_two_more(world, api, person):
    person.type("PLAY:beans")
    person.choose("Yes")
    person.read_reply("beans")
    person.type("PLAY:weeds")
    person.choose("No")
    person.wait_for("Interrupted")
    person.wait_until_idle()
    person.play("rules")

    await leave_and_compare(world, api, person)
    assert calls(world) == [("Bash", "ok", 1), ("Bash", "denied", 1), ("Bash", "ok", 0), ("Bash", "denied", 0)]
    assert world.rows("SELECT sum(calls), sum(ok), sum(denied), sum(timed) FROM tool_sums") == [(4, 2, 2, 2)]


async def test_an_answer_to_a_question_is_no_turn_and_is_not_timed(world, api, person):
    person.type("PLAY:question")
    person.choose("South")
    person.read_reply("question")

    await leave_and_compare(world, api, person)
    assert turns(world) == [("prompt", "PLAY:question")]
    assert "South" in world.value("SELECT result FROM tool_calls")
    assert calls(world) == [("AskUserQuestion", "ok", 1)]
    assert world.rows("SELECT calls, timed FROM tool_sums") == [(1, 0)]


async def test_esc_during_a_slow_reply(world, api, person):
    with api.holding("slow"):
        person.type("PLAY:slow")
        person.wait_for("Done with slow")
        person.press("Escape")
        person.wait_for("Interrupted")
    person.wait_until_idle()
    person.play("count")

    # The slow reply's final output count was never sent, and Claude Code's own total has an estimate of it.
    await leave_and_compare(world, api, person, counts=PROMPT_COUNTS)
    assert world.column("SELECT output_tokens FROM token_usage ORDER BY request_id") == [
        OPENING_OUTPUT_TOKENS,
        *(entry.usage["output_tokens"] for entry in api.requests("count")),
    ]
    assert kept_prompts(world) == ["PLAY:slow", "PLAY:count"]
    assert world.value("SELECT count(*) FROM nodes WHERE kind = 'interrupt'") == 1


async def test_a_message_queued_during_a_turn_opens_a_turn(world, api, person):
    with api.holding("count"):
        person.type("PLAY:count")
        person.wait_until(lambda: api.requests("count"), "the request")
        person.type("PLAY:rules")
        person.wait_for("queued")
    person.read_reply("rules")

    await leave_and_compare(world, api, person)
    assert len(api.requests("count")) == 1, "the message did not cut into the turn"
    assert turns(world) == [("prompt", "PLAY:count"), ("prompt", "PLAY:rules")]


async def test_a_shell_line_that_gets_a_reply_opens_a_turn(world, api, person):
    person.play("hello")
    person.type("!echo PLAY:count")
    person.read_reply("count")

    await leave_and_compare(world, api, person)
    assert [kind for kind, _ in turns(world)] == ["prompt", "shell_input"]


async def test_a_background_agent_counts_for_the_turn_that_started_it(world, api, person):
    with api.holding("count"):
        person.type("PLAY:delegate")
        person.wait_for("Done with delegate")
        person.wait_for("Waiting for 1 background agent")
        await until(lambda: world.rows("SELECT 1 FROM nodes WHERE subtype = 'turn_duration'"))
        assert session_now(world)["state"] == "working"
        person.type("PLAY:meanwhile")
        person.wait_for("Done with meanwhile")
    person.wait_for(r'Agent "Count" finished(.|\n)*Done with meanwhile')
    person.wait_until_idle()

    await leave_and_compare(world, api, person)
    assert turns(world) == [("prompt", "PLAY:delegate"), ("prompt", "PLAY:meanwhile")]
    assert world.rows("SELECT tool_use_id, requests FROM subagents") == [
        (api.requests("delegate")[0].reply["id"], len(api.requests("count")))
    ]


async def test_a_quiet_commit(world, api, claude, person):
    claude.git("commit", "--allow-empty", "-m", "Dig the bed")
    (claude.project / "radishes.txt").write_text("red\n")
    claude.git("add", "radishes.txt")
    person.play("commit")

    await leave_and_compare(world, api, person)
    assert world.rows("SELECT sha, subject, tool_use_id FROM commits") == [
        (claude.git("rev-parse", "--short", "HEAD"), "Sow the radishes", api.requests("commit")[0].reply["id"])
    ]


async def test_a_plan_accepted_with_cleared_context_continues_the_session(world, api, person):
    person.type("PLAY:plan")
    person.choose("Yes, clear context.*")
    person.read_reply("sow")

    await leave_and_compare(world, api, person)
    planning, sowing = session_of(api, "plan"), session_of(api, "sow")
    assert [kind for kind, _ in turns(world)] == ["prompt", "prompt"]
    assert chains(world) == {planning: (None, None, planning), sowing: (None, planning, planning)}
    assert requests_by_chain(world) == {planning: len(api.requests("plan") + api.requests("sow"))}


async def test_a_plan_accepted_in_place_stays_in_its_turn(world, api, person):
    person.type("PLAY:plan")
    person.choose("Yes, manually approve edits")
    person.read_reply("plan")

    await leave_and_compare(world, api, person)
    assert calls(world) == [("EnterPlanMode", "ok", 0), ("Write", "ok", 0), ("ExitPlanMode", "ok", 1)]


async def test_a_branch_joins_the_chain_and_counts_nothing_twice(world, api, person):
    person.play("count")
    person.type("/branch")
    person.wait_for("Branched")
    person.play("rules")

    await leave_and_compare(world, api, person)
    trunk, branch = session_of(api, "count"), session_of(api, "rules")
    assert chains(world) == {trunk: (None, None, trunk), branch: (trunk, None, trunk)}
    assert requests_by_chain(world) == {trunk: len(api.requests("count") + api.requests("rules"))}


async def test_clear_continues_nothing_and_a_bare_one_is_not_listed(world, api, person):
    def clear(cue):
        person.type("/clear")
        person.wait_until(lambda: cue not in person.screen(), "an empty screen")

    person.play("before")
    clear("before")
    person.play("after")
    clear("after")

    await leave_and_compare(world, api, person)
    before, after = session_of(api, "before"), session_of(api, "after")
    (bare,) = set(world.column("SELECT session_id FROM sessions")) - {before, after}
    assert chains(world) == {session_id: (None, None, session_id) for session_id in (before, after, bare)}
    for listed in world.cli("sessions").stdout, world.cli("sessions", "--json").stdout:
        assert [session_id[:8] in listed for session_id in (before, after, bare)] == [True, True, False]


async def test_the_status_line_shows_no_less_than_the_client(world, api, person):
    api.more_usage = {"output_tokens": 50_000}  # So that a title, which only Claude Code's figure has, costs dollars.
    person.play("count")
    await daemon_has_read(world, api, "count")

    cost = re.escape(f"${world.value('SELECT sum(cost_usd) FROM token_usage'):.2f}")
    person.wait_for(rf"^ +\w.* · \d+% context · \$[\d.]+ session · {cost} today · cache ")  # A key has no window.
    session, today = map(float, re.findall(r"\$([\d.]+)", person.status_line())[:2])
    assert session > today + 0.5
    await leave_and_compare(world, api, person)


async def grow_the_context(world, api, person):
    """Play two turns, of which the second has a far larger context. Return the first one's context as it was drawn."""
    person.play("small")
    person.wait_until(lambda: any("%" in part for part in context_on_screen(person)), "a percentage")
    small = context_on_screen(person)
    api.more_usage = LARGE
    person.play("large")
    api.more_usage = {}
    person.wait_until(lambda: context_on_screen(person) not in (small, []), "a larger context")
    await daemon_has_read(world, api, "large")
    assert context_now(world) == context_of(api, "large")
    return small


async def test_a_compaction_drops_the_old_context_size(world, api, person):
    await grow_the_context(world, api, person)
    person.type("/compact PLAY:summary")
    person.wait_for("Compacted")
    await until(lambda: world.rows("SELECT 1 FROM compact_boundaries"))
    compacted = context_now(world)
    person.wait_until(lambda: context_on_screen(person) == ["0% context"], "an empty context")
    person.play("after")

    await leave_and_compare(world, api, person)
    assert turns(world)[2:] == [("command", "/compact PLAY:summary"), ("prompt", "PLAY:after")]
    assert compacted == world.value("SELECT post_tokens FROM compact_boundaries")
    assert context_now(world) == context_of(api, "after")


async def context_before_the_reply(world, api, person, cue):
    """Play a turn. A rewind is written only with the next prompt, so this is the first moment that tailer can know."""
    with api.holding(cue):
        person.type(f"PLAY:{cue}")
        person.wait_for(f"Done with {cue}")
        with suppress(TimeoutError):  # The caller's assertion shows the size.
            await until(lambda: context_now(world) != context_of(api, "large"))
        context = context_now(world)
    person.read_reply(cue)
    return context


async def test_a_rewind_drops_a_turn_but_keeps_its_cost(world, api, person):
    small = await grow_the_context(world, api, person)
    person.rewind_to_before("PLAY:large")
    person.wait_until(lambda: context_on_screen(person) == small, "the earlier context")
    rewound = await context_before_the_reply(world, api, person, "instead")

    await leave_and_compare(world, api, person)
    assert kept_prompts(world) == ["PLAY:small", "PLAY:instead"]
    assert rewound == context_of(api, "small")
    assert context_now(world) == context_of(api, "instead")


async def test_a_rewind_to_the_first_prompt_drops_everything(world, api, person):
    await grow_the_context(world, api, person)
    person.rewind_to_before("PLAY:small")
    person.wait_until(lambda: person.status_line() and not context_on_screen(person), "a status line with no context")
    rewound = await context_before_the_reply(world, api, person, "instead")

    await leave_and_compare(world, api, person)
    assert kept_prompts(world) == ["PLAY:instead"]
    assert rewound is None
    assert context_now(world) == context_of(api, "instead")


@pytest.mark.parametrize("ending", ["exit", "kill"])
async def test_working_waiting_an_alert_and_ended_come_in_that_order(world, api, person, spawn, ending):
    """`tail` and the alerts' command append to one log."""
    log, config = world.folder / "events.jsonl", world.folder / "alerts.toml"
    command = f"command = {json.dumps(['tee', '-a', str(log)])}"
    config.write_text("".join(f'[[alerts]]\nwhen = "{when}"\nafter_seconds = 2\n{command}\n' for when in TOLD))
    person.play("hello")
    with log.open("ab") as stdout:
        spawn("tail", "--json", "--after", 0, "--kind", "state", "--kind", "reply", stdout=stdout)

    def events():
        return [json.loads(line) for line in log.read_text().splitlines()]

    def names():
        return [event.get("state") or f"{event['when']} alert" for event in events() if "uuid" not in event]

    await until(events)  # The first reply shows that `tail` has begun.
    with api.holding("beans"):
        person.type("PLAY:beans")
        await until(lambda: "working" in names())
        spawn("alerts", "--config", config)
    await until(lambda: "waiting alert" in names())
    waiting = [session_now(world), *(event for event in events() if event.get("state") == "waiting")]
    assert [(each["waiting_for"], each["pending_call"], each["tmux"]) for each in waiting] == 2 * [
        ("permission prompt", "Bash: touch beans.txt", "0:@0.%0")
    ]
    with api.holding("beans"):
        person.choose("Yes")
        await until(lambda: names().count("working") == 2)
    await until(lambda: "finished alert" in names())
    person.wait_for(r"cache cold in \dm, \$0\.\d\d to refill")
    person.leave() if ending == "exit" else os.kill(person.pid, signal.SIGKILL)
    await until(lambda: "ended" in names())
    assert names() == ["working", "waiting", "waiting alert", "working", "idle", "finished alert", "ended"]
    assert session_now(world)["state"] == "ended"


async def test_a_wiped_and_restored_session_has_its_tasks_and_plan_and_rewinds_its_code(world, api, claude, spawn):
    claude.environment["CLAUDE_CODE_ENABLE_TODO_TOOLS"] = "1"
    settings = {"permissions": {"allow": ["Read", "Edit"]}}
    (script := claude.project / "water.sh").write_text("echo beans\n")
    script.chmod(0o755)
    folder = claude.root.parent
    spawn()
    with closing(Person(claude, settings)) as person:
        person.play("chores")
        person.type("PLAY:plan")
        person.choose("Yes, manually approve edits")
        person.wait_until_idle()
        person.leave()
    await agrees_with_the_ledger(world, api.ledger)
    kinds = "SELECT DISTINCT kind FROM catalog WHERE stat_signature IS NOT NULL"
    await until(lambda: {"file_history", "task", "plan"} <= set(world.column(kinds)))
    plans = contents(folder / "plans")
    shutil.rmtree(folder)
    await until(lambda: not world.column("SELECT path FROM files WHERE missing_since IS NULL"))

    resume = shlex.split(world.json("search", "chores")[0]["resume"])
    _, start = map(shlex.split, cli(*resume[1:], "--print").stdout.split(" && "))
    assert contents(folder / "plans") == plans != {}
    with closing(Person(claude, settings, *start[1:])) as person:
        person.play("list")
        await daemon_has_read(world, api, "list")
        tasks = world.value("SELECT result FROM tool_calls WHERE name = 'TaskList'")
        assert "Sand the shed" in tasks and "Mow" not in tasks
        assert script.read_text() == "echo leeks\n"
        person.rewind_to_before("PLAY:chores", "Restore code and conversation")
        assert (script.read_text(), script.stat().st_mode & 0o777) == ("echo beans\n", 0o755)
