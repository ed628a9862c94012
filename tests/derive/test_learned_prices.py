"""A new model at 7 dollars for input and 0.35 for cache reads."""

import pytest

from tests.support.records import FOLDER, assistant, copied, cost_snapshot, tokens, used

MODEL = "claude-opus-9"
LEARNED = "SELECT input, output, cache_write_5m, cache_write_1h, cache_read FROM prices WHERE origin = 'learned'"
RATES = [(7, 35, 8.75, 14, 0.35)]
MIXES = [(1000, 2000, 40_000, 900_000), (5000, 1000, 0, 200_000), (12, 345, 6789, 10_111)]


def dollars(fresh, output, written, read):
    return (7 * fresh + 35 * output + 8.75 * written + 0.35 * read) / 1e6


def session(name, counts, times=1, usage=None, **fields):
    return [
        assistant(name, model=MODEL, usage=tokens(*counts, **usage or {}), sessionId=name),
        cost_snapshot(used(*counts, times * dollars(*counts)), MODEL, sessionId=name, startTime=None, **fields),
    ]


def load(world, *sessions):
    for records in sessions:
        world.load(*records, name=f"{FOLDER}/{records[0]['sessionId']}.jsonl")


def agreeing(mixes=MIXES, **fields):
    return [session(f"s{number}", counts, **fields) for number, counts in enumerate(mixes)]


def test_the_third_total_prices_all_of_history(world):
    first, second, third = agreeing()
    load(world, session("running", (10**6, 0, 0, 0))[:1], first, second)
    assert (world.rows(LEARNED), world.json("status")["unpriced_models"]) == ([], [MODEL])
    load(world, third)
    for _ in "as followed", "rebuilt":
        assert world.rows(LEARNED) == RATES
        assert world.value("SELECT sum(cost_usd) FROM token_usage") == pytest.approx(
            7 + sum(dollars(*m) for m in MIXES)
        )
        world.cli("verify")
        world.rebuild()
    assert (world.json("status")["learned_prices"], world.json("status")["unpriced_models"]) == ([MODEL], [])
    assert f"Learned   the price of {MODEL}" in world.cli("status").stdout


def test_one_hour_writes_and_searches_are_allowed_for(world):
    extras = {"cacheCreationEphemeral1hInputTokens": 1000, "webSearchRequests": 3}
    total = cost_snapshot(used(0, 0, 1000, 0, 0.014 + 0.03, **extras), f"{MODEL}[1m]", sessionId="extras")
    load(world, *agreeing(MIXES[:2]), [total])
    assert world.rows(LEARNED) == RATES
    assert world.value("SELECT cost_usd FROM unlogged_usage") == pytest.approx(0.044)


@pytest.mark.parametrize(
    "sessions",
    [
        pytest.param([*agreeing(), session("odd", (9, 9, 9, 9000), times=1.01)], id="one disagrees"),
        pytest.param(agreeing([MIXES[0], MIXES[1], MIXES[1]]), id="a repeat is no third"),
        pytest.param(agreeing([(n, n, n, 9 * n) for n in (100, 200, 300)]), id="all have one mix"),
        pytest.param(agreeing([(n, 5, 0, 0) for n in (100, 200, 300)]), id="no cache read"),
        pytest.param(agreeing(hasUnknownModelCost=True), id="the client guessed"),
        pytest.param(agreeing(times=0), id="the client says 0"),
    ],
)
def test_a_doubtful_price_is_not_learned(world, sessions):
    load(world, *sessions)
    assert (world.rows(LEARNED), world.value("SELECT count(cost_usd) FROM token_usage")) == ([], 0)


@pytest.mark.parametrize(
    ("usage", "times", "cost"), [({"speed": "fast"}, 2, None), ({"inference_geo": "us"}, 1.1, 7.7)]
)
def test_sessions_with_a_premium_are_left_out_and_so_are_their_forks(world, usage, times, cost):
    dear = session("dear", (10**6, 0, 0, 0), times, usage)
    load(world, copied(*dear, sessionId="fork"), *agreeing(), dear)
    assert world.rows(LEARNED) == RATES
    assert world.value("SELECT round(cost_usd, 6) FROM token_usage WHERE session_id = 'dear'") == cost


def test_a_configured_price_comes_first(world):
    load(world, *agreeing())
    rates = "input = 1\noutput = 1\ncache_write_5m = 1\ncache_write_1h = 1\ncache_read = 1\n"
    (config := world.folder / "c.toml").write_text(f'[[prices]]\nmodel = "{MODEL}"\n{rates}')
    origins = f"SELECT origin, input FROM prices WHERE model = '{MODEL}'"
    world.cli("sync", "--config", config)
    assert world.rows(origins) == [("config", 1)]
    world.sync()
    assert world.rows(origins) == [("learned", 7)]
