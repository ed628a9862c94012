from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from tailer.reports.sessions.archived import LONGEST_OUTPUT
from tests.support import garden
from tests.support.records import AGENT, FOLDER, OTHER, SESSION, SIDECAR, assistant, encode, titled, tool, use, user

HARMLESS_TAGS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "pre", "code", "blockquote", "em", "strong", "ul", "li", "hr"}
HARMLESS_TAGS |= {"table", "thead", "tbody", "tr", "th", "td"}
HOSTILE = [
    "<script>alert(1)</script>",
    "</pre></title></summary><img src=x onerror=alert(1)>",
    "![pixel](https://example.org/x.png)",
    "[click](javascript:alert(1)) <javascript:alert(1)>",
    "[click](JaVa&#83;cript:alert(1))",
    "[pixel]: https://example.org/x.png",
    "```\n<script>alert(1)</script>\n````\n<script>alert(2)</script>",
    "```\nleft open",
    "a|b\n-|-\n`x|<script>alert(1)</script>`",
    "> " * 30 + "<script>alert(1)</script>",
    "one\r<script>alert(1)</script>\u2028<img src=x>",
]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def exported(world, file_format):
    return world.cli("export", SESSION, "--format", file_format).stdout


def load_everywhere(world, text):
    call = tool("c", text, text, arguments={"command": text, text: [text]})
    world.load(
        user("u", text, cwd=text), assistant("a", text), *call, titled("custom", text), assistant("z", "![pixel]")
    )


@pytest.mark.parametrize("file_format", ["md", "html"])
def test_all_of_a_session_is_there_in_order(world, file_format):
    garden.plant(world)
    document = exported(world, file_format)
    landmarks = [
        "Sundays",
        "5 requests · $0.33",
        "Why does the watering",
        "pytest -k schedule · error",
        "weekday() is 6",
    ]
    landmarks += ["see schedule.py", "subagent scout", "Find the schedule", "API error 529", "compact, manual"]
    landmarks += ["An off by one", "Sundays are watered now."]
    places = [document.index(landmark) for landmark in landmarks]
    assert places == sorted(places)


@pytest.mark.parametrize("text", HOSTILE)
def test_text_stays_text_in_html(world, text):
    load_everywhere(world, text)
    page = Page(exported(world, "html"))
    assert set(page.tags) <= HARMLESS_TAGS | {
        "html",
        "head",
        "meta",
        "title",
        "style",
        "body",
        "section",
        "details",
        "summary",
        "div",
    }
    assert page.attributes <= {"lang", "charset", "http-equiv", "content", "name", "class"}
    assert text.replace("\r", "\ufffd") in page.text
    assert "url(" not in page.text and "@import" not in page.text


@pytest.mark.parametrize("text", HOSTILE)
def test_text_stays_text_in_markdown_even_for_a_careless_renderer(world, text):
    load_everywhere(world, text)
    renderer = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table")
    renderer.validateLink = lambda _: True
    page = Page(renderer.render(exported(world, "md")))
    assert set(page.tags) <= HARMLESS_TAGS
    assert text.replace("\r", "\ufffd") in page.text
    assert page.tags[-3:] == ["h3", "blockquote", "p"]


def test_an_ordinary_reply_is_rendered(world):
    reply = "Use **care**, and `List<int>`:\n\n```html\n<b>\n```\n\n[docs](https://example.org)"
    world.load(assistant("a", reply))
    assert "> Use **care**, and `List<int>`:\n>\n> ```html\n> <b>\n" in exported(world, "md")
    html = exported(world, "html")
    assert "<strong>care</strong>, and <code>List&lt;int&gt;</code>" in html and "[docs](https://example.org)" in html


def test_subagents_that_no_call_leads_to_come_at_the_end_once(world):
    world.write(SIDECAR, encode({"toolUseId": "own"}))
    world.load(assistant("x", "going round", use("own", "Agent"), agentId="scout"), name=AGENT)
    world.load(user("u", "Sow"))
    document = exported(world, "md")
    assert document.count("going round") == 1 and document.rindex("Sow") < document.index("going round")


@pytest.mark.parametrize("separator", ["/", "\\"])
def test_output_that_the_transcript_only_points_to_comes_from_the_archive(world, separator):
    def pointing_to(name):
        path = separator.join(["elsewhere", FOLDER, OTHER, "tool-results", name])
        return tool(name, output=f"<persisted-output>\nToo large. Full output saved to: {path}\n\nPreview of {name}")

    saved = world.write(f"{FOLDER}/{OTHER}/tool-results/kept.txt", b"the last slug")
    world.load(*pointing_to("kept.txt"), *pointing_to("never-read.txt"))
    saved.unlink()
    document = exported(world, "md")
    assert document.count("the last slug") == 1 and "Preview of never-read.txt" in document


@pytest.mark.parametrize("file_format", ["md", "html"])
def test_a_saved_output_past_the_limit_is_cut_and_names_the_way_to_the_rest(world, file_format):
    saved = world.write(f"{FOLDER}/{SESSION}/tool-results/big.txt", b"x" * (LONGEST_OUTPUT - 4) + b"kept, and the rest")
    world.load(*tool("t", output=f"<persisted-output>\nFull output saved to: {saved}\n"))
    assert f"xkept\n[14 more bytes: `tailer restore {SESSION} --to DIR` writes" in exported(world, file_format)


def test_only_the_clients_own_tags_are_taken_off(world):
    world.load(user("u", "<bash-stdout><my-widget></bash-stdout><bash-stderr></bash-stderr>"))
    assert "```\n<my-widget>\n```" in exported(world, "md")


def test_an_edit_is_a_diff(world):
    edit = {"file_path": "/deep" * 40 + "/beds.py", "old_string": "sow\ndry", "new_string": "sow\n<wet>\n```"}
    line_end = {"edits": [{"old_string": "reap", "new_string": "reap\n", "replace_all": True}]}
    world.load(*tool("e", "Edit", arguments=edit), *tool("m", "MultiEdit", arguments=line_end))
    assert "in edit 1\n```\n\ndiff:\n\n```diff\n reap\n+\n```" in exported(world, "md")
    assert "/beds.py\n\nfile" in exported(world, "md")
    assert "````diff\n sow\n-dry\n+<wet>\n+```\n````" in exported(world, "md")
    assert " sow\n<del>-dry</del>\n<ins>+&lt;wet&gt;</ins>" in exported(world, "html")
