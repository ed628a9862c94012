"""Test that the reader of a conversation keeps their place, and that each link lands where it says."""

import pytest
from playwright.sync_api import expect

from tests.support.conversations import HERE, id_of, node, scroll_on_to, turns, wait_until_still
from tests.support.records import AGENT, MAIN, SESSION, attached, jsonl, minutes_ago, tool, user

AT = "([element, top]) => Math.abs(element.getBoundingClientRect().top - top) < 2"


def with_steps(first, stop):
    """Yield turns that each have a run of three calls, and bookkeeping."""
    for n in range(first, stop):
        question, reply = turns(n, n + 1)
        yield from [question, attached(f"x{n}", "date")]
        for step in "abc":
            yield from tool(f"c{n}{step}", output="row\n" * 2000, arguments={"command": f"hoe {n}{step}"})
        yield reply


def read(page, element):
    """Scroll to the element, wait until the place is saved, and return the element's distance from the top."""
    element.evaluate("each => { history.replaceState(null, ''); scrollBy(0, each.getBoundingClientRect().top - 70) }")
    page.wait_for_function("() => history.state")
    return element.bounding_box()["y"]


def expect_at(page, element, top):
    expect(element).to_be_visible()
    page.wait_for_function(AT, arg=[element.element_handle(), top])


def show_more_and_go_back(page):
    page.locator("a:visible", has_text="Show more").click()
    expect(page.locator("h1")).to_contain_text("Node")
    page.go_back()


def toggle(name):
    def click(page):
        with page.expect_event("load"):
            page.get_by_role("link", name=name, exact=True).click()
        expect(page.get_by_role("link", name=name, exact=True)).to_have_attribute("aria-current", "true")

    return click


@pytest.mark.parametrize(
    "errand",
    [show_more_and_go_back, lambda page: page.reload(), toggle("Bookkeeping"), toggle("Rewound")],
    ids=["back", "reload", "bookkeeping", "rewound"],
)
def test_the_place_and_the_open_folds_come_back(world, page, errand):
    world.load(*with_steps(0, 80))
    page.goto(HERE)
    scroll_on_to(page, "Answer 65")
    call = page.locator(".call", has_text="hoe 50b")
    page.locator(".steps", has=call).locator("> summary").click()
    call.locator("summary").click()
    top = read(page, call)
    errand(page)
    expect_at(page, call, top)
    expect(call.locator("pre")).to_be_visible()
    expect(page.locator(".call", has_text="hoe 51b")).to_be_hidden()


def test_a_place_far_into_a_subagent_comes_back(world, page):
    world.write(AGENT, jsonl(*turns(500, 600, agentId="scout")))
    world.load(*turns(0, 3), *tool("s", "Agent", toolUseResult={"agentId": "scout"}), *turns(3, 5))
    page.goto(HERE)
    page.locator(".subagent > summary").click()
    for words in "Answer 529", "Answer 559", "Answer 589":
        node(page, words).scroll_into_view_if_needed()
    top = read(page, node(page, "Question 580"))
    page.reload()
    expect_at(page, node(page, "Question 580"), top)
    other_tab = page.context.new_page()
    other_tab.goto(page.url)
    expect(node(other_tab, "Question 580")).to_be_in_viewport()


def test_a_nodes_link_the_address_while_reading_and_a_bare_hash_all_land_there(world, page):
    world.load(*turns(0, 150))
    page.goto(HERE)
    scroll_on_to(page, "Answer 130")
    read(page, node(page, "Question 100"))
    link = node(page, "Question 100").get_by_label("A link to this node").get_attribute("href")
    for address in page.url, link, f"{HERE}#n{id_of(world, 'u100')}":
        other_tab = page.context.new_page()
        other_tab.goto(address)
        expect(node(other_tab, "Question 100")).to_be_in_viewport()


def test_latest_follows_a_growing_session_until_the_reader_scrolls_away(world, page, spawn):
    world.load(*turns(0, 30), user("now", "Go on", parent="a29", t=minutes_ago(1)))
    daemon = spawn()
    page.goto(f"session/{SESSION[:8]}")
    page.get_by_role("link", name="Follow it live").click()
    expect(page.get_by_text("Following:")).to_be_in_viewport()
    world.append(MAIN, jsonl(*turns(30, 100)))
    expect(node(page, "Answer 99")).to_be_in_viewport()
    with page.expect_event("load"):
        page.get_by_role("link", name="Latest").click()
    expect(node(page, "Answer 99")).to_be_in_viewport()

    top = read(page, node(page, "Question 91"))
    expect(page.get_by_text("Following:")).to_be_hidden()
    world.append(MAIN, jsonl(*turns(100, 140)))
    expect(page.locator("#outline")).to_contain_text("Question 139")
    expect_at(page, node(page, "Question 91"), top)
    page.get_by_role("link", name="Latest").click()
    expect(node(page, "Answer 139")).to_be_in_viewport()
    daemon.terminate()
    expect(page.get_by_text("New lines may be missing")).to_be_in_viewport()


