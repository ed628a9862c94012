"""Put a log into words, as an outline that a terminal, Markdown and Claude can all show."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import groupby
from typing import Literal, NamedTuple

from tailer.display import formatting, text, wording
from tailer.reports.sessions.log import Entry, LoggedSession

LONGEST_REPLY = 280  # Characters.

_MARKDOWN = re.compile(
    r"""^```\w* | ^\#+[ ] | ^\|[-|: ]+$    # a fence, a heading's mark, a table's rule
    | (?<![\w/])\*\* | \*\*(?![\w/])       # bold
    | `([^`\n]+)` | \[([^][]+)\]\(\S+?\)   # code and a link, whose text stays
    """,
    re.MULTILINE | re.VERBOSE,
)


class Line(NamedTuple):
    kind: Literal["day", "project", "item", "reply"]
    words: str


def outline(entries: Sequence[Entry], project_names: Mapping[str, str]) -> Iterator[Line]:
    with_work = [(entry, items) for entry in entries if (items := list(_items(entry)))]
    for day, of_day in groupby(with_work, key=lambda pair: pair[0]["day"]):
        yield Line("day", f"{date.fromisoformat(day):%A} {day}")
        for entry, items in of_day:
            name = project_names.get(entry["project"] or "", "(no project)")
            yield _line("project", name, formatting.hours(entry["active_seconds"]), formatting.cost_of(entry))
            yield from items


def _items(entry: Entry) -> Iterator[Line]:
    for request in entry["pull_requests"]:
        yield _line("item", "Pull request " + str(request["url"] or request["number"]))
    # An amended commit follows the one that it replaces, with the same subject.
    for _, alike in groupby(entry["commits"], key=lambda each: (each["branch"], each["subject"] or each["sha"])):
        *_, commit = alike
        yield _line("item", f"Commit {commit['sha'][:7]} {commit['subject'] or ''}")
    for session in worth_listing(entry):
        yield _line("item", wording.title(session), session["session_id"][:8])
        if session["last_reply"]:
            yield Line("reply", last_word(session["last_reply"]))


def worth_listing(entry: Entry) -> list[LoggedSession]:
    """Return the sessions that got a reply. If none did, return those that cost something."""
    sessions = entry["sessions"]
    return [each for each in sessions if each["last_reply"]] or [each for each in sessions if each["total_cost_usd"]]


def last_word(reply: str) -> str:
    """Shorten a reply. Its start says what was done, and its end what is open."""
    words = text.one_line(_MARKDOWN.sub(r"\1\2", reply))
    if len(words) <= LONGEST_REPLY:
        return words
    start, end = words[: LONGEST_REPLY * 3 // 5], words[-LONGEST_REPLY * 2 // 5 :]
    return f"{start.rpartition(' ')[0] or start} … {end.partition(' ')[2] or end}"


def _line(kind: Literal["project", "item"], *parts: str) -> Line:
    return Line(kind, text.one_line(text.dotted(*parts)))
