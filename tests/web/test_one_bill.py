"""A period with unlogged and unpriced usage has the same cost wherever it is shown."""

import json
import re
from datetime import UTC, datetime

import pytest

from tailer import database
from tailer.cli import statusline
from tailer.config import Arguments
from tailer.config.alerts import Alert
from tailer.live.conditions import notifications
from tailer.mcp.access import Access
from tailer.mcp.figures import Figures
from tailer.mcp.history import History
from tailer.mcp.store import Store
from tests.support.live import DOLLAR
from tests.support.records import SESSION, assistant, cost_snapshot, minutes_ago, used, user
from tests.web.test_pages import figure, table

BILL = "$3.00+"


@pytest.fixture(params=["a request", "unlogged usage"])
def spent(request, world):
    """$1 of requests, $2 of unlogged usage, and something that has no price."""
    t = minutes_ago(0)
    snapshot = cost_snapshot(used(600_000), started=t - 1)
    unpriced = [assistant("b", model="claude-next", t=t)] if request.param == "a request" else []
    if not unpriced:
        snapshot["modelUsage"]["claude-next"] = used(1000)
    world.load(user("u", t=t), assistant("a", usage=DOLLAR, t=t), *unpriced, snapshot)


def test_every_place_shows_the_same_cost(world, spent, page, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    shown = {
        "usage": world.cli("usage").stdout.split("Total")[1],
        "usage --by chain": world.cli("usage", "--by", "chain").stdout.split("Total")[1],
        "usage --compare": world.cli("usage", "--compare").stdout.split("Total")[1].split("$0.00")[1],
        "sessions": world.cli("sessions").stdout,
        "sessions --since": world.cli("sessions", "--since", "today").stdout,
        "show": world.cli("show", SESSION).stdout,
        "export": world.cli("export", SESSION, "--unmasked").stdout,
    }
    now = world.cli("now").stdout
    shown |= {"now: window": now, "now: today": now.split("Today")[1], "now: session": now.split("●")[1]}
    line = statusline._status_line({"session_id": SESSION}, None, str(world.db))
    shown |= {f"status line: {part}": part for part in line.split(" · ") if "$" in part}

    with database.reading(world.db) as db:
        for per in "session", "day", "month":
            (told,) = notifications(db, [Alert(number=1, when="cost", per=per, usd=2.5)], datetime.now(UTC))
            shown[f"alert per {per}"] = told.message

    monkeypatch.setattr("tailer.mcp.store.from_thread.check_cancelled", lambda: None)
    store = Store(world.settings(), Access(Arguments(db=str(world.db)), None))
    history, figures = History(store), Figures(store)
    shown["mcp: usage"] = json.loads(figures.usage())["total"]["cost"]
    shown["mcp: sessions"] = json.loads(history.sessions(since="today"))["sessions"][0]["filtered_cost"]
    shown["mcp: read_session"] = json.loads(history.read_session(SESSION))["session"]["cost"]
    shown["mcp: now"] = json.loads(figures.now())["today"]["cost"]
    shown["mcp: profile"] = json.loads(figures.profile())["cost"]

    page.goto(".")
    shown["page: tile"] = figure(page, "Cost")
    for part in "#window", "#active", "#months", "#most-expensive-project", "#most-expensive-session":
        shown[f"page: {part}"] = page.locator(part).inner_text()
    page.goto("sessions?since=today")
    shown["page: list"], shown["page: whole"] = table(page, "#sessions")[0][-2:]
    page.goto(f"session/{SESSION}")
    shown["page: session"] = figure(page, "Cost")

    first_costs = {place: re.search(r"\$[\d.]+\+?", text)[0] for place, text in shown.items()}
    assert first_costs == dict.fromkeys(shown, BILL)
    assert "+$3.00?" in shown["usage --compare"]
    for view in "daily_usage", "session_usage", "usage_sums":
        query = f"SELECT sum(total_cost_usd), sum(unpriced_requests + unpriced_unlogged_tokens) > 0 FROM {view}"
        assert world.rows(query) == [(3, 1)]


def test_the_status_line_shows_no_less_than_the_client(world, spent):
    told = {"session_id": SESSION, "cost": {"total_cost_usd": 4}}
    assert "$4.00 session" in statusline._status_line(told, None, str(world.db))
