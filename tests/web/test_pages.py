"""Test the overview, the lists and the tools in Chromium. Their figures are compared with the views of single rows."""

import re
from datetime import UTC, datetime, timedelta
from itertools import chain

import pytest
from playwright.sync_api import expect

from tailer.display import formatting
from tailer.web.request import ON_A_PAGE
from tests.support import garden, live, workday
from tests.support.records import (
    CWD,
    MAIN,
    SESSION,
    assistant,
    cost_snapshot,
    jsonl,
    minutes_ago,
    record,
    tokens,
    tool,
    use,
    used,
    user,
)

SHED = "/home/ada/shed"


def dollars(cost):
    return f"${cost:,.2f}"


def failure(uuid, t, message="Request timed out"):
    return assistant(uuid, message, t=t, usage=tokens(), model="<synthetic>", isApiErrorMessage=True, error="unknown")


def figure(page, name):
    return page.get_by_role("group", name=name, exact=True).locator(".figure").inner_text()


def table(page, selector):
    return [row.locator("td").all_inner_texts() for row in page.locator(f"{selector} tr:has(td)").all()]


def hovers(page, selector):
    return [column.get_attribute("aria-label") for column in page.locator(f"{selector} .columns > a[href]").all()]


@pytest.mark.parametrize(
    ("filters", "where"),
    [
        ("", "1"),
        ("?project=shed", f"project = '{SHED}'"),
        ("?since=2026-03&until=2026-03-22", "timestamp < '2026-03-23'"),
        ("?since=2026-03-22&until=2026-03&project=shed", "timestamp >= '2026-03-22'"),
    ],
)
def test_the_overview_has_the_totals_of_the_views(world, page, filters, where):
    garden.plant(world)
    page.goto(filters or ".")
    requests = f"FROM token_usage WHERE {where}"
    assert figure(page, "Cost") == dollars(world.value(f"SELECT sum(cost_usd) {requests}"))
    hit_rate = world.value(f"SELECT 1.0 * sum(cache_read_input_tokens) / sum(context_tokens) {requests}")
    assert figure(page, "Cache hit rate") == f"{hit_rate:.1%}"
    by_day = world.column(f"SELECT sum(cost_usd) {requests} GROUP BY date(timestamp)")
    drawn = [hover.splitlines()[0].split(": ")[1] for hover in hovers(page, "#over-time")]
    assert drawn == list(map(dollars, by_day))
    for name, column in ("project", "project"), ("session", "session_id"):
        ranked = world.rows(f"SELECT count(*), sum(cost_usd) {requests} GROUP BY {column} ORDER BY 2 DESC")
        assert [row[1:] for row in table(page, f"#most-expensive-{name}")] == [
            [str(n), dollars(cost)] for n, cost in ranked
        ]


def test_the_chart_stacks_three_ways_and_a_click_narrows_it_to_hours(world, page):
    garden.plant(world)
    page.goto(".")
    assert hovers(page, "#over-time")[0] == "Fri 20 Mar 2026: $0.33\nopus-4-7: $0.32\nhaiku-4-5: $0.01"
    page.get_by_role("link", name="Project", exact=True).click()
    expect(page.locator("#over-time .legend li")).to_have_text(["shed $20.06", "garden $0.33"])
    page.get_by_role("link", name="Token class").click()
    expect(page.locator("#over-time .legend li")).to_contain_text(["Cache reads", "Output", "Cache writes", "Input"])
    page.locator("#over-time .columns > a").first.click()
    expect(page.get_by_role("heading", name="Cost by hour")).to_be_visible()
    assert (figure(page, "Cost"), page.locator("#over-time .columns > a").count()) == ("$0.33", 24)


def test_the_whole_bill_skills_servers_and_what_has_no_price(world, page):
    workday.grow(world)
    unpriced = assistant("b", model="claude-next")
    world.load(assistant("a", usage=tokens(100_000)), unpriced, cost_snapshot(used(300_000)))
    page.goto(".")
    assert figure(page, "Cost") == "$2.50+"
    assert table(page, "#left-out") == [["next", "0", "$0.00", "1"], ["opus-4-7", "200.0k", "$1.00", "0"]]
    assert table(page, "#most-expensive-skill") == [["prune", "1", "$1.00"]]
    assert table(page, "#most-expensive-mcp") == [["shears", "1", "$1.00"]]


