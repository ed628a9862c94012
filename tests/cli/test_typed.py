"""How the commands show chains, questions, plans, notifications and advice."""

import re

import pytest

from tailer.display import dialogue, outline
from tests.support import typed
from tests.support.records import FORK, OTHER, SESSION, assistant, minutes_ago, titled, tool, user
from tests.support.typed import BRANCH, BUILDING, PLANNING, accepted_plan

CLEAR = user("clear", "<command-name>/clear</command-name>", t=minutes_ago(1))


def lines(world, *arguments):
    return [line.strip() for line in world.cli(*arguments).stdout.splitlines()]


def test_sessions_and_show_say_where_a_session_came_from_and_where_it_went(world):
    typed.grow(world)
    assert [line for line in lines(world, "sessions") if line.startswith("↳")] == [
        "↳ continued from 91a22100 · forked to b2a2c400",
        "↳ forked from b011d100",
        "↳ continued in b011d100",
    ]
    assert "continued from 91a22100 (plan a trellis)" in lines(world, "show", BUILDING)
    assert "whole chain: 3 sessions, $0.00 in 7 requests" in lines(world, "show", BRANCH)
    assert lines(world, "show", PLANNING)[-1].startswith("→ continued in b011d100")
    building = world.json("sessions")[0]
    assert (building["continued_from"], building["chain_id"]) == (PLANNING, PLANNING)
    assert [(link["relation"], link["session_id"]) for link in building["links"]] == [
        ("continued_from", PLANNING),
        ("forked_to", BRANCH),
    ]
    assert world.json("show", BUILDING)["links"] == building["links"]
    assert f",,{PLANNING},{PLANNING}," in world.cli("sessions", "--csv").stdout


def test_a_session_that_we_do_not_have_is_named_as_such(world):
    world.load(accepted_plan("u", OTHER))
    assert "continued from f02c0000 (not in this database)" in lines(world, "show", SESSION)
    assert "↳ continued from f02c0000 (not in this database)" in lines(world, "sessions")
    assert world.json("show", SESSION)["chain"] is None


@pytest.mark.parametrize(
    ("more", "is_listed"),
    [
        ([], False),
        ([titled("custom", "Carried over")], False),
        ([user("u")], True),
        ([assistant("a")], True),
        ([user("m", "<command-name>/model</command-name>")], True),
    ],
)
def test_a_session_that_holds_nothing_but_clear_is_not_listed(world, more, is_listed):
    world.load(CLEAR, *more)
    world.load(user("older", sessionId=OTHER), name=FORK)
    assert (SESSION[:8] in world.cli("sessions", "--limit", 1).stdout) == is_listed
    assert (OTHER[:8] in world.cli("sessions", "--limit", 1).stdout) != is_listed
    assert (SESSION[:8] in world.cli("now").stdout) == is_listed
    for rows in world.json("sessions"), world.json("now")["sessions"]:
        assert (SESSION in [row["session_id"] for row in rows]) == is_listed


def test_show_gives_the_whole_exchange(world):
    typed.grow(world)
    shown = lines(world, "show", PLANNING)
    assert shown[shown.index("▸ AskUserQuestion") : -2] == [
        *("▸ AskUserQuestion", "Which wood?", "Larch · Oak", '┃ Oak, but "green"', ""),
        *("◆ Advisor", "Mind the frost line."),
        *("▸ ExitPlanMode", "│ # Trellis", "│", "│ 1. Sink two posts.", "│ 2. Stretch the wire."),
        "✓ approved",
    ]
    shown = lines(world, "show", BUILDING)
    assert "1 request" in shown[shown.index("┃ !ls shed") - 1]
    assert shown[-6:] == [
        *('◆ Notification · failed · Workflow "Measure" stopped', "Only 3 < 4 posts stand.", "The wire is slack.", ""),
        *("◆ Message from digger", "Two holes."),
    ]


@pytest.mark.parametrize("file_format", ["md", "html"])
def test_an_export_gives_the_whole_exchange(world, file_format):
    typed.grow(world)
    planning, building = (world.cli("export", each, "--format", file_format).stdout for each in (PLANNING, BUILDING))
    for words in "Which wood?", "You answer", "Oak, but", "Mind the frost line.", "Stretch the wire.", "continued in":
        assert words in planning
    assert "· approved" in planning and "no result" not in planning
    assert "Larch" in planning and planning.count("Stretch the wire.\n") + planning.count("wire.</li>") == 1
    assert "Notification · failed" in building and "The wire is slack." in building and "task-id" not in building


