import csv
import random
import re
from datetime import UTC, datetime, timedelta

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data import providers

from tailer.derive.pricing.prices import GENERATED, OWN, RATES
from tests import generate_prices
from tests.support.records import assistant, cost_snapshot, tokens, used


def test_the_shipped_file_is_what_the_script_writes():
    assert GENERATED.read_text() == generate_prices.render()


def random_request(chance, model, provider, time, speed="standard"):
    """Return a reply with random counts, and what genai-prices says that it costs."""
    context = chance.choice([900, 100_000, 100_001, 200_000, 200_001, 512_000, 512_001])
    written, read, output = (chance.randrange(context // 2) for _ in range(3))
    hour, searches = chance.randint(0, written), chance.randrange(3)
    details = {
        "cache_creation": {"ephemeral_1h_input_tokens": hour},
        "server_tool_use": {"web_search_requests": searches},
    }
    usage = tokens(context - written - read, output, written, read, speed=speed, **details)
    theirs = Usage(
        input_tokens=context,
        output_tokens=output,
        cache_write_tokens=written,
        cache_write_1h_tokens=hour,
        cache_read_tokens=read,
        web_searches=searches,
    )
    options = {"provider_id": provider, "genai_request_timestamp": time, "price_context": {"speed": speed}}
    name = str(chance.random())
    reply = assistant(name, id=name, model=model, usage=usage, timestamp=time.isoformat())
    return reply, float(calc_price(theirs, model, **options).total_price)


def times_to_try(chance, period):
    """Both sides of the period's first day and of the ends of its hours, and some random times."""
    start = datetime.fromisoformat(period.since or "2026-01-05").replace(tzinfo=UTC)
    clocks = re.findall(r"(\d\d):(\d\d)", period.hours or "00:00")
    edges = [start.replace(hour=int(hour), minute=int(minute)) for hour, minute in clocks]
    before = [edge - timedelta(seconds=1) for edge in edges] if period.speed == "standard" else []
    return [*edges, *before, *(start + timedelta(days=chance.uniform(0, 365)) for _ in range(12))]


def test_cost_agrees_with_genai_prices(world, monkeypatch):
    (no_own_prices := world.folder / "own.csv").touch()
    monkeypatch.setattr("tailer.derive.pricing.prices.OWN", no_own_prices)
    chance, requests = random.Random(1), []
    for provider, model in generate_prices.models():
        for name in [model.id] if provider == "anthropic" else generate_prices.names(model):
            for period in generate_prices.periods(model):
                times = times_to_try(chance, period)
                requests += [random_request(chance, name, provider, time, period.speed) for time in times]
    world.load(*(reply for reply, _ in requests))
    expected = {reply["uuid"]: dollars for reply, dollars in requests}
    assert dict(world.rows("SELECT message_id, cost_usd FROM token_usage")) == pytest.approx(expected)
    assert world.value("SELECT count(*) FROM prices WHERE id NOT IN (SELECT price_id FROM requests)") == 0


def test_the_regional_premium_is_on_the_same_models_as_in_genai_prices(world):
    (aws,) = (provider for provider in providers if provider.id == "aws")
    claudes = [model for model in aws.models if "anthropic.claude" in model.id]
    names = {model.id.replace("regional.", "us."): model for model in claudes}
    world.load(*(assistant(name, model=name, usage=tokens(1000, 100)) for name in names))
    expected = {
        name: float(model.calc_price(Usage(input_tokens=1000, output_tokens=100), aws).total_price)
        for name, model in names.items()
    }
    assert len(expected) > 30
    assert dict(world.rows("SELECT model, cost_usd FROM token_usage")) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "speed", "dollars"),
    [
        ("claude-sonnet-4-5-20250929[1m]", None, 15),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", None, 16.5),
        ("apac.anthropic.claude-haiku-4-5-20251001-v1:0", None, 5.5),
        ("us-gov.anthropic.claude-haiku-4-5-20251001-v1:0", None, 5.5),
        ("arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.anthropic.claude-opus-4-8[1m]", None, 27.5),
        ("arn:aws:bedrock:us-east-1:123456789012:inference-profile/global.anthropic.claude-opus-4-8", None, 25),
        ("anthropic.claude-opus-4-8", None, 25),
        ("eu.anthropic.claude-opus-4-1-20250805-v1:0", None, 75),
        ("global.anthropic.claude-opus-4-6-v1", None, 25),
        ("claude-3-5-sonnet-v2@20241022", None, 15),
        ("anthropic/claude-haiku-4.5", None, 5),
        ("claude-opus-4-20250514", None, 75),
        ("claude-opus-4-8", "fast", 50),
        ("claude-opus-4-7", "fast", 150),
        ("claude-opus-4-5", "fast", None),
        ("claude-opus-5-6", None, 20),
        ("claude-opus-5-6", "fast", 40),
        ("claude-sonnet-5-6", None, 10),
        ("claude-mythos-5", None, 50),
        ("claude-mythos-5-1", None, 50),
        ("claude-opus-4-6", "fast", 150),
        ("claude-opus-4-99", None, None),
        ("claude-opus-4-7-tuned", None, None),
        ("MiniMax-M2.5", None, 1.2),
        ("MiniMax-M2.5-highspeed", None, 2.4),
        ("moonshotai/kimi-k2.5", None, 3),
        ("openrouter/z-ai/GLM-4.7-20251222", None, 2.2),
        ("deepseek-v4-pro[1m]", None, 0.87),
        ("deepseek-r1-distill-llama-70b", None, None),
        ("deepseek-v3.2", None, None),
        ("z-ai/glm-4.7:free", None, None),
        ("glm-4.7-flash", None, None),
        ("qwen3-coder-plus", None, None),
        (None, None, None),
    ],
)
def test_spellings_and_unknowns(world, model, speed, dollars):
    world.load(assistant("a", model=model, usage=tokens(output=10**6, speed=speed)))
    assert world.rows("SELECT round(cost_usd, 9), unpriced_requests FROM daily_usage") == [(dollars, dollars is None)]