def test_the_open_window_and_an_active_session_appear_by_themselves(world, page):
    world.sync()
    page.goto(".")
    expect(page.locator("#window")).to_contain_text("No five-hour window is open")
    world.load(user("u", "Prune", t=minutes_ago(2)), assistant("a", t=minutes_ago(1), usage=tokens(400_000)))
    expect(page.locator("#window .figure")).to_have_text("$2.00")
    expect(page.locator("#active .active")).to_contain_text(re.compile(r"Prune.*\$2.00.*400.0k context", re.DOTALL))


def test_a_figure_opens_its_sql_which_can_be_edited(world, page):
    garden.plant(world)
    page.goto("?project=shed&until=2026-03-22")
    shown = figure(page, "Cost")
    page.get_by_role("link", name="The SQL of Cost", exact=True).click()
    assert dollars(float(page.locator("td.col-cost_usd").inner_text())) == shown
    page.locator(".CodeMirror").click()
    page.keyboard.press("Control+A")
    page.keyboard.insert_text("SELECT count(*) AS n FROM sessions")
    page.keyboard.press("Shift+Enter")
    expect(page.locator("td.col-n")).to_have_text("5")


def test_filters_live_in_the_address_and_follow_the_reader(world, page):
    garden.plant(world)
    page.goto(".")
    page.get_by_label("Project").first.select_option(SHED)
    page.get_by_label("From").fill("2026-03-23")
    page.get_by_role("button", name="Apply").click()
    page.wait_for_url(re.compile(r"/\?since=2026-03-23&project=%2Fhome%2Fada%2Fshed$"))
    page.get_by_role("link", name="Sessions", exact=True).click()
    expect(page.get_by_role("heading", name="2 sessions")).to_be_visible()
    page.get_by_role("link", name="Tools", exact=True).click()
    expect(page.locator("#outcomes")).to_contain_text("No tool was called")


def test_sessions_sort_filter_and_page(world, page):
    for n in range(ON_A_PAGE + 5):
        lines = [user("u", f"Bed {n}", t=n), assistant(f"a{n}", t=n, usage=tokens(2000 * (100 - n)))]
        world.write(f"-p/s{n}.jsonl", jsonl(*(line | {"sessionId": f"s{n}"} for line in lines)))
    world.sync()
    page.goto("sessions")
    assert table(page, "#sessions")[0] == ["Bed 54", "garden", "2026-03-20 09:00", "1", "$0.46"]
    page.get_by_role("link", name="Cost").click()
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#sessions td.name")).to_have_text([f"Bed {n}" for n in range(50, 55)])
    page.get_by_role("link", name="Cost").click()
    expect(page.locator("#sessions td.name").first).to_have_text("Bed 54")
    page.get_by_label("Title or id").fill("5 BED")
    page.keyboard.press("Enter")
    expect(page.locator("#sessions td.name")).to_have_text(
        [f"Bed {n}" for n in (54, 53, 52, 51, 50, 45, 35, 25, 15, 5)]
    )


def test_search_has_the_hits_of_the_command(world, page):
    garden.plant(world)
    page.goto("search")
    page.keyboard.type("schedule\n")
    hits = world.json("search", "schedule", "--limit", 20)
    expect(page.locator(".hit p:nth-child(2)")).to_have_text([hit["snippet"] for hit in hits])
    assert set(page.locator(".hit mark").all_inner_texts()) == {"schedule"}
    page.get_by_label("Kind").select_option("delegation")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator(".hit")).to_have_count(1)
    page.get_by_role("link", name="The SQL of 1 match").click()
    expect(page.locator("td.col-opening")).to_have_text(["Find the schedule"])


