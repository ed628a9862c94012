import asyncio
import json
import os
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from tailer import database
from tailer.cli import statusline
from tailer.ingest import daemon, rescan_timer
from tailer.reports.live.now import overview
from tailer.sources.layout import Root
from tests.support.live import DOLLAR, NO_SUCH_PID, PARENT_PID, at_work, client, readings
from tests.support.records import FOLDER, MAIN, OTHER, SESSION, START, assistant, at, jsonl, minutes_ago, refusal, route
from tests.support.world import is_private, until

MINUTE, HOUR = 60, 3600
LOADED_AT = int(time.time())


@pytest.fixture
def draw(world, monkeypatch):
    """Return a function that draws the status line for an input."""
    monkeypatch.setenv("COLUMNS", "200")
    return lambda **told: statusline._status_line(json.loads(json.dumps(told)), None, str(world.db))


def told(percentage, resets_in=4 * HOUR, name="five_hour"):
    return {"rate_limits": {name: {"used_percentage": percentage, "resets_at": LOADED_AT + resets_in}}}


def asked(seconds_ago):
    return {"prompt_cache": {"ttl": "1h", "expires_at": time.time() - seconds_ago + HOUR}}


def kept(world):
    return [json.loads(line)["used_percentage"] for line in world.quota_file.read_text().splitlines()]


def seen_at(world, seconds):
    world.sync()
    with database.reading(world.db) as db:
        return overview(db, START + timedelta(seconds=seconds))


def test_each_change_is_kept_and_outlives_the_file(world, draw):
    for percentage in 41, 41, 43.5:
        draw(**told(percentage))
    assert not world.db.exists() and is_private(world.quota_file)
    world.sync(exclude=("*",))
    os.unlink(world.quota_file)
    world.sync()
    for percentage in 43.5, 44:
        draw(**told(percentage))
    world.sync()
    world.rebuild()
    assert sorted(world.column("SELECT used_percentage FROM quota_readings")) == [41, 43.5, 44]
    status = world.json("status")
    assert [status[key] for key in ("sessions", "nodes", "files", "problems", "unknown_files")] == [0, 0, 0, 0, []]
    world.cli("verify")


@pytest.mark.parametrize("value", [-1, 1001, 1_798_555_569, "9", True, None, float("nan"), float("inf"), [], 10**400])
def test_what_cannot_be_a_percentage_is_dropped(world, draw, value):
    assert "5h" not in draw(**told(value))
    assert not os.path.exists(world.quota_file)


def test_a_limit_can_be_exceeded_and_a_past_window_is_dropped(world, draw):
    for limit in told(120, name="spend_limit"), told(50, resets_in=-1), told(60, name="\x1b[2J"):
        draw(**limit)
    assert kept(world) == [120]


@pytest.mark.parametrize("in_one_millisecond", [False, True])
def test_an_idle_session_does_not_repeat_its_old_value(world, draw, monkeypatch, in_one_millisecond):
    if in_one_millisecond:
        start = datetime.now(UTC)
        monkeypatch.setattr(statusline, "datetime", SimpleNamespace(now=lambda zone: start))
    for limit in told(41), told(43), told(41), told(43), told(20) | asked(600), told(44) | asked(600):
        draw(**limit)
    assert kept(world) == [41, 43, 44]
    draw(**told(41) | asked(-1))  # A real drop comes with a new response.
    assert kept(world) == [41, 43, 44, 41]
    world.sync()
    assert world.column("SELECT used_percentage FROM quota_readings ORDER BY timestamp") == [41, 43, 44, 41]


def test_a_reading_is_as_old_as_the_last_request_that_gave_it(world, draw):
    def latest():
        world.sync()
        return [(limit["used_percentage"], limit["is_old"]) for limit in world.json("now")["quota"]]

    draw(**told(71) | asked(HOUR))
    assert latest() == [(71, True)]
    for seconds_ago in 60, 30:
        draw(**told(71) | asked(seconds_ago))
    assert (latest(), kept(world)) == ([(71, False)], [71, 71])
    os.unlink(world.quota_file)
    draw(**told(3) | asked(2 * HOUR))
    assert latest() == [(71, False)]
    assert world.column("SELECT used_percentage FROM quota_readings ORDER BY timestamp") == [3, 71]