def test_a_session_that_was_opened_by_a_short_id_is_kept_current(world, page):
    world.load(*turns(0, 1))
    page.goto(f"session/{SESSION[:8]}")
    world.load(*turns(0, 2))
    expect(node(page, "Answer 1")).to_be_visible()
    expect(page.locator("#head")).to_contain_text("$0.03")


def test_the_reader_can_scroll_away_from_a_hit_inside_its_text(world, page):
    lines = tool("c", output="row\n" * 900 + "quince\n" + "row\n" * 900)
    world.load(*lines)
    page.goto("search?q=quince")
    page.locator(".hit a").click()
    expect(page.locator("mark")).to_be_visible()
    wait_until_still(page)  # It goes to the hit once it has loaded.
    page.locator("mark").hover()
    page.mouse.wheel(0, 1500)
    expect(page.locator("mark")).not_to_be_in_viewport()
    world.load(*lines, *turns(0, 1))
    expect(node(page, "Answer 0")).to_be_attached()
    expect(page.locator("mark")).not_to_be_in_viewport()


@pytest.mark.parametrize("errand", [show_more_and_go_back, lambda page: page.reload()], ids=["back", "reload"])
def test_a_long_output_comes_back_at_its_hit_or_where_it_was_read(world, page, errand):
    world.load(*turns(0, 9), *tool("c", output="row\n" * 9000 + "quince\n" + "row\n" * 9000), *turns(9, 19))
    page.goto("search?q=quince")
    page.locator(".hit a").click()
    page.wait_for_function("() => history.state?.place")
    errand(page)
    expect(page.locator("mark")).to_be_in_viewport()

    wait_until_still(page)
    box = page.locator(".target pre")
    box.evaluate("box => { history.replaceState(null, ''); box.scrollTop = 700 }")
    page.wait_for_function("() => history.state")
    errand(page)
    expect(box).to_have_js_property("scrollTop", 700)


@pytest.mark.parametrize("begins_to_read", ["by unfolding", "by scrolling in a box"])
def test_following_stops_when_the_reader_begins_to_read(world, page, begins_to_read):
    long = "row\n" * 500
    lines = [*turns(0, 20), *tool("c", output=long), user("shell", f"<bash-input>{long}</bash-input>"), *turns(20, 21)]
    world.load(*lines)
    page.goto(f"{HERE}?at=end")
    expect(page.locator("#end")).to_be_in_viewport()
    if begins_to_read == "by unfolding":
        page.locator(".call > summary").dispatch_event("click")  # A real click might scroll the page.
    else:
        page.locator(".person > pre", has_text="row").evaluate("box => { box.scrollTop = 300 }")
    expect(page.locator("#end")).to_be_hidden()
    world.load(*lines, *turns(21, 30))
    expect(node(page, "Answer 29")).to_be_attached()
    expect(node(page, "Answer 29")).not_to_be_in_viewport()


def test_start_goes_to_the_top_and_back_undoes_a_skip_link(world, page):
    world.load(*turns(0, 25))
    page.goto(HERE)
    read(page, node(page, "Question 0"))
    with page.expect_event("load"):
        page.get_by_role("link", name="Start").click()
    expect(page.locator("h1")).to_be_in_viewport()
    top = read(page, node(page, "Question 15"))
    page.get_by_role("link", name="Skip to the content").evaluate("link => link.click()")
    expect(node(page, "Question 0")).to_be_in_viewport()
    page.go_back()
    expect_at(page, node(page, "Question 15"), top)


@pytest.mark.parametrize("width", [390, 1200])
def test_a_hit_in_a_subagent_says_whose_it_is_and_leads_to_its_call(world, page, width):
    world.write(AGENT, jsonl(*turns(500, 560, agentId="scout")))
    world.load(*turns(0, 30), *tool("s", "Agent", toolUseResult={"agentId": "scout"}), *turns(30, 50))
    page.set_viewport_size({"width": width, "height": 700})
    page.goto('search?q="Answer 540"')
    page.locator(".hit a").first.click()
    expect(node(page, "Answer 540")).to_be_in_viewport()
    expect(page).to_have_title("Subagent scout · Question 0 · tailer")
    whose = page.locator("#conversation").get_by_text("Subagent of Question 0")
    expect(whose).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == width
    whose.get_by_role("link").click()
    expect(page.locator(".target .subagent")).to_be_in_viewport()