@pytest.mark.parametrize(
    ("model", "time", "dollars"),
    [
        pytest.param("deepseek-v4-pro", "2026-08-14T02:00:00Z", 0.87, id="before there were peak hours"),
        pytest.param("deepseek-v4-pro", "2026-08-17T00:59:59Z", 1.98, id="off peak"),
        pytest.param("deepseek-v4-pro", "2026-08-22T01:00:00Z", 3.96, id="the last Saturday with a peak"),
        pytest.param("deepseek-v4-pro", "2026-08-23T01:00:00Z", 1.98, id="Sunday"),
        pytest.param("deepseek-v4-pro", "2026-08-28T17:59:59+08:00", 3.96, id="Friday in Beijing"),
        pytest.param("deepseek-v4-pro", None, 1.98, id="no time"),
        pytest.param("deepseek-v4-flash", "2026-09-09T07:00:00Z", 1.32, id="the old peak price"),
        pytest.param("deepseek-v4-flash", "2026-09-10T07:00:00Z", 1.2, id="the new peak price"),
        pytest.param("deepseek-flash", "2026-09-12T07:00:00Z", 0.6, id="Saturday"),
    ],
)
def test_deepseeks_peak_hours_follow_the_date_and_the_weekday(world, model, time, dollars):
    world.load(assistant("a", model=model, usage=tokens(output=10**6), timestamp=time))
    assert world.value("SELECT cost_usd FROM token_usage") == pytest.approx(dollars)


@pytest.mark.parametrize(
    ("day", "context", "dollars"),
    [("03-12", 200_000, 156), ("03-12", 200_001, 237.00006), ("03-13", 200_001, 156.00003)],
)
def test_fast_opus_4_6_had_a_tier_until_march_2026(world, day, context, dollars):
    usage = tokens(context, 10**6, speed="fast")
    world.load(assistant("a", model="claude-opus-4-6", usage=usage, timestamp=f"2026-{day}T12:00:00Z"))
    assert world.value("SELECT cost_usd FROM token_usage") == pytest.approx(dollars)


