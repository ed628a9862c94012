"""Test `usage --compare`."""

from datetime import date

import pytest

from tailer.display.comparison import days
from tailer.reports.usage.comparison import periods_for
from tests.support.records import assistant, tokens

MARCH = ["--since", "2026-03", "--until", "2026-03"]


@pytest.mark.parametrize(
    ("since", "until", "today", "current", "previous"),
    [
        (None, None, "2027-01-10", "2027-01-01 to 2027-01-10", "2026-12-01 to 2026-12-10"),
        (None, None, "2026-03-30", "2026-03-01 to 2026-03-30", "2026-02-01 to 2026-02-28"),
        (None, None, "2026-04-30", "2026-04-01 to 2026-04-30", "2026-03-01 to 2026-03-31"),
        ("2024-03", "2024-03", "2027-01-01", "2024-03-01 to 2024-03-31", "2024-02-01 to 2024-02-29"),
        ("2026-01-01", "2026-03-31", "2027-01-01", "2026-01-01 to 2026-03-31", "2025-10-01 to 2025-12-31"),
        ("2027-01-01", None, "2027-01-10", "2027-01-01 to 2027-01-10", "2026-12-01 to 2026-12-10"),
        ("today", None, "2027-01-01", "2027-01-01", "2026-12-31"),
        ("6d", None, "2027-01-07", "2027-01-01 to 2027-01-07", "2026-12-25 to 2026-12-31"),
        ("2026-03-10", "2026-03-12", "2027-01-01", "2026-03-10 to 2026-03-12", "2026-03-07 to 2026-03-09"),
    ],
)
def test_the_period_before(since, until, today, current, previous):
    assert list(map(days, periods_for(since, until, date.fromisoformat(today)))) == [current, previous]


def spend(world):
    requests = [
        ("2026-01-31T23:30", "claude-opus-4-7", 8_000_000),
        ("2026-02-01T00:00", "claude-opus-4-7", 2_000_000),
        ("2026-02-28T23:30", "claude-sonnet-4-6", 100_000),
        ("2026-03-01T00:00", "claude-opus-4-7", 1_000_000),
        ("2026-03-31T23:59", "claude-haiku-4-5", 2_000_000),
        ("2026-03-05T12:00", "claude-next", 1),
    ]
    world.load(
        *(assistant(time, timestamp=f"{time}:00Z", model=model, usage=tokens(count)) for time, model, count in requests)
    )


def test_the_largest_change_comes_first_and_an_unknown_cost_has_none(world):
    spend(world)
    lines = world.cli("usage", "--compare", "--by", "model", "--timezone", "UTC", *MARCH).stdout.splitlines()
    assert lines[0] == "2026-03-01 to 2026-03-31, compared with 2026-02-01 to 2026-02-28"
    assert [line.split() for line in lines[4:-1] if "─" not in line] == [
        ["opus-4-7", "$10.00", "$5.00", "-$5.00", "-50%"],
        ["haiku-4-5", "$0.00", "$2.00", "+$2.00", "new"],
        ["sonnet-4-6", "$0.30", "$0.00", "-$0.30", "-100%"],
        ["next", "$0.00", "?", "?", "new"],
        ["Total", "$10.30", "$7.00+", "-$3.30?", "-32%?"],
    ]


def test_json_and_csv_name_both_periods_in_the_chosen_zone(world):
    spend(world)
    flags = ["--compare", "--timezone", "Europe/Oslo", *MARCH]
    (row,) = world.json("usage", *flags)
    assert (row["previous_cost_usd"], row["cost_usd"], row["change_usd"]) == pytest.approx((50, 5.3, -44.7))
    assert (row["previous_since"], row["until"]) == ("2026-02-01", "2026-03-31")
    assert sorted(world.cli("usage", *flags, "--csv").stdout.splitlines()[0].split(",")) == sorted(row)


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--by", "day"], 2, "--by of time"),
        (["--team"], 2, "--team"),
        (["--until", "2026-03"], 1, "needs a first date"),
        (["--since", "2999-01"], 1, "after it ends"),
        (["--since", "1900-01-01", "--until", "9999-01"], 1, "too long or too early"),
        (["--since", "0026-01-01"], 2, "is before 1900"),
    ],
)
def test_what_cannot_be_compared_says_why(world, flags, status, words):
    world.sync()
    assert words in world.cli("usage", "--compare", *flags, status=status).stderr