@pytest.mark.parametrize("folder", ["", FOLDER])
def test_the_database_may_be_inside_a_root(world, draw, folder):
    world.db = world.root / folder / "store.db"
    draw(**told(41))
    at_work(world)
    assert world.rows("SELECT (SELECT count(*) FROM quota_readings), count(*) FROM files") == [(1, 1)]


def test_only_the_databases_own_file_is_quota_and_forget_leaves_it(world, draw):
    draw(**told(41))
    line = world.quota_file.read_bytes().replace(b"five_hour", b"not_ours")
    for name in "laptop.db.quota.jsonl", f"{FOLDER}/{SESSION}/tool-results/api.quota.jsonl":
        world.write(name, line)
    at_work(world, minutes=99_999)
    for _ in range(2):
        world.cli("forget", "--older-than", 30, "--yes")
    assert world.column("SELECT name FROM quota_readings") == ["five_hour"]
    assert world.json("search", "--archive", "not_ours") == []


@pytest.mark.parametrize("offset", [-1, 0, 1, 180])
def test_a_reset_beside_a_ten_minute_mark_keeps_its_requests_together(world, offset):
    times = [-72 * HOUR, 200, HOUR, 5 * HOUR - 60]
    world.load(*(assistant(str(t), t=t, usage=DOLLAR) for t in times))
    readings(world, "five_hour", 5 * HOUR + offset, (HOUR, 10))
    window = seen_at(world, 5 * HOUR - 30)["window"]
    assert (window["ends_at"], window["cost_usd"]) == (at(5 * HOUR + offset), 3)
    assert [(row["window"][8:16], row["cost_usd"]) for row in world.json("usage", "--by", "window")] == [
        ("17T09:00", 1),
        ("20T09:00", 3),
    ]


def test_a_torn_line_loses_no_other(world, draw):
    world.quota_file.write_bytes(b'\xef\xbb\xbf\r\n[]\n{"name": 7}\n{"timestamp": "20')
    draw(**told(41))
    world.sync()
    assert world.column("SELECT used_percentage FROM quota_readings") == [41]


def test_a_long_file_is_read_in_many_batches(world, small_batches):
    readings(world, "five_hour", 5 * HOUR, *((n, n / 10) for n in range(1000)))
    world.sync()
    world.rebuild()
    assert world.rows("SELECT count(*), max(used_percentage) FROM quota_readings") == [(1000, 99.9)]


async def test_the_daemon_reads_a_change_without_a_rescan(world, draw, monkeypatch):
    monkeypatch.setattr(rescan_timer, "SHORTEST_PAUSE", 600)
    at_work(world)
    stop = asyncio.Event()
    following = asyncio.create_task(daemon.follow(world.settings(), stop))
    for count in 1, 2:
        draw(**told(count))
        await until(lambda count=count: world.value("SELECT count(*) FROM quota_readings") == count)
    stop.set()
    await following


def test_the_cost_of_a_percent_and_when_the_limit_runs_out(world):
    outside = [assistant("before", t=-5, usage=DOLLAR), assistant("other", t=90, usage=DOLLAR, model="glm-4.6")]
    world.load(*outside, *(assistant(str(n), t=n * 20 * MINUTE, usage=DOLLAR) for n in range(1, 7)))
    readings(world, "five_hour", 5 * HOUR, (0, 10), (HOUR, 20), (2 * HOUR, 60))
    assert seen_at(world, 2 * HOUR)["quota"] == [
        {"name": "five_hour", "used_percentage": 60, "resets_at": at(5 * HOUR), "read_at": at(2 * HOUR)}
        | {"account": None, "is_old": False, "usd_per_percent": pytest.approx(6 / 50)}
        | {"percent_per_hour": pytest.approx(40), "runs_out_at": at(3 * HOUR)}
    ]
    (old,) = seen_at(world, 2 * HOUR + 31 * MINUTE)["quota"]
    assert (old["is_old"], old["percent_per_hour"], old["runs_out_at"]) == (True, None, None)
    assert seen_at(world, 5 * HOUR)["quota"] == []


