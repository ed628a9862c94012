import json
import subprocess
import sys

import pytest

from tailer import database
from tailer.secrets.findings import find_secrets
from tests.support import everything, garden
from tests.support.keys import made_up_keys
from tests.support.records import FOLDER, FORK, OTHER, SESSION, answer, at, jsonl, replayed, user
from tests.support.spellings import traces
from tests.support.world import TAILER

pytestmark = pytest.mark.slow

KEYS = {shape: key for shape, (_, key) in made_up_keys(0).items()}
CONTEXTS = {
    "prompt": lambda name, text: user(name, f"try it with {text}, please"),
    "tool output": lambda name, text: answer(name, name, f"loaded\n{text}\ndone"),
    "coloured output": lambda name, text: answer(name, name, f"\x1b[31m{text[:-12]}\x1b[m\x1b[K{text[-12:]}"),
    "originalFile": lambda name, text: answer(name, name, toolUseResult={"originalFile": f"A=1\n\t{text}.\n"}),
    "JSON in tool output": lambda name, text: answer(name, name, json.dumps({"log": f"loaded\n{text}"})),
}


@pytest.fixture(scope="module")
def rule_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("rules")


@pytest.fixture(autouse=True)
def compiled_once(rule_cache, monkeypatch, scratch_home):
    monkeypatch.setenv("KF_RULE_CACHE_DIR", str(rule_cache))


@pytest.mark.parametrize(("seed", "context"), list(enumerate(CONTEXTS)))
def test_of_twenty_keys_eighteen_or_more_are_found_each_once(world, seed, context):
    keys = made_up_keys(seed)
    world.load(*(CONTEXTS[context](shape, words + key) for shape, (words, key) in keys.items()))
    with database.reading(world.db) as db:
        findings = find_secrets(db, pytest.fail)
    found = [shape for shape, (_, key) in keys.items() for finding in findings if finding.strings[0] in key]
    assert len(keys) == 20 and len(findings) == len(found) == len(set(found)) >= 18


def test_a_finding_is_masked_and_has_every_session_and_date(world):
    key = KEYS["github"]
    world.write(FORK, jsonl(*replayed(user("f", f"glued{key}", t=86_400))))
    world.load(user("u", f"use {key}"), user("v", key, t=5))
    assert world.json("secrets") == [
        {
            "kind": "github-pat",
            "masked": f"ghp_…{key[-4:]}, 40 characters",
            "matches": 3,
            "sessions": [OTHER, SESSION],
            "files": world.column("SELECT path FROM files ORDER BY session_id DESC"),
            "first_at": at(0),
            "last_at": at(86_400),
        }
    ]
    output = world.cli("secrets").output
    assert "3 times · 2026-03-20 to 2026-03-21" in output and "in f02c0000, 5e551011" in output
    assert key[4:-4] not in output and "Nothing was changed" in output and "revoked" in output


def test_ordinary_sessions_have_none(world):
    garden.plant(world)
    everything.grow(world)
    world.load(user("u", "API_KEY=your-key-goes-here-1234 token = settings.load_token_v2_2026()"), name=FORK)
    assert world.cli("secrets").stdout.startswith("No likely secrets.")


@pytest.mark.parametrize(
    ("answers", "left"),
    [
        ("y\n", []),
        ("all\n", []),
        ("2\n", ["npm"]),
        ("3\n1, 2\n", []),
        ("\n", ["npm", "github"]),
        ("", ["npm", "github"]),
    ],
)
def test_it_offers_to_redact(world, answers, left):
    world.load(user("u", KEYS["github"]), user("v", KEYS["npm"], t=1))
    world.cli("secrets", input=answers)
    assert [shape for shape in ("npm", "github") if traces(world, KEYS[shape])] == left
    assert len(world.json("secrets")) == len(left)


def test_a_private_key_goes_also_where_a_tool_numbered_its_lines(world):
    lines = KEYS["private key"].splitlines()
    world.write(f"{FOLDER}/{SESSION}/tool-results/key.txt", "\r\n".join(lines).encode())
    world.load(answer("r", "c", "\n".join(f"{number:6}→{line}" for number, line in enumerate(lines, 1))))
    ((kind, masked, matches),) = [(each["kind"], each["masked"], each["matches"]) for each in world.json("secrets")]
    assert (kind, masked, matches) == ("private-key", "12 lines", 2)
    world.cli("secrets", "--yes")
    assert [line for line in lines[1:-1] if traces(world, line)] == world.json("secrets") == []


def test_one_that_cannot_be_redacted_stops_no_other(world):
    world.load(user("u", KEYS["npm"]), user(KEYS["github"], t=1))
    assert "not redacted: number 1 is part of an id" in world.cli("secrets", "--yes", status=1).stderr
    assert traces(world, KEYS["npm"]) == []


def test_a_key_that_a_chunk_cuts_is_listed_once_and_whole(world, small_batches, monkeypatch):
    monkeypatch.setattr("tailer.secrets.findings.MARGIN", 200)
    world.load(*(user(str(n), f"{KEYS['claude code']} " * 3) for n in range(100)))
    assert [(each["masked"][-14:], each["matches"]) for each in world.json("secrets")] == [("108 characters", 300)]


@pytest.mark.linux("unshare")
def test_it_works_where_there_is_no_network(world):
    offline = ["unshare", "--map-root-user", "--net"]
    if subprocess.run(["sh", "-c", f"{' '.join(offline)} true"], capture_output=True).returncode:
        pytest.skip("needs `unshare`, and the right to make a network namespace")
    world.load(user("u", KEYS["github"]))
    done = subprocess.run([*offline, *TAILER, *world.arguments("secrets", "--json")], capture_output=True, check=True)
    assert len(json.loads(done.stdout)) == 1


def test_it_names_the_extra_that_it_cannot_load(world, monkeypatch):
    monkeypatch.setitem(sys.modules, "kingfisher_sdk", None)
    monkeypatch.delitem(sys.modules, "tailer.secrets.findings")
    assert "the secrets extra is installed, but cannot be loaded" in world.cli("secrets", status=1).stderr
