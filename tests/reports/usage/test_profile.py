"""The profile says what each dollar was spent on, and adds up."""

import random

import pytest
from pytest import approx

from tailer.derive.rules.profile import UNEXPLAINED
from tailer.display.profile import subject
from tailer.transcript.subjects import first_words
from tests.support.records import (
    AGENT,
    CWD,
    FORK,
    OTHER,
    SESSION,
    SIDE_CALLS,
    answer,
    assistant,
    attached,
    copied,
    cost_snapshot,
    jsonl,
    nested,
    record,
    side_call,
    tokens,
    use,
    used,
    user,
)
from tests.support.repositories import SHOP, repository, session_in, worktree
from tests.support.threads import Thread

WRITE, READ, OUTPUT = 6.25e-6, 0.5e-6, 25e-6
DAY = 24 * 3600


def spent(world, *arguments, key="cost_usd"):
    return {row["subject"] or row["cause"]: row[key] for row in world.json("profile", *arguments) if row["cost_usd"]}


def test_growth_goes_to_the_output_first_and_then_by_length(world):
    thread = Thread()
    thread.ask(1000, use("a", "Read", file_path=f"{CWD}/beds.txt"), use("b", command="git diff -U9"), output=200)
    thread.add(answer, "a", "x" * 3000)
    thread.add(answer, "b", "x" * 1000)
    thread.ask(5200)
    thread.ask(5200)
    world.load(*thread.records)
    assert spent(world) == approx(
        {
            "main thread": 1000 * (WRITE + 2 * READ),
            "making it": 200 * OUTPUT,
            "carrying it": 200 * (WRITE + READ),
            f"Read {CWD}/beds.txt": 3000 * (WRITE + READ),
            "Bash git diff": 1000 * (WRITE + READ),
        }
    )


@pytest.mark.parametrize("cut", ["compaction", "rewind", "clearing"])
def test_what_has_left_the_context_costs_no_more(world, cut):
    thread = Thread()
    thread.ask(1000)
    before = thread.parent
    thread.add(user, "read it")
    thread.call(1000, "Grep", 32_000)
    thread.ask(9000)
    if cut == "compaction":
        thread.compact()
    elif cut == "rewind":
        thread.parent = before
        thread.add(user, "do")
    else:
        thread.add(lambda uuid, **fields: record("system", uuid, subtype="microcompact_boundary", **fields))
    for _ in range(3):
        thread.ask(1500 if cut == "compaction" else 1000, read=1000)
    world.load(*thread.records)
    found = spent(world)
    assert (found["Grep"], found["main thread"]) == approx((8000 * WRITE, 1000 * (WRITE + 5 * READ)))
    assert ("summary" in found) == (cut == "compaction")


@pytest.mark.parametrize(
    ("pause", "model", "why"),
    [
        (400, "claude-opus-4-7", "after a pause"),
        (400, "claude-opus-4-6", "after a change of model"),
        (0, "claude-opus-4-7", "unknown"),
    ],
)
def test_a_miss_costs_the_write_over_the_read(world, pause, model, why):
    thread = Thread()
    thread.ask(4000)
    thread.t += pause
    thread.ask(4000, read=1000, model=model)
    world.load(*thread.records)
    assert spent(world) == approx({"main thread": 4000 * (WRITE + READ), why: 3000 * (WRITE - READ)})


def test_a_short_text_is_not_charged_with_a_large_growth(world):
    thread = Thread()
    thread.ask(1000)
    thread.add(user, "read @big.md")
    thread.ask(79_000)
    world.load(*thread.records)
    assert spent(world, key="tokens") == {"main thread": 1000, "prompt": 3, UNEXPLAINED.subject: 77_997}


@pytest.mark.parametrize(
    ("kind", "fields"),
    [("deferred_tools_record", {"entries": ["x" * 9000]}), ("hook_success", {"stdout": "x" * 9000, "content": ""})],
)
def test_what_only_the_client_records_takes_no_growth(world, kind, fields):
    thread = Thread()
    thread.call(1000, "Grep", 4000)
    thread.add(attached, kind, **fields)
    thread.ask(2000)
    world.load(*thread.records)
    assert spent(world, key="tokens") == {"main thread": 1000, "Grep": 1000}


def test_without_a_cache_nothing_is_a_miss(world):
    world.load(user("u"), *(assistant(f"a{n}", t=n, usage=tokens(1000)) for n in range(3)))
    assert spent(world) == approx({"main thread": 3000 * 5e-6})


def test_a_day_pays_for_carrying_what_came_before_it(world):
    thread = Thread()
    thread.call(1000, "mcp__shed__list")
    thread.ask(3000)
    thread.t += DAY
    thread.ask(3000)
    world.load(*thread.records)
    assert spent(world, "--since", "2026-03-21") == approx({"main thread": 1000 * READ, "MCP shed": 2000 * READ})
    assert spent(world, "--since", "2026-03-21", key="tokens") == {"main thread": 1000, "MCP shed": 2000}


def test_a_subagent_in_the_main_file_has_its_own_context(world):
    thread, aside = Thread(), Thread("s", isSidechain=True)
    thread.ask(9000)
    aside.ask(2000)
    first = len(thread.records)
    thread.ask(9000)
    world.load(*thread.records[:first], *aside.records, *thread.records[first:])
    assert spent(world) == approx({"main thread": 9000 * (WRITE + READ), "subagent (unknown)": 2000 * WRITE})


