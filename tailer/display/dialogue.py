"""Pick out what a person wants to read whole, although it is inside a tool call or tags. The caller sanitizes it."""

import re
from typing import NamedTuple

from tailer.display import text
from tailer.reports import ResultRow
from tailer.transcript.fields import Json, mapping, string
from tailer.transcript.notifications import notifications_in

NO_ANSWER = "(no answer)"
NO_ADVICE = "(The advice is encrypted, or the advisor failed.)"

_APPROVED_PLAN = re.compile(r"^## Approved Plan.*:\n", re.MULTILINE)
_BEFORE_REASON = re.compile(r"following reason for the rejection:|how to proceed, the user said:")
_TAG = re.compile(r"</?[a-z]+(?:-[a-z]+)+>")
_BEFORE_ANNOTATIONS = re.compile(r'" (?=selected preview:|user notes:)')


class Question(NamedTuple):
    text: str
    options: list[str]
    answer: str


class AgentMessage(NamedTuple):
    """What a background task, another agent or an advisor said."""

    heading: str
    body: str  # Markdown. It may be empty.


def questions(call: ResultRow) -> list[Question]:
    """Return the questions that a call asked the person, with the answers. Any other call gives none."""
    if call["name"] != "AskUserQuestion" or call["outcome"] == "error":
        return []
    asked = [each for each in _objects(mapping(call["input"]).get("questions")) if string(each.get("question"))]
    result = (call["result"] or "") if call["outcome"] == "ok" else ""
    answers = _answers([each["question"] for each in asked], result)
    default = NO_ANSWER if answers else result or NO_ANSWER  # A result in an unknown form is shown as it is.
    return [Question(each["question"], _labels(each), answers.get(each["question"], default)) for each in asked]


def plan(call: ResultRow) -> str | None:
    """Return the plan that a call proposed. If the result repeats it, that is the plan as the person has edited it."""
    if call["name"] not in ("ExitPlanMode", "exit_plan_mode"):
        return None
    _, *approved = _APPROVED_PLAN.split(call["result"] or "", maxsplit=1)
    return approved[0] if approved else string(mapping(call["input"]).get("plan"))


def reason(call: ResultRow) -> str | None:
    """Return what the person typed when they refused a call."""
    if call["outcome"] != "denied":
        return None
    _, *typed = _BEFORE_REASON.split(call["result"] or "", maxsplit=1)
    return typed[0].partition("\n\nNote: The user's next message")[0].strip() if typed else None


def agent_messages(node: ResultRow) -> list[AgentMessage]:
    """Return an advisor's advice, or the notifications in a node. Any other node gives none."""
    if node["kind"] == "advice":
        return [AgentMessage("Advisor", node["text"] or NO_ADVICE)]
    if node["kind"] != "notification":
        return []
    found = []
    for notification in notifications_in(node["text"] or ""):
        what = f"Message from {notification.sender}" if notification.sender else "Notification"
        heading = text.dotted(what, notification.status, notification.summary)
        found.append(AgentMessage(_unescaped(heading), _unescaped(notification.body or "")))
    return found or [AgentMessage("Notification", _TAG.sub("", node["text"] or "").strip())]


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


def _unescaped(written: str) -> str:
    """Undo the escapes that newer clients write. `html.unescape` would also change text such as `?a=1&copy=2`."""
    return written.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
