"""Trace the lines of a file on disk to Claude's edits. `derive/rules/blame.py` decides."""

import os
import re
import sqlite3
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from operator import itemgetter
from typing import NamedTuple, TypedDict

from tailer.derive.reread import records_at
from tailer.derive.rules import blame as rule
from tailer.derive.rules.file_history import encoding_of
from tailer.errors import TailerError
from tailer.reports.files.edits import EditedFile, NoEdits, find_file, path_of, prompt_of
from tailer.sources.reader import open_file
from tailer.transcript.content import content_of
from tailer.transcript.edits import changed_by_command, edit_of, patch_lines
from tailer.transcript.fields import Json, mapping

LARGEST_FILE = 16 * 2**20  # Bytes.

_WITH_LINES = re.compile(r"(?P<path>.+):(?P<first>\d{1,9})(?:-(?P<last>\d{1,9}))?", re.ASCII | re.DOTALL)
_CREATED = "File created"  # How the result of a Write begins. A subagent's has no other details.

_call_of = itemgetter("generation_id", "byte_offset")
_result_of = itemgetter("result_generation_id", "result_byte_offset")


class Line(TypedDict):
    line: int
    text: str
    session_id: str | None  # This and the rest are None if no edit wrote it.
    tool_use_id: str | None
    started_at: str | None
    prompt: str | None


class Target(NamedTuple):
    path: str
    first: int = 1
    last: int | None = None


def target_of(typed: str) -> Target:
    """Read `PATH`, `PATH:N` or `PATH:N-M`."""
    if not (match := _WITH_LINES.fullmatch(typed)) or os.path.exists(typed):
        return Target(typed)
    first, last = int(match["first"]), int(match["last"] or match["first"])
    if not 1 <= first <= last:
        raise TailerError("lines count from 1, and the first must not be after the last")
    return Target(match["path"], first, last)


def edits_of(db: sqlite3.Connection, path: str, among: Collection[str] | None = None) -> EditedFile:
    """Return the edits of the file at this very path, and of the same file in other worktrees. There may be none."""
    with suppress(NoEdits):
        file = find_file(db, os.path.abspath(path), among)
        if file.is_at_the_given_path:
            return file._replace(edits=[edit for edit in file.edits if among is None or edit["session_id"] in among])
    return EditedFile(path, [], is_at_the_given_path=True)


def blame(db: sqlite3.Connection, target: Target, file: EditedFile) -> list[Line]:
    lines, edits = _read(target.path), file.edits
    if target.last and target.first > len(lines):
        raise TailerError(f"{target.path} has only {len(lines):,} line{'' if len(lines) == 1 else 's'}")
    records = records_at(db, {*map(_call_of, edits), *map(_result_of, edits)})
    changes = [
        _change(edit, records[_call_of(edit)], records[_result_of(edit)], is_here=path_of(edit) == file.path)
        for edit in edits
    ]
    writers, prompt = rule.writers(lines, changes), cache(lambda call_id: prompt_of(db, call_id))
    rows = []
    for index in range(len(lines))[target.first - 1 : target.last]:
        edit = None if (writer := writers[index]) is None else edits[writer]
        row = Line(
            line=index + 1,
            text=lines[index],
            session_id=edit["session_id"] if edit else None,
            tool_use_id=edit["tool_use_id"] if edit else None,
            started_at=edit["started_at"] if edit else None,
            prompt=prompt(edit["call_id"]) if edit else None,
        )
        rows.append(row)
    return rows


def _change(edit: sqlite3.Row, call: Json, result: Json, *, is_here: bool) -> rule.Change:
    results = content_of(result).results
    details = mapping(result.get("toolUseResult")) if len(results) == 1 else {}
    if edit["is_by_shell"]:
        patches = [file["patch"] for file in changed_by_command(details) if file["file_path"] == edit["file_path"]]
        passages = [passage for patch in patches for passage in rule.passages_in(patch or ())]
        return rule.Change(passages, is_here, bool(edit["is_rewound"]))
    block = next((each for each in content_of(call).calls if each.get("id") == edit["tool_use_id"]), {})
    made = edit_of(edit["name"], mapping(block.get("input")), details)
    if any(each.call_id == edit["tool_use_id"] and (each.text or "").startswith(_CREATED) for each in results):
        made = made._replace(original="")
    passages = rule.passages_of(made, patch_lines(details.get("structuredPatch")))
    return rule.Change(passages, is_here, bool(edit["is_rewound"]), made.original)


def _read(path: str) -> list[str]:
    try:
        with open_file(path) as file:
            data = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise TailerError(
            f"cannot read {path}: {error.strerror}. `tailer edits` also lists a file that is gone"
        ) from None
    if len(data) > LARGEST_FILE:
        raise TailerError(f"{path} is over {LARGEST_FILE >> 20} MiB")
    content = data.decode(encoding_of(data), errors="replace").removeprefix("\ufeff")
    if "\0" in content:
        raise TailerError(f"{path} is not a text file")
    return [line.removesuffix("\r") for line in content.removesuffix("\n").split("\n")] if content else []