@pytest.mark.parametrize(
    ("changes", "has_cost", "has_rate"),
    [
        ([(HOUR, 50)], False, False),
        ([(0, 49), (HOUR, 50)], False, False),
        ([(HOUR - 5 * MINUTE, 10), (HOUR, 50)], True, False),
        ([(0, 40), (MINUTE, 80), (HOUR, 5)], False, False),  # The plan was changed.
        ([(0, 1), (HOUR, 5)], True, True),
    ],
)
def test_too_few_readings_give_no_estimate_and_a_slow_rate_lasts(world, changes, has_cost, has_rate):
    world.load(assistant("a", t=HOUR - 1, usage=DOLLAR))
    readings(world, "five_hour", -MINUTE, (-HOUR, 0))  # The window before.
    readings(world, "five_hour", 5 * HOUR, *changes)
    (limit,) = seen_at(world, HOUR)["quota"]
    estimates = [limit[key] is not None for key in ("usd_per_percent", "percent_per_hour", "runs_out_at")]
    assert estimates == [has_cost, has_rate, False]


def test_now_words_each_limit(world):
    at_work(world, minutes=5)
    now = minutes_ago(0)
    readings(world, "five_hour", now + 4 * HOUR, (now - 20 * MINUTE, 30), (now, 50))
    readings(world, "seven_day", now + 72 * HOUR, (now - 3 * HOUR - 30, 12))
    world.sync()
    lines = world.cli("now", env={"COLUMNS": "120"}).stdout.splitlines()[2:5]
    assert lines[0].startswith("Limit   5-hour: 50% used · resets ")
    assert lines[1].startswith("        1% has cost $0.05 · runs out ")
    assert lines[2].startswith("Limit   7-day: 12% used (old, from 3h 00m ago) · resets on ")


def test_a_real_reset_sets_the_window_everywhere(world):
    world.load(*(assistant(str(hours), t=hours * HOUR, usage=DOLLAR) for hours in (-4, 0, 2, 4)))
    readings(world, "five_hour", 3 * HOUR + 600, (0, 10))
    readings(world, "five_hour", 3 * HOUR + 601, (1, 11))
    window = seen_at(world, 2 * HOUR)["window"]
    assert [window[key] for key in ("started_at", "ends_at", "cost_usd")] == [at(600 - 2 * HOUR), at(3 * HOUR + 600), 2]
    assert seen_at(world, 3 * HOUR + 900)["window"] is None
    assert seen_at(world, 4 * HOUR)["window"]["started_at"] == at(4 * HOUR)
    by_window = [(row["window"][11:16], row["cost_usd"]) for row in world.json("usage", "--by", "window")]
    assert by_window == [("05:00", 1), ("07:10", 2), ("13:00", 1)]


@pytest.mark.parametrize(
    ("cache", "expected"),
    [
        ({"ttl": "5m", "expires_in": 270}, "cache cold in 4m, $1.25 to refill"),
        ({"ttl": "1h", "expires_in": 3030}, "cache cold in 50m, $2.00 to refill"),
        ({"expires_in": -1}, "cache cold, $1.25 to refill"),
        ({"warm": False}, "cache cold, $1.25 to refill"),
        ({"expires_in": 270, "recache_tokens_if_cold": None}, "cache cold in 4m"),
    ],
)
def test_the_status_line_says_when_the_cache_goes_cold(world, draw, cache, expected):
    at_work(world)
    expiry = {"expires_at": time.time() + cache["expires_in"]} if "expires_in" in cache else {}
    line = draw(session_id=SESSION, prompt_cache={"warm": True, "recache_tokens_if_cold": 200_000} | expiry | cache)
    assert line.endswith(f" · {expected}")
    assert "cache" not in draw(session_id=SESSION, prompt_cache={"warm": False, "expires_at": None})


def test_the_status_line_says_when_another_session_waits(world, draw):
    at_work(world)
    at_work(world, OTHER, cwd="/srv/shop")
    client(world, "waiting")
    client(world, "waiting", OTHER, pid=NO_SUCH_PID)
    assert "waiting" not in draw(session_id=SESSION)
    client(world, "waiting", OTHER, pid=PARENT_PID)
    assert draw(session_id=SESSION).startswith("shop is waiting · ")
    assert draw(session_id="third").startswith("2 other sessions are waiting · ")


def test_each_account_has_its_own_limit_and_cost(world, draw, monkeypatch):
    at_work(world)
    for name, percentage in ("home", 92), ("work", 4), ("home", 92):
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(world.folder / name))
        draw(**told(percentage))
    world.sync()
    limits = [(os.path.basename(each["account"]), each["used_percentage"]) for each in world.json("now")["quota"]]
    assert limits == [("home", 92), ("work", 4)] and kept(world) == [92, 4]
    monkeypatch.setenv("COLUMNS", "400")
    assert "work: 4% used" in world.cli("now").stdout


