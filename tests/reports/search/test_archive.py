import json
from pathlib import Path

import pytest

from tests.support.records import FOLDER, FORK, MAIN, OTHER, SESSION, answer, at, jsonl, replayed, user
from tests.support.spellings import SECRET

SAVED = f"{FOLDER}/{SESSION}/tool-results/out.txt"
DAY = 86_400


def files(world, *arguments):
    hits = world.json("search", "--archive", *arguments)
    return {Path(hit["path"]).relative_to(world.root).as_posix(): hit["matches"] for hit in hits}


def test_it_finds_what_forget_left_in_another_session(world):
    world.load(user("u", SECRET))
    world.load(*replayed(answer("r", "c", t=5, toolUseResult={"originalFile": f"A=1\nKEY={SECRET}\n"})), name=FORK)
    world.cli("forget", SESSION, "--yes")
    assert "tailer search --archive" in world.cli("search", SECRET).stdout
    as_json = world.cli("search", SECRET, "--json")
    assert (json.loads(as_json.stdout), "tailer search --archive" in as_json.stderr) == ([], True)
    (hit,) = world.json("search", "--archive", SECRET)
    assert (hit["session_id"], hit["path"], hit["first_at"]) == (OTHER, str(world.root / FORK), at(5))
    assert f"A=1 KEY={SECRET}" in hit["snippet"]
    assert str(world.root / FORK) in world.cli("search", "--archive", SECRET).stdout


def test_old_generations_side_files_and_torn_lines_count_once_wherever_chunks_end(world, small_batches):
    world.load(user("kept", SECRET), user("replaced", SECRET))
    world.write(MAIN, jsonl(user("kept", SECRET), b'{"torn": "' + SECRET.encode()))
    world.write(SAVED, f"{SECRET}. ".encode() * 1000)
    world.sync()
    assert world.value("SELECT count(*) FROM chunks") > 5
    assert files(world, SECRET) == {MAIN: 3, SAVED: 1000}


@pytest.mark.parametrize(
    "text", ['say "cheese"', "C:\\new\\table", "two\nlines", "収穫 😀", "a.*[b", "-rf /", "\\d+\\.py"]
)
def test_text_is_found_however_it_is_escaped(world, text):
    plain, escaped = jsonl(user("u", text)), json.dumps(user("v", text)).replace("/", "\\/").encode()
    world.write(MAIN, plain + jsonl(escaped, user("w", json.dumps({"inner": text}))))
    world.write(SAVED, text.encode())
    world.sync()
    assert files(world, text) == {MAIN: 3, SAVED: 1}


@pytest.mark.parametrize("text", ["then", "The", "t.e", "a\\bc", "end of"])
def test_similar_text_does_not_match(world, text):
    world.load(user("u", "the\nabc end\nof"))
    assert files(world, text) == {}


def test_filters_and_the_limit(world):
    world.write(FORK, jsonl(*replayed(user("f", SECRET, t=3 * DAY, cwd="/shed"))))
    world.load(user("u", SECRET), user("v", SECRET, t=DAY))
    assert list(files(world, SECRET).items()) == [(FORK, 1), (MAIN, 2)]
    assert files(world, SECRET, "--limit", 1) == files(world, SECRET, "--project", "shed") == {FORK: 1}
    assert files(world, SECRET, "--session", SESSION) == {MAIN: 2}
    assert files(world, SECRET, "--since", "2026-03-21", "--until", "2026-03-22") == {MAIN: 1}
    assert world.cli("search", "--archive", SECRET, "--csv").stdout.startswith("session_id,agent_id,title,")
    assert "--kind" in world.cli("search", "--archive", SECRET, "--kind", "prompt", status=2).stderr
    assert "from 3 to" in world.cli("search", "--archive", "\\a\\", status=1).stderr


def test_damage_is_passed_over_and_fails_the_command(world, small_batches):
    world.load(*(user(str(n), "x" * 500) for n in range(30)), user("last", SECRET))
    world.tamper("UPDATE chunks SET data = x'00' WHERE start = 0")
    result = world.cli("search", "--archive", SECRET, "--json", status=1)
    assert "not all could be scanned" in result.stderr
    assert [hit["matches"] for hit in json.loads(result.stdout)] == [1]


def test_control_characters_do_not_reach_the_terminal(world):
    world.load(user("u", f"\x1b[2J{SECRET}\x07"))
    assert not {"\x1b", "\x07"} & set(world.cli("search", "--archive", SECRET).stdout)
