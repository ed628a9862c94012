"""Put a log into words, as an outline that a terminal, Markdown and Claude can all show."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import groupby
from typing import Literal, NamedTuple

from tailer.display import formatting, text, wording
from tailer.reports.sessions.log import Entry

LONGEST_REPLY = 280  # Characters.


class Line(NamedTuple):
    kind: Literal["day", "project", "item", "reply"]
    words: str


def outline(entries: Sequence[Entry], project_names: Mapping[str, str]) -> Iterator[Line]:
    with_work = [entry for entry in entries if entry["requests"] or entry["commits"] or entry["pull_requests"]]
    for day, of_day in groupby(with_work, key=lambda entry: entry["day"]):
        yield Line("day", f"{date.fromisoformat(day):%A} {day}")
        for entry in of_day:
            name = project_names.get(entry["project"] or "", "(no project)")
            yield _line("project", name, formatting.hours(entry["active_seconds"]), formatting.cost_of(entry))
            for request in entry["pull_requests"]:
                yield _line("item", "Pull request " + str(request["url"] or request["number"]))
            for commit in entry["commits"]:
                yield _line("item", f"Commit {commit['sha'][:7]} {commit['subject'] or ''}")
            for session in entry["sessions"]:
                if reply := session["last_reply"]:
                    yield _line("item", wording.title(session), session["session_id"][:8])
                    yield Line("reply", last_word(reply))


def last_word(reply: str) -> str:
    """Shorten a reply. Its start says what was done, and its end what is open."""
    words = text.one_line(reply)
    if len(words) <= LONGEST_REPLY:
        return words
    start, end = words[: LONGEST_REPLY * 3 // 5], words[-LONGEST_REPLY * 2 // 5 :]
    return f"{start.rpartition(' ')[0] or start} … {end.partition(' ')[2] or end}"


def _line(kind: Literal["project", "item"], *parts: str) -> Line:
    return Line(kind, text.one_line(text.dotted(*parts)))
