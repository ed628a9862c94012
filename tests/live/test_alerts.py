import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import tailer
from tailer import config, database
from tailer.config.alerts import Alert
from tailer.errors import TailerError
from tailer.live import alerts, delivery
from tailer.live.conditions import Notification, notifications
from tests.support.live import DOLLAR, PARENT_PID, at_work, client, ms_ago, readings
from tests.support.records import MAIN, OTHER, SESSION, START, assistant, jsonl, minutes_ago, refusal, tokens, use, user
from tests.support.world import PATIENCE, TAILER, until

DAY = 86_400
WAITING = 'when = "waiting"'
HOSTILE = "$(touch pwned) `id` <b>&\\n\x1b[2J\t"
PRELUDE = "import os, subprocess, sys, time; log = open(sys.argv[1], 'ab', 0); "
APPEND = "log.write(sys.stdin.buffer.read())"
SLEEP = "import time; time.sleep(600)"


class Alerts:
    """A config file whose commands append what they are told to a log."""

    def __init__(self, world):
        self.world, self.config, self.log = world, world.folder / "alerts.toml", world.folder / "told.jsonl"
        self.log.touch()

    def entry(self, keys, script=APPEND):
        return f"[[alerts]]\n{keys}\ncommand = {json.dumps([sys.executable, '-c', PRELUDE + script, str(self.log)])}\n"

    def configure(self, *keys):
        self.config.write_text("".join(map(self.entry, keys)))

    def told(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def once(self, status=0):
        return self.world.cli("alerts", "--once", "--config", self.config, status=status)

    def news(self):
        """Check once, and return the messages that this has told."""
        before = len(self.told())
        self.once()
        return [each["message"] for each in self.told()[before:]]


@pytest.fixture
def setup(world):
    return Alerts(world)


@pytest.mark.slow
def test_each_wait_is_told_once_after_its_delay(world, setup):
    at_work(world, SESSION, assistant("c", use("c", command="git push"), t=minutes_ago(0)))
    setup.configure(f"{WAITING}\nafter_seconds = 600")
    client(world, "waiting", seconds=5)
    assert setup.news() == []
    for seconds in 900, 800:
        client(world, "waiting", seconds=seconds, waitingFor="permission prompt", tmux="0:@0.%0")
        assert setup.news() == ["garden is waiting · permission prompt · Bash"]
        assert setup.told()[-1]["details"] == "Bash: git push · Sow 5e55 · tmux 0:@0.%0"
        assert setup.news() == []
    assert setup.told()[0].items() >= {"when": "waiting", "session_id": SESSION}.items()
    assert b"Sow" not in (world.folder / "store.db.alerts").read_bytes()


@pytest.mark.slow
def test_finished_needs_a_recent_turn_and_is_told_once_for_each_prompt(world, setup):
    at_work(world, minutes=2)
    setup.configure('when = "finished"')
    at_work(world, OTHER, minutes=60)
    client(world, "idle", OTHER, pid=PARENT_PID, seconds=0)
    for status, fields in ("busy", {}), ("idle", {"startedAt": ms_ago(70)}):
        client(world, status, **fields)
        assert setup.news() == []
    prompted_at, again = ms_ago(125), assistant("again", t=minutes_ago(-1))
    client(world, "idle", promptedAt=prompted_at)
    assert setup.news() == ["garden has finished"]
    assert setup.told()[-1]["details"] == "Sow 5e55 · reply: Sown."
    client(world, "idle", seconds=5, promptedAt=prompted_at)  # A menu was closed.
    assert setup.news() == []
    client(world, "idle", seconds=5, promptedAt=ms_ago(3))  # The status follows a moment after the prompt.
    assert setup.news() == []
    for last, count in (user("esc", "[Request interrupted by user]", t=minutes_ago(0)), 0), (again, 1):
        world.append(MAIN, jsonl(last))
        world.sync()
        assert len(setup.news()) == count


@pytest.mark.slow
def test_a_budget_for_a_session_looks_only_at_active_ones(world, setup):
    setup.configure('when = "cost"\nper = "session"\nusd = 0.5', 'when = "cost"\nper = "session"\nusd = 2')
    at_work(world, OTHER, minutes=60)
    assert setup.news() == []
    at_work(world)
    assert setup.news() == ["A session in garden has cost $1.00, and the budget is $0.50"]
    assert setup.news() == []


@pytest.mark.parametrize(("per", "usd", "days_to_the_next"), [("day", 1, 1), ("week", 2, 3), ("month", 3, 12)])
def test_a_budget_covers_the_present_period_and_each_period_is_new(world, per, usd, days_to_the_next):
    def applying(usd, days=0):
        with database.reading(world.db) as db:
            now = datetime.fromtimestamp(START.timestamp() + days * DAY, UTC)
            return [each.key for each in notifications(db, [Alert("cost", per=per, usd=usd)], now)]

    world.load(*(assistant(str(days), t=days * DAY, usage=DOLLAR) for days in (-20, -5, -4, 0)))  # Today is a Friday.
    assert (len(applying(usd)), applying(usd + 0.01), applying(0.5, days_to_the_next)) == (1, [], [])
    before = applying(0.5)
    world.load(assistant("next", t=days_to_the_next * DAY, usage=DOLLAR))
    assert applying(0.5) == before != applying(0.5, days_to_the_next) != []


@pytest.mark.slow
def test_a_limit_is_told_once_in_each_window(world, setup):
    setup.configure('when = "quota"\npercent = 80')
    now = minutes_ago(0)
    soon = now - now % 600 + 1200
    changes = [(now - 1, 99), (soon, 79), (soon, 80), (soon - 1, 95), (soon + 5 * 3600, 85)]
    news = []
    for t, (resets, used) in enumerate(changes, now - 9):
        readings(world, "five_hour", resets, (t, used))
        world.sync()
        news.append([message.partition(" · ")[0] for message in setup.news()])
    assert news == [[], [], ["The 5-hour limit is 80% used"], [], ["The 5-hour limit is 85% used"]]


@pytest.mark.slow
def test_a_failure_is_logged_and_tried_a_few_times(world, setup):
    at_work(world)
    client(world, "waiting")
    setup.config.write_text(setup.entry(WAITING, f"{APPEND}; sys.exit('no signal')"))
    logs = [setup.once(status).stderr for status in (1, 1, 1, 1, 1, 0, 0)]
    assert f"will be tried again: {sys.executable} exited with status 1: no signal" in logs[0] and "given up" in logs[4]
    assert len(setup.told()) == 1 + len(alerts.RETRY_SECONDS)


@pytest.mark.slow
async def test_a_command_that_hangs_is_killed_with_its_children(world, setup, monkeypatch):
    monkeypatch.setattr(delivery, "TIMEOUT_SECONDS", 5)
    at_work(world)
    client(world, "waiting")
    script = f"child = subprocess.Popen([sys.executable, '-c', '{SLEEP}']); log.write(b'%d' % child.pid); child.wait()"
    setup.config.write_text(setup.entry(WAITING, script))
    assert "did not end within 5 s" in setup.once(status=1).stderr
    (child,) = setup.told()
    await until(lambda: not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE)


@pytest.mark.posix("signals")
async def test_while_it_runs_a_hanging_or_failing_command_holds_up_no_other(world, setup, spawn):
    fails_once = f"os.path.exists(log.name + '.failed') or sys.exit(open(log.name + '.failed', 'w')); {APPEND}"
    setup.config.write_text(setup.entry(WAITING, SLEEP) + setup.entry(WAITING, fails_once))
    process = spawn("alerts", "--config", setup.config)
    await until(lambda: "no database at" in world.log.read_text())
    assert "is already running" in world.cli("alerts", "--config", setup.config, status=1).stderr
    at_work(world)
    client(world, "waiting")
    await until(lambda: "alert 2 (waiting · 5e551011) was sent" in world.log.read_text())
    assert "did not end" not in world.log.read_text()
    process.terminate()
    assert process.wait(PATIENCE) == 0 and f"{sys.executable} was stopped" in world.log.read_text()

    setup.config.write_text(setup.entry(WAITING, fails_once))
    spawn("alerts", "--config", setup.config)
    await until(lambda: "checking 1 alert\n" in world.log.read_text())
    setup.config.write_text(setup.entry(WAITING, fails_once) + setup.entry('when = "cost"\nper = "session"\nusd = 1'))
    await until(lambda: "alert 2 (cost · 5e551011) was sent" in world.log.read_text())
    assert [each["when"] for each in setup.told()] == ["waiting", "cost"]


@pytest.mark.slow
@pytest.mark.linux("/dev/full")
def test_a_full_temporary_folder_is_a_failed_try(world, setup, monkeypatch):
    at_work(world)
    client(world, "waiting")
    setup.configure(WAITING)
    with monkeypatch.context() as patch:
        patch.setattr(delivery, "TemporaryFile", lambda **options: open("/dev/full", "r+b", **options))  # noqa: SIM115
        assert "No space left on device" in setup.once(status=1).stderr
    assert len(setup.news()) == 1


async def test_it_goes_on_in_a_new_version(world, setup, spawn):
    installed = shutil.copytree(Path(tailer.__file__).parent, world.folder / "installed/tailer")
    at_work(world)
    setup.configure(WAITING)
    spawn("alerts", "--config", setup.config, cwd=installed.parent)
    await until(lambda: "No daemon is running" in world.log.read_text())
    numbers = installed / "store/format.py"
    numbers.write_text(numbers.read_text().replace("\nREVISION = ", "\nREVISION = 1 + "))
    subprocess.run([*TAILER, *world.arguments("sync")], cwd=installed.parent, check=True)
    await until(lambda: "tailer was upgraded" in world.log.read_text())
    client(world, "waiting")
    await until(setup.told)


@pytest.mark.slow
def test_a_damaged_history_is_logged_and_replaced(world, setup):
    at_work(world)
    client(world, "waiting")
    setup.configure(WAITING)
    (world.folder / "store.db.alerts").write_text('{"cut')
    assert "is damaged" in setup.once().stderr
    assert (len(setup.told()), setup.news()) == (1, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("platform", "program", "expected"),
    [
        ("linux", "notify-send", "$(touch pwned) `id` &lt;b&gt;&amp;\\\\n"),
        ("darwin", "osascript", "$(touch pwned) `id` <b>&\\n"),
    ],
)
@pytest.mark.posix("the notifier's mock is a shell script")
def test_a_transcripts_text_reaches_the_desktop_as_data(world, setup, monkeypatch, platform, program, expected):
    at_work(
        world, SESSION, assistant("c", use("c", HOSTILE, command="PASSWORD=x"), t=minutes_ago(0)), cwd="/srv/--help"
    )
    client(world, "waiting", seconds=0)
    setup.config.write_text(f"[[alerts]]\n{WAITING}")
    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setenv("PATH", str(world.folder))
    assert f"{program} cannot be run (No such file or directory); install it" in setup.once(status=1).stderr
    (notifier := world.folder / program).write_text('#!/bin/sh\nprintf "%s\\n" "$@" > "$0.arguments"')
    notifier.chmod(0o755)
    setup.once()
    *options, message = notifier.with_suffix(".arguments").read_text().splitlines()
    assert message == f"--help is waiting · {expected}"
    assert "--" in options and "pwned" not in "".join(options)


@pytest.mark.slow
def test_a_test_message_goes_through_each_alert(world, setup):
    setup.config.write_text(setup.entry(WAITING, "sys.exit(9)") + setup.entry('when = "quota"\npercent = 80'))
    result = world.cli("alerts", "--test", "--config", setup.config, status=1)
    assert result.stdout == f"Alert 1 (waiting): {sys.executable} exited with status 9\nAlert 2 (quota): sent\n"
    assert [each["when"] for each in setup.told()] == ["quota"]


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ("", "alerts.when is missing"),
        ('when = "wating"', "when must be one of waiting, finished, cost, quota, not 'wating'"),
        (f"{WAITING}\nafter = 3", "unknown key 'alerts.after'"),
        (f"{WAITING}\nafter_seconds = -1", "alerts.after_seconds is out of range"),
        (f"{WAITING}\nusd = 3", 'when = "waiting" takes no usd'),
        (f'{WAITING}\ncommand = "notify me"', "command must be a list of strings, such as"),
        (f"{WAITING}\ncommand = []", "command must be a list of strings"),
        (f'{WAITING}\ncommand = ["say", 1]', "command must be a list of strings"),
        ('when = "cost"', 'when = "cost" needs more, such as per = "day" and usd = 50'),
        ('when = "cost"\nper = "year"\nusd = 1', "per must be one of session, day, week, month"),
        ('when = "cost"\nper = "day"\nusd = 0', "usd must be above 0"),
        ('when = "cost"\nper = "day"\nusd = nan', "alerts.usd is out of range"),
        ('when = "quota"\npercent = 800', "percent must be above 0, and at most 100"),
    ],
)
def test_a_wrong_entry_is_one_clear_error(setup, keys, reason):
    setup.config.write_text(f"[[alerts]]\n{WAITING}\n[[alerts]]\n{keys}")
    with pytest.raises(TailerError) as error:
        config.load(str(setup.config))
    assert str(error.value).startswith(f"{setup.config}: alert 2: {reason}")


