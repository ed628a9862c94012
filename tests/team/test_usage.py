import re

import pytest

from tailer.reports.usage.totals import GROUPINGS
from tailer.team import usage
from tests.support import garden, workday
from tests.support.records import FORK, OTHER, assistant, cost_snapshot, tokens, used
from tests.support.world import REPOSITORY, cli

TRAVELLING = [name for name in GROUPINGS if name in usage.GROUPINGS]
PAGE = (REPOSITORY / "docs/team.md").read_text(encoding="utf-8")


@pytest.fixture
def pushed(desk):
    garden.plant(desk)
    workday.grow(desk)
    around_a_change_of_clocks = ["2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z", "2026-10-25T23:30:00Z", None]
    records = [
        assistant(f"late{number}", timestamp=time, sessionId=OTHER, model="unpriced", usage=tokens(1, number))
        for number, time in enumerate(around_a_change_of_clocks)
    ]
    desk.load(*records, cost_snapshot(used(15, 9), sessionId=OTHER), name=FORK)
    desk.push()
    return desk


def comparable(rows):
    def cell(name, value):
        if name == "project" and value:
            return value.rpartition("/")[2]
        return round(value, 9) if type(value) is float else value

    return [{name: cell(name, value) for name, value in row.items() if name != "title"} for row in rows]


@pytest.mark.parametrize(
    "filters",
    [
        [],
        ["--since", "2026-03-21", "--until", "2026-03-22"],
        ["--timezone", "Europe/Oslo", "--since", "2026-03-21"],
        ["--timezone", "Asia/Kolkata", "--until", "2026-03-21"],
        ["--timezone", "America/Los_Angeles", "--project", "garden"],
    ],
    ids=" ".join,
)
def test_each_grouping_that_is_pushed_gives_the_local_report(store, pushed, filters):
    for by in *([name] for name in TRAVELLING), ["month", "model"], ["project", "day"]:
        arguments = [*(f"--by={name}" for name in by), *filters]
        assert comparable(store.json(*arguments)) == comparable(pushed.json("usage", *arguments)) != [], by


def test_days_are_utcs_wherever_the_reader_and_the_server_are(store, pushed, monkeypatch):
    expected = comparable(pushed.json("usage", "--since", "2026-03-21"))
    monkeypatch.setenv("PGTZ", "Pacific/Auckland")
    monkeypatch.setenv("PGDATESTYLE", "SQL, DMY")
    assert comparable(store.json("--since", "2026-03-21")) == expected
    assert store.json("--by", "developer")[0]["last_push"].endswith("Z")


def test_by_developer_says_when_each_last_pushed(store, pushed):
    store.rows("UPDATE team.developers SET last_push = now() - interval '8 days' WHERE developer = 'ada'")
    _, _, ada, bob, *_ = store.usage("--by", "developer").stdout.splitlines()
    assert re.match(r"ada +8d.* ago +\d", ada) and re.match("bob +never +0 ", bob)
    quiet = store.json("--by", "developer", "--since", "2030-01")
    assert [(row["developer"], row["requests"], bool(row["last_push"])) for row in quiet] == [
        ("ada", 0, True),
        ("bob", 0, False),
    ]
    assert store.usage("--by", "developer", "--csv").stdout.count(",last_push,total_cost_usd,") == 1


def test_a_member_is_told_that_it_sees_only_itself(store, pushed):
    result = store.usage("--by", "developer", login="bob")
    assert "ada" not in result.stdout and "your own rows" in result.stderr
    assert store.usage().stderr == store.usage(login="admin").stderr == ""


def test_what_cannot_be_asked(store, pushed):
    assert {"day", "effort"} <= set(TRAVELLING) and "window" not in TRAVELLING
    for name in set(GROUPINGS) - set(TRAVELLING):
        assert f"cannot group by {name}: the team database has hour, " in store.usage("--by", name, status=1).stderr
    assert "the nearest: garden" in store.usage("--project", "gardn", status=1).stderr
    assert store.usage("--project", "gardn", "--json", status=1).stdout == ""
    assert "need --team" in cli("usage", "--by", "developer", status=2).stderr


def test_the_manuals_queries_run_as_a_reader(store, desk):
    desk.load(assistant("a", timestamp=store.value("SELECT now()").isoformat(), usage=tokens(10**6, 0, 0, 10**6)))
    desk.push()
    by_day, by_project, silent = re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL)[:3]
    assert [row[1:] for row in store.rows(by_day, login="lead")] == [("ada", 5.5)]
    assert store.rows(by_project, login="lead") == [("garden", "claude-opus-4-7", 5.5, 0)]
    assert store.rows(silent, login="lead") == [("bob", None)]
