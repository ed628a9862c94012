"""A backfill, a rebuild and a scan give the same result with and without worker processes."""

import os
import subprocess
import sys
from concurrent.futures import Future
from pathlib import Path

import psutil
import pytest

import tailer.system.workers
from tailer import database
from tailer.derive import reparse
from tailer.ingest import backlog
from tailer.store.archive import scan
from tailer.system.workers import Worker
from tests.support import garden
from tests.support.records import FORK, MAIN, SESSION, assistant, jsonl, user
from tests.support.spellings import traces
from tests.support.world import PATIENCE, catch_up

pytestmark = pytest.mark.slow


@pytest.fixture
def workers(monkeypatch):
    """Use small batches, and a worker for any backlog. Return the list of the workers that get started."""
    started = []
    monkeypatch.setattr(backlog, "SMALL_BATCH", 8000)
    monkeypatch.setattr(backlog, "BATCH", 16_000)
    monkeypatch.setattr("tailer.system.workers.WORTH_A_WORKER", 0)
    monkeypatch.setattr("tailer.system.workers.Worker", lambda: started.append(Worker()) or started[-1])
    return started


@pytest.fixture
def expected(world):
    world.write(FORK, jsonl(user("f", "x" * 50_000), b'{"torn', assistant("g")))
    garden.plant(world)
    answers = without_ids(world)
    world.db.unlink()
    return answers


def without_ids(world):
    """Return the views without node ids, which depend on the order of reading."""
    answers = world.answers()
    answers["nodes"] = sorted((row[1:] for row in answers["nodes"]), key=repr)
    answers["conversation"] = sorted((row[:1] + row[2:] for row in answers["conversation"]), key=repr)
    answers["turns"] = [row[:-1] for row in answers["turns"]]
    for name in "daily_usage", "session_usage":  # The last bit of a sum also depends on that order.
        answers[name] = [(*row[:-1], round(row[-1], 9)) for row in answers[name]]
    return answers


def test_the_worker_does_the_parsing_and_ends_with_the_backfill(world, expected, workers, monkeypatch):
    batches_here, one_by_one = [], tailer.system.workers.one_by_one
    monkeypatch.setattr(
        "tailer.system.workers.one_by_one", lambda perform, jobs: batches_here.append(jobs) or one_by_one(perform, jobs)
    )
    world.sync()
    assert len(list(filter(None, batches_here))) == 1  # The first, while the worker starts.
    assert without_ids(world) == expected
    assert workers
    assert all(worker.process.returncode is not None for worker in workers)


@pytest.mark.parametrize("fault", ["kill", pytest.param("suspend", marks=pytest.mark.posix("SIGSTOP"))])
def test_a_worker_that_fails_is_replaced_and_loses_nothing(world, expected, workers, monkeypatch, fault):
    monkeypatch.setattr("tailer.system.workers.HUNG_SECONDS", 1)
    workers.clear()
    with world.ingesting() as reading:
        reading.step()
        getattr(psutil.Process(workers[0].process.pid), fault)()
        catch_up(reading)
    assert without_ids(world) == expected
    assert len(workers) > 1
    assert workers[0].process.returncode not in (None, 0)


@pytest.mark.parametrize(("cores", "most_at_once"), [(2, 1), (3, 2)])
def test_a_writer_that_has_to_wait_gets_a_worker_for_each_free_core(world, workers, monkeypatch, cores, most_at_once):
    """A reply here counts as late even once it has come."""
    monkeypatch.setattr(os, "cpu_count", lambda: cores)
    monkeypatch.setattr(Future, "done", lambda _: False)
    for file in range(6):
        world.write(f"p/{file}.jsonl", jsonl(*(user(f"{file}-{n}") for n in range(100))))
    world.sync()
    assert len(workers) == most_at_once
    assert world.value("SELECT count(*) FROM nodes") == 6 * 100
    world.cli("verify")


def test_the_worker_reads_on_from_a_batch_that_is_not_stored_yet(world, workers):
    world.write(MAIN, whole := jsonl(*(user(f"u{n}") for n in range(900))))
    world.sync()
    assert len(workers) == 1
    assert world.column("SELECT uuid FROM conversation ORDER BY position") == [f"u{n}" for n in range(900)]
    assert world.restored(Path(MAIN).stem)[MAIN] == whole


def test_a_file_rewritten_or_deleted_while_the_worker_reads_ahead(world, workers):
    world.write(MAIN, jsonl(*(user(f"old{n}") for n in range(900))))
    world.write(FORK, jsonl(*(user(f"gone{n}") for n in range(900))))
    with world.ingesting() as reading:
        reading.step()
        world.write(MAIN, new := jsonl(*(user(f"new{n}") for n in range(900))))
        (world.root / FORK).unlink()
        catch_up(reading)
    assert world.value("SELECT count(*) FROM nodes WHERE uuid LIKE 'new%'") == 900
    assert world.value("SELECT count(missing_since) FROM files") == 1
    assert world.restored(Path(MAIN).stem)[MAIN] == new


def test_a_worker_does_not_outlive_a_killed_parent():
    script = "from tailer.system.workers import *; w = Worker(); w.submit(id, []).result(); print(flush=True); input()"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as parent:
        assert parent.stdout.readline().isspace()
        parent.kill()
        assert parent.communicate(timeout=PATIENCE)[1] == b""  # The worker shares stderr, so this waits for it.


@pytest.mark.posix("SIGSTOP")
def test_an_append_waits_for_no_backfill_even_if_the_worker_hangs(world, workers):
    world.load(user("before"))
    world.write(FORK, jsonl(*(user(f"old{n}") for n in range(900))))
    with world.ingesting() as reading:
        reading.step()
        psutil.Process(workers[-1].process.pid).suspend()
        before = set(world.uuids())
        world.append(MAIN, jsonl(user("live")))
        reading.discovery.notice([str(world.root / MAIN)])
        reading.step()
        assert set(world.uuids()) == before | {"live"}


def test_a_worker_parses_ahead_in_a_rebuild(world, expected, workers, monkeypatch):
    world.sync()
    workers.clear()
    monkeypatch.setattr(reparse, "BATCH_BYTES", 2000)
    world.rebuild()
    assert without_ids(world) == expected
    assert [worker.process.returncode is not None for worker in workers] == [True]


def test_what_was_parsed_ahead_is_dropped_if_a_file_names_its_session_meanwhile(world, workers, monkeypatch):
    lines = [user(f"u{n}", sessionId=None) for n in range(20)] + [user(f"v{n}") for n in range(20)]
    world.load(*lines, name="p/agent-a.jsonl")
    monkeypatch.setattr(reparse, "BATCH_BYTES", 1000)
    with database.writing(world.db, "test") as writer:
        with writer.transaction():
            writer.db.execute("UPDATE catalog SET session_id = NULL")
            writer.db.execute("UPDATE generations SET stale_from = 0")
        reparse.parse_stale_now(writer.db, writer.transaction)
    assert world.rows("SELECT session_id, count(*) FROM nodes GROUP BY 1") == [(SESSION, 40)]


def test_workers_scan_the_archive_on_each_core(world, workers, monkeypatch):
    key = "made-up-key-number-0"
    world.load(*(user(f"u{n}", f"the key is {key}") for n in range(900)))
    workers.clear()
    monkeypatch.setattr(scan, "BATCH_BYTES", 1)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setattr(Future, "done", lambda _: False)
    assert [file["matches"] for file in world.json("search", "--archive", key)] == [900]
    assert len(workers) == 2
    world.cli("redact", "--yes", input=key)
    assert traces(world, key) == []
    assert all(worker.process.returncode is not None for worker in workers)
