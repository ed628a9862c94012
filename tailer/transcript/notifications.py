"""Read the notifications that reach a thread: a background task has ended, or another agent has sent a message."""

import re
from typing import NamedTuple

from tailer.transcript.content import MESSAGE_TAGS, TASK_TAGS

_MESSAGE_START = re.compile(rf'<(?:{MESSAGE_TAGS})\b((?:[^<>"]|"[^"]{{0,1000}}+"){{0,1000}}+)>')
_MESSAGE_END = re.compile(rf"</(?:{MESSAGE_TAGS})>")
_ATTRIBUTE = re.compile(r'\b(\w{1,40})="([^"]*)"')
_TASK_START = re.compile(rf"\s*<(?:{TASK_TAGS})>")
_TASK_END = re.compile(rf"</(?:{TASK_TAGS})>")
_BETWEEN_TASKS = re.compile(rf"</(?:{TASK_TAGS})>\s*<(?:{TASK_TAGS})>")
# Ids, paths and counts, and a note that is meant for the model.
_NOT_FOR_PEOPLE = re.compile(r"<(task-id|task-type|tool-use-id|output-file|status|summary|note)>[^<]*</\1>|</?event>")


class Notification(NamedTuple):
    sender: str | None = None  # Only for a message.
    status: str | None = None  # Only for a task.
    summary: str | None = None
    body: str | None = None


def notifications_in(text: str) -> list[Notification]:
    """Return the notifications in a node's text. One line can bring several. Text in an unknown form gives none."""
    if start := _TASK_START.match(text):
        tasks = map(_task, _BETWEEN_TASKS.split(text[start.end() :]))
        return [task for task in tasks if task.status or task.summary]
    return _messages(text)


def first_message(text: str) -> str | None:
    """Return what the first message from another agent is about, if the text has one."""
    messages = (each for each in notifications_in(text) if each.sender)
    return next((message.summary or message.body for message in messages), None)


def _task(text: str) -> Notification:
    head, _, rest = text.partition("<result>")  # The result is free text, and may quote any tag.
    result, _, _ = rest.rpartition("</result>")
    body = result or _NOT_FOR_PEOPLE.sub("", _TASK_END.split(head)[0].partition("<usage>")[0])
    return Notification(status=_element(head, "status"), summary=_element(head, "summary"), body=body.strip() or None)


def _element(text: str, name: str) -> str | None:
    _, _, rest = text.partition(f"<{name}>")
    return rest.partition(f"</{name}>")[0].strip() or None


def _messages(text: str) -> list[Notification]:
    _, *pieces = _MESSAGE_START.split(text)
    messages = []
    for opening_tag, rest in zip(pieces[::2], pieces[1::2], strict=True):
        attributes = dict(_ATTRIBUTE.findall(opening_tag))
        message = Notification(
            sender=attributes.get("teammate_id") or attributes.get("from") or "another agent",
            summary=attributes.get("summary") or None,
            body=_MESSAGE_END.split(rest)[0].strip() or None,
        )
        messages.append(message)
    return messages
