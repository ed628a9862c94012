import random
import shutil

import pytest

from tailer.derive import write
from tailer.store.archive import chunks
from tests.support import everything, garden
from tests.support.machines import without_folder
from tests.support.records import FORK, MAIN, SESSION, assistant, jsonl, replayed, user
from tests.support.world import contents

U, A, B = user("u"), assistant("a"), assistant("b")


def test_rebuild_needs_only_the_archive_and_changes_no_answer(world):
    garden.plant(world)
    world.load(U, b"oops", B)
    shutil.rmtree(world.root)
    world.sync()
    before = world.answers()
    world.tamper("DELETE FROM requests; DELETE FROM attributes; UPDATE node_rows SET text = 'wrong'")
    world.cli("rebuild")
    assert world.answers() == before
    world.tamper("INSERT INTO nodes_fts (nodes_fts, rank) VALUES ('integrity-check', 1)")


def test_a_rebuild_that_dies_changes_nothing(world, monkeypatch):
    garden.plant(world)
    before = world.answers()
    monkeypatch.setattr(write, "replace", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        world.rebuild()
    assert (world.answers(), list(world.folder.glob("*.draft"))) == (before, [])


@pytest.mark.slow
def test_rebuild_recovers_from_damage_to_any_derived_page(world):
    everything.grow(world)
    shutil.rmtree(world.root)
    world.sync()
    expected, whole = world.answers(), world.db.read_bytes()
    irreplaceable = "'sqlite_schema', 'catalog', 'generations', 'chunks', 'forgotten', 'redactions'"
    pages = world.rows(f"SELECT name, pageno FROM dbstat WHERE name NOT IN ({irreplaceable})")
    assert {"node_rows", "node_rows_by_location", "nodes_fts_data", "requests"} <= {name for name, _ in pages}
    for name, page in pages:
        world.db.write_bytes(whole)
        world.zero_page(page)
        world.rebuild()
        assert (world.answers(), world.value("PRAGMA integrity_check")) == (expected, "ok"), name


def test_damage_is_named_with_the_way_out(world):
    world.load(U, A)
    world.zero_page(world.root_page("node_rows_by_uuid"))
    world.append(MAIN, jsonl(B))
    assert "run `tailer rebuild`" in world.cli("sync", status=1).stderr
    assert "run `tailer rebuild`" in world.cli("verify", status=1).stdout
    world.cli("rebuild")
    world.sync()
    assert world.uuids() == ["a", "b", "u"]


def spoil_the_data(world):
    world.tamper("UPDATE chunks SET data = zeroblob(length(data)) WHERE id = 1")


def swap_in_other_bytes(world):
    """Store a valid frame of the right length, which only the digest can tell from the original."""
    other = chunks.pack((world.root / MAIN).read_bytes().replace(b"planted", b"trodden"))
    world.tamper(f"UPDATE chunks SET data = x'{other.data.hex()}' WHERE id = 1")


def spoil_a_page(world):
    world.zero_page(world.value("SELECT min(pageno) FROM dbstat WHERE name = 'chunks' AND pagetype = 'overflow'"))


@pytest.mark.slow
@pytest.mark.parametrize("spoil", [spoil_the_data, swap_in_other_bytes, spoil_a_page])
def test_a_damaged_chunk_is_a_problem_of_its_own_file_until_recheck_repairs_it(world, spoil):
    world.load(user("u", random.Random(1).randbytes(40_000).hex()), A)
    world.load(*replayed(A, B), name=FORK)
    without_folder(world)
    expected = world.answers()
    spoil(world)
    aside = (world.root / MAIN).rename(world.folder / "aside")
    assert "tailer " in world.cli("verify", status=1).stdout
    assert "is damaged" in world.cli("restore", SESSION, "--to", world.folder / "out", status=1).stderr
    assert MAIN not in contents(world.folder / "out")

    world.tamper("UPDATE node_rows SET text = 'wrong' WHERE uuid = 'b'")
    assert "`tailer sync --recheck` repairs it" in world.cli("rebuild", status=1).stderr
    assert world.rows("SELECT path, byte_offset FROM problems") == [(str(world.root / MAIN), 0)]
    assert world.answers() | {"problems": []} == expected
    assert len(world.json("search", "planted")) == 2

    aside.rename(world.root / MAIN)
    world.cli("sync", "--recheck")
    world.cli("verify")
    assert world.answers() == expected
