"""The page shows what a shell command changed, and keeps its outline in order."""

from playwright.sync_api import expect

from tests.support.records import CWD, SESSION, assistant, shell_edit, user


def test_a_shell_command_shows_its_diff(world, page):
    world.load(user("u"), *shell_edit("s", f"{CWD}/beds.txt", "-beans", "+<b>leeks</b>"))
    page.goto(f"session/{SESSION}")
    expect(page.locator(".call")).to_contain_text(f"changed {CWD}/beds.txt")
    assert page.locator(".diff .added").text_content() == "<b>leeks</b>\n"


def test_the_outline_follows_the_conversation_and_not_the_ids(world, page):
    world.load(user("u", "first"), assistant("a", parent="u"), user("v", "second", parent="a", t=9))
    world.tamper("UPDATE node_rows SET id = 99 WHERE uuid = 'u'")
    page.goto(f"session/{SESSION}")
    expect(page.locator("#outline .clipped")).to_have_text(["first", "second"])
