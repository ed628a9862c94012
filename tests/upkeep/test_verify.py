import re

import pytest

from tailer.errors import TailerError
from tailer.store.connection import temporary_database
from tests.support import everything
from tests.support.records import SESSION, assistant, jsonl, user

A, B = assistant("a"), assistant("b")


def test_verify_finds_a_deep_edit_and_recheck_takes_it_in(world):
    padding = [user(f"pad{n}", "x" * 5000) for n in range(2)]
    world.load(padding[0], A, padding[1])
    world.cli("verify")
    world.load(padding[0], B, padding[1], b"")  # It also grows, so only its two ends are checked.
    assert "b" not in world.uuids()
    assert f"changed after byte {len(jsonl(padding[0])):,}" in world.cli("verify", status=1).stdout
    world.cli("sync", "--recheck")
    assert world.uuids() == ["a", "b", "pad0", "pad1"]
    world.cli("verify")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tampering", "finding"),
    [
        ("UPDATE requests SET output_tokens = 6", f"the requests of session {SESSION} differ"),
        ("UPDATE requests SET cost_usd = cost_usd * 1.001", f"the requests of session {SESSION} differ"),
        ("UPDATE node_rows SET parent_uuid = 'x' WHERE uuid = 'u1'", f"the nodes of session {SESSION} differ"),
        ("UPDATE tool_blocks SET name = 'Read' WHERE name = 'Bash'", "the tool_calls of session"),
        ("UPDATE attributes SET value = 'x' WHERE name = 'custom_title'", "the sessions of session"),
        ("UPDATE positions SET is_rewound = 0", "the conversation of session"),
        ("UPDATE compact_boundary_rows SET pre_tokens = 1", "the compact_boundaries of session"),
        ("DELETE FROM problem_rows", "the problems differ"),
        ("INSERT INTO nodes_fts (nodes_fts) VALUES ('delete-all')", "the search index"),
        ("UPDATE nodes_fts_data SET block = zeroblob(length(block)) WHERE id > 10", "the search index|nodes_fts"),
    ],
)
def test_verify_finds_what_differs_from_the_archive_and_rebuild_repairs_it(world, tampering, finding):
    everything.grow(world)
    world.tamper(tampering)
    printed = world.cli("verify", status=1).stdout
    assert re.search(finding, printed)  # From 3.44, SQLite's own check looks into the index too.
    assert all(line.endswith("run `tailer rebuild`") for line in printed.splitlines())
    world.cli("rebuild")
    world.cli("verify")


def test_a_temporary_folder_with_no_room_is_named():
    with pytest.raises(TailerError, match="SQLITE_TMPDIR"), temporary_database() as db:
        db.executescript("PRAGMA max_page_count = 2; CREATE TABLE t AS SELECT zeroblob(99999)")