def test_search_counts_pages_and_offers_near_hits_and_a_way_past_a_filter(world, page):
    world.load(*(user(f"u{n}", f"<b>Café</b> .env {n}") for n in range(25)), user("m", "the migration of the env"))
    page.goto('search?q=cafe ".env"')
    expect(page.locator("#hits h2")).to_have_text("1 to 20 of 25 matches")
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#hits h2")).to_have_text("21 to 25 of 25 matches")
    assert page.locator(".hit mark").all_inner_texts() == ["Café", ".env"] * 5
    page.get_by_role("link", name="The SQL of").click()
    expect(page.locator("td.col-opening")).to_have_count(25)

    page.goto("search?q=migartion&kind=reply")
    page.get_by_role("link", name="Without the kind filter, the search finds 1 near hit.").click()
    expect(page.locator("#near-hits")).to_contain_text('Looked for "migration" instead of "migartion".')
    expect(page.locator("#near-hits .hit mark")).to_have_text(["migration"])
    page.goto("search?q=banana")
    expect(page.locator("#hits")).to_contain_text("Nothing is near")
    page.goto("search?q=" + "x" * 5000)
    expect(page.get_by_role("alert")).to_contain_text("a search takes 4,000")


def test_sessions_are_found_by_title_and_by_what_came_of_them(world, page):
    world.load(user("u", "Починить грядки"), *tool("w", "Write", arguments={"file_path": f"{CWD}/beds.txt"}))
    world.load(user("v", "Полить грядки", sessionId="other"), name="-p/other.jsonl")
    page.goto("sessions?title=ГРЯДКИ по")
    expect(page.locator("#sessions td.name")).to_have_count(2)
    page.get_by_label("Edited file").fill("beds.txt")
    page.keyboard.press("Enter")
    expect(page.locator("#sessions td.name")).to_have_text(["Починить грядки"])
    page.get_by_role("link", name="The SQL of 1 session").click()
    expect(page.locator("td.col-title")).to_have_text(["Починить грядки"])
    page.goto("sessions?commit=HEAD")
    expect(page.get_by_role("alert")).to_contain_text("not a commit's hash")


@pytest.mark.parametrize(("field", "typed"), [("title", "<b>quince"), ("commit", "abc1234"), ("file", "jam.txt")])
def test_a_list_of_sessions_that_misses_offers_the_search(world, page, field, typed):
    world.load(user("u", "Make jam"), assistant("a", "The <b>quince is in jam.txt since abc1234"))
    page.goto(f"sessions?{field}={typed}&since=2026-03")
    page.get_by_role("link", name=f"Search the conversations for “{typed}”").click()
    expect(page.locator("#hits .hit a")).to_have_text(["Make jam"])
    expect(page.get_by_label("From")).to_have_value("2026-03-01")


def test_tools_have_the_outcomes_durations_and_errors_of_the_views(world, page):
    garden.plant(world)
    workday.grow(world)
    page.goto("tools")
    rate = "printf('%.1f%%', 100.0 * sum(outcome = 'error') / count(*))"
    outcomes = f"count(*), sum(outcome = 'error'), {rate}, sum(outcome = 'denied'), sum(outcome = 'cancelled')"
    expected = world.rows(f"SELECT name, '', {outcomes} FROM tool_calls GROUP BY 1 ORDER BY 3 DESC, 1")
    assert table(page, "#outcomes") == [list(map(str, row)) for row in expected]
    assert table(page, "#durations")[0] == ["Bash", "", "2.0 s", "3.0 s"]
    assert table(page, "#errors-over-time") == [["529 overloaded_error", "1", "0"]]
    drawn = page.locator("#errors-over-time .columns > a:has(i)")
    expect(drawn).to_have_attribute("aria-label", "20 Mar 2026, 09:00: 1\n529 overloaded_error: 1")


def test_errors_have_their_own_axis_and_lead_to_the_worst_day_and_to_any_other(world, page):
    days_of_errors = [3, 5, 5, 5, 9, 9]
    failures = [failure(f"e{n}", day * garden.DAY + n) for n, day in enumerate(days_of_errors)]
    world.load(assistant("billed"), *failures)
    page.goto("tools")
    columns = page.locator("#errors-over-time .columns > a")
    drawn = [column.get_attribute("aria-label").splitlines()[0] for column in columns.all()]
    assert (drawn[0], drawn[-1], len(drawn)) == ("Mon 23 Mar 2026: 1", "Sun 29 Mar 2026: 2", 7)
    page.get_by_role("link", name="The worst day: 3 on 2026-03-25").click()
    expect(page.locator(".hit a")).to_have_text(["2026-03-25 09:00"] * 3)
    page.go_back()
    columns.last.click()
    page.get_by_role("link", name="List all 2 errors").click()
    expect(page.locator(".hit a")).to_have_text(["2026-03-29 09:00"] * 2)


