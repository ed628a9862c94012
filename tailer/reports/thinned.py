"""Fetch the tool inputs and outputs that `tool_text_days` left to the archive."""

import json
import logging
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tailer.archive.chunks import DamagedArchive
from tailer.derive import long_texts, reread
from tailer.derive.tables import Place, Record, ToolBlock

log = logging.getLogger(__name__)

_THINNED = """
    SELECT r.version_id, r.byte_offset, r.id, b.id
    FROM records AS r CROSS JOIN tool_blocks AS b USING (version_id, byte_offset)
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
    by_version: defaultdict[int, dict[Place, _Ids]] = defaultdict(dict)
    for version_id, offset, node_id, block_id in db.execute(_THINNED, [json.dumps(list(node_ids))]):
        by_version[version_id].setdefault((version_id, offset), _Ids(node_id, [])).blocks.append(block_id)
    found = ToolText({}, {})
    for ids in by_version.values():
        try:
            _read_into(found, db, ids)
        except DamagedArchive as damage:
            log.warning("some tool text is missing: %s", damage)
    return found


def _read_into(found: ToolText, db: sqlite3.Connection, ids: Mapping[Place, _Ids]) -> None:
    for place, line in reread.lines_at(db, ids):
        rows = reread.whole_rows(db, place, line)
        bodies = [row.body for row in rows if isinstance(row, ToolBlock)]
        found.of_block.update(zip(ids[place].blocks, bodies, strict=False))  # An older parser may have made others.
        found.of_node.update((ids[place].node, long_texts.text_of(row)) for row in rows if isinstance(row, Record))
