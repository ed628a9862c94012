"""Fetch the tool inputs and outputs that `tool_text_days` left to the archive."""

import json
import logging
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tailer.archive.chunks import DamagedArchive
from tailer.derive import reread
from tailer.parse import long_texts
from tailer.parse.rows import Location, NodeRow, ToolBlock

log = logging.getLogger(__name__)

_THINNED = """
    SELECT r.generation_id, r.byte_offset, r.id, b.id
    FROM node_rows AS r CROSS JOIN tool_blocks AS b USING (generation_id, byte_offset)
    WHERE r.id IN (SELECT value FROM json_each(?)) AND b.is_thinned ORDER BY b.id
"""


class ToolText(NamedTuple):
    """What the rows would hold. Those that are not thinned are left out."""

    of_node: dict[int, str | None]
    of_block: dict[int, str | None]


class _Ids(NamedTuple):
    node: int
    blocks: list[int]


def fetch(db: sqlite3.Connection, node_ids: Iterable[int | None]) -> ToolText:
    by_generation: defaultdict[int, dict[Location, _Ids]] = defaultdict(dict)
    for generation_id, offset, node_id, block_id in db.execute(_THINNED, [json.dumps(list(node_ids))]):
        by_generation[generation_id].setdefault((generation_id, offset), _Ids(node_id, [])).blocks.append(block_id)
    found = ToolText({}, {})
    for ids in by_generation.values():
        try:
            _read_into(found, db, ids)
        except DamagedArchive as damage:
            log.warning("some tool text is missing: %s", damage)
    return found


def _read_into(found: ToolText, db: sqlite3.Connection, ids: Mapping[Location, _Ids]) -> None:
    for location, line in reread.lines_at(db, ids):
        rows = reread.whole_rows(db, location, line)
        bodies = [row.body for row in rows if isinstance(row, ToolBlock)]
        found.of_block.update(zip(ids[location].blocks, bodies, strict=False))  # An older parser may have made others.
        found.of_node.update((ids[location].node, long_texts.text_of(row)) for row in rows if isinstance(row, NodeRow))
