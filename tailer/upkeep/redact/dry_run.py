"""Find what redacting a string would change, and refuse a string that would break the data. This only reads."""

import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tailer.derive import reread
from tailer.derive.rows import CostSnapshot, Location, NodeRow, Row, ToolBlock, UsageObservation
from tailer.reports.coverage import working_folders
from tailer.sources import projects
from tailer.sources.masking import Mask, Redaction
from tailer.store.archive import redactions
from tailer.store.archive.scan import Finder
from tailer.upkeep.redact import structure
from tailer.upkeep.redact.mask import as_archived, fail_on_damage

SHORTEST = 8  # Characters.
FEWEST_DIFFERENT = 4
LONGEST = 16 * 1024  # Bytes.
# A string under this length is too common if more nodes hold it than both of the next limits.
NEVER_COMMON_LENGTH = 16
COMMON_NODES, COMMON_SHARE = 100, 0.05

# Sessions, turns, calls and costs depend on these fields, so a mask must not change them.
_STRUCTURE: dict[type[Row], Sequence[str]] = {
    NodeRow: ("thread", "uuid", "parent_uuid", "type", "subtype", "kind", "timestamp"),
    ToolBlock: ("tool_use_id", "name", "outcome", "lines_added", "lines_removed"),
    UsageObservation: ("message_id", "request_id", "owner", "charges"),
    CostSnapshot: CostSnapshot._fields,
}
# Claude Code's field names have this form. Any other key is data.
_FIELD_NAME = re.compile(rb'"[a-z][A-Za-z_]{0,30}":')
_MORE_TEXT = "give it with some of the text around it"


class File(NamedTuple):
    session_id: str | None
    path: str


class DryRun(NamedTuple):
    string: str
    refusal: str | None  # The end of a sentence that begins with "the string".
    matches: Counter[File]


def dry_run(db: sqlite3.Connection, strings: Sequence[str]) -> list[DryRun]:
    """Return the result for each string, in order."""
    refusals = {string: _refusal_for_form(string) or _refusal_for_names(db, string) for string in strings}
    mask = redactions.mask(db)
    archived = {string: as_archived(string, mask) for string in strings if not refusals[string]}
    matches, locations = _find(db, [text for text in archived.values() if text])
    dry_runs = []
    for string in strings:
        text = archived.get(string) or ""
        refusal = refusals[string] or _refusal_for_lines(db, text, locations[text])
        dry_runs.append(DryRun(string, refusal, matches[text]))
    return dry_runs


def _refusal_for_form(string: str) -> str | None:
    maskable = re.sub(r'[\\"*]', "", string)
    if len(string.encode()) > LONGEST:
        return f"is longer than {LONGEST:,} bytes"
    if re.search(r"[\x00-\x1f]", string):
        return "holds a tab or another control character: give the parts around it, one per line"
    if len(maskable) < SHORTEST or len(set(maskable)) < FEWEST_DIFFERENT:
        rule = f"{SHORTEST} characters, {FEWEST_DIFFERENT} of them different"
        return f"is too short or too plain: it needs {rule}; {_MORE_TEXT}"
    if part := structure.possible_part(string):
        remedy = "give the value alone, without quotes or a name" if '"' in string else _MORE_TEXT
        return f"could be part of {part} in a later line: {remedy}"
    return None


def _refusal_for_names(db: sqlite3.Connection, string: str) -> str | None:
    if _is_in_a_path(db, string):
        return "is part of a file's path or a project's, which cannot be masked: see `tailer forget --project`"
    if db.execute("SELECT 1 FROM prices WHERE instr(model, ?)", [string]).fetchone():
        return "is part of a model's name, which costs depend on"
    return None


def _is_in_a_path(db: sqlite3.Connection, string: str) -> bool:
    """Return whether the string is in a file's path, or in a session's folder, which `[team] exclude` relies on."""
    as_in_a_folder = projects.encoded(string)
    # A name in another script becomes only dashes, which any such name would match.
    is_recognizable = len(as_in_a_folder.replace("-", "")) * 2 >= len(as_in_a_folder)
    in_files = """
        SELECT 1 FROM (SELECT path, name FROM catalog UNION ALL SELECT CAST(name AS TEXT), name FROM pruned)
        WHERE instr(path, ?) OR instr(CAST(name AS TEXT), ?)"""
    if db.execute(in_files, [string, as_in_a_folder if is_recognizable else string]).fetchone():
        return True
    paths = {path for folder in working_folders(db) for path in (folder.path, folder.project) if path}
    return any(projects.plain(string) in projects.plain(path) for path in paths)


def _find(db: sqlite3.Connection, texts: Sequence[str]) -> tuple[dict[str, Counter[File]], dict[str, set[Location]]]:
    """Return for each text how often each file holds it, and the locations of the nodes that hold it."""
    matches: defaultdict[str, Counter[File]] = defaultdict(Counter)
    locations: defaultdict[str, set[Location]] = defaultdict(set)
    query = "SELECT g.id, session_id, path FROM generations AS g JOIN catalog AS f ON f.id = g.file_id ORDER BY g.id"
    files = {generation_id: File(*file) for generation_id, *file in db.execute(query)} if texts else {}
    for generation_id, occurrence in Finder(texts).in_archive(db, files, fail_on_damage):
        matches[occurrence.text][files[generation_id]] += 1
        if node := reread.node_at(db, generation_id, occurrence.offset):
            locations[occurrence.text].add((generation_id, node.byte_offset))
    return matches, locations


def _refusal_for_lines(db: sqlite3.Connection, text: str, locations: set[Location]) -> str | None:
    if not locations:
        return None
    (nodes,) = db.execute("SELECT count(*) FROM node_rows").fetchone()
    if len(text) < NEVER_COMMON_LENGTH and len(locations) > max(COMMON_NODES, COMMON_SHARE * nodes):
        return f"is too common: {len(locations):,} of {nodes:,} nodes hold it; {_MORE_TEXT}"
    mask = Mask((Redaction.of(text.encode()),))
    for location, line in reread.lines_at(db, locations):
        if _structure(db, location, line) != _structure(db, location, mask.over(line)):
            return "is part of an id, a time, a count or a field's name, which sessions and costs depend on"
    return None


def _structure(db: sqlite3.Connection, location: Location, line: bytes) -> list[object]:
    rows = reread.whole_rows(db, location, line)
    values = [getattr(row, field) for row in rows for field in _STRUCTURE.get(type(row), ())]
    return [*_FIELD_NAME.findall(line), *values]
