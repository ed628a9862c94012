"""Test the hits that have only some of a query's words, and what is said when there are none."""

import csv
import json

import pytest

from tailer.reports.search import near
from tailer.reports.search.results import FEW
from tests.reports.search.test_search import found
from tests.support.records import answer, assistant, titled, user

SESSIONS = {
    "orders": [user("migration", "the migration of the orders table failed"), assistant("retry", "orders migrated")],
    "basket": [user("basket", "add a basket to the shop"), answer("log", "c", "OverflowError in till.py: orders")],
    "cache": [user("cache", "fixed the cache of the shop"), titled("ai", "Speed up the storefront")],
    "russian": [user("russian", "почему сломалась миграция")],
    "chinese": [user("chinese", "帮我修改数据库的配置")],
    "hindi": [user("hindi", "किताब की सूची")],
}


@pytest.fixture
def shop(world):
    for name, lines in SESSIONS.items():
        world.load(*(line | {"sessionId": name, "cwd": f"/srv/{name}"} for line in lines), name=f"-p/{name}.jsonl")
    return world


def near_sessions(world, *arguments):
    return [hit["session_id"] for hit in world.json("search", "--loose", *arguments) if not hit["is_exact"]]


@pytest.mark.parametrize(
    ("query", "sessions"),
    [
        ("why did the orders migration break last week?", "orders"),
        ("migrating", "orders"),
        ("fixing", "cache"),
        ("orders crash", "orders"),
        ("basket OR trolley crash", "basket"),
        ("bask* crash", "basket"),
        ("faster storefront", "cache"),
        ("shops", "cache basket"),
        ("where did I get an OverflowError", "basket"),
        ("数据库配置怎么改", "chinese"),
        ("किताब कहाँ", "hindi"),
        ('"the cache" shops', "cache"),
        ('what about "orders table"?', "orders"),
        ('"the trolley" shops', ""),
        ('"migrating orders"', ""),
        ("why was it", ""),
        ("banana pancakes", ""),
        ("banana pancakes with maple syrup on a table", ""),
    ],
)
def test_near_hits(shop, query, sessions):
    assert sorted(near_sessions(shop, query)) == sorted(sessions.split())
    assert found(shop, query) == []


@pytest.mark.parametrize(
    ("typo", "word"),
    [
        ("migartion", "migration"),
        ("bsket", "basket"),
        ("bassket", "basket"),
        ("Bazket", "basket"),
        ("shpo", "shop"),
        ("мигрция", "миграция"),
        ("OverflowErorr", "overflowerror"),
    ],
)
def test_a_corrected_spelling_is_shown(shop, typo, word):
    note = f'Looked for "{word}" instead of "{typo.lower()}".'
    assert note in shop.cli("search", typo).stdout
    for_a_program = shop.cli("search", typo, "--loose", "--json")
    assert note in for_a_program.stderr and word[:6] in json.loads(for_a_program.stdout)[0]["snippet"].lower()


@pytest.mark.parametrize("word", ["ship", "casket", "tabl3"])
def test_a_short_word_a_first_letter_or_a_name_with_digits_is_not_replaced(shop, word):
    assert shop.cli("search", word).stdout.startswith("No matches. Nothing is near either.\n")


def test_an_empty_result_says_what_to_try(shop):
    assert "so try without them" in shop.cli("search", '"the trolley" shops').stdout
    assert "--loose adds near hits" in shop.cli("search", "bsket", "--json").stderr
    assert "--archive" in shop.cli("search", "shop.example").stdout
    assert "--archive" not in shop.cli("search", "what about my shops").stdout


def test_a_word_that_a_filter_hides_is_no_typo(world):
    world.load(user("form", "a form", t=0), *(user(f"u{n}", "from", t=86_400 * 9) for n in range(20)))
    assert near_sessions(world, "form", "--since", "2026-03-25") == []


def test_near_hits_follow_the_exact_ones_labelled_and_one_for_each_session(shop):
    shown = shop.cli("search", "orders failed").stdout
    assert shown.index("orders · 2026") < shown.index("Near hits have") < shown.index("orders · near · 2026")
    assert shown.endswith("1 match.\n")
    rows = csv.DictReader(shop.cli("search", "orders failed", "--csv", "--loose").stdout.splitlines())
    assert [(row["uuid"], row["is_exact"]) for row in rows] == [("migration", "True"), ("retry", "False")]
    assert "is_exact" not in shop.cli("search", "orders failed", "--csv").stdout
    assert near_sessions(shop, "migrates") == ["orders"]


def test_after_many_exact_hits_near_ones_come_only_if_asked_for(world):
    world.load(*(user(f"u{n}", "slugs") for n in range(FEW)), user("one", "a slug"))
    assert world.cli("search", "slugs").stdout.endswith(f"\n{FEW} matches.\n")
    assert "add --page 2" in world.cli("search", "slugs", "--loose").stdout
    assert found(world, "slugs", "--loose", "--page", 2) == ["one"]


def test_an_old_session_is_found_though_a_word_is_too_common_to_rank(world, monkeypatch):
    monkeypatch.setattr(near, "MOST_RANKED", 5)
    world.load(user("old", "heron at the pond", sessionId="old"), name="-p/old.jsonl")
    world.load(user("other", "heron at the lake", sessionId="other"), name="-p/other.jsonl")
    world.load(*(user(f"u{n}", "pond" if n % 9 else "beans") for n in range(30)))
    assert near_sessions(world, "herons ponds") == ["old", "other"]


@pytest.mark.parametrize(
    ("arguments", "notes"),
    [
        ("basket --project orders", ["--project, the search finds 1 match."]),
        ("basket --project basket --since 2026-04", ["--since, the search finds 1 match."]),
        ("basket --session cache --kind reply", ["--session and --kind, the search finds 1 match."]),
        (
            "orders --project basket --kind prompt",
            ["--project, the search finds 1 match.", "--kind, the search finds 1 match."],
        ),
        ("baskets --until 2026-01", ["--until, the search finds 1 near hit."]),
        ("banana --project orders", []),
        ("basket --project basket", []),
    ],
)
def test_the_filter_that_emptied_the_result_is_named(shop, arguments, notes):
    lines = shop.cli("search", *arguments.split()).stdout.splitlines()
    assert [line.removeprefix("Without ") for line in lines if line.startswith("Without ")] == notes