def asking(result, *questions, outcome="ok"):
    asked = [{"question": question} for question in questions]
    return {"name": "AskUserQuestion", "input": {"questions": asked}, "outcome": outcome, "result": result}


@pytest.mark.parametrize(
    ("call", "answers"),
    [
        (asking('Answered: "B?"="2, 3", "A?"="one\n"1"". Go on.', "A?", "B?"), ['one\n"1"', "2, 3"]),
        (asking('Answered: "B?"="2". Go on.', "A?", "B?"), ["(no answer)", "2"]),
        (asking('"A?"="Oak" user notes: if "local", "B?"="2". Go on.', "A?", "B?"), ['Oak\nif "local"', "2"]),
        (asking('"A?"="Oak" selected preview:\n<a href="x">. You can now continue.', "A?"), ["Oak"]),
        (asking("A new form: teal", "A?"), ["A new form: teal"]),
        (asking("The user doesn't want to", "A?", outcome="denied"), ["(no answer)"]),
        (asking(None, "A?", outcome=None), ["(no answer)"]),
        (asking("ok", None, 7), []),
        (asking("ok") | {"input": "no object"}, []),
    ],
)
def test_answers(call, answers):
    assert [question.answer for question in dialogue.questions(call)] == answers


def test_a_plan_is_shown_as_the_person_approved_it():
    call = {"name": "ExitPlanMode", "input": {"plan": "Oak"}, "result": "Fine.\n\n## Approved Plan (edited):\nLarch"}
    assert (dialogue.plan(call), dialogue.plan(call | {"result": None})) == ("Larch", "Oak")


def notified(text):
    return [(each.heading, each.text) for each in outline.messages({"kind": "notification", "text": text})]


def test_a_result_may_quote_the_tags_around_it():
    quoted = "It said:\n<task-notification><status>x</status> and </result>"
    text = f"<task-notification><status>completed</status><result>{quoted}</result></task-notification>"
    assert notified(text) == [("Notification · completed", quoted)]


def test_each_of_several_notifications_keeps_what_it_says():
    event = (
        "<task-notification><task-id>1</task-id><summary>Tests</summary>\n<event>3 failed</event></task-notification>"
    )
    messages = notified(f"{event}\n{typed.FINISHED}")
    assert [said for _, said in messages] == ["3 failed", "Only 3 < 4 posts stand.\nThe wire is slack."]


@pytest.mark.parametrize(
    "ending",
    [
        "The user provided the following reason for the rejection:  Use oak",
        "To tell you how to proceed, the user said:\nUse oak\n\nNote: The user's next message may correct you.",
    ],
)
def test_a_plan_ends_with_the_persons_decision(world, ending):
    refusal = f"The user doesn't want to proceed. {ending}"
    plans = [("Larch", refusal, True), ("Oak", "Approved", False)]
    for t, (plan, output, failed) in enumerate(plans):
        records = tool(plan, "ExitPlanMode", output, failed, t, arguments={"plan": plan})
        world.load(*records, name=f"{plan}/{SESSION}.jsonl")
    assert lines(world, "show", SESSION)[-7:] == [
        *("▸ ExitPlanMode", "│ Larch", "⊘ denied", "┃ Use oak"),
        *("▸ ExitPlanMode", "│ Oak", "✓ approved"),
    ]
    assert "You refuse\n\n```\nUse oak\n```" in world.cli("export", SESSION).stdout


def test_a_notification_in_an_unknown_form_is_shown_without_its_tags():
    text = "<task-notification>\n<fork-source>\nThis is a fork.\n</fork-source>\n</task-notification>"
    assert notified(text) == [("Notification", "This is a fork.")]


@pytest.mark.parametrize("is_refused", [False, True], ids=["no result", "a refusal as its result"])
def test_only_the_plan_that_began_a_session_counts_as_approved(world, is_refused):
    def proposed(plan, t):
        refusal = "The user doesn't want to proceed with this tool use."
        call, result = tool(plan, "ExitPlanMode", refusal, True, t, arguments={"plan": plan})
        return [call, result] if is_refused else [call]

    world.load(*proposed("Larch", 0), *proposed("Oak", 10), *proposed("Pine", 30))
    world.load(accepted_plan("go", SESSION, "Oak", t=20, sessionId=OTHER), name=FORK)
    headings = [line for line in lines(world, "export", SESSION) if "ExitPlanMode" in line]
    other = "denied" if is_refused else "no result"
    assert [re.findall("approved|denied|no result", line) for line in headings] == [[other], ["approved"], [other]]
    shown = lines(world, "show", SESSION)
    assert (shown[shown.index("│ Oak") + 1], shown.count("✓ approved")) == ("✓ approved", 1)