def test_no_alerts_or_single_brackets_say_what_to_write(world, setup):
    assert "or add a line [[alerts]]" in world.cli("alerts", status=1).stderr
    setup.config.write_text(f"[alerts]\n{WAITING}")
    assert "two brackets" in world.cli("alerts", "--config", setup.config, status=1).stderr


def test_each_failed_try_is_followed_by_its_pause(world, monkeypatch):
    clock, tried_at = [0], []

    def failing(notification):
        tried_at.append(clock[0])
        return SimpleNamespace(notification=notification, failure="no signal", is_over=lambda: True)

    monkeypatch.setattr(alerts, "Delivery", failing)
    monkeypatch.setattr(alerts, "time", SimpleNamespace(time=lambda: clock[0]))
    pending = [Notification(Alert("waiting"), subject=(), message="garden is waiting")]
    with alerts._sending(world.db) as sender:
        for clock[0] in range(1000):
            pending = sender.start_due(pending, clock[0])
            sender.collect()
    assert (tried_at, pending) == ([0, 2, 12, 72, 372], [])


def test_an_alert_keeps_the_key_that_the_third_release_stored():
    alert = Alert("cost", per="day", usd=50, command=("tell",), number=3)
    assert Notification(alert, ("2026-03-20",), "over").key == "2de23bf733f185590b84"


