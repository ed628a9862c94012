"""Turn what a call did to a file into diffs, for the web page and for exports."""

import difflib
import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from tailer.display import text
from tailer.reports.sessions.rows import CallInput
from tailer.transcript.fields import Json

MOST_LINES_COMPARED = 500  # Comparing takes quadratic time. A longer edit is shown as all removed, then all added.

Change = Literal["removed", "added", "kept"]
_CHANGES: dict[str, Change] = {"-": "removed", "+": "added"}
_SIGN = re.compile(r"\A[-+ ]")


class Edit(NamedTuple):
    old: str
    new: str


class Input(NamedTuple):
    """The input of a tool call: its edits, and its other arguments as text."""

    fields: dict[str, str]
    edits: list[Edit]


class DiffLine(NamedTuple):
    change: Change
    text: str


def input_of(call: CallInput) -> Input:
    """Return a call's input. A written file is an edit that only adds lines."""
    arguments: Json = dict(call["input"]) if isinstance(call["input"], dict) else {"input": call["input"]}
    edits = []
    if call["name"] == "Edit" and _is_edit(arguments):
        edits = [Edit(arguments.pop("old_string"), arguments.pop("new_string"))]
    elif (
        call["name"] == "MultiEdit" and type(arguments.get("edits")) is list and all(map(_is_edit, arguments["edits"]))
    ):
        given = arguments.pop("edits")
        edits = [Edit(edit["old_string"], edit["new_string"]) for edit in given]
        if everywhere := [str(number) for number, edit in enumerate(given, 1) if edit.get("replace_all")]:
            arguments["replace_all"] = f"in edit {', '.join(everywhere)}"
    elif call["name"] == "Write" and type(arguments.get("content")) is str:
        edits = [Edit("", arguments.pop("content"))]
    return Input({name: text.of_value(value) for name, value in arguments.items()}, edits)


def diff(edit: Edit) -> Iterator[DiffLine]:
    """Yield every line of both texts, sanitized. A last line end that only one of them has is an empty line."""
    last_line_end = "\n" if all(side.endswith("\n") for side in edit if side) else ""
    old, new = (text.sanitize(side).removesuffix(last_line_end).split("\n") if side else [] for side in edit)
    steps: list[tuple[str, int, int, int, int]] = [("replace", 0, len(old), 0, len(new))]
    if max(len(old), len(new)) <= MOST_LINES_COMPARED:
        steps = list(difflib.SequenceMatcher(None, old, new).get_opcodes())
    for step, old_start, old_end, new_start, new_end in steps:
        if step == "equal":
            yield from (DiffLine("kept", line) for line in old[old_start:old_end])
        else:
            yield from (DiffLine("removed", line) for line in old[old_start:old_end])
            yield from (DiffLine("added", line) for line in new[new_start:new_end])


def of_patch(patch: Iterable[str]) -> list[DiffLine]:
    """Return the sanitized lines of a unified diff. A hunk's heading is shown like an unchanged line."""
    return [DiffLine(_CHANGES.get(line[:1], "kept"), text.sanitize(_SIGN.sub("", line))) for line in patch]


def _is_edit(edit: object) -> bool:
    return type(edit) is dict and type(edit.get("old_string")) is str and type(edit.get("new_string")) is str
