"""Test a session's page in Chromium."""

import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tailer.reports.sessions.threads import PAGE_LENGTH
from tailer.web.pages.session import MOST_REQUESTS_AT_ONCE
from tailer.web.session_charts import MOST_COLUMNS
from tests.support import garden, typed
from tests.support.conversations import HERE, id_of, node, scroll_on_to, turns
from tests.support.records import (
    AGENT,
    CWD,
    FOLDER,
    MAIN,
    SESSION,
    answer,
    assistant,
    attached,
    compaction,
    jsonl,
    record,
    titled,
    tokens,
    tool,
    use,
    user,
)


def test_the_totals_turns_and_compactions_are_those_of_the_views(world, page):
    world.load(*turns(0, 2), compaction("k", t=15, trigger="auto", preTokens=4000), *turns(2, 3))
    page.goto(HERE)
    assert (
        page.locator("#head .figure").first.inner_text() == f"${world.value('SELECT cost_usd FROM session_usage'):.2f}"
    )
    expected = world.rows("SELECT cost_usd, context_tokens, text FROM turns ORDER BY started_at")
    assert [column.get_attribute("aria-label").splitlines()[1:] for column in page.locator(".cost a").all()] == [
        [f"${cost:.2f} · 1 request · {context / 1000:.1f}k tokens of context", text] for cost, context, text in expected
    ]
    marker, second = (page.locator(each).bounding_box() for each in (".markers a", ".context .columns a >> nth=1"))
    assert second["x"] < marker["x"] < second["x"] + second["width"]
    expect(page.locator(".compaction")).to_have_text("compact, auto, 4.0k tokens")
    expect(node(page, "Question 2")).to_contain_text("$0.03 · 1 request")


@pytest.mark.parametrize(("count", "turn"), [(20, 17), (5 * MOST_COLUMNS, 5 * MOST_COLUMNS - 11)])
def test_a_click_on_a_turn_goes_to_it_and_so_does_the_copied_address(world, page, count, turn):
    world.load(*turns(0, count))
    page.goto(HERE)
    page.locator(".cost a").nth(-3).click()
    expect(page.locator(".target")).to_contain_text(f"Question {turn}")
    expect(node(page, f"Question {turn}")).to_be_in_viewport()
    expect(node(page, f"Question {turn}")).to_contain_text(f"${(turn + 1) / 100:.2f}")
    other_tab = page.context.new_page()
    other_tab.goto(page.url)
    expect(node(other_tab, f"Question {turn}")).to_be_in_viewport()


def test_one_long_turn_is_charted_by_request(world, page):
    world.write(AGENT, jsonl(assistant("s", "Scouted", t=15, agentId="scout", usage=tokens(90_000))))
    steps = [assistant(f"a{n}", f"Step {n}", t=10 * n, usage=tokens(2000 * (n + 1))) for n in range(70)]
    world.load(user("u"), *steps)
    page.goto(HERE)
    expect(page.locator("#charts h2")).to_have_text("71 requests")
    hovers = [column.get_attribute("aria-label").splitlines()[1] for column in page.locator(".cost a").all()[:4]]
    assert hovers == [
        f"{cost} · {context} tokens of context"
        for cost, context in [("$0.01", "2.0k"), ("$0.02", "4.0k"), ("$0.45", "4.0k"), ("$0.03", "6.0k")]
    ]
    page.locator(".cost a").last.click()
    expect(node(page, "Step 69")).to_be_in_viewport()


@pytest.mark.parametrize("width", [1200, 390])
def test_the_conversation_is_on_the_first_screen_and_the_outline_leads_through_it(world, page, width):
    world.load(*turns(0, 50), compaction("k", t=495, trigger="auto", preTokens=4000), *turns(50, 90))
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(HERE)
    expect(node(page, "Answer 0")).to_be_in_viewport()
    expect(node(page, "Answer 0")).to_contain_text("Claude 2026-03-20 09:00")
    for link, landing in [
        (page.locator("#outline a", has_text="Question 70"), node(page, "Question 70")),
        (page.locator("#outline a", has_text="compact"), page.locator(".target .compaction")),
        (page.locator("#outline a", has_text="Question 0"), node(page, "Question 0")),
        (page.locator(".markers a"), page.locator(".target .compaction")),
    ]:
        if width == 390:
            page.get_by_role("button", name="Outline").click()
        link.click()
        expect(landing).to_be_in_viewport()
    expect(page.locator("#outline [aria-current]")).to_contain_text("compact, auto")


