"""Pick out what a person wants to read whole, although it is inside a tool call. The caller sanitizes it."""

import re
from typing import NamedTuple

from tailer.reports.sessions.plans import PLAN_TOOLS
from tailer.reports.sessions.rows import Call
from tailer.transcript.fields import Json, mapping, string

NO_ANSWER = "(no answer)"
APPROVED = "approved"

_APPROVED_PLAN = re.compile(r"^## Approved Plan.*:\n", re.MULTILINE)
_BEFORE_REASON = re.compile(r"following reason for the rejection:|how to proceed, the user said:")
_BEFORE_ANNOTATIONS = re.compile(r'" (?=selected preview:|user notes:)')


class Question(NamedTuple):
    text: str
    options: list[str]
    answer: str


def questions(call: Call) -> list[Question]:
    """Return the questions that a call asked the person, with the answers. Any other call gives none."""
    if call["name"] != "AskUserQuestion" or call["outcome"] == "error":
        return []
    asked = [each for each in _objects(mapping(call["input"]).get("questions")) if string(each.get("question"))]
    result = (call["result"] or "") if call["outcome"] == "ok" else ""
    answers = _answers([each["question"] for each in asked], result)
    default = NO_ANSWER if answers else result or NO_ANSWER  # A result in an unknown form is shown as it is.
    return [Question(each["question"], _labels(each), answers.get(each["question"], default)) for each in asked]


def plan(call: Call) -> str | None:
    """Return the plan that a call proposed. If the result repeats it, that is the plan as the person has edited it."""
    if call["name"] not in PLAN_TOOLS:
        return None
    _, *approved = _APPROVED_PLAN.split(call["result"] or "", maxsplit=1)
    return approved[0] if approved else string(mapping(call["input"]).get("plan"))


def ending(call: Call) -> str | None:
    """Say how a call ended. One that simply worked needs no word."""
    if call.get("approved_in_new_session"):
        return APPROVED
    if call["outcome"] == "ok":
        return APPROVED if call["name"] in PLAN_TOOLS else None
    return call["outcome"] or "no result"


def reason(call: Call) -> str | None:
    """Return what the person typed when they refused a call."""
    if call["outcome"] != "denied":
        return None
    _, *typed = _BEFORE_REASON.split(call["result"] or "", maxsplit=1)
    return typed[0].partition("\n\nNote: The user's next message")[0].strip() if typed else None


def _answers(asked: list[str], result: str) -> dict[str, str]:
    """Find the answers in a result such as `"Which?"="This", "When?"="Now". You can now continue`."""
    starts = sorted((result.find(f'"{question}"="'), question) for question in asked)
    answers, end = {}, len(result)
    for start, question in reversed(starts):
        if start >= 0:
            answers[question] = _answer(result[start + len(f'"{question}"="') : end])
            end = start
    return answers


def _answer(written: str) -> str:
    """Return the answer at the start of this text, with the notes that the person added."""
    answer, *annotations = _BEFORE_ANNOTATIONS.split(written, maxsplit=1)
    if not annotations:
        return written.rpartition('"')[0]
    _, _, from_notes_on = annotations[0].partition("user notes: ")
    notes, _, _ = from_notes_on.partition(". You can now continue")
    notes = notes.removesuffix(", ")  # That leads to the next question.
    return f"{answer}\n{notes}".strip()


def _labels(question: Json) -> list[str]:
    return [label for option in _objects(question.get("options")) if (label := string(option.get("label")))]


def _objects(value: object) -> list[Json]:
    return list(map(mapping, value)) if type(value) is list else []
