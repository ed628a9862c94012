import json
import subprocess
import sys
from unittest.mock import ANY

import pytest

from tailer import database
from tailer.upkeep.secrets.findings import find_secrets
from tests.support import everything, garden
from tests.support.keys import made_up_keys
from tests.support.records import AGENT, FOLDER, FORK, OTHER, SESSION, answer, assistant, at, jsonl, replayed, use, user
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
            "context": ANY,
            "doubt": None,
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
    monkeypatch.setattr("tailer.upkeep.secrets.findings.MARGIN", 200)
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
    for name in "findings", "detector":
        monkeypatch.delitem(sys.modules, f"tailer.upkeep.secrets.{name}")
    assert "this needs the secrets extra (import of kingfisher_sdk" in world.cli("secrets", status=1).stderr


def test_a_finding_has_a_context_that_shows_no_secret(world):
    world.load(user("u", f"export NPM={KEYS['npm']} GH_TOKEN={KEYS['github']} # for the deploy"))
    contexts = {each["kind"][:3]: each["context"] for each in world.json("secrets")}
    assert "export NPM=… GH_TOKEN=[secret] # for the deploy" in contexts["git"]
    assert "export NPM=[secret] GH_TOKEN=…" in contexts["npm"]
    assert contexts["git"] in world.cli("secrets").stdout


def test_yes_passes_over_what_is_too_common_or_too_short(world):
    name, short = "garden-2026-Xq7-planner", "Zq7Lw2Xv9R"
    url = f"https://ada:{short}@git.garden.internal/shop"
    world.load(user("u", f"token={name} " + f"{name} " * 1000), user("v", f"{url} {short}"), user("w", KEYS["npm"]))
    doubts = {each["doubt"] for each in world.json("secrets")}
    assert doubts >= {None, "too common to be a key", "too short to be a key"}
    assert "Passed over as doubtful" in world.cli("secrets", "--yes").stdout
    assert [bool(traces(world, each)) for each in (name, short, KEYS["npm"])] == [True, True, False]


@pytest.mark.parametrize("file_format", ["md", "html"])
def test_an_export_has_no_part_of_a_key_wherever_it_is_cut_or_split(world, file_format):
    key, pem, named = KEYS["anthropic"], KEYS["private key"], KEYS["password"]
    world.write(AGENT, jsonl(user("s", KEYS["npm"], agentId="scout")))
    world.write(f"{FOLDER}/{SESSION}/tool-results/b1.txt", f"token {KEYS['github']} end".encode())
    preview = f"<persisted-output>\nSaved to: /x/{SESSION}/tool-results/b1.txt\ntoken {KEYS['github'][:30]}\n..."
    world.load(
        user("u", f"deploy it with {key}"),
        assistant("a", use("c", command=f"{'x' * 150} {key}", password=named), use("d", "Write", content=pem)),
        answer("r", "c", preview),
        answer("q", "d", f"\x1b[31m{key[:40]}\x1b[m{key[40:]}"),
    )
    masked = world.cli("export", SESSION, "--format", file_format)
    plain = world.cli("export", SESSION, "--format", file_format, "--unmasked").stdout
    parts = [key[14:26], key[-12:], pem.splitlines()[3], named, KEYS["npm"][5:], KEYS["github"][5:20]]
    assert [part for part in parts if part not in plain] == []
    assert [part for part in parts if part in masked.stdout.replace("\\", "")] == []
    assert "deploy it with" in masked.stdout and "5 likely secrets masked" in masked.stdout
    assert "Masked 5 likely secrets" in masked.stderr


def test_without_the_extra_an_export_needs_unmasked(world, monkeypatch):
    world.load(user("u"))
    monkeypatch.setitem(sys.modules, "tailer.upkeep.secrets.sharing", None)
    refusal = world.cli("export", SESSION, status=1)
    assert refusal.stdout == "" and "--unmasked" in refusal.stderr and "secrets extra" in refusal.stderr
    assert "plant the beans" in world.cli("export", SESSION, "--unmasked").stdout


def test_a_password_that_is_a_word_is_masked_only_as_a_password(world):
    addresses = "URL=postgres://postgres:postgres@db:5432/app mysql://ada:test@db:3306/app"
    another = user("v", "mysql://app:bluegiraffe@my.acme.io/shop, so run mysql -pbluegiraffe", parent="u")
    world.load(user("u", f"{addresses} start postgres and ir:test-mac"), another)
    masked = world.cli("export", SESSION).stdout
    assert "bluegiraffe" not in masked
    assert "postgres://postgres:********@db:5432/app mysql://ada:****@db:3306/app start postgres and ir:test" in masked


def test_passwords_in_settings_are_found_and_no_context_shows_a_neighbour(world):
    values = ["Lq7ZYIDSyT7C", "django-insecure-k2x9!@#(vb7wq$zp4e", "plainword", "hush"]
    world.load(user("u", 'SMTP_PASS={} SECRET_KEY = "{}" WORD={} x://a:{}@b'.format(*values)))
    shown = world.cli("secrets").output
    assert "SMTP_PASS=[secret]" in shown and [value for value in values if value in shown] == []
    assert [value for value in values[:2] if value[-9:] in world.cli("export", SESSION).stdout] == []


def test_a_short_password_is_masked_wherever_it_stands_alone(world):
    world.load(user("u", "mysql://app:plum7@my.acme.io/shop, so run mysql -pplum7 and type plum7; not plum75"))
    assert (
        "app:*****@my.acme.io/shop, so run mysql -p***** and type *****; not plum75"
        in world.cli("export", SESSION).stdout
    )