def test_the_regional_premium_is_paid_once_and_also_for_unlogged_usage(world):
    name = "us.anthropic.claude-opus-4-8"
    reply = assistant("a", model=name, usage=tokens(10**6, inference_geo="us"))
    world.load(reply, cost_snapshot(used(3 * 10**6), name))
    assert world.value("SELECT cost_usd FROM token_usage") == pytest.approx(5.5)
    assert world.value("SELECT cost_usd FROM unlogged_usage") == pytest.approx(11)


def test_unlogged_usage_is_matched_with_requests_under_a_gateways_name(world):
    reply = assistant("a", model="z-ai/glm-5", usage=tokens(10**6))
    world.load(reply, cost_snapshot(used(3 * 10**6), "GLM-5[1m]"))
    assert world.rows("SELECT input_tokens, cost_usd FROM unlogged_usage") == [(2 * 10**6, 2)]


def test_a_changed_price_reprices_history_at_the_next_start(world):
    world.load(*(assistant(model, model=model, usage=tokens(10**6)) for model in ("claude-opus-4-7", "homegrown")))
    costs, config = "SELECT cost_usd FROM token_usage ORDER BY model", world.folder / "prices.toml"
    rates = "output = 0\ncache_write_5m = 0\ncache_write_1h = 0\ncache_read = 0\n"
    config.write_text(
        f'[[prices]]\nmodel = "claude-opus-4-7-20260101"\ninput = 1\n{rates}'
        f'[[prices]]\nmodel = "homegrown"\ninput = 2.5\nsince = 2026-03-20\n{rates}'
    )
    world.cli("sync", "--config", config)
    assert world.column(costs) == [1, 2.5]
    assert "keeps its own settings: prices" in world.cli("sync").stderr
    assert world.column(costs) == [1, 2.5]
    config.write_text("")
    world.cli("sync", "--config", config)
    assert world.column(costs) == [5, None]


def test_each_of_our_own_prices_has_a_source_and_is_still_needed():
    def rows(path):
        return list(csv.DictReader(path.read_text().splitlines()))

    def rates(row):
        scope = ["model", "speed", "above_tokens", *(["since", "until", "weekdays_only"] if row["hours"] else [])]
        return *(row[column] for column in scope), *(float(row[rate]) for rate in RATES)

    assert all(row["source"] for row in rows(OWN))
    assert set(map(rates, rows(OWN))).isdisjoint(map(rates, rows(GENERATED)))


@pytest.mark.parametrize(("context", "dollars"), [(200_000, 0.6), (200_001, 1.200006)])
def test_sonnet_4_costs_more_above_200_000_tokens(world, context, dollars):
    world.load(assistant("a", model="claude-sonnet-4-20250514", usage=tokens(context)))
    assert world.value("SELECT cost_usd FROM token_usage") == pytest.approx(dollars)


def test_our_own_price_is_over_the_generated_one(world, monkeypatch):
    heading = OWN.read_text().splitlines()[0]
    (own := world.folder / "own.csv").write_text(f"{heading}\nclaude-opus-4-7,1,2,3,4,5,10,standard,,,0,,0,a test\n")
    monkeypatch.setattr("tailer.derive.pricing.prices.OWN", own)
    world.load(assistant("a", usage=tokens(10**6)))
    assert world.value("SELECT cost_usd FROM token_usage") == 1


def test_us_inference_costs_a_tenth_more_for_tokens_and_not_for_searches(world):
    searched = tokens(0, 0, 10**6, inference_geo="us", server_tool_use={"web_search_requests": 100})
    world.load(assistant("a", usage=searched), assistant("b", t=999, usage=tokens(0, 0, 10**6, inference_geo="us")))
    assert world.column("SELECT round(cost_usd, 6) FROM token_usage ORDER BY timestamp") == [7.875, 6.875]
    assert world.rows("SELECT cost_usd, extra_cost_usd FROM cache_rewrites") == [pytest.approx((6.875, 6.325))]
