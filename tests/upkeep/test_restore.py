import shutil

import pytest

from tests.support.records import (
    AGENT,
    FOLDER,
    FORK,
    MAIN,
    OTHER,
    SESSION,
    SIDECAR,
    answer,
    assistant,
    jsonl,
    replayed,
    user,
)
from tests.support.world import contents

U, A = user("u"), assistant("a")
FILES = {
    MAIN: b"\xef\xbb\xbf" + jsonl(user("../../u", cwd="../.."), b"oops\r") + b'{"torn',
    AGENT: b"",
    SIDECAR: b'{"agentType":"Explore"}',
    f"{FOLDER}/agent-flat.jsonl": jsonl(user("f", agentId="flat")),
    f"{FOLDER}/agent-flat.meta.json": b'{"agentType":"Plan"}',
    f"{FOLDER}/{SESSION}/tool-results/out.jsonl": bytes(range(256)),
}


def test_restore_gives_back_every_file_of_the_session_after_its_deletion(world):
    for name, data in FILES.items():
        world.write(name, data)
    world.load(*replayed(U), name=FORK)
    shutil.rmtree(world.root)
    world.sync()
    assert world.restored(SESSION[:6]) == FILES


@pytest.mark.parametrize("left", [b"", jsonl(U)], ids=["emptied", "cut short"])
def test_restoring_a_transcript_that_lost_lines_names_the_flag_that_gives_them(world, left):
    def hint(*flags):
        return world.cli("restore", SESSION, "--to", world.folder / "back", *flags).stderr

    world.write(SIDECAR, b"{}")
    world.load(U, A)
    world.write(SIDECAR, b'{"agentType":"Explore"}')
    world.sync()
    assert hint() == ""
    shutil.rmtree(world.folder / "back")
    world.write(MAIN, left)
    world.sync()
    assert hint().startswith(f"{MAIN} was emptied or rewritten. Add --all-versions")
    assert hint("--all-versions") == ""
    assert (world.folder / "back" / f"{MAIN}.v1").read_bytes() == jsonl(U, A)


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


@pytest.mark.parametrize("folder", [f"/home/ada/.claude/projects/{FOLDER}/{SESSION}/", f"C:\\ada\\{SESSION}\\"])
def test_a_fork_brings_the_tool_results_that_it_points_to(world, small_batches, folder):
    results = f"{FOLDER}/{SESSION}/tool-results"
    wanted = {f"{results}/big.txt": b"big", f"{results}/pdf-1/page-1.png": b"page"}
    for name, data in (wanted | {f"{results}/big.txt.2": b"not pointed to"}).items():
        world.write(name, data)
    separator = folder[-1]
    pointers = [f"Saved to {folder}tool-results{separator}{name}." for name in ("big.txt", "pdf-1")]
    world.load(*replayed(*(answer(pointer, "c", "x" * 2900 + pointer) for pointer in pointers)), name=FORK)
    assert world.restored(OTHER) == wanted | {FORK: (world.root / FORK).read_bytes()}
