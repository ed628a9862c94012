"""Find each distinct secret in the archive, with every session that holds it."""

import re
import sqlite3
from collections.abc import Collection
from functools import cache
from typing import NamedTuple, TypedDict

from tailer.display.formatting import counted, masked
from tailer.reports.filters import Filters
from tailer.reports.search.archive import FileWithText, files_containing
from tailer.store.archive import generations, scan
from tailer.upkeep.secrets.detector import Candidate, Detector

MARGIN = 32 * 1024  # Bytes: more than the longest private key.
SHORTEST_KEY = 16  # Characters.
MOST_MATCHES = 1000  # A name can be this common, but a key hardly ever is.
SHOWN_BEFORE, SHOWN_AFTER = 40, 20  # Characters of context.

# A value that is assigned, the password in an address, or a longer word with a digit.
_MAY_BE_SECRET = re.compile(
    r"""(?: (?<==) | (?<=pass:[ ]) | (?<=password:[ ]) ) (?: "[^"\n]*" | ["']?[^\s"']+ )
        | (?<=:) [^\s:/@]+ (?=@)
        | (?=[\w+/-]*\d) [\w+/-]{8,}""",
    re.VERBOSE | re.IGNORECASE,
)

_detector = cache(Detector)  # One for each process.


class Report(TypedDict):
    kind: str
    masked: str
    matches: int
    sessions: list[str]
    files: list[str]
    first_at: str
    last_at: str
    context: str
    doubt: str | None


class Finding(NamedTuple):
    strings: list[str]  # What to redact.
    report: Report  # What may be shown.


def find_secrets(db: sqlite3.Connection, if_damaged: scan.IfDamaged) -> list[Finding]:
    """Return the findings, latest first. A key that is detected once is searched for everywhere, as in `redact`."""
    by_strings: dict[tuple[str, ...], Candidate] = {}
    for candidate in sorted(_candidates(db, if_damaged), key=lambda each: (each.is_generic, each.kind)):
        if candidate.strings:
            by_strings.setdefault(candidate.strings, candidate)
    if not by_strings:
        return []
    distinctive = {_most_distinctive(strings): strings for strings in by_strings}
    files = files_containing(db, distinctive, Filters(), if_damaged=lambda _: None)
    matches = {text: sum(file["matches"] for file in files[text]) for text in distinctive}
    all_strings = [string for strings in by_strings for string in strings]
    findings = [
        Finding(list(strings), _report(by_strings[strings], files[text], all_strings))
        for text, strings in distinctive.items()
        if matches[text] and not _is_only_ever_a_part(text, matches)
    ]
    return sorted(findings, key=lambda finding: finding.report["last_at"], reverse=True)


def _candidates(db: sqlite3.Connection, if_damaged: scan.IfDamaged) -> Collection[Candidate]:
    """Return each secret once for each rule, with the context in which it was first detected."""
    first: dict[tuple[str, str], Candidate] = {}
    for _, candidates in scan.examine(db, generations.all_ids(db), _candidates_in, MARGIN, if_damaged):
        for candidate in candidates:
            first.setdefault((candidate.secret, candidate.kind), candidate)
    return first.values()


def _candidates_in(window: scan.Window) -> list[Candidate]:
    return list(_detector().candidates_in(window.data))


def _most_distinctive(strings: tuple[str, ...]) -> str:
    """Return the middle line, because private keys of one type can share their first lines."""
    return strings[len(strings) // 2]


def _is_only_ever_a_part(text: str, matches: dict[str, int]) -> bool:
    """Return whether the text occurs only inside another finding.

    Examples are the password in a connection string, and a key that the edge of a window cut short.
    """
    return any(text in other and text != other and matches[text] == count for other, count in matches.items())


def _context(candidate: Candidate, all_strings: Collection[str]) -> str:
    """Return the text around a finding. It shows no other finding, and nothing else that looks like a key."""

    def without_secrets(text: str) -> str:
        for string in sorted((each for each in all_strings if each in text), key=len, reverse=True):
            text = text.replace(string, "…")
        return re.sub(r"\s+", " ", _MAY_BE_SECRET.sub("…", text))

    before, after = without_secrets(candidate.before), without_secrets(candidate.after)
    return f"{before[-SHOWN_BEFORE:]}[secret]{after[:SHOWN_AFTER]}".strip()


def _doubt(strings: tuple[str, ...], matches: int) -> str | None:
    if matches > MOST_MATCHES:
        return "too common to be a key"
    return "too short to be a key" if len(strings[0]) < SHORTEST_KEY else None


def _report(candidate: Candidate, files: list[FileWithText], all_strings: Collection[str]) -> Report:
    strings, matches = candidate.strings, sum(file["matches"] for file in files)
    return {
        "kind": candidate.kind,
        "masked": counted(len(strings), "line") if strings[1:] else masked(*strings),
        "matches": matches,
        "sessions": list(dict.fromkeys(file["session_id"] for file in files if file["session_id"])),
        "files": [file["path"] for file in files],
        "first_at": min(file["first_at"] for file in files),
        "last_at": max(file["last_at"] for file in files),
        "context": _context(candidate, all_strings),
        "doubt": _doubt(strings, matches),
    }
