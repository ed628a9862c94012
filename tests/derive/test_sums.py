"""What is kept added up equals a plain sum over the single rows, however those came and went."""

import random
from collections import defaultdict
from itertools import pairwise

import pytest

from tailer.derive.refresh import tool_sums
from tests.support import everything, newer, typed, workday
from tests.support.records import FORK, MAIN, OTHER, SESSION, assistant, at, copied, jsonl, tokens, tool
from tests.support.world import rounded

FIVE_MINUTES = "strftime('%Y-%m-%dT%H:%M:%fZ', strftime('%s', {}) / 300 * 300, 'unixepoch')"
USAGE_KEYS = "session_id, agent_id, source, project, git_branch, model, skill, mcp_server"
USAGE = ", ".join(
    f"sum({name})"
    for name in (
        *("input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_creation_1h_input_tokens"),
        *("cache_read_input_tokens", "cost_usd", "input_cost_usd", "output_cost_usd", "cache_write_cost_usd"),
        *("cache_read_cost_usd", "web_search_cost_usd"),
    )
)
PAIRS = {
    f"""SELECT {USAGE_KEYS}, started_at, sum(requests), sum(unpriced_requests), {USAGE}
        FROM usage_sums WHERE requests GROUP BY {USAGE_KEYS}, 9""": f"""
        SELECT {USAGE_KEYS}, {FIVE_MINUTES.format("timestamp")}, count(*), sum(cost_usd IS NULL), {USAGE}
        FROM token_usage GROUP BY {USAGE_KEYS}, 9""",
    """SELECT session_id, project, model, started_at, sum(unlogged_cost_usd), sum(unlogged_tokens)
        FROM usage_sums WHERE NOT requests GROUP BY 1, 2, 3, 4""": f"""
        SELECT session_id, project, model, {FIVE_MINUTES.format("timestamp")}, sum(cost_usd),
            sum(input_tokens + output_tokens + cache_creation_input_tokens + cache_read_input_tokens)
        FROM unlogged_usage GROUP BY 1, 2, 3, 4""",
    """SELECT session_id, agent_id, name, started_at, sum(calls), sum(ok), sum(error), sum(denied), sum(cancelled),
            sum(timed), sum(under_1s), sum(under_10s), sum(under_60s), sum(total_ms), max(longest_ms)
        FROM tool_sums GROUP BY 1, 2, 3, 4""": f"""
        SELECT session_id, agent_id, name, {FIVE_MINUTES.format("started_at")}, count(*),
            sum(outcome IS 'ok'), sum(outcome IS 'error'), sum(outcome IS 'denied'), sum(outcome IS 'cancelled'),
            count(ms), total(ms < 1000), total(ms < 10000), total(ms < 60000), sum(ms), max(ms)
        FROM (SELECT *, CASE WHEN was_asked OR name = 'ExitPlanMode' OR (was_asked IS NULL AND outcome = 'denied')
            THEN NULL ELSE duration_ms END AS ms FROM tool_calls)
        GROUP BY 1, 2, 3, 4""",
}


def gaps_from_the_requests(world):
    by_cache = defaultdict(list)
    for session, agent, model, *request in (
        world.rows("""
        SELECT session_id, agent_id, model, timestamp, 0 + strftime('%s', timestamp), cache_creation_input_tokens,
            cache_creation_1h_input_tokens, cache_read_input_tokens
        FROM token_usage WHERE purpose = 'turn' AND timestamp NOTNULL ORDER BY timestamp, context_tokens, message_id""")
    ):
        by_cache[session, agent, model].append(request)
    for requests in by_cache.values():
        for (_, then, wrote, for_an_hour, had_read), (timestamp, now, written, _, read) in pairwise(requests):
            rewritten = min(written, wrote + had_read - read)
            if now - then > (3600 if for_an_hour else 300) and rewritten > 0:
                yield timestamp, now - then, rewritten


def check(world):
    for kept, plain in PAIRS.items():
        assert list(map(rounded, world.rows(kept))) == list(map(rounded, world.rows(plain))), kept
    kept_gaps = world.rows("SELECT timestamp, idle_seconds, rewritten_tokens FROM cache_rewrites")
    assert sorted(kept_gaps) == sorted(gaps_from_the_requests(world))
    for table, view in (
        ("usage_sum_rows", "usage_sums"),
        ("tool_sum_rows", "tool_sums"),
        ("cache_rewrite_rows", "cache_rewrites"),
    ):
        left_behind = f"SELECT (SELECT count(*) FROM {table}) - (SELECT count(*) FROM {view})"
        assert world.value(left_behind) == 0, table


def test_through_new_prices_a_moved_session_and_forgetting(world):
    for grow in everything.grow, newer.grow, workday.grow, typed.grow:
        grow(world)
        check(world)
    assert all(map(world.rows, PAIRS))
    rates = "".join(f"{name} = 1\n" for name in ("input", "output", "cache_write_5m", "cache_write_1h", "cache_read"))
    config = world.folder / "config.toml"
    config.write_text(f'[projects]\nall = ["/*"]\n[[prices]]\nmodel = "claude-opus-4-7"\n{rates}')
    world.cli("sync", "--config", config)
    assert world.column("SELECT DISTINCT project FROM usage_sums") == ["all"]
    check(world)
    world.cli("forget", SESSION, "--keep-copies", "--yes")
    check(world)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_lines_that_come_out_of_order_and_in_forks(world, seed):
    chance = random.Random(seed)
    lines = [assistant("untimed") | {"timestamp": None}]
    for n in range(25):
        t, written = chance.randrange(0, 15_000, 150), chance.choice([0, 500, 900])
        for_an_hour = {"ephemeral_1h_input_tokens": chance.choice([0, 0, written])}
        usage = tokens(n, 1, written, chance.choice([0, 700]), cache_creation=for_an_hour)
        lines.append(assistant(f"a{n}", t=t, usage=usage, model=chance.choice(["claude-opus-4-7", "unknown", None])))
        call, result = tool(f"c{n}", chance.choice(["Read", "Bash"]), "x" * tool_sums.SEGMENT_BYTES * (n == 9), t=t)
        lines += [call, result | {"timestamp": at(t + chance.choice([0, 1, 10, 60]))}]
    waiting = {FORK: copied(*lines[:40]), MAIN: lines}
    for name in waiting:
        world.write(name, b"")
    while name := chance.choice([name for name, rest in waiting.items() if rest] or [None]):
        count = chance.randint(1, 15)
        world.append(name, jsonl(*waiting[name][:count]))
        del waiting[name][:count]
        world.sync()
        check(world)
    assert world.rows("SELECT * FROM cache_rewrites")
    world.cli("forget", chance.choice([SESSION, OTHER]), "--keep-copies", "--yes")
    check(world)