def test_steps_are_folded_together_and_a_path_keeps_its_name(world, page):
    path = "/deep" * 60 + "/beds.py"
    thought = assistant("t", {"type": "thinking", "thinking": "Hm"})
    steps = [thought, *tool("a"), *tool("b", failed=True), *tool("c", "Read", arguments={"file_path": path})]
    world.load(user("u"), *steps, assistant("x", "Done"), *tool("d", "Glob"), assistant("y", "Bye"))
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(HERE)
    expect(page.locator(".call summary:visible")).to_have_text(["Glob"])
    page.locator("summary", has_text="4 steps Bash 2 · Read 1 · thinking 1 1 failed").click()
    subject = page.locator(".call summary", has_text="beds.py").locator(".subject")
    box, words = subject.bounding_box(), subject.locator("bdi").bounding_box()
    assert words["x"] < box["x"] and words["x"] + words["width"] == pytest.approx(box["x"] + box["width"], abs=1)


def test_a_long_edit_shows_its_change_wherever_that_is(world, page):
    old = "".join(f"bed {n:>70}\n" for n in range(100))
    world.load(*tool("e", "Edit", arguments={"old_string": old, "new_string": old.replace(" 50\n", " 50 dry\n")}))
    page.goto(HERE)
    expect(page.locator(".diff > :not(.kept)")).to_have_text(["bed 50", "bed 50 dry"])
    assert page.locator(".diff > .kept").count() < 20


def test_a_long_failure_opens_at_its_end(world, page):
    world.load(*tool("b", output="compiling\n" * 9000 + "error: no hoe", failed=True, arguments={"command": "make"}))
    page.goto(HERE)
    page.locator(".call summary").click()
    output = page.locator(".call pre")
    expect(output).to_contain_text(re.compile("^compiling.*86,013 characters left out.*error: no hoe$", re.DOTALL))
    box, words = output.bounding_box(), output.locator("span").bounding_box()
    assert words["y"] < box["y"] and words["y"] + words["height"] < box["y"] + box["height"]


def test_a_long_session_comes_a_little_at_a_time_and_all_of_it_once(world, site, page):
    count = MOST_REQUESTS_AT_ONCE + 1
    world.load(*turns(0, count))
    first_answer = site.get(HERE).text
    assert (first_answer.count("<article"), "Turn 1" in first_answer) == (PAGE_LENGTH, False)
    page.goto(HERE)
    expect(page.locator(".cost a").first).to_have_attribute("aria-label", re.compile("Turns 1 to 4 .*\n\\$0.10 "))
    scroll_on_to(page, f"Answer {count - 1}")
    assert page.locator(".node .markdown").all_inner_texts() == [f"Answer {n}" for n in range(count)]
    page.get_by_role("link", name="Latest").click()
    page.wait_for_url(re.compile("at=end"))
    expect(node(page, f"Answer {count - 1}")).to_be_in_viewport()
    page.get_by_role("link", name="Earlier").click()
    expect(node(page, f"Answer {count - 11}")).to_be_in_viewport()


def test_markdown_code_folded_calls_and_diffs(world, page):
    reply = "## Plan\n\n- **dig**\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n```python\ndef water(): ...\n```"
    edit = {"file_path": "beds.py", "old_string": "sow\ndry\nreap", "new_string": "sow\nwet\nreap"}
    edits = {"edits": [{"old_string": "a", "new_string": "b"}, {"old_string": "c", "new_string": ""}]}
    world.load(
        assistant("a", reply),
        *tool("e", "Edit", arguments=edit),
        *tool("m", "MultiEdit", arguments=edits),
        *tool("w", "Write", arguments={"content": "new"}),
        *tool("b", output="x" * 5000 + "the end", failed=True, arguments={"command": "make"}),
    )
    page.goto(HERE)
    expect(page.locator(".markdown :is(h2, strong, td, .k)")).to_have_text(["Plan", "dig", "1", "2", "def"])
    assert page.locator(".diff span").evaluate_all(
        "all => all.map(line => line.className + ' ' + line.textContent.trim())"
    ) == [
        *("kept sow", "removed dry", "added wet", "kept reap"),
        *("removed a", "added b", "removed c", "added new"),
    ]
    expect(page.get_by_text("a part of 5,007 characters")).to_be_hidden()
    page.locator("summary", has_text="Bash make error").press("Enter")
    page.get_by_role("link", name="Show more").click()
    expect(page.locator(".call pre")).to_have_text("x" * 5000 + "the end")


