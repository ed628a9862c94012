"""Test what a query means, in which order its exact hits come, and how they are counted and shown."""

import click
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailer.reports.search import matches
from tailer.reports.search.folding import FoldedText
from tailer.reports.search.query import LONGEST_QUERY, parse_query
from tailer.reports.search.snippets import SNIPPET, marks
from tailer.reports.search.terms import LONGEST_PHRASE
from tests.reports.search.test_search import found
from tests.support.records import FOLDER, FORK, OTHER, SESSION, answer, record, replayed, titled, tool, user

TEXTS = {
    "dotenv": "Load the .ENV file",
    "envrc": "the .envrc has the env",
    "cpp": "port it to C++\nnow",
    "plan": "plan C, or else abc++",
    "flaky": "a flaky test",
    "intermittent": "an intermittent build",
    "vietnam": "Việt Nam",
    "school": "l\u2019École -> 庭",
}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("flaky OR intermittent", "flaky intermittent"),
        ("flaky OR intermittent OR nothing test", "flaky"),
        ("build flaky OR intermittent", "intermittent"),
        ("flaky or intermittent", ""),
        ("flaky AND test", "flaky"),
        ('plan "OR" flaky', ""),
        ("plan OR", "plan"),
        ("OR", "plan"),
        ("flaky OR ->", "flaky school"),
        ("flaky OR 庭", "flaky school"),
        ('"C++" OR ".env"', "cpp dotenv"),
        ('".env"', "dotenv"),
        ('".env"*', "dotenv envrc"),
        (".env", "dotenv envrc"),
        ('"c++ now"', "cpp"),
        ("“C++”", "cpp"),
        ("„C++“", "cpp"),
        ('“C++"', "cpp"),
        ("«the env»", "dotenv envrc"),
        ("“file load”", ""),
        ('"l\'ecole"', "school"),
        ('"l-ecole"', ""),
        ('" "', ""),
        ('(".env")?', "dotenv"),
        ('"a fla*"', "flaky"),
        ("viet", "vietnam"),
    ],
)
def test_operators_and_quotes(world, query, expected):
    world.load(*(user(name, text) for name, text in TEXTS.items()))
    assert sorted(found(world, query)) == expected.split()


@pytest.mark.parametrize(
    ("query", "as_typed", "other"),
    [
        (".env", "cat .env", "env env"),
        ("read file", "Read  file", "read_file, read_file"),
        ("C++ compiler", "a compiler for C++", "C compiler"),
        ("résumé", "my Re\u0301sume\u0301", "resume"),
        ("C++ OR C#", "C#", "C"),
    ],
)
def test_the_text_as_typed_ranks_first_even_in_long_output(world, query, as_typed, other):
    world.load(*(answer(f"r{n}", "c", "a long log " * 200 + as_typed) for n in range(5)))
    world.load(*replayed(user("other", other)), name=FORK)
    assert found(world, query) == ["r4", "r3", "r2", "r1", "r0", "other"]


def test_only_punctuation_lets_one_session_fill_a_page(world):
    world.load(*(answer(f"r{n}", "c", "orders migration .env") for n in range(500)))
    world.load(*replayed(user("other", "the env of the migration of orders")), name=FORK)
    assert found(world, "orders migration", "--limit", 3) == ["r499", "r498", "other"]
    assert found(world, ".env", "--limit", 501) == [*(f"r{n}" for n in range(499, -1, -1)), "other"]
    assert found(world, ".env", "--limit", 3) == ["r499", "r498", "r497"]


def test_a_title_has_the_dates_of_its_session(world):
    world.load(user("u"), user("v", t=2 * 86_400), titled("ai", "Wallaby"))
    assert (
        " · title · Wallaby" in world.cli("search", "wallaby", "--since", "2026-03-21", "--until", "2026-03-21").stdout
    )
    assert found(world, "wallaby", "--since", "2026-03-23") == found(world, "wallaby", "--until", "2026-03-19") == []