def test_a_reading_with_no_account_gives_way_to_a_later_one(world, draw):
    readings(world, "five_hour", minutes_ago(-60), (minutes_ago(5), 50))
    draw(**told(0.57 * 100))
    world.sync()
    assert [each["used_percentage"] for each in world.json("now")["quota"]] == [57]


def test_a_refusal_tells_the_real_reset(world):
    world.load(assistant("a", usage=DOLLAR), refusal("e", resets=HOUR, t=MINUTE))
    report = seen_at(world, 2 * MINUTE)
    assert [(each["used_percentage"], each["resets_at"]) for each in report["quota"]] == [(100, at(HOUR))]
    assert report["window"]["ends_at"] == at(HOUR)


def test_what_a_key_pays_for_is_in_no_window(world, draw):
    at_work(world, SESSION, route("login"))
    assert "5h $1.00" in draw(session_id=SESSION)
    world.load(route("key"))
    assert "5h" not in draw(session_id=SESSION)


def test_a_refusal_in_a_mirror_or_a_shared_folder_makes_no_second_account(world):
    roots = tuple(Root(world.folder / name / "projects") for name in ("home", "mirror"))
    for root in roots:
        (file := root.path / MAIN).parent.mkdir(parents=True)
        file.write_bytes(jsonl(refusal("e", resets=HOUR)))
    world.sync(roots=roots)
    assert len(seen_at(world, MINUTE)["quota"]) == 1
    reading = {"timestamp": at(1), "name": "five_hour", "used_percentage": 100, "resets_at": at(HOUR)}
    world.quota_file.write_bytes(jsonl(reading | {"account": "/work"}))
    assert [each["account"] for each in seen_at(world, MINUTE)["quota"]] == ["/work"]
    assert world.column("SELECT account FROM quota_readings") == ["/work"]


def test_the_window_of_one_account_leaves_out_the_other(world):
    roots = tuple(Root(world.folder / name / "projects") for name in ("home", "work"))
    for root, session, hours in zip(roots, (SESSION, OTHER), (1, 4), strict=True):
        (file := root.path / FOLDER / f"{session}.jsonl").parent.mkdir(parents=True)
        spent = assistant(session, usage=DOLLAR, sessionId=session)
        file.write_bytes(jsonl(spent, refusal(f"e{hours}", resets=hours * HOUR, t=MINUTE, sessionId=session)))
    world.sync(roots=roots)
    report = seen_at(world, 2 * MINUTE)
    assert (report["window"]["account"], report["window"]["total_cost_usd"]) == (str(world.folder / "work"), 1)
    assert report["today"]["total_cost_usd"] == 2


@pytest.mark.parametrize(("label", "account", "cost"), [(None, "home", 1), ("laptop", None, 2)])
def test_a_second_folder_with_no_reading_is_another_account_unless_it_is_a_mirror(world, label, account, cost):
    home, second = Root(world.folder / "home/projects"), Root(world.folder / "second/projects", label)
    for root, session in (home, SESSION), (second, OTHER):
        (file := root.path / FOLDER / f"{session}.jsonl").parent.mkdir(parents=True)
        file.write_bytes(jsonl(assistant(session, t=MINUTE, usage=DOLLAR, sessionId=session)))
    limit = {"name": "five_hour", "resets_at": at(4 * HOUR), "account": str(home.path.parent)}
    world.quota_file.write_bytes(jsonl(*(limit | {"timestamp": at(t), "used_percentage": t} for t in (0, 100))))
    world.sync(roots=(home, second))
    report = seen_at(world, 2 * MINUTE)
    assert report["window"]["account"] == (account and str(world.folder / account))
    assert (report["window"]["total_cost_usd"], report["quota"][0]["usd_per_percent"]) == (cost, cost / 100)


def test_a_known_window_leaves_out_what_a_key_paid_for(world):
    world.load(route("login"), assistant("a", usage=DOLLAR), refusal("e", resets=HOUR, t=MINUTE))
    world.load(route("key"), assistant("b", t=5 * MINUTE, usage=DOLLAR))
    report = seen_at(world, 10 * MINUTE)
    assert (report["window"]["total_cost_usd"], report["today"]["total_cost_usd"]) == (1, 2)
