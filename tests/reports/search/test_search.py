import shlex

import pytest

from tailer.reports.search import matches
from tests.support.parsers import older_parser
from tests.support.records import (
    FORK,
    OTHER,
    SESSION,
    answer,
    assistant,
    minutes_ago,
    replayed,
    use,
    user,
)


def found(world, *arguments):
    return [hit["uuid"] for hit in world.json("search", *arguments)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("compost", ["thought", "prompt"]),
        ("comp*", ["thought", "prompt"]),
        ('"the comp"*', ["prompt"]),
        ("comp", []),
        ("foo-bar.py", ["call"]),
        ("secondline", ["call"]),
        ("--force", ["call"]),
        ("CAFE", ["result"]),
        ("heap turn", ["prompt"]),
        ('"heap turn"', []),
        ("庭", ["reply"]),
        ('"', ["reply"]),
        ("'", []),
        *[(syntax, []) for syntax in ("NOT compost", "*", "*post", "text:compost", "(", "NEAR(a b)", "", "\udcff")],
    ],
)
def test_any_text_is_a_search(world, query, expected):
    world.load(user("prompt", "please turn the compost heap over"))
    world.load(
        assistant("thought", {"type": "thinking", "thinking": "compost, compost"}),
        assistant("call", use("c", command="cat foo-bar.py --force\nsecondline")),
        answer("result", "c", "café"),
        assistant("reply", '私の庭です "so"'),
    )
    assert found(world, query) == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("nginx", ["en", "zh"]),
        ("NGI*", ["en", "zh"]),
        ("ngin", []),
        ("nginx 配置", ["zh"]),
        ("改nginx的", ["zh"]),
        ("nginx today", ["zh"]),
        ("置配", []),
        ("置再", []),
        ("python テスト", ["ja"]),
        ("정원", ["ko"]),
        ("api", ["ko"]),
        ("git", ["th"]),
        ("กิน", ["th"]),
        ("กัน", []),
    ],
)
def test_scripts_without_spaces(world, query, expected):
    texts = {
        "zh": "帮我改nginx的配置。再试一次\nnot today",
        "ja": "Pythonでテストを書いて",
        "ko": "정원에서 API를 불러요",
        "th": "ใช้gitแล้วไปกินข้าว",
        "en": "restart nginx",
    }
    world.load(*(user(language, text) for language, text in texts.items()))
    assert sorted(found(world, query)) == expected


def test_the_second_index_follows_an_upgrade_and_forgetting(world):
    with older_parser():
        world.load(user("u", "改nginx的配置"))
    assert found(world, "xnign") == ["u"]
    world.load(user("v", "庭", sessionId=OTHER), name=FORK)
    assert (found(world, "xnign"), found(world, "nginx")) == ([], ["u"])
    world.cli("forget", SESSION, "--yes")
    assert (found(world, "庭"), b"nginx" in world.stored_bytes()) == (["v"], False)
    world.cli("verify")
    world.tamper("INSERT INTO unspaced_fts (unspaced_fts) VALUES ('delete-all')")
    assert "search index does not match" in world.cli("verify", status=1).stdout


def test_a_snippet_shows_a_word_that_touches_another_script(world):
    world.load(user("u", "庭" * 500 + "Seedling" + "庭" * 500))
    for query in "seedling", "seed*":
        assert "Seedling" in world.json("search", query)[0]["snippet"]


@pytest.mark.parametrize("word", ["beans", "豆", "%%"])
def test_filters(world, word):
    world.load(user("old", word), assistant("reply", word), answer("result", "c", word, t=2 * 86_400))
    world.load(*replayed(user("new", word, t=minutes_ago(5)), cwd="/shed"), name=FORK)
    expected = {
        "--kind prompt": ["new", "old"],
        "--kind reply --kind tool_result": ["reply", "result"],
        "--since 7d": ["new"],
        "--since 2026-03-21 --until 2026-03": ["result"],
        "--until 2026-03-20": ["old", "reply"],
        f"--session {SESSION[:6]} --kind prompt": ["old"],
        "--project shed": ["new"],
    }
    assert {flags: sorted(found(world, word, *flags.split())) for flags in expected} == expected


def test_what_was_said_ranks_above_tool_output_however_much_of_that_came_later(world, monkeypatch):
    monkeypatch.setattr(matches, "RANKED", 5)
    world.load(user("u", "a long story " * 50 + "of slugs"), *(answer(f"r{n}", "c", "slugs slugs") for n in range(9)))
    assert found(world, "slugs", "--limit", 2) == ["u", "r8"]


def test_one_session_does_not_fill_the_page_but_fills_what_is_left(world):
    world.load(*(user(f"u{n}", "slugs") for n in range(20)))
    world.load(*replayed(answer("other", "c", "a long log " * 50 + "slugs")), name=FORK)
    assert found(world, "slugs") == [*(f"u{n}" for n in range(19, 10, -1)), "other"]


@pytest.mark.posix("its shell; tests/system has PowerShell's commands")
def test_a_hit_has_a_snippet_and_a_command_that_is_safe_to_paste(world):
    world.load(user("u", "x " * 500 + "compost", sessionId="-a $(b)"))
    (hit,) = world.json("search", "compost")
    assert hit["snippet"].startswith("…x")
    assert hit["snippet"].endswith("x compost")
    assert shlex.split(hit["resume"]) == ["tailer", "resume", "--db", str(world.db), "--", "-a $(b)"]