def test_a_misspelled_option_is_pointed_out(world):
    world.load(user("u", "push --force"))
    assert "Did you mean --since?" in world.cli("search", "push", "--sinse", "7d").stderr
    assert "Did you mean" not in world.cli("search", "push", "--force").stderr


def test_a_copy_is_listed_once_though_it_is_ranked_apart_from_its_original(world, monkeypatch):
    monkeypatch.setattr(matches, "RANKED", 4)
    lines = [user(f"u{n}", "slugs " + "and " * n) for n in range(6)]
    world.load(*lines)
    world.load(*replayed(*lines), name=FORK)
    assert world.cli("search", "slugs", "--limit", 20).stdout.count("tailer resume") == 6


def test_a_links_address_and_a_stray_escape_stay(world):
    world.load(user("u", "\x1b]8;;https://example.org/pull/77\x1b\\PR\x1b]8;;\x07 \x1bMain \x1b[ then"))
    assert world.value("SELECT text FROM nodes") == "https://example.org/pull/77 PR \x1bMain \x1b[ then"


def test_a_long_phrase_is_checked_to_its_end(world):
    start = " ".join(f"w{n}" for n in range(LONGEST_PHRASE + 2))
    world.load(user("right", f"{start}, beans"), user("wrong", f"beans {start} peas"))
    assert found(world, f'"{start} beans"') == found(world, f'"{start} bea"*') == ["right"]


def test_a_pasted_page_is_answered_and_a_longer_one_refused(world):
    page = " ".join(f"{n}: x{n}.py" for n in range(LONGEST_QUERY))[:LONGEST_QUERY].rpartition(" ")[0]
    world.load(user("u", page))
    assert found(world, page) == found(world, f'"{page[100:].partition(" ")[2]}"') == ["u"]
    assert "a search takes 4,000" in world.cli("search", page * 2, status=1).stderr


@pytest.mark.parametrize("word", ["slugs", "%%"])
def test_pages_have_each_match_once_even_past_those_that_are_ranked_together(world, monkeypatch, word):
    monkeypatch.setattr(matches, "RANKED", 7)
    for session, hits in enumerate([20, 3, 1, 1]):
        lines = [user(f"u{session}-{n}", f"{word} " + "and " * n, sessionId=f"s{session}") for n in range(hits)]
        world.load(*lines, answer(f"r{session}", "c", word, sessionId=f"s{session}"), name=f"-p/s{session}.jsonl")
    pages = [found(world, word, "--page", number) for number in range(1, 5)]
    assert list(map(len, pages)) == [10, 10, 9, 0]
    assert sorted(uuid for page in pages for uuid in page) == sorted(world.uuids())
    assert "11 to 20 of 29 matches. For more matches, add --page 3.\n" in world.cli("search", word, "--page", 2).stdout
    assert world.cli("search", word, "--page", 3).stdout.endswith("21 to 29 of 29 matches.\n")
    assert "after the last hit" in world.cli("search", word, "--page", 10**30).stdout


def test_a_hit_that_forks_copied_is_listed_once(world):
    line = user("u", "slugs")
    for fork, parent in ("second", OTHER), (OTHER, SESSION):  # The copies are read first.
        world.load(line | {"sessionId": fork, "forkedFrom": {"sessionId": parent}}, name=f"{FOLDER}/{fork}.jsonl")
    world.load(line)
    world.load(line | {"sessionId": "unmarked"}, name=f"{FOLDER}/unmarked.jsonl")
    for query, count in ("slugs", "1 match."), ("slugs snails", "No exact matches."):
        shown = world.cli("search", query).stdout
        assert (shown.count("tailer resume"), shown.replace("'", "").count(f"resume {SESSION}"), count in shown) == (
            1,
            1,
            True,
        )
    assert f"resume {OTHER}" in world.cli("search", "slugs", "--session", OTHER).stdout.replace("'", "")
    assert [hit["session_id"] for hit in world.json("search", "slugs")] == [SESSION]


