"""What the README promises: after `tailer setup`, Claude Code draws the status line and can ask tailer."""

import json
import subprocess
from contextlib import closing

import pytest

from tests.client.terminal import Person
from tests.support.world import TAILER


@pytest.fixture
def scripts():
    return {"recall": [("mcp__tailer__search", {"text": "radishes"})]}


def test_after_setup_the_status_line_is_drawn_and_mcp_answers(world, api, claude):
    def tailer(*arguments):
        environment = claude.environment | {"PATH": f"{world.folder}:{claude.environment['PATH']}"}
        return subprocess.check_output([*TAILER, *arguments], env=environment, text=True)

    def in_place():
        return [name for name, part in json.loads(tailer("status", "--json"))["setup"].items() if part["is_in_place"]]

    (world.folder / "claude").symlink_to(claude.program)
    earlier = claude.ask("Sow the radishes")
    tailer("setup", "--yes", "--no-service")
    with closing(Person(claude, None)) as person:
        person.wait_until(person.status_line, "the status line")
        person.type("PLAY:recall")
        person.choose("Yes")
        person.read_reply("recall")
        person.leave()
    assert earlier in json.dumps(api.requests("recall")[-1].asked["messages"])
    assert in_place() == ["status_line", "mcp_server"]
    tailer("setup", "--yes", "--no-service", "--undo")
    assert in_place() == []
