"""Each distinct secret in the archive, with every session that holds it."""

import re
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from tailer.archive import scan
from tailer.display.formatting import counted, masked
from tailer.reports import ResultRow
from tailer.reports.archive_search import files_holding
from tailer.reports.selection import Selection
from tailer.secrets.detector import Candidate, Detector

MARGIN = 32 * 1024  # Bytes: more than the longest private key.

_LINE_OF_A_BLOCK = re.compile(r"[A-Za-z0-9+/=]{16,}")


class Finding(NamedTuple):
    strings: list[str]  # What to redact.
    report: ResultRow  # What may be shown.


def find_secrets(db: sqlite3.Connection, if_damaged: scan.IfDamaged) -> list[Finding]:
    """The latest first. A key that is known in one place is then looked for in all, as `redact` would."""
    by_strings: dict[tuple[str, ...], Candidate] = {}
    for candidate in sorted(set(_candidates(db, if_damaged)), key=lambda each: (each.is_vague, each.kind)):
        if strings := _strings_of(candidate.secret):
            by_strings.setdefault(strings, candidate)
    if not by_strings:
        return []
    telling = {_most_telling(strings): strings for strings in by_strings}
    files = files_holding(db, telling, Selection(), if_damaged=lambda _: None)
    matches = {text: sum(file["matches"] for file in files[text]) for text in telling}
    findings = [
        Finding(list(strings), _report(strings, by_strings[strings].kind, files[text]))
        for text, strings in telling.items()
        if matches[text] and not _is_only_ever_a_part(text, matches)
    ]
    return sorted(findings, key=lambda finding: finding.report["last_at"], reverse=True)


def _candidates(db: sqlite3.Connection, if_damaged: scan.IfDamaged) -> Iterator[Candidate]:
    detector = Detector()
    for (generation_id,) in db.execute("SELECT id FROM generations").fetchall():
        for passage in scan.passages(db, generation_id, MARGIN, if_damaged):
            yield from detector.candidates_in(passage.data)


def _strings_of(secret: str) -> tuple[str, ...]:
    """A private key goes line by line, since tools number and indent its lines. What is masked is a secret no more."""
    if "\n" in secret or "\\n" in secret:
        return tuple(_LINE_OF_A_BLOCK.findall(secret.replace("\\n", "\n")))
    return () if "********" in secret else (secret,)


def _most_telling(strings: tuple[str, ...]) -> str:
    """Private keys of one type can share their first lines."""
    return strings[len(strings) // 2]


def _is_only_ever_a_part(text: str, matches: dict[str, int]) -> bool:
    """Such as the password of a connection string that is listed whole, or a key that a passage's edge cut short."""
    return any(text in other and text != other and matches[text] == count for other, count in matches.items())


def _report(strings: tuple[str, ...], kind: str, files: list[ResultRow]) -> ResultRow:
    return {
        "kind": kind,
        "masked": counted(len(strings), "line") if strings[1:] else masked(*strings),
        "matches": sum(file["matches"] for file in files),
        "sessions": list(dict.fromkeys(file["session_id"] for file in files if file["session_id"])),
        "files": [file["path"] for file in files],
        "first_at": min(file["first_at"] for file in files),
        "last_at": max(file["last_at"] for file in files),
    }