@pytest.mark.parametrize(
    "output",
    [
        "\x1b[1;31mOverflowError\x1b[0m in the till",
        "Over\x1b[01;31m\x1b[Kflow\x1b[m\x1b[KError in the till",
        "\x1b(B\x1b[mOverflowError\x1b[2K\x1b[1Gin the till",
        "\x1b]0;make\x1b\\OverflowError\x1b]0;\x07 in the \x1b[?25ltill",
    ],
)
def test_terminal_codes_are_not_part_of_the_text(world, output):
    world.load(*tool("make", output=output), record("system", "s", content=output), user("u", output))
    assert [hit["snippet"] for hit in world.json("search", "OverflowError")] == ["OverflowError in the till"] * 3
    assert world.value("SELECT result FROM tool_calls") == "OverflowError in the till"


def test_a_retried_error_is_found_by_its_status_type_and_message(world):
    overloaded = {"status": 529, "error": {"error": {"type": "overloaded_error", "message": "Busy"}}}
    errors = {"overloaded": overloaded, "refused": {"cause": {"code": "ConnectionRefused"}}, "unknown": {}}
    world.load(*(record("system", name, subtype="api_error", error=error) for name, error in errors.items()))
    assert (found(world, "529 overloaded_error busy"), found(world, "ConnectionRefused")) == (
        ["overloaded"],
        ["refused"],
    )
    assert len(found(world, "API error")) == 3
    assert world.column("SELECT message FROM api_errors ORDER BY uuid") == ["Busy", None, None]


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("line 1: jq: not found", "line 1: jq: not found"),
        ("found jq line", "line 1: jq: not found"),
        ("cafe creme", "Café crème"),
        ("re\u0301sume\u0301 lost", "Résumé lost"),
    ],
)
def test_the_snippet_has_the_best_match(world, query, best):
    filler = " İ and so on. " * 40
    world.load(user("u", filler.join(["line 1", "not found", "cafe", "lost", "jq", best, "line 2", "creme"])))
    (hit,) = world.json("search", query)
    assert best in hit["snippet"] and len(hit["snippet"]) <= SNIPPET + 2


@pytest.mark.parametrize(
    ("query", "text", "marked"),
    [
        ("cafe", "İ Café, cafe\u0301 or cafes", ["Café", "cafe\u0301"]),
        ("CAFÉ*", "cafes in a decafe", ["cafes"]),
        ("οδος", "ΟΔΟΣ", ["ΟΔΟΣ"]),
        ('"C++" port', "port C to C++", ["port", "C++"]),
        ("a.b b.c", "xa b, a b c", ["a b c"]),
    ],
)
def test_marks(query, text, marked):
    assert [text[start:stop] for start, stop in marks(text, parse_query(query).terms)] == marked


def test_the_terminal_marks_a_phrase_that_is_wrapped(world):
    world.load(user("u", "x" * 70 + " crème brûlée"))
    shown = world.cli("search", '"creme brulee"', color=True).stdout
    assert click.style("crème\n  brûlée", fg="yellow", bold=True) in shown


def test_folding_keeps_the_place_of_every_character():
    text = "".join(map(chr, range(0x20000)))
    folded = FoldedText(text)
    assert folded.original_index(len(folded.text)) == len(text)
    assert text[folded.original_index(folded.text.index("庭"))] == "庭"


@pytest.mark.slow
def test_any_query_is_answered(world):
    pieces = [*"\"“”*'\\:-(^{\0\u0301\u200d\u2160\u0e31İß庭 ", " OR ", " AND ", "NEAR", "slugs", "slgus", "the"]
    world.load(user("u", " ".join(pieces)), answer("r", "c", "".join(pieces)))

    @settings(max_examples=150)
    @given(st.lists(st.sampled_from(pieces), max_size=8).map("".join))
    def check(query):
        assert "match" in world.cli("search", query, "--loose").stdout

    check()
