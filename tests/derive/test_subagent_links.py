import random

import pytest

from tests.support.records import FOLDER, MAIN, SESSION, assistant, encode, jsonl, use
from tests.support.world import refreshed_from_nothing

LINKS = "SELECT * FROM subagent_links ORDER BY thread_id"
AGENTS = "abcde"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_links_follow_calls_and_sidecars_that_come_in_any_order(world, seed):
    """A call may be made by any thread, so chains and loops form. A sidecar may change its mind."""
    chance = random.Random(seed)
    transcripts = {None: MAIN} | {agent: f"{FOLDER}/{SESSION}/subagents/agent-{agent}.jsonl" for agent in AGENTS}
    for name in transcripts.values():
        world.write(name, b"")
    for number in range(24):
        call_id = f"call-{chance.randrange(6)}"
        if number % 2:
            sidecar = transcripts[chance.choice(AGENTS)].replace(".jsonl", ".meta.json")
            world.write(sidecar, encode({"toolUseId": call_id, "description": "x" * number}))
        else:
            world.append(chance.choice([*transcripts.values()]), jsonl(assistant(f"a{number}", use(call_id, "Agent"))))
        world.sync()
        assert world.rows(LINKS) == refreshed_from_nothing(world, LINKS)
    assert world.rows(LINKS)