def test_tools_sort_by_failure_rate_and_a_count_leads_to_its_calls(world, page):
    failures = [tool(f"b{n}", output="row\n" * 900 + f"no hoe {n}", failed=n % 2 == 1, t=10 * n) for n in range(120)]
    world.load(*chain(*failures), *tool("m", "mcp__shed__open", failed=True), *tool("r", "Read"))
    page.goto("tools")
    page.get_by_role("link", name="Failure rate").click()
    expect(page.locator("#outcomes td.name")).to_have_text(["shed: open", "Bash", "Read"])
    page.get_by_role("link", name="60", exact=True).click()
    expect(page.locator("#calls h2")).to_have_text("60 calls")
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#calls pre")).to_contain_text([f"no hoe {n}" for n in range(19, 0, -2)])
    world.sync(tool_text_days=1)
    page.reload()
    expect(page.locator("#calls pre").first).to_contain_text("no hoe 19")
    page.locator(".hit a").first.click()
    expect(page.locator(".target pre", has_text="no hoe 19")).to_be_in_viewport()


def test_api_errors_are_named_by_their_message_and_lead_to_their_nodes(world, page):
    gave_up = assistant("g", "Request timed out\n", model="<synthetic>", isApiErrorMessage=True, error="unknown")
    retries = [record("system", f"e{n}", subtype="api_error", error={}, retryAttempt=n) for n in (1, 2)]
    world.load(user("u"), *retries, gave_up)
    page.goto("tools")
    assert table(page, "#errors-over-time") == [["no details recorded", "2", "0"], ["Request timed out", "1", "1"]]
    page.locator("#errors-over-time td a").last.click()
    expect(page.locator(".hit")).to_contain_text(["API error Request timed out"])
    page.locator(".hit a").click()
    expect(page.locator(".target")).to_contain_text("Request timed out")


def test_the_change_from_the_period_before_is_that_of_the_command(world, page):
    garden.plant(world)
    page.goto("?since=2026-03-22&until=2026-03-23")
    dates = ["--since", "2026-03-22", "--until", "2026-03-23"]
    for grouping in "project", "model":
        printed = world.cli("usage", "--compare", "--by", grouping, *dates).stdout.splitlines()
        assert [row[1:] for row in table(page, f"#moved-{grouping}")] == [line.split()[1:4] for line in printed[4:-2]]
    assert page.locator("#comparison .figure").inner_text() == printed[-1].split()[3]
    expect(page.locator("#comparison")).to_contain_text("compared with $7.05 for 2026-03-20 to 2026-03-21")
    expect(page.locator("#comparison > header")).to_have_text("Change from the period before")


@pytest.mark.parametrize("wrong", ["since=soon", "since=0026-03-01", "project=nowhere"])
def test_a_wrong_filter_leaves_the_live_cards(world, page, wrong):
    world.load(user("u", "Prune", t=minutes_ago(2)), assistant("a", t=minutes_ago(1), usage=tokens(400_000)))
    page.goto(f"?{wrong}")
    expect(page.get_by_role("alert")).to_contain_text(wrong.partition("=")[2])
    expect(page.locator("#window .figure")).to_have_text("$2.00")
    expect(page.locator("#active")).to_contain_text("Prune")


def test_this_month_and_last_month(world, page):
    today = datetime.now(UTC)
    first_of_last_month = (today.replace(day=1) - timedelta(1)).replace(day=1)
    world.load(
        assistant("a", timestamp=today.isoformat(), usage=tokens(600_000)),
        assistant("b", timestamp=first_of_last_month.isoformat(), usage=tokens(400_000)),
    )
    page.goto(".")
    expect(page.locator("#months")).to_have_text("This month so far $3.00 · All of last month $2.00")
    expect(page.locator("#comparison > header")).to_have_text("This month so far, against the same days of last month")
    expect(page.locator("#comparison")).to_contain_text("+$1.00 +50%")
    for name, cost in ("Last month", "$2.00"), ("This month", "$3.00"):
        page.get_by_label("Dates").get_by_role("link", name=name).click()
        expect(page.get_by_role("group", name="Cost", exact=True)).to_contain_text(cost)
    page.get_by_label("Project").first.select_option(CWD)
    page.get_by_role("button", name="Apply").click()
    page.wait_for_url(re.compile(rf"since={today:%Y-%m}&project="))
    expect(page.locator("#comparison")).to_contain_text("+$1.00 +50%")