@pytest.mark.parametrize("days", [None, 0])
def test_a_file_is_one_subject_in_all_worktrees_also_when_thinned(world, days):
    shop = repository(world.folder / "shop", SHOP)
    for name, folder in ("s1", shop), ("s2", worktree(shop, world.folder / "tax")):
        thread = Thread(name)
        thread.call(1000, file_path=f"{folder}/till.py")
        thread.ask(3000)
        session_in(world, folder, name, *thread.records)
    world.sync(tool_text_days=days)
    assert spent(world, key="times")[f"Read {shop.as_posix()}/till.py"] == 2
    assert "Read shop/till.py" in world.cli("profile").stdout


def test_a_session_names_its_jumps_and_show_has_the_top_lines(world):
    thread = Thread()
    thread.ask(1000)
    thread.add(user, "look at \x1b[2J the log")
    thread.call(1100, "Bash", 300_000, command="cat log")
    thread.ask(90_000)
    world.load(*thread.records)
    printed = world.cli("profile", SESSION[:8]).stdout
    assert "the log\n    +89.0k tokens; the largest part is Bash cat" in printed and "\x1b" not in printed
    assert "Tool results: Bash cat" in world.cli("show", SESSION).stdout


def wander(thread, chance, steps):
    replies = []
    for _ in range(steps):
        thread.t += chance.choice([0, 0, 400, DAY // 2])
        action = chance.choice(["call", "call", "prompt", "compact", "rewind", "shrink", "miss", "model"])
        context = thread.context + chance.randrange(5000)
        if action == "call":
            thread.call(context, chance.choice(["Read", "Bash"]), chance.randrange(9000), command="ls")
            continue
        if action == "compact":
            thread.compact()
        elif action == "rewind" and replies:
            thread.parent = chance.choice(replies)
        thread.add(user, "go " * chance.randrange(1, 99))
        thread.ask(
            chance.randrange(context + 1) if action in ("compact", "rewind", "shrink") else context,
            output=chance.randrange(3000),
            read=0 if action == "miss" else None,
            model=chance.choice(["claude-haiku-4-5", "unpriced"]) if action == "model" else "claude-opus-4-7",
        )
        replies.append(thread.parent)
    return thread.records


@pytest.mark.parametrize("seed", range(12))
def test_it_adds_up_through_compactions_rewinds_forks_and_subagents(world, seed):
    chance = random.Random(seed)
    main = wander(Thread(), chance, 40)
    world.write(AGENT, jsonl(*wander(Thread("s", agentId="scout"), chance, 10)))
    world.write(FORK, jsonl(*copied(*main[:30]), *wander(Thread("f", sessionId=OTHER, gitBranch="beds"), chance, 10)))
    world.write(SIDE_CALLS, jsonl(*side_call("side", tokens(900, 90), t=9)))
    only_in_progress = nested("p", assistant("lost", usage=tokens(5, 50, 500, 5000)))
    world.load(*main, only_in_progress, cost_snapshot(used(700, 70), model="claude-sonnet-4-5"))
    of_days = ["--since", "2026-03-21", "--until", "2026-03-22", "--timezone", "Asia/Tokyo"]
    for flags in [], of_days, ["--model", "opus"], ["--branch", "beds"]:
        rows, total = (
            world.json("profile", *flags),
            sum(row["total_cost_usd"] or 0 for row in world.json("usage", *flags)),
        )
        assert sum(row["cost_usd"] for row in rows) == approx(total, abs=1e-9)
        assert all(row["cost_usd"] > -1e-12 and row["tokens"] >= 0 for row in rows)
    for session, total in world.rows("SELECT session_id, total_cost_usd FROM session_usage"):
        assert sum(row["cost_usd"] for row in world.json("profile", session)) == approx(total, abs=1e-9)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("git diff --stat main", "git diff"),
        ('cd "/a b" && git -C /srv --no-pager log -3 | head', "git log"),
        ("TOKEN='a b' CI=1 timeout 60 npm run build:all -- -w", "npm run build:all"),
        ("# why\n(python3 -m pytest tests)", "python3 -m pytest"),
        ("cat notes", "cat"),
        ("git --version", "git"),
        ("./run.sh; ls", "./run.sh"),
        ("KEY=secret", None),
        ("", None),
        ("export PW='abc;secret x' A=b && psql", "psql"),
        ('export KEY="BEGIN\nsecret\nEND"\nssh shed', "ssh"),
        ("PW=abc\\ secret psql", "psql"),
        ('PW="$(echo "a secret b")" psql', "psql"),
        ("PW=$(echo $(id) secret) psql", None),
        ("PW=${A:-a secret b} psql", "psql"),
        ("PW='never secret closed", None),
    ],
)
def test_a_command_goes_by_its_first_words(command, words):
    assert first_words(command) == words


def test_a_file_of_a_project_on_windows_has_the_short_name():
    assert subject("Read C:/code/shop/till.py", {"C:\\code\\shop": "shop"}) == "Read shop/till.py"
