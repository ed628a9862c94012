"""A subscriber's client: its limits, a file that a command changes, and a subagent of the type `fork`."""

import shlex
import time
from contextlib import closing

import pytest

from tests.client.terminal import Person
from tests.support.world import TAILER, until


@pytest.fixture
def scripts():
    fork = {"description": "Count", "prompt": "PLAY:count", "subagent_type": "fork"}
    return {
        "tidy": [("Bash", {"command": "sed -i s/beans/leeks/ beds.txt"})],
        "split": [("Agent", fork)],
        "count": [("Bash", {"command": "seq 3"})],
    }


@pytest.fixture
def reset():
    return (int(time.time()) // 600 + 12) * 600


@pytest.fixture
def person(world, claude, api, spawn, reset):
    api.limits = {"status": "allowed", "reset": reset, "representative-claim": "five_hour"}
    api.limits |= {"5h-utilization": 0.57, "5h-reset": reset, "7d-utilization": 0.07, "7d-reset": reset + 86_400}
    claude.log_in_as_subscriber()
    claude.environment |= {"CLAUDE_CODE_FORK_SUBAGENT": "1", "CLAUDE_CODE_BASH_EDIT_DIFF": "1"}
    claude.make_repository()
    (claude.project / "beds.txt").write_text("beans\nkale\n")
    claude.git("add", ".")
    claude.git("commit", "-m", "Plan the beds")
    claude.root.mkdir(parents=True)
    spawn()
    status_line = {"type": "command", "command": shlex.join([*TAILER, *world.arguments("statusline")])}
    settings = {"statusLine": status_line | {"refreshInterval": 1}, "permissions": {"allow": ["Bash"]}}
    with closing(Person(claude, settings)) as person:
        person.wait_until(person.status_line, "a status line from the daemon's database")
        yield person


def limits(world):
    return {(each["account"], each["name"]): each["used_percentage"] for each in world.json("now")["quota"]}


async def test_the_limits_and_a_refusal(world, claude, api, person, reset):
    account = str(claude.root.parent)
    person.play("hello")
    await until(lambda: limits(world) == {(account, "five_hour"): 57, (account, "seven_day"): 7})
    person.wait_for("5h 57%")
    await until(lambda: world.column("SELECT DISTINCT credential FROM token_usage") == ["login"])

    api.limits |= {"status": "rejected", "5h-utilization": 1}
    person.type("PLAY:more")
    await until(lambda: world.value("SELECT count(*) FROM api_errors WHERE error_type = 'rate_limit'"))
    of_refusal = """
        SELECT account, name, used_percentage, unixepoch(resets_at) FROM quota_reading_rows
        JOIN api_error_rows USING (generation_id, byte_offset)"""
    assert world.rows(of_refusal) == [(account, "five_hour", 100, reset)]
    assert limits(world)[account, "five_hour"] == 100


async def test_a_shell_edit_and_a_fork_subagent(world, claude, api, person):
    person.play("tidy")
    person.type("PLAY:split")
    await until(lambda: world.value("SELECT count(result) FROM tool_calls WHERE agent_id IS NOT NULL"))
    person.wait_until_idle()

    edits = world.rows("SELECT file_path, name, lines_added, lines_removed FROM file_edits")
    assert edits == [(str(claude.project / "beds.txt"), "Bash", 1, 1)]
    assert "\n-beans\n+leeks\n" in world.cli("export", person.state()["sessionId"], "--unmasked").stdout
    sent = sorted(entry.reply["id"] for entry in api.ledger if entry.is_call)
    assert sorted(world.column("SELECT tool_use_id FROM tool_calls")) == sent
    assert world.value("SELECT count(*) FROM copies") == 1
    assert world.rows("SELECT agent_id FROM tool_calls WHERE name = 'Agent'") == [(None,)]
    assert world.rows("SELECT agent_type, parent_agent_id FROM subagents") == [("fork", None)]
    assert world.column("SELECT DISTINCT credential FROM token_usage") == ["login"]
    assert world.json("status")["unknown_record_types"] == []