def test_subagents_open_in_place_and_the_others_come_last(world, page):
    world.write(AGENT.replace("scout", "stray"), jsonl(assistant("s", "Nobody called me", agentId="stray")))
    garden.plant(world)
    page.goto(HERE)
    page.locator(".node", has_text="see schedule.py").locator(".subagent > summary").click()
    expect(page.locator(".node .subagent .node")).to_contain_text(["Find the schedule", "planted"])
    page.locator("#other-subagents .subagent > summary").click()
    expect(page.locator("#other-subagents .node")).to_contain_text(["Nobody called me"])


def test_rewound_branches_and_bookkeeping_come_on_request(world, page):
    again = user("again", "Question again", parent="a0")
    world.load(*turns(0, 2), attached("x", "date"), again, assistant("b", "Answer again", parent="again"))
    page.goto(HERE)
    expect(page.locator(".node")).to_contain_text(["Question 0", "Answer 0", "Question again", "Answer again"])
    expect(page.locator(".node")).to_have_count(4)
    expect(page.locator("#outline s")).to_have_text(["Question 1"])
    page.get_by_role("link", name="Show a rewound branch").click()
    expect(page.locator(".node.rewound")).to_contain_text(["Question 1", "Answer 1"])
    page.get_by_role("link", name="Bookkeeping").click()
    expect(page.locator(".node")).to_have_count(7)
    page.get_by_role("link", name="Rewound", exact=True).click()
    expect(page.locator(".node")).to_have_count(5)


def test_a_deleted_session_has_its_lines_its_export_and_a_way_to_resume(world, page):
    world.load(*tool("c", output="forty slugs", toolUseResult={"onlyInTheLine": 7}))
    (world.root / MAIN).unlink()
    world.sync()
    page.goto(HERE)
    expect(page.locator("#resume")).to_contain_text(re.compile(f"^tailer resume {SESSION} --db "))
    page.get_by_label("The original line").click()
    expect(page.locator(".lines pre")).to_contain_text(['"uuid": "c-call"', '"onlyInTheLine": 7'])
    with page.expect_download() as download:
        page.get_by_role("link", name="Export Markdown").click()
    assert "forty slugs" in download.value.path().read_text()


@pytest.mark.parametrize("word", ["prompted", "printed", "delegated", "reminded", "undone", "orphaned"])
def test_a_hit_opens_at_its_node(world, page, word):
    world.write(AGENT, jsonl(*turns(500, 600, agentId="scout"), assistant("x", "delegated", agentId="scout")))
    hidden = [user("r", "undone", parent="a99"), user("m", "reminded", isMeta=True), answer("o", "lost", "orphaned")]
    world.load(*turns(0, 100), *hidden, user("p", "prompted", parent="a99"), *tool("c", output="printed"))
    page.goto(f"search?q={word}")
    page.locator(".hit a").click()
    expect(page.locator(".target mark")).to_have_text(word)
    expect(page.locator(".target mark")).to_be_in_viewport()


FILLER = "dig the <bed>\n" * 9000


