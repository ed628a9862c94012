"""Teammates and workflows."""

import random

import pytest

from tests.support import typed
from tests.support.records import FOLDER, MAIN, SESSION, answer, assistant, encode, jsonl, use, user
from tests.support.typed import message
from tests.support.world import refreshed_from_nothing

LINKS = "SELECT agent_id, tool_use_id FROM subagents ORDER BY 1"
SUBAGENTS = f"{FOLDER}/{SESSION}/subagents"


def spawn(call_id, t, tool="Agent", **details):
    return [assistant(call_id, use(call_id, tool), t=t), answer(f"{call_id}-r", call_id, t=t, toolUseResult=details)]


def digger(call_id, t):
    return spawn(call_id, t, name="digger", team_name="yard")


def teammate(world, agent_id, t, name="digger", team="yard"):
    world.write(f"{SUBAGENTS}/agent-{agent_id}.meta.json", encode({"name": name, "teamName": team}))
    world.write(f"{SUBAGENTS}/agent-{agent_id}.jsonl", jsonl(assistant(agent_id, t=t, agentId=agent_id)))


def test_each_belongs_to_the_turn_of_its_call_although_it_began_later(world):
    typed.grow(world)
    assert world.rows(LINKS) == [("d", "mate"), ("w", "flow")]
    turns = "SELECT text LIKE '!ls shed', requests FROM turns WHERE session_id = ? ORDER BY started_at"
    assert world.rows(turns, typed.BUILDING) == [(0, 3), (1, 1)]
    status = world.json("status")
    assert (status["unknown_files"], status["unknown_record_types"]) == ([], [])


def test_a_name_that_is_used_again_goes_to_the_last_call_before_the_teammate_began(world):
    for agent_id, t in ("early", 1), ("first", 11), ("second", 21):
        teammate(world, agent_id, t)
    teammate(world, "stranger", 30, team="other")
    world.load(*digger("c1", 10), *digger("c2", 20))
    assert world.rows(LINKS) == [("early", "c1"), ("first", "c1"), ("second", "c2"), ("stranger", None)]


def test_a_subagent_of_a_workflows_agent_goes_to_the_workflows_turn(world):
    world.write(f"{SUBAGENTS}/agent-inner.jsonl", jsonl(assistant("i", t=30, agentId="inner")))
    delegating = [each | {"agentId": "w"} for each in spawn("nested", 20, agentId="inner")]
    world.load(*delegating, name=f"{SUBAGENTS}/workflows/wf_1/agent-w.jsonl")
    world.load(user("u"), *spawn("flow", 1, "Workflow", runId="wf_1"), user("v", t=10))
    assert world.rows("SELECT uuid, requests FROM turns ORDER BY 1") == [("u", 3), ("v", 0)]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_calls_results_and_teammates_that_come_in_any_order(world, seed):
    chance = random.Random(seed)
    lines = [line for number in range(5) for line in digger(f"c{number % 4}", chance.randrange(30))]
    world.write(MAIN, b"")
    for number, line in enumerate(chance.sample(lines, len(lines))):
        world.append(MAIN, jsonl(line | {"uuid": str(number)}))
        world.sync()
        teammate(world, f"agent{number}", chance.randrange(30))
        world.sync()
        assert world.rows(LINKS) == refreshed_from_nothing(world, LINKS)


@pytest.mark.parametrize(
    ("text", "kind", "title"),
    [
        (message("lead", "Dig two holes."), "notification", "Dig two holes."),
        (message("lead", "Dig.", ' summary="Holes"') + message("ada", "Hi"), "notification", "Holes"),
        ("Another Claude session sent a message:\n" + message("lead", "Dig."), "notification", "Dig."),
        ('Another Claude session sent a message:\n<agent-message from="a1">\nDig.', "notification", "Dig."),
        (typed.FINISHED, "notification", None),
        ("Another Claude session sent a message: why?", "prompt", "Another Claude session sent a message: why?"),
        ("<system-instruction>Be brief.</system-instruction>\nDig.", "prompt", "Dig."),
        ("<system_prompt>Be brief.</system_prompt>", "prompt", "<system_prompt>Be brief.</system_prompt>"),
        (message("lead", "Dig.", ' summary="a -> b"'), "notification", "a -> b"),
        ("<task>Dig.</task> Thanks", "prompt", "<task>Dig.</task> Thanks"),
        ("<bash-input>ls</bash-input>", "shell_input", "!ls"),
    ],
)
def test_a_sessions_title_comes_from_its_first_line(world, text, kind, title):
    world.load(user("u", text))
    assert world.rows("SELECT kind, title FROM nodes JOIN sessions USING (session_id)") == [(kind, title)]


def test_a_teammates_title_outlasts_local_commands(world):
    clear, compact = (user(name, f"<command-name>/{name}</command-name>") for name in ("clear", "compact"))
    world.load(clear, user("u", message("lead", "Dig.")), compact)
    assert world.rows("SELECT title, holds_only_clear FROM sessions") == [("Dig.", 0)]


def test_a_sidecar_that_is_being_rewritten_is_no_unknown_file(world):
    world.write(f"{SUBAGENTS}/agent-a.meta.json.tmp.0a1b2c3d", b"{}")
    world.write(f"{SUBAGENTS}/agent-b.odd", b"{}")
    world.sync()
    assert world.json("status")["unknown_files"] == ["<session>/subagents/agent-b.odd"]
    world.tamper("UPDATE catalog SET name = CAST(replace(name, 'odd', 'meta.json.tmp.0a') AS BLOB)")
    assert world.json("status")["unknown_files"] == []
