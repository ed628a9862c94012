"""What redacting a string would touch, and whether that would wreck the data. It only reads."""

import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tailer.archive import redactions
from tailer.archive.scan import Finder
from tailer.derive import reread
from tailer.parse.rows import CostSnapshot, Location, NodeRow, Row, ToolBlock, UsageObservation
from tailer.rules.attributes import FOLDER_NAMES
from tailer.transcript import projects, structure
from tailer.transcript.masking import Mask, Redaction
from tailer.upkeep.redact import refuse_damage, what_is_left

SHORTEST = 8  # Characters.
FEWEST_DIFFERENT = 4
LONGEST = 16 * 1024  # Bytes.
# A string under this length is common if more nodes hold it than both of these.
SURELY_NO_WORD = 16
COMMON_NODES, COMMON_SHARE = 100, 0.05

# What sessions, turns, calls and costs are made of.
_STRUCTURE: dict[type[Row], Sequence[str]] = {
    NodeRow: ("thread", "uuid", "parent_uuid", "type", "subtype", "kind", "timestamp"),
    ToolBlock: ("tool_use_id", "name", "outcome", "lines_added", "lines_removed"),
    UsageObservation: ("message_id", "request_id", "owner", "charges"),
    CostSnapshot: CostSnapshot._fields,
}
_FIELD_NAME = re.compile(rb'"[a-z][A-Za-z_]{0,30}":')  # As Claude Code names them. Any other key is data.
_MORE_TEXT = "give it with some of the text around it"


class File(NamedTuple):
    session_id: str | None
    path: str


class Survey(NamedTuple):
    string: str
    objection: str | None  # It reads on from "the string".
    matches: Counter[File]


def survey(db: sqlite3.Connection, strings: Sequence[str]) -> list[Survey]:
    """One for each string, in order."""
    objections = {string: _objection_to_form(string) or _objection_to_names(db, string) for string in strings}
    mask = redactions.mask(db)
    as_archived = {string: what_is_left(string, mask) for string in strings if not objections[string]}
    matches, locations = _find(db, [text for text in as_archived.values() if text])
    surveys = []
    for string in strings:
        text = as_archived.get(string) or ""
        objection = objections[string] or _objection_to_lines(db, text, locations[text])
        surveys.append(Survey(string, objection, matches[text]))
    return surveys


def _objection_to_form(string: str) -> str | None:
    maskable = re.sub(r'[\\"*]', "", string)
    if len(string.encode()) > LONGEST:
        return f"is longer than {LONGEST:,} bytes"
    if re.search(r"[\x00-\x1f]", string):
        return "holds a tab or another control character: give the parts around it, one a line"
    if len(maskable) < SHORTEST or len(set(maskable)) < FEWEST_DIFFERENT:
        rule = f"{SHORTEST} characters, {FEWEST_DIFFERENT} of them different"
        return f"is too short or too plain: it needs {rule}; {_MORE_TEXT}"
    if part := structure.possible_part(string):
        remedy = "give the value alone, without quotes or a name" if '"' in string else _MORE_TEXT
        return f"could be part of {part} in a later line: {remedy}"
    return None


def _objection_to_names(db: sqlite3.Connection, string: str) -> str | None:
    if _is_in_a_path(db, string):
        return "is part of a file's path or a project's, which cannot be masked: see `tailer forget --project`"
    if db.execute("SELECT 1 FROM prices WHERE instr(model, ?)", [string]).fetchone():
        return "is part of a model's name, which costs are made of"
    return None


def _is_in_a_path(db: sqlite3.Connection, string: str) -> bool:
    """Look in the paths of the files, and in the folders where sessions worked, which `[team] exclude` goes by."""
    as_in_a_folder = projects.encoded(string)
    # A name in another script becomes only dashes, which any such name would match.
    is_recognizable = len(as_in_a_folder.replace("-", "")) * 2 >= len(as_in_a_folder)
    in_files = "SELECT 1 FROM catalog WHERE instr(path, ?) OR instr(CAST(name AS TEXT), ?)"
    if db.execute(in_files, [string, as_in_a_folder if is_recognizable else string]).fetchone():
        return True
    locations = db.execute(f"SELECT DISTINCT value FROM attributes WHERE name IN {FOLDER_NAMES}")
    return any(projects.plain(string) in projects.plain(location) for (location,) in locations)


def _find(db: sqlite3.Connection, texts: Sequence[str]) -> tuple[dict[str, Counter[File]], dict[str, set[Location]]]:
    """For each text, how often each file holds it, and the locations of the nodes that do."""
    matches: defaultdict[str, Counter[File]] = defaultdict(Counter)
    locations: defaultdict[str, set[Location]] = defaultdict(set)
    finder = Finder(texts)
    query = "SELECT g.id, session_id, path FROM generations AS g JOIN catalog AS f ON f.id = g.file_id ORDER BY g.id"
    for generation_id, session_id, path in db.execute(query).fetchall() if texts else ():
        for occurrence in finder.in_generation(db, generation_id, refuse_damage):
            matches[occurrence.text][File(session_id, path)] += 1
            if node := reread.node_at(db, generation_id, occurrence.offset):
                locations[occurrence.text].add((generation_id, node.byte_offset))
    return matches, locations


def _objection_to_lines(db: sqlite3.Connection, text: str, locations: set[Location]) -> str | None:
    if not locations:
        return None
    (nodes,) = db.execute("SELECT count(*) FROM node_rows").fetchone()
    if len(text) < SURELY_NO_WORD and len(locations) > max(COMMON_NODES, COMMON_SHARE * nodes):
        return f"is too common: {len(locations):,} of {nodes:,} nodes hold it; {_MORE_TEXT}"
    mask = Mask((Redaction.of(text.encode()),))
    for location, line in reread.lines_at(db, locations):
        if _structure(db, location, line) != _structure(db, location, mask.over(line)):
            return "is part of an id, a time, a count or a field's name, which sessions and costs are made of"
    return None


def _structure(db: sqlite3.Connection, location: Location, line: bytes) -> list[object]:
    rows = reread.whole_rows(db, location, line)
    values = [getattr(row, field) for row in rows for field in _STRUCTURE.get(type(row), ())]
    return [*_FIELD_NAME.findall(line), *values]