@pytest.mark.parametrize(
    ("lines", "typed", "marked"),
    [
        ([user("u", f"{FILLER}a rare quince\n{FILLER}")], "rare quince", "rare quince"),
        ([assistant("a", f"{FILLER[:9000]}\n\na **rare** quince")], '"rare quince"', "rare quince"),
        ([assistant("a", f"{FILLER[:9000]}\n```python\npick.quince()\n```")], '"pick.quince"', "pick.quince"),
        (tool("c", output=f"quince\n{FILLER}rare quince\n{FILLER}", failed=True), "rare quince", "rare quince"),
        (tool("w", "Write", arguments={"content": f"{FILLER}a <quince>\n{FILLER}"}), "quince", "quince"),
        ([user("u", f"{FILLER[:9000]} the migration")], "migartion", "migration"),
        (tool("c", output=f"{FILLER}the result\n{FILLER}"), "result", "result"),
    ],
    ids=["past the cut", "across markup", "in code", "the best passage", "in a diff", "a near hit", "a label"],
)
def test_the_words_of_a_hit_in_a_long_text_are_marked_and_in_view(world, page, lines, typed, marked):
    world.load(*turns(0, 40), *lines, *turns(40, 50))
    page.goto("search")
    page.keyboard.type(f"{typed}\n")
    expect(page.locator(".hit a").first).to_be_focused()
    page.keyboard.press("Enter")
    last_mark = page.locator(".target mark").last
    expect(last_mark).to_be_in_viewport()
    assert "".join(page.locator(".target mark").all_text_contents()).endswith(marked)


def test_an_open_session_grows_and_the_reader_keeps_their_place(world, page, spawn):
    world.load(*turns(0, 10), assistant("call", use("c", command="make"), parent="a9"), *turns(10, 25))
    spawn()
    page.goto(HERE)
    page.locator(".call summary").click()
    read = node(page, "Question 14")
    read.evaluate("node => { node.scrollIntoView(); getSelection().selectAllChildren(node.querySelector('pre')) }")
    place = read.bounding_box()["y"]

    world.append(MAIN, jsonl(answer("result", "c", "built\n" * 9), *turns(25, 27)))
    expect(node(page, "Answer 26")).to_be_attached()
    expect(page.locator(".call pre")).to_contain_text("built")
    assert read.bounding_box()["y"] == pytest.approx(place, abs=1)
    assert page.evaluate("getSelection().toString()").strip() == "Question 14"
    expect(page.locator(".call")).to_have_attribute("open", "")
    expect(node(page, "Question 26")).to_contain_text("$0.27")

    world.append(MAIN, jsonl(*turns(27, 40)))  # Past the end of the page.
    scroll_on_to(page, "Answer 39")
    assert page.locator(".node .markdown").all_inner_texts() == [f"Answer {n}" for n in range(40)]
    world.append(MAIN, jsonl(user("again", "Once more", parent="a38")))
    expect(node(page, "Once more")).to_be_attached()
    expect(node(page, "Answer 39")).to_have_count(0)


HOSTILE = (
    "\"'></title></pre></textarea><script>alert(1)</script><img src=x onerror=alert(2)><svg onload=alert(3)>{{ 7*7 }}"
    " [a](javascript:alert(4)) [b](JaVa&#x53;cript:alert(5)) <javascript:alert(6)> [c](data:text/html,x) [d](//x.test)"
    " ![e](https://x.test/e.png) [f][g] [ok](https://x.test/ok) \x1b[31m\u202e\n\n[g]: vbscript:x\n\n"
    '```"><img/src=x>\n<b>bold</b>\n```'
)


