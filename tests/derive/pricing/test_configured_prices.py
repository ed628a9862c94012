"""`same_as`, and configured prices for Bedrock's regional names."""

import pytest

from tests.support.records import assistant, tokens

COSTS = "SELECT cost_usd FROM token_usage ORDER BY message_id"


def same_as(model, target):
    return f"[[prices]]\nmodel = '{model}'\nsame_as = '{target}'\n"


def rates(model, dollars):
    others = "output = 0\ncache_write_5m = 0\ncache_write_1h = 0\ncache_read = 0\n"
    return f"[[prices]]\nmodel = '{model}'\ninput = {dollars}\n{others}"


def sync_with(world, toml, **options):
    (config := world.folder / "c.toml").write_text(toml)
    return world.cli("sync", "--config", config, **options)


def test_a_relay_takes_all_speeds_tiers_and_dates(world):
    early = {"model": "My-Relay[1m]", "timestamp": "2026-03-01T00:00:00Z"}
    world.load(
        assistant("a", usage=tokens(10**5), **early),
        assistant("b", usage=tokens(10**6), **early),
        assistant("c", usage=tokens(10**6), model="my-relay"),
        assistant("d", usage=tokens(10**6, speed="fast"), model="my-relay"),
    )
    sync_with(world, same_as("my-relay", "claude-opus-4-6-20260205"))
    assert world.column(COSTS) == [0.5, 10, 5, 30]
    assert world.column("SELECT DISTINCT origin FROM prices WHERE model = 'my-relay'") == ["config"]
    world.sync()
    assert world.column(COSTS) == [None] * 4


def test_same_as_replaces_the_speeds_that_its_target_lacks_too(world):
    usages = {"a": tokens(10**6), "b": tokens(10**6, speed="fast")}
    world.load(*(assistant(name, model="claude-opus-4-8", usage=usage) for name, usage in usages.items()))
    sync_with(world, same_as("claude-opus-4-8", "glm-5"))
    assert world.column(COSTS) == [1, None]


@pytest.mark.parametrize(
    ("model", "toml", "dollars"),
    [
        ("a", same_as("a", "b") + same_as("b", "c") + rates("c", 9), 9),
        ("a", same_as("a", "claude-opus-4-8") + rates("claude-opus-4-8", 2), 2),
        ("a", same_as("a", "b") + same_as("b", "eu.anthropic.claude-opus-4-8"), 5.5),
        ("us.anthropic.claude-opus-9", same_as("claude-opus-9", "claude-opus-4-8"), 5),
        ("us.anthropic.claude-opus-9", same_as("us.anthropic.claude-opus-9", "us.anthropic.claude-opus-4-8"), 5.5),
        ("us.anthropic.claude-opus-4-8", rates("us.anthropic.claude-opus-4-8", 6), 6),
        ("us.anthropic.claude-opus-4-8", rates("claude-opus-4-8", 6), 6),
        ("claude-opus-4-8", rates("us.anthropic.claude-opus-4-8", 6), 6),
        ("claude-opus-4-8", same_as("claude-opus-4-8", "us.anthropic.claude-opus-4-8"), 5.5),
        ("claude-opus-4-8", same_as("relay/claude-opus-4-8", "glm-5"), 5),
        ("relay/claude-opus-4-8", same_as("relay/claude-opus-4-8", "glm-5"), 1),
        ("relay/glm-5", same_as("relay/glm-5", "glm-5"), 1),
        ("ollama/glm-5", rates("z-ai/glm-5", 2) + rates("ollama/glm-5", 0), 0),
        ("glm-5", rates("ollama/glm-5", 0), 1),
        ("z-ai/glm-5[1m]", rates("glm-5", 3), 3),
    ],
)
def test_what_a_million_tokens_cost(world, model, toml, dollars):
    world.load(assistant("a", model=model, usage=tokens(10**6)))
    sync_with(world, toml)
    assert world.column(COSTS) == [pytest.approx(dollars)]


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        (same_as("a", "claude-opus-48"), "names 'claude-opus-48', which has no shipped or configured price"),
        (same_as("a", "opus-48"), "the nearest: claude-opus-4-8"),
        ("[prices]\nmodel = 'a'", "write [[prices]]"),
        (same_as("a", "A"), "a loop: 'a' -> 'a'"),
        (same_as("a", "b") + same_as("b", "c") + same_as("c", "b"), "a loop: 'a' -> 'b' -> 'c' -> 'b'"),
        (same_as("a", "glm-5") + "input = 1\nspeed = 'fast'", "so remove input, speed"),
        (same_as("a", "glm-5") + rates("a", 1), "can have no other entry"),
        ("[[prices]]\nsame_as = 'glm-5'", "prices.model is missing"),
    ],
)
def test_a_bad_entry_gets_one_line(world, toml, cause):
    (line,) = sync_with(world, toml, status=1).stderr.splitlines()
    assert cause in line
    assert not world.db.exists()


@pytest.mark.parametrize("name", ["opus-4-5-20251101", "Opus-4-5", "claude-opus-4-5"])
def test_a_price_may_have_the_name_that_usage_prints(world, name):
    world.load(assistant("a", usage=tokens(10**6), model="claude-opus-4-5-20251101"))
    sync_with(world, rates(name, 1) + rates("opus-45", 1) + rates("base", 2) + same_as("unused", "base"))
    assert world.column(COSTS) == [1]
    assert world.json("status", "--config", world.folder / "c.toml")["unmatched_prices"] == ["opus-45", "unused"]


def test_a_dated_price_leaves_the_other_dates_alone(world):
    world.load(*(assistant(name, usage=tokens(10**6), t=t) for name, t in (("a", 0), ("b", 86_400))))
    sync_with(world, rates("claude-opus-4-7", 1) + "since = 2026-03-21\n")
    assert world.column(COSTS) == [5, 1]


def test_a_thinking_name_has_its_models_price_unless_it_has_its_own(world):
    models = ["claude-opus-4-5-20251101-thinking", "claude-opus-4-7-thinking", "claude-opus-4-7"]
    world.load(*(assistant(str(n), usage=tokens(10**6), model=model) for n, model in enumerate(models)))
    sync_with(world, rates("claude-opus-4-7-thinking", 1))
    assert world.column(COSTS) == [5, 1, 5]