@pytest.mark.slow
def test_a_budget_that_cannot_be_judged_says_so_once_and_is_still_told(world, setup):
    setup.configure('when = "cost"\nper = "session"\nusd = 1')
    at_work(world, SESSION, assistant("n", model="claude-next", t=minutes_ago(1)), usage=tokens(10))
    (message,) = setup.news()
    assert "has 1 unpriced request, so the budget of $1.00 cannot be checked" in message
    world.load(assistant("m", model="claude-next", t=minutes_ago(1)))
    assert setup.news() == []
    world.load(assistant("d", usage=DOLLAR, t=minutes_ago(1)))
    assert setup.news() == ["A session in garden has cost $1.00+, and the budget is $1.00"]


@pytest.mark.slow
def test_a_limit_that_was_lifted_is_told_again_when_it_fills(world, setup):
    setup.configure('when = "quota"\npercent = 57')
    now, told = minutes_ago(0), []
    for step, percentage in enumerate([0.57 * 100, 56.5, 101, 90, 10, 60]):
        readings(world, "five_hour", now + 3600, (now - 60 + step, percentage))
        world.sync()
        told.append(len(setup.news()))
    assert told == [1, 0, 0, 0, 0, 1]


@pytest.mark.slow
@pytest.mark.parametrize(("error", "cause"), [("rate_limit", "a limit"), ("server_error", "an error")])
def test_a_turn_that_was_stopped_has_not_finished(world, setup, error, cause):
    setup.configure('when = "finished"')
    at_work(world, SESSION, refusal("e", minutes_ago(-60), t=minutes_ago(1)) | {"error": error}, minutes=2)
    client(world, "idle")
    assert setup.news() == [f"garden was stopped by {cause}"]


