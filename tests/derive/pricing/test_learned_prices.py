"""A new model at 7 dollars for input and 0.35 for cache reads."""

import random

import pytest

from tailer.derive.refresh import prices
from tests.support.records import FOLDER, assistant, copied, cost_snapshot, jsonl, tokens, used, user
from tests.support.world import catch_up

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


def test_nothing_is_learned_from_a_regional_name_but_it_gets_the_learned_price(world):
    regional = f"eu.anthropic.{MODEL}-v1:0"
    totals = [cost_snapshot(used(*mix, 1.1 * dollars(*mix)), regional, sessionId="eu") for mix in MIXES]
    load(world, totals, [assistant("a", model=regional, usage=tokens(10**6), sessionId="running")])
    assert world.rows(LEARNED) == []
    load(world, *agreeing())
    assert world.value("SELECT cost_usd FROM token_usage WHERE session_id = 'running'") == pytest.approx(7.7)


def test_a_late_premium_request_takes_its_session_out(world):
    load(world, *agreeing(), session("dear", (10**6, 0, 0, 0), times=2)[1:])
    assert world.rows(LEARNED) == []
    fast = assistant("fast", model=MODEL, usage=tokens(10**6, speed="fast"), sessionId="dear", agentId="x")
    world.load(fast, name=f"{FOLDER}/dear/subagents/agent-x.jsonl")
    assert world.rows(LEARNED) == RATES


def unsplit(name, counts, unlogged_5m=0, unlogged_1h=0, times=1):
    """Return a session's files. Its main thread writes for an hour, and its subagent as much again for five minutes."""
    fresh, output, written, read = counts
    for_an_hour = tokens(*counts, cache_creation={"ephemeral_1h_input_tokens": written})
    total = (fresh + 50, output + 20, 2 * written + unlogged_5m + unlogged_1h, read)
    usd = times * (dollars(*total) + (14 - 8.75) * (written + unlogged_1h) / 1e6)
    return {
        f"{FOLDER}/{name}.jsonl": [
            assistant(name, model=MODEL, usage=for_an_hour, t=2, sessionId=name),
            cost_snapshot(used(*total, usd), MODEL, sessionId=name, startTime=None),
            assistant(f"{name}-resumed", model=MODEL, usage=for_an_hour, t=9, sessionId=name),
        ],
        f"{FOLDER}/{name}/subagents/agent-{name}.jsonl": [
            assistant(f"{name}-agent", model=MODEL, usage=tokens(written=written), t=1, sessionId=name, agentId=name)
        ],
    }


def sync_all(world, *sessions):
    for files in sessions:
        for name, records in files.items():
            world.write(name, jsonl(*records))
    world.sync()


WITH_WRITES = [(1000, 2000, 40_000, 900_000), (5000, 1000, 7000, 200_000), (12, 345, 6789, 10_111), (7, 70, 700, 7000)]


def four_unsplit():
    a, b, c, d = WITH_WRITES
    return [unsplit("a", a), unsplit("b", b, unlogged_5m=321), unsplit("c", c, unlogged_1h=77), unsplit("d", d)]


@pytest.mark.parametrize("seed", range(6))
def test_totals_without_a_split_give_the_price_in_any_order(world, seed):
    files = {name: records for each in four_unsplit() for name, records in each.items()}
    turns = [name for name, records in files.items() for _ in records]
    random.Random(seed).shuffle(turns)
    with world.ingesting() as ingester:
        for name in turns:
            (path := world.root / name).parent.mkdir(parents=True, exist_ok=True)
            world.append(name, jsonl(files[name].pop(0)))
            ingester.discovery.notice([str(path)])
            catch_up(ingester)
            assert world.rows(LEARNED) in ([], RATES)
    assert world.rows(LEARNED) == RATES
    world.cli("verify")


def test_three_totals_are_enough_if_all_their_writes_are_logged(world):
    sync_all(world, *(unsplit(f"s{number}", mix) for number, mix in enumerate(WITH_WRITES[:3])))
    assert world.rows(LEARNED) == RATES


def test_a_total_whose_split_is_unknown_is_no_objection(world):
    sync_all(world, *four_unsplit(), unsplit("e", (9, 9, 900, 9000), unlogged_5m=400, unlogged_1h=300))
    assert world.rows(LEARNED) == RATES


@pytest.mark.parametrize(
    "sessions",
    [
        pytest.param(four_unsplit()[:3], id="three are too few with unlogged writes"),
        pytest.param([*four_unsplit(), unsplit("e", (9, 9, 900, 9000), times=1.01)], id="one disagrees"),
        pytest.param(
            [unsplit(f"s{n}", mix, 100 + n, 300) for n, mix in enumerate(WITH_WRITES)], id="no split is known"
        ),
        # The same unlogged writes in each session look just like a higher rate for the same reads.
        pytest.param(
            [unsplit(f"s{n}", (*mix[:3], 90_000), 700, 300) for n, mix in enumerate(WITH_WRITES)], id="two prices fit"
        ),
    ],
)
def test_a_doubtful_price_is_not_learned_without_a_split(world, sessions):
    sync_all(world, *sessions)
    assert world.rows(LEARNED) == []


def test_an_ordinary_append_does_not_learn_again(world, monkeypatch):
    main, regional = f"{FOLDER}/a.jsonl", {"model": "us.anthropic.claude-opus-4-8", "sessionId": "eu"}
    sync_all(world, *four_unsplit(), {f"{FOLDER}/eu.jsonl": [assistant("first", **regional)]})
    with world.ingesting() as ingester:
        catch_up(ingester)
        monkeypatch.setattr(prices, "learn", lambda *_: pytest.fail("learned again"))
        world.append(main, jsonl(user("u", t=20, sessionId="a"), assistant("r", model=MODEL, t=21, sessionId="a")))
        total = cost_snapshot(used(20, 10, usd=1), regional["model"], sessionId="eu")
        world.append(f"{FOLDER}/eu.jsonl", jsonl(assistant("second", t=30, **regional), total))
        ingester.rescan()
        catch_up(ingester)
    assert {"r", "second"} <= set(world.uuids())
