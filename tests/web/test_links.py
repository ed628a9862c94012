"""Follow the links and send the forms that the pages render, in Chromium, as people do."""

import csv
import re
from itertools import chain
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from tests.support import everything, garden, newer, workday
from tests.support.records import jsonl, tool, user
from tests.support.world import PUBLIC

ENDLESS = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
# The addresses of all links and fragments, and of each form as it would be sent now.
ADDRESSES = """() => [
    ...[...document.querySelectorAll("[href], [src]")].map(each => each.href ?? each.src),
    ...[...document.querySelectorAll("[data-src]")].map(each => new URL(each.dataset.src, location).href),
    ...[...document.forms].map(form => `${form.action}?${new URLSearchParams(new FormData(form))}`),
]"""


def features_of(address):
    """Return what makes an address a kind of its own: its page, each argument's name, and the columns of its SQL."""
    parts = urlsplit(address)
    page = re.sub(r"(session|node|nodes_fts|prices)/[^/.]+", r"\1/row", parts.path)
    arguments = dict(parse_qsl(parts.query))
    any_view = re.sub(r"(?<=/tailer/)\w+", "view", page)
    features = {(any_view, name) for name in arguments} | {page if page.endswith(tuple(PUBLIC)) else any_view}
    if arguments.get("sql", "").startswith("SELECT\n"):
        features.add(arguments["sql"].partition("WHERE")[0])
    return features


def type_query(page, sql):
    page.locator(".CodeMirror").click()
    page.keyboard.press("Control+A")
    page.keyboard.press("Delete")
    page.keyboard.insert_text(sql)
    with page.expect_navigation():
        page.get_by_role("button", name="Run SQL").click()


def downloaded_rows(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV", exact=True).click()
    assert download.value.suggested_filename.endswith(".csv")
    return list(csv.reader(download.value.path().read_text().splitlines(keepends=True)))[1:]


def test_every_kind_of_link_and_form_leads_somewhere(world, site, page):
    for grow in everything.grow, newer.grow, workday.grow, garden.plant:
        grow(world)
    starts = [
        "?since=2026-03&project=garden",
        "search?q=the",
        "tailer?sql=select+x'00'+as+b",
        "tailer/nodes?_facet=kind",
    ]
    waiting = [site.address + start for start in starts]
    seen, followed = set(), ""
    while waiting:
        address = waiting.pop(0)
        if not address.startswith(site.address.removesuffix(site.prefix)) or features_of(address) <= seen:
            continue
        seen |= features_of(address)
        followed += address
        answer = page.request.get(address)
        assert answer.status == 200, address
        if "text/html" in answer.headers["content-type"] and "content-disposition" not in answer.headers:
            page.goto(address)
            assert page.locator("[role=alert]").count() == 0, address
            waiting += page.evaluate(ADDRESSES)
    for part in (
        ".csv",
        ".json",
        ".blob",
        "_sort",
        "_next",
        "_filter_op",
        "outcome=",
        "direction=",
        ".js",
        "/calls",
        "/errors",
        "/export.md",
        "line.txt",
    ):
        assert part in followed
    assert followed.count("sql=SELECT%0A") > 15


def test_a_view_is_sorted_filtered_paged_and_downloaded_whole(world, page):
    world.load(*(user(f"u{n:04}", f"Bed {n}") for n in range(1300)))
    page.goto("tailer")
    page.get_by_role("link", name="nodes", exact=True).click()
    page.locator("[name=_filter_column]").select_option("uuid")
    page.locator("[name=_filter_op]").select_option("gte")
    page.locator("[name=_filter_value]").fill("u0100")
    page.get_by_role("button", name="Apply").click()
    page.get_by_role("link", name="uuid", exact=True).click()
    expect(page.locator("h3").first).to_contain_text("1,200 rows where")
    page.get_by_role("link", name="Next page").click()
    expect(page.locator("td.col-uuid").first).to_have_text("u0200")
    assert len(downloaded_rows(page)) == 1200
    page.get_by_role("link", name="json", exact=True).click()
    expect(page.locator("body")).to_contain_text('"u0200"')


def test_the_sql_of_a_view_finds_the_same_rows_on_all_pages_and_keeps_the_filters(world, page):
    world.load(*chain(*(tool(f"b{n}") for n in range(250))), *tool("r", "Read"))
    page.goto("tailer/tool_calls?name=Bash&duration_ms__gt=500&_since=2026-03&_next=100")
    expect(page.locator("h3").first).to_contain_text("250 rows where")
    page.get_by_role("link", name="View and edit SQL").click()
    assert len(downloaded_rows(page)) == 250
    page.get_by_role("link", name="Sessions", exact=True).click()
    expect(page.get_by_label("From")).to_have_value("2026-03-01")


def test_the_sql_of_a_list_has_the_rows_of_all_its_pages(world, page):
    for n in range(60):
        lines = [user(f"u{n}"), *tool(f"b{n}")]
        world.write(f"-p/s{n}.jsonl", jsonl(*(line | {"sessionId": f"s{n}"} for line in lines)))
    world.sync()
    for path in "sessions?page=2", "calls?tool=Bash&page=2":
        page.goto(path)
        page.get_by_role("link", name="The SQL of 60").click()
        assert len(downloaded_rows(page)) == 60


def test_a_long_answer_says_that_it_is_cut_and_its_csv_is_not(world, page):
    world.load(*(user(f"u{n}") for n in range(1300)))
    page.goto("tailer")
    type_query(page, "SELECT uuid FROM nodes")
    expect(page.locator(".export-links")).to_contain_text("The first 1,000 rows.")
    assert len(downloaded_rows(page)) == 1300


@pytest.mark.parametrize(
    ("sql", "error"),
    [
        ("selct 1", "must be a SELECT"),
        ("PRAGMA user_version", "must be a SELECT"),
        ("SELECT '<b>' FROM nowhere", "no such table"),
        ("", "The query is empty"),
        (" ", "must be a SELECT"),
        (ENDLESS, "took too long"),
    ],
    ids=["typo", "pragma", "no table", "empty", "blank", "timeout"],
)
def test_a_query_that_fails_stays_in_the_editor(world, page, sql, error):
    world.sync()
    page.goto("tailer")
    type_query(page, sql)
    expect(page.get_by_role("alert")).to_contain_text(error)
    assert page.locator(".CodeMirror").evaluate("editor => editor.CodeMirror.getValue()") == sql
    type_query(page, "SELECT 7 AS n")
    expect(page.locator("td.col-n")).to_have_text("7")


def test_parameters_and_filters_outlast_a_visit_to_sql(world, page):
    garden.plant(world)
    page.goto("?since=2026-03-23&project=shed")
    page.get_by_role("link", name="The SQL of Cost", exact=True).click()
    type_query(page, "selct :start AS start")
    type_query(page, "select :start AS start")
    expect(page.locator("td.col-start")).to_have_text("2026-03-23T00:00:00.000Z")
    page.get_by_role("link", name="All views").click()
    page.get_by_role("link", name="sessions", exact=True).click()
    page.get_by_role("link", name="title", exact=True).click()
    page.get_by_role("button", name="Apply").click()
    page.get_by_role("link", name="Sessions", exact=True).click()
    expect(page.get_by_role("heading", name="2 sessions")).to_be_visible()