@pytest.mark.slow
def test_without_a_status_line_an_answer_lifts_a_refusal(world, setup):
    setup.configure('when = "quota"\npercent = 80')
    now, told = minutes_ago(0), []
    first, again, later = (refusal(f"e{minutes}", now + 3600, t=now - 60 * minutes) for minutes in (30, 29, 1))
    for line in first, again, assistant("a", t=now - 600), later:
        world.load(line)
        told.append((len(setup.news()), len(world.json("now")["quota"])))
    assert told == [(1, 1), (0, 1), (0, 0), (1, 1)]


@pytest.mark.slow
def test_a_budget_for_a_project_counts_only_that_and_says_if_it_names_none(world, setup):
    budgets = [("month", "acme/cli"), ("month", "birch/cli"), ("session", "/w/birch"), ("day", "cli")]
    setup.configure(*(f'when = "cost"\nper = "{per}"\nusd = 0.5\nproject = "{name}"' for per, name in budgets))
    at_work(world, cwd="/w/acme/cli/.worktrees/tax", minutes=0)
    at_work(world, OTHER, cwd="/w/birch/cli", usage=tokens(1), minutes=0)
    assert sorted(setup.news()) == [
        "The budget for cli cannot be checked, because that is not one project: see `tailer usage --project`",
        "This month in cli has cost $1.00, and the budget is $0.50",
    ]
    at_work(world, "third", cwd="/w/birch/cli", minutes=0)
    assert len(setup.news()) == 2