@pytest.mark.parametrize(
    ("path", "words"),
    [(".", "$20.39"), ("sessions", "5 sessions"), ("tools", "overloaded_error"), ("search?q=sundays", "watered")],
)
def test_an_open_page_fills_when_the_database_does(world, page, path, words):
    world.sync()
    page.goto(path)
    page.get_by_label("From").fill("2020-01-02")
    garden.plant(world)
    expect(page.locator("#results")).to_contain_text(words)
    expect(page.locator("option", has_text=SHED)).to_be_attached()
    expect(page.get_by_label("From")).to_have_value("2020-01-02")


def test_the_form_says_what_the_figures_are_for(world, page):
    garden.plant(world)
    page.goto("?since=2026-01&until=2026-01&project=shed")
    page.get_by_label("From").fill("2026-03-01")
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_role("alert")).to_contain_text("reversed")
    expect(page.get_by_label("From")).to_have_value("2026-03-01")
    expect(page.get_by_label("To", exact=True)).to_have_value("2026-01-31")
    page.go_back()
    expect(page.get_by_label("From")).to_have_value("2026-01-01")
    page.get_by_role("link", name="Clear the project").click()
    page.wait_for_url(re.compile(r"/\?since=2026-01&until=2026-01$"))


def test_projects_are_told_apart_and_a_model_keeps_its_colour(world, page):
    for day, (folder, model) in enumerate([("web/cli", "claude-opus-4-7"), ("api/cli", "claude-haiku-4-5")]):
        line = assistant(f"a{day}", t=day * garden.DAY, model=model, usage=tokens(90_000), cwd=f"/home/ada/{folder}")
        world.load(line | {"sessionId": f"s{day}"}, name=f"-p/s{day}.jsonl")
    colours = []
    for path in "?since=2026-03-21", ".":
        page.goto(path)
        colours.append(page.locator("#over-time .legend li", has_text="haiku").locator("i").get_attribute("class"))
    assert colours[0] == colours[1]
    assert [row[0] for row in table(page, "#most-expensive-project")] == ["web/cli", "api/cli"]


def test_a_chart_gives_its_values_to_the_mouse_and_the_keyboard(world, page):
    garden.plant(world)
    page.goto(".")
    page.locator("#profile").scroll_into_view_if_needed()
    expect(page.locator("#cause-start")).to_be_visible()
    page.locator("#over-time .columns > a").last.hover()
    expect(page.locator(".tip")).to_contain_text("Tue 24 Mar 2026: $1.60")
    page.get_by_role("link", name="The SQL of Cost by day").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".tip")).to_contain_text("Sat 21 Mar 2026: $6.72")
    page.keyboard.press("Tab")
    expect(page.locator("#profile a").first).to_be_focused()


def test_no_page_is_wider_than_a_phone(world, page):
    long = "x" * 300
    lines = [user("u", long), *tool("c", long, long, arguments={long: long}), assistant("a", f"{long}\n\n    {long}")]
    world.load(*(line | {"cwd": f"{CWD}/{long}"} for line in lines))
    now = minutes_ago(0)
    live.readings(world, "five_hour", now + 4 * 3600, (now - 1200, 30), (now, 50))
    world.load(assistant("n", t=now, usage=tokens(9 * 10**8), sessionId="now"), name="-p/now.jsonl")
    page.set_viewport_size({"width": 360, "height": 700})
    overviews = [f"?since={days}d&stack=project" for days in (0, 1, 4, 12, 24, 84)]
    lists = ["sessions", f"search?q={long}", f"calls?tool={long}", "tailer/nodes", "tailer?sql=select * from nodes"]
    for path in ".", *overviews, *lists, f"session/{SESSION}?node=2", "node/2", "profile", "tools":
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    expect(page.locator("#outcomes th:visible")).to_contain_text(["Denied", "Cancelled"])
    assert page.locator("#outcomes td.name").evaluate("name => name.scrollWidth == name.clientWidth")


