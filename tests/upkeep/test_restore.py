import shutil

from tests.support.records import (
    AGENT,
    FOLDER,
    FORK,
    MAIN,
    SESSION,
    SIDECAR,
    assistant,
    jsonl,
    replayed,
    user,
)
from tests.support.world import contents

U, A, B = user("u"), assistant("a"), assistant("b")
FILES = {
    MAIN: b"\xef\xbb\xbf" + jsonl(user("../../u", cwd="../.."), b"oops\r") + b'{"torn',
    AGENT: b"",
    SIDECAR: b'{"agentType":"Explore"}',
    f"{FOLDER}/agent-flat.jsonl": jsonl(user("f", agentId="flat")),
    f"{FOLDER}/{SESSION}/tool-results/out.jsonl": bytes(range(256)),
}


def test_restore_gives_back_every_file_of_the_session_after_its_deletion(world):
    for name, data in FILES.items():
        world.write(name, data)
    world.load(*replayed(U), name=FORK)
    shutil.rmtree(world.root)
    world.sync()
    assert world.restored(SESSION[:6]) == FILES


def test_restore_overwrites_nothing(world):
    world.write(AGENT, jsonl(A))
    world.load(U)
    (world.root / AGENT).unlink()
    world.write(MAIN, b"mine")
    assert "exists and differs" in world.cli("restore", SESSION, "--to", world.root, status=1).stderr
    assert contents(world.root) == {MAIN: b"mine"}
    world.write(MAIN, jsonl(U))
    world.cli("restore", SESSION, "--to", world.root)
    assert contents(world.root) == {MAIN: jsonl(U), AGENT: jsonl(A)}


def test_a_session_id_in_a_record_cannot_steer_restore(world):
    world.load(user("u", sessionId="../../out"), name="-p/agent-x.jsonl")
    assert list(world.restored("../../out")) == ["-p/agent-x.jsonl"]
