import csv
import random
from datetime import UTC, datetime, timedelta

import pytest
from genai_prices import Usage, calc_price

from tailer.config import file
from tailer.pricing.prices import GENERATED, OWN
from tests import generate_prices
from tests.support.records import assistant, tokens


def test_the_shipped_file_is_what_the_script_writes():
    assert GENERATED.read_text() == generate_prices.render()


def test_cost_agrees_with_genai_prices(world, monkeypatch):
    (no_own_prices := world.folder / "own.csv").touch()
    monkeypatch.setattr("tailer.pricing.prices.OWN", no_own_prices)
    chance, replies, expected = random.Random(1), [], {}
    for model in generate_prices.anthropic_models():
        for speed, since, _ in generate_prices.periods(model) * 6:
            days = chance.choice([-1, 0] if since and speed == "standard" else [0, 200])
            time = datetime.fromisoformat(since or "2026-01-05").replace(tzinfo=UTC) + timedelta(days)
            context = chance.choice([900, 100_000, 100_001, 200_000, 200_001, 700_000])
            written, read, output = (chance.randrange(context // 2) for _ in range(3))
            hour, searches = chance.randint(0, written), chance.randrange(3)
            details = {
                "cache_creation": {"ephemeral_1h_input_tokens": hour},
                "server_tool_use": {"web_search_requests": searches},
            }
            usage = tokens(context - written - read, output, written, read, speed=speed, **details)
            name = str(len(replies))
            replies.append(assistant(name, id=name, model=model.id, usage=usage, timestamp=time.isoformat()))
            theirs = Usage(
                input_tokens=context,
                output_tokens=output,
                cache_write_tokens=written,
                cache_write_1h_tokens=hour,
                cache_read_tokens=read,
                web_searches=searches,
            )
            options = {"provider_id": "anthropic", "genai_request_timestamp": time, "price_context": {"speed": speed}}
            expected[name] = float(calc_price(theirs, model.id, **options).total_price)
    world.load(*replies)
    assert dict(world.rows("SELECT message_id, cost_usd FROM token_usage")) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "speed", "dollars"),
    [
        ("claude-sonnet-4-5-20250929[1m]", None, 15),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", None, 15),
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
        (None, None, None),
    ],
)
def test_spellings_and_unknowns(world, model, speed, dollars):
    world.load(assistant("a", model=model, usage=tokens(output=10**6, speed=speed)))
    assert world.rows("SELECT cost_usd, unpriced_requests FROM daily_usage") == [(dollars, dollars is None)]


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
    world.cli("sync")
    assert world.column(costs) == [5, None]


def test_each_of_our_own_prices_has_a_source_and_is_still_needed():
    def rows(path):
        return list(csv.DictReader(path.read_text().splitlines()))

    def rates(row):
        return row["model"], row["speed"], row["above_tokens"], *(float(row[rate]) for rate in file._RATES)

    assert all(row["source"] for row in rows(OWN))
    assert set(map(rates, rows(OWN))).isdisjoint(map(rates, rows(GENERATED)))


@pytest.mark.parametrize(("context", "dollars"), [(200_000, 0.6), (200_001, 1.200006)])
def test_sonnet_4_costs_more_above_200_000_tokens(world, context, dollars):
    world.load(assistant("a", model="claude-sonnet-4-20250514", usage=tokens(context)))
    assert world.value("SELECT cost_usd FROM token_usage") == pytest.approx(dollars)


def test_our_own_price_is_over_the_generated_one(world, monkeypatch):
    heading = OWN.read_text().splitlines()[0]
    (own := world.folder / "own.csv").write_text(f"{heading}\nclaude-opus-4-7,1,2,3,4,5,10,standard,,,0,a test\n")
    monkeypatch.setattr("tailer.pricing.prices.OWN", own)
    world.load(assistant("a", usage=tokens(10**6)))
    assert world.value("SELECT cost_usd FROM token_usage") == 1


def test_us_inference_costs_a_tenth_more_for_tokens_and_not_for_searches(world):
    searched = tokens(0, 0, 10**6, inference_geo="us", server_tool_use={"web_search_requests": 100})
    world.load(assistant("a", usage=searched), assistant("b", t=999, usage=tokens(0, 0, 10**6, inference_geo="us")))
    assert world.column("SELECT round(cost_usd, 6) FROM token_usage ORDER BY timestamp") == [7.875, 6.875]
    assert world.rows("SELECT cost_usd, extra_cost_usd FROM cache_rewrites") == [pytest.approx((6.875, 6.325))]