def test_a_phone_shows_each_name_whole_beside_large_figures(world, page):
    model = "claude-opus-4-7"
    for day in 0, 1:
        fields = {"sessionId": f"s{day}", "cwd": f"{CWD}/the-walled-kitchen-garden-behind-the-old-barn"}
        lines = [
            user(f"u{day}", "Plant the beans along the wall of the kitchen garden", t=day * garden.DAY),
            assistant(f"a{day}", t=day * garden.DAY, usage=tokens((day + 1) * 10**10), model=model),
            assistant(f"b{day}", t=day * garden.DAY, model="us.anthropic.claude-next-20260901-v1:0"),
            failure(f"e{day}", day * garden.DAY, "The connection was closed before the answer had come to its end"),
            cost_snapshot(used(9 * 10**10), model, started=day * garden.DAY),
        ]
        world.load(*(line | fields for line in lines), name=f"-p/s{day}.jsonl")
    page.set_viewport_size({"width": 390, "height": 700})
    day = "?since=2026-03-21&until=2026-03-21"
    for path in day, f"sessions{day}", f"tools{day}", f"profile{day}":
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") == 390, path
        names = page.locator("td.name")
        assert names.count()
        squeezed = "names => names.filter(name => name.scrollWidth > name.clientWidth || name.clientWidth < 90)"
        assert names.evaluate_all(f"{squeezed}.map(name => name.innerText)") == [], path


def test_an_empty_database_a_backfill_and_a_stopped_daemon_say_so(world, page, spawn, small_batches):
    world.sync()
    for path in "sessions", "search?q=x", "tools", ".":
        page.goto(path)
        expect(page.locator(".notice")).to_contain_text(["The database is empty", "No daemon is running"])
    for n in range(9):
        world.write(f"-p/s{n}.jsonl", jsonl(user("u", "dig " * 500, sessionId=f"s{n}")))
    with world.ingesting() as ingester:
        ingester.step()
        under_way = re.compile(r"A backfill is under way: figures are complete only back to 20.*, with [2-8] files")
        expect(page.locator(".notice").first).to_contain_text(under_way)
    expect(page.locator(".notice").first).to_contain_text("A backfill was stopped")
    daemon = spawn()
    expect(page.locator(".notice")).to_have_count(0)
    daemon.terminate()
    expect(page.locator(".notice")).to_contain_text(["No daemon is running"])


def test_the_overview_follows_a_sessions_state_and_links_to_the_limits(world, page):
    now = minutes_ago(0)
    live.readings(world, "five_hour", now + 4 * 3600, (now - 1200, 30), (now, 50))
    live.at_work(world, SESSION, assistant("c", use("c", command="echo <b>hi</b>"), t=now), minutes=5)
    live.client(world, "busy")
    page.goto(".")
    state = page.locator("#active .state")
    expect(state).to_have_text("working for 1m")
    file = live.client(world, "waiting", waitingFor="permission prompt", tmux="0:@0.%0")
    expect(state).to_have_text("waiting for 1m · permission prompt · Bash: echo <b>hi</b> · tmux 0:@0.%0")
    world.load(cost_snapshot(used()))
    file.unlink()
    expect(state).to_contain_text("ended")
    expect(page.locator(".limit")).to_contain_text(re.compile(r"50% used · resets .* · 1% has cost \$0.05 · runs out"))
    page.get_by_role("link", name="5-hour limit").click()
    expect(page.locator("td.col-used_percentage")).to_have_text(["50.0", "30.0"])


def test_the_overview_draws_the_profile_and_a_subject_leads_to_its_calls(world, page):
    garden.plant(world)
    page.goto("?project=garden")
    (row,) = world.json("usage", "--hours", "--by", "project", "--project", "garden")
    expect(page.locator("#active-time .figure")).to_have_text(formatting.hours(row["active_seconds"]))
    page.locator("#profile").scroll_into_view_if_needed()
    start = sum(each["cost_usd"] for each in world.json("profile", "--project", "garden") if each["cause"] == "start")
    expect(page.locator("#cause-start .legend")).to_contain_text(f"~{dollars(start)}")
    world.append(MAIN, jsonl(assistant("more", t=2000, usage=tokens(output=40_000))))
    world.sync()
    expect(page.locator("#cause-output .legend")).to_contain_text("$1.")
    page.locator("#cause-tool a", has_text="Bash").click()
    expect(page.locator("#calls article")).to_have_count(1)