def test_hostile_text_stays_text_on_every_page(world, page):
    odd = {"cwd": f"{CWD}/{HOSTILE}", "gitBranch": HOSTILE}
    edit = {HOSTILE: HOSTILE, "old_string": HOSTILE, "new_string": "<img src=x>"}
    error = {"status": 500, "error": {"type": HOSTILE, "message": HOSTILE}}
    lines = [
        user("u", HOSTILE),
        assistant("a", HOSTILE, {"type": "text", "text": ""}, attributionSkill=HOSTILE, attributionMcpServer=HOSTILE),
        assistant("b", {"type": "thinking", "thinking": HOSTILE}, model=HOSTILE),
        *tool("c", HOSTILE, HOSTILE, failed=True, arguments={"command": HOSTILE}),
        *tool("e", "Edit", arguments=edit),
        *tool("s", "Agent", arguments={"subagent_type": HOSTILE}, toolUseResult={"agentId": "scout"}),
        record("system", "x", subtype="api_error", error=error),
        record(HOSTILE, "y", subtype=HOSTILE),
    ]
    world.write(AGENT, jsonl(user("g", HOSTILE, agentId="scout")))
    name = 'a..<img src=x onerror=alert(7)>"?#%.json'
    world.write(f"{FOLDER}/{name}.jsonl", jsonl(user("n", "Oddly named", sessionId=name)))
    world.load(*(line | odd for line in lines), titled("custom", HOSTILE))

    nodes = [f"node/{id_of(world, uuid)}" for uuid in ("a", "c-call")]
    lists = [
        ".",
        "?stack=project",
        "sessions",
        "search?q=alert",
        "tools",
        f"calls?{urlencode({'tool': HOSTILE})}",
        "errors",
        "tailer/nodes",
        "tailer?sql=select * from nodes",
    ]
    for path in (
        *lists,
        *nodes,
        f"{HERE}?agent=scout",
        f"{HERE}?node={id_of(world, 'a')}&q=script+img",
        f"{HERE}?bookkeeping=1",
    ):
        page.goto(path)
        page.locator("main details").evaluate_all("all => all.forEach(each => each.open = true)")
        expect(page.locator("main")).to_contain_text("<script>alert(1)")
        assert page.locator("main :is(img, svg, script:not([src]), [onerror], [onload])").count() == 0, path
        links = set(
            page.locator("main a[href]:not([href^='/'], [href^='#'])").evaluate_all("all => all.map(a => a.href)")
        )
        assert links <= {"https://x.test/ok", "https://x.test/e.png"}, path
    assert "\u202e" not in page.locator("main").inner_text()
    expect(page.get_by_role("link", name="ok", exact=True).first).to_be_visible()
    page.goto("sessions")
    page.get_by_role("link", name="Oddly named").click()
    expect(page.locator(".person")).to_contain_text("Oddly named")


def test_the_policy_stops_a_script_that_got_in_all_the_same(world, site, browser):
    world.sync()
    with browser.new_page() as page:
        page.goto(site.address)
        page.evaluate("""() => new Promise(done => {
            document.addEventListener("securitypolicyviolation", () => done());
            document.body.append(Object.assign(document.createElement("script"), {text: "window.ran = true"}));
            if (window.ran) done();
        })""")
        assert page.evaluate("window.ran") is None


def test_thinned_tool_text_is_fetched_from_the_archive(world, site):
    world.load(*tool("t", output="forty quinces", arguments={"command": "make jam"}))
    paths = [f"session/{SESSION}/nodes", "node/1", "node/2"]
    before = [site.get(path).text for path in paths]
    assert all("forty quinces" in page for page in before) and "make jam" in before[0]
    world.sync(tool_text_days=1)
    assert [site.get(path).text for path in paths] == before
    assert "search --archive" in site.get("search", q="quinces").text


def test_a_chain_is_followed_by_its_links_and_each_exchange_is_open(world, page):
    typed.grow(world)
    world.load(user("clear", "<command-name>/clear</command-name>"))
    page.goto("sessions")
    expect(page.locator("#sessions h2")).to_have_text("3 sessions")
    page.locator(".linked", has_text="continued from").get_by_role("link", name=typed.PLANNING[:8]).click()
    expect(page.locator(".question .person")).to_have_text('Oak, but "green"')
    expect(page.locator(".other-agent")).to_contain_text("Mind the frost line.")
    expect(page.locator("#chain")).to_contain_text("3 sessions")
    expect(page.locator(".plan li").last).to_be_visible()
    page.locator(".linked").get_by_role("link", name=typed.BUILDING[:8]).click()
    expect(page.locator(".person", has_text="!ls shed")).to_contain_text("1 request")
    expect(page.locator(".other-agent", has_text="failed").get_by_text("The wire is slack.")).to_be_visible()


def test_a_parent_that_we_do_not_have_gets_no_link(world, page):
    world.load(typed.accepted_plan("u", typed.PLANNING))
    page.goto(HERE)
    expect(page.locator(".linked")).to_have_text("continued from 91a22100 (not in this database)")
    expect(page.locator(".linked a")).to_have_count(0)


def test_a_plan_that_began_a_new_session_reads_approved(world, page):
    typed.grow(world)
    page.goto("calls?tool=ExitPlanMode")
    expect(page.locator(".hit .badge")).to_have_text("approved")
    page.locator(".hit a").click()
    expect(page.locator(".target .badge")).to_have_text("approved")
    expect(page.locator("#conversation")).not_to_contain_text("no result")
