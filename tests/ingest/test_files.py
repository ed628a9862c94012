"""Files that are rewritten, moved, deleted, unreadable or malformed."""

import os
import random
import shutil

import pytest

from tailer.derive import parser_settings
from tailer.ingest import backlog, job
from tailer.sources import kinds, reader
from tailer.sources.layout import Role, Root
from tests.support.records import AGENT, FOLDER, FORK, MAIN, SESSION, SIDECAR, assistant, encode, jsonl, replayed, user
from tests.support.world import catch_up

U, A, B = user("u"), assistant("a"), assistant("b")


def noise(count, size=2000):
    """Return records that do not compress."""
    chance = random.Random(count)
    return [user(f"n{number:05}", chance.randbytes(size // 2).hex()) for number in range(count)]


def test_a_second_sync_opens_no_file_and_writes_nothing(world, monkeypatch):
    world.load(U, A)
    world.append(MAIN, b'{"half')
    assert world.sync().bytes_read == 6
    before = world.db.read_bytes()
    monkeypatch.setattr(reader, "open_file", pytest.fail)
    assert world.sync() == (0, 0, 0)
    assert world.db.read_bytes() == before


def test_a_half_written_line_waits_but_is_archived(world):
    world.write(MAIN, jsonl(U) + encode(A)[:50])
    world.sync()
    assert world.rows("SELECT byte_offset FROM files") == [(len(jsonl(U)),)]
    assert world.restored(SESSION) == {MAIN: jsonl(U) + encode(A)[:50]}
    world.append(MAIN, encode(A)[50:])
    assert world.sync() == (len(encode(A)) - 50, 1, 0)
    assert world.uuids() == ["a", "u"]


@pytest.mark.parametrize(
    ("now", "why"),
    [
        pytest.param([B], "it is shorter", id="shrunk"),
        pytest.param([B, *noise(4), A], "its first bytes changed", id="replaced"),
        pytest.param([*noise(4), B, U], "the bytes before offset", id="last line removed, then regrown"),
    ],
)
def test_a_rewritten_file_loses_nothing(world, caplog, now, why):
    world.load(*noise(4), A)
    world.load(*now)
    assert why in caplog.text
    assert world.uuids() == sorted({each["uuid"] for each in [*noise(4), A, *now]})
    assert world.restored(SESSION, "--all-versions") == {MAIN: jsonl(*now), f"{MAIN}.v1": jsonl(*noise(4), A)}


@pytest.mark.posix("ctime")
def test_a_rewrite_that_keeps_size_and_mtime_is_seen(world):
    world.load(A)
    before = (world.root / MAIN).stat()
    os.utime(world.write(MAIN, jsonl(B)), ns=(before.st_atime_ns, before.st_mtime_ns))
    world.sync()
    assert world.uuids() == ["a", "b"]


def test_only_what_follows_a_removed_line_is_archived_again(world):
    records = noise(1500)
    world.load(*records)
    assert world.load(*records[:-3], *records[-2:], U).bytes_read == len(jsonl(*records[-2:], U))
    assert world.restored(SESSION) == {MAIN: jsonl(*records[:-3], *records[-2:], U)}


def test_moved_deleted_and_back_again(world):
    moved, missing = f"-elsewhere/{SESSION}.jsonl", "SELECT missing_since IS NOT NULL FROM files ORDER BY path DESC"
    world.load(U, b"oops", A)
    (world.root / MAIN).unlink()
    world.load(U, b"oops", A, B, name=moved)
    assert world.column(missing) == [1, 0]
    shutil.rmtree(world.root)
    world.sync()
    assert world.column(missing) == [1, 1]
    assert world.load(U, b"oops", A) == (0, 0, 1)
    assert world.column(missing) == [0, 1]
    assert (world.uuids(), world.value("SELECT count(*) FROM token_usage")) == (["a", "b", "u"], 2)
    assert world.restored(SESSION) == {moved: jsonl(U, b"oops", A, B)}


def test_each_malformed_line_is_one_problem_even_after_a_rewrite(world):
    world.load(U, b"oops", A, b"oops")
    world.load(b"oops", A, b"oops", b"new")
    assert world.column("SELECT byte_offset FROM problems ORDER BY 1") == sorted(
        [len(jsonl(U)), len(jsonl(U, b"oops", A)), len(jsonl(b"oops", A, b"oops"))]
    )


def test_a_line_over_the_limit_is_archived_and_a_higher_limit_finds_it(world, monkeypatch):
    monkeypatch.setattr(backlog, "SMALL_BATCH", 3000)
    data = jsonl(U, user("long", "x" * 20_000), A)
    for end in 9000, None:
        world.write(MAIN, data[:end])
        world.sync(line_limit=5000)
    assert world.uuids() == ["a", "u"]
    assert world.rows("SELECT byte_offset, reason FROM problems") == [
        (len(jsonl(U)), "line longer than the limit of 5,000 bytes")
    ]
    assert world.restored(SESSION) == {MAIN: data}
    world.sync()
    assert (world.uuids(), world.rows("SELECT * FROM problems")) == (["a", "long", "u"], [])


@pytest.mark.posix("symbolic links")
def test_links_loops_and_overlapping_roots_give_each_file_once(world):
    world.write(MAIN, jsonl(U))
    (outside := world.folder / "outside").mkdir()
    (outside / "far.jsonl").write_bytes(jsonl(*replayed(A)))
    links = {"-far": outside, "-alias": FOLDER, f"{FOLDER}/up": "..", "-above": world.folder, "-gone": "nowhere"}
    for name, target in links.items():
        (world.root / name).symlink_to(target)
    (outside / "loop").symlink_to(outside)
    (world.folder / "again").symlink_to(world.root)
    assert world.sync(roots=(Root(world.root), Root(world.folder), Root(world.folder / "again"))).problems == 0
    assert world.column("SELECT path FROM files ORDER BY 1") == [str(outside / "far.jsonl"), str(world.root / MAIN)]
    assert list(world.restored("far")) == ["-far/far.jsonl"]


@pytest.mark.posix("a FIFO")
def test_what_cannot_be_read_is_a_problem_until_it_can(world, monkeypatch):
    def refuse(path, buffering, open_file=reader.open_file):
        if path.endswith(FORK):
            raise PermissionError(13, "Permission denied")
        return open_file(path, buffering)

    world.write(FORK, jsonl(*replayed(A)))
    os.mkfifo(fifo := world.root / FOLDER / "pipe.jsonl")
    with monkeypatch.context() as patch:
        patch.setattr(reader, "open_file", refuse)  # Permissions do not stop root.
        world.load(U)
    assert world.uuids() == ["u"]
    assert world.rows("SELECT * FROM problems ORDER BY path") == [
        (str(world.root / FORK), None, "unreadable: Permission denied"),
        (str(fifo), None, "not a regular file"),
    ]
    fifo.unlink()
    assert (world.sync().problems, world.uuids()) == (0, ["a", "u"])


@pytest.mark.posix("a FIFO")
def test_a_file_that_turns_into_a_fifo_does_not_block_the_reader(world):
    os.mkfifo(world.root / "pipe")
    with pytest.raises(OSError, match="not a regular file"):
        reader.open_file(str(world.root / "pipe"))


def test_files_under_another_root_are_not_missing(world):
    world.load(U)
    (other := world.folder / "other").mkdir()
    world.sync(roots=(Root(other),))
    assert world.column("SELECT missing_since FROM files") == [None]


def test_bytes_that_come_a_line_at_a_time_share_a_chunk(world):
    records = noise(10)
    for end in range(len(records)):
        world.load(*records[: end + 1], name=AGENT)
    assert world.value("SELECT count(*) FROM chunks") == 1
    assert world.restored(SESSION) == {AGENT: jsonl(*records)}


@pytest.mark.posix("symbolic links")
def test_an_event_leads_no_further_than_a_rescan_would(world):
    (world.folder / "stray.jsonl").write_bytes(jsonl(user("stray")))
    (outside := world.folder / "outside").mkdir()
    (outside / "s.jsonl").write_bytes(jsonl(user("linked")))
    with world.ingesting() as ingester:
        (world.root / "up").symlink_to(world.folder)
        assert not ingester.discovery.notice([f"{world.root}/up", f"{world.root}/up/stray.jsonl"])
        (world.root / "-linked").symlink_to(outside)
        assert ingester.discovery.notice([f"{world.root}/-linked"])  # The watcher has to be restarted.
        ingester.step()
    assert world.uuids() == ["linked"]


def test_a_backfill_that_was_interrupted_resumes_though_the_file_has_not_changed(world, small_batches):
    records = noise(30)
    world.write(MAIN, jsonl(*records))
    with world.ingesting() as ingester:
        ingester.step()
    assert 0 < len(world.uuids()) < 30
    world.sync()
    assert len(world.uuids()) == 30


LONG = encode(user("long", 'if (ripe) { say("\\") }\n' * 20_000))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "uuids"),
    [
        pytest.param(LONG, ["long"], id="no final newline"),
        pytest.param(LONG + b"\r\n", ["long"], id="finished"),
        pytest.param(LONG + encode(A)[:50], ["long"], id="glued to an unfinished one"),
        pytest.param(LONG[:-99] + encode(A), ["a"], id="torn, then a whole one"),
    ],
)
def test_a_long_line_that_comes_in_pieces_is_not_parsed_again_for_each(world, monkeypatch, line, uuids):
    parsed, parse = [], job.parse
    monkeypatch.setattr(job, "parse", lambda *given, **more: parsed.append(len(given[1])) or parse(*given, **more))
    world.write(MAIN, b"")
    with world.ingesting() as ingester:
        for start in range(0, len(line), 4093):
            world.append(MAIN, line[start : start + 4093])
            ingester.rescan()
            catch_up(ingester)
    assert world.uuids() == uuids
    assert sum(parsed) < 4 * len(line)
    world.cli("verify")


def test_damage_that_is_found_during_a_rewrite_is_logged(world, caplog):
    world.load(U, A)
    world.tamper("UPDATE chunks SET data = x'00'")
    world.load(B)
    assert "is damaged at byte 0" in caplog.text
    assert world.uuids() == ["a", "b", "u"]


def test_a_side_file_is_rewritten_without_a_warning(world, caplog):
    for kind in "Explore", "Plan":
        world.write(SIDECAR, encode({"agentType": kind}))
        world.load(assistant("x", agentId="scout"), name=AGENT)
    assert (world.value("SELECT agent_type FROM subagents"), caplog.messages) == ("Plan", [])


def test_a_file_of_an_unknown_kind_is_kept_and_not_parsed(world):
    files = {f"{FOLDER}/{SESSION}/sketches/rows.jsonl": jsonl(A), f"{MAIN}.superseded-1": b"torn"}
    for name, data in files.items():
        world.write(name, data)
    assert (world.sync().problems, world.uuids(), world.restored(SESSION)) == (0, [], files)


def test_a_later_parser_reads_a_file_that_this_one_only_kept(world, monkeypatch):
    world.load(A, name=f"{FOLDER}/{SESSION}/rows.next")
    shutil.rmtree(world.root / FOLDER)
    monkeypatch.setattr("tailer.store.archive.catalog.role", lambda name: Role(kinds.TRANSCRIPT, SESSION))
    monkeypatch.setattr(parser_settings, "PARSER_VERSION", parser_settings.PARSER_VERSION + 1)
    world.sync()
    assert world.uuids() == ["a"]


@pytest.mark.parametrize("levels_up", range(6))
def test_an_event_finds_a_cowork_session_that_began_after_the_rescan(world, levels_up):
    cowork = world.root / "local-agent-mode-sessions"
    with world.ingesting(roots=(Root(cowork),)) as ingester:
        path = world.write(f"{cowork.name}/account/organisation/local_1/.claude/projects/{MAIN}", jsonl(U))
        ingester.discovery.notice([str([path, *path.parents][levels_up])])
        catch_up(ingester)
    assert world.uuids() == ["u"]
