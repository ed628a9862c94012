"""A small made-up store with a little of everything. The README's report is drawn from it."""

import random

from tests.support.records import (
    AGENT,
    CWD,
    MAIN,
    answer,
    assistant,
    compaction,
    jsonl,
    record,
    titled,
    tokens,
    use,
    user,
)

DAY = 86_400


def plant(world):
    overloaded = {"status": 529, "error": {"type": "overloaded_error", "message": "Overloaded"}}
    story = [
        user("u1", "Why does the watering schedule skip Sundays?"),
        assistant("a1", use("c1", command="pytest -k schedule"), t=2, usage=tokens(9, 80, 20_000)),
        answer("r1", "c1", "1 failed: weekday() is 6", failed=True, t=5),
        assistant("a2", use("c2", "Agent", subagent_type="Explore"), t=8, usage=tokens(3, 90, 900, 20_000)),
        answer("r2", "c2", "see schedule.py", t=40, toolUseResult={"agentId": "scout"}),
        record("system", "e1", t=41, subtype="api_error", error=overloaded, retryAttempt=1),
        assistant("a3", use("c3", "Edit", file_path=f"{CWD}/schedule.py"), t=900, usage=tokens(3, 400, 24_000)),
        answer("r3", "c3", t=901),
        compaction("k1", "r3", t=950, trigger="manual", preTokens=24_400, postTokens=2_000),
        user("s1", "An off by one in the schedule is fixed.", t=951, isCompactSummary=True),
        assistant("a4", "Sundays are watered now.", t=960, usage=tokens(3, 20, 2_000)),
        titled("custom", "Sundays"),
    ]
    world.write(MAIN, jsonl(*story))
    scout = assistant("x1", t=20, agentId="scout", model="claude-haiku-4-5", usage=tokens(9000, 300))
    world.write(AGENT, jsonl(user("x0", "Find the schedule", t=9, agentId="scout"), scout))
    chance = random.Random(7)
    for day in range(1, 5):
        where = {"sessionId": f"shed-{day}", "cwd": "/home/ada/shed", "gitBranch": f"shelf-{day % 2}"}
        replies = [
            assistant(f"d{day}-{n}", t=day * DAY + 30 * n, usage=tokens(6, 700, 2500, 20_000 + 900 * n), **where)
            for n in range(chance.randrange(20, 160))
        ]
        world.write(
            f"-home-ada-shed/shed-{day}.jsonl", jsonl(user(f"d{day}", "Tidy up", t=day * DAY, **where), *replies)
        )
    world.sync()
