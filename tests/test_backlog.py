from tailer.ingest import backlog
from tailer.ingest.backlog import BATCH, SLACK, TURN, Backlog


def test_large_files_take_turns():
    queue, served = Backlog(), []
    for file_id in range(8):
        queue.add(file_id, 10**9)
    for _ in range(4):
        for file_id, allowance in queue.take().items():
            served.append((file_id, allowance))
            queue.done(file_id, 10**9)
    assert served == [(file_id, TURN) for file_id in range(8)] * 2


def test_an_append_goes_ahead_of_a_backfill_and_of_bulk_arrivals():
    queue = Backlog()
    for file_id in range(200):
        queue.add(file_id, 10**6, live=file_id >= 100)
    queue.add(999, 500, live=True)
    assert next(iter(queue.take_live().items())) == (999, 500 + SLACK)
    assert next(iter(queue.take())) == 0


def test_a_file_that_grows_during_its_turn_gets_another_only_afterwards():
    queue = Backlog()
    queue.add(1, 10)
    assert list(queue.take()) == [1]
    queue.add(1, 20, live=True)
    assert queue.take() == queue.take_live() == {}
    queue.done(1, 0)
    assert queue.take_live() == {1: 20 + SLACK}


def test_a_failing_file_backs_off(monkeypatch):
    queue, tries = Backlog(), []
    for second in range(200):
        monkeypatch.setattr(backlog.time, "monotonic", lambda second=second: second)
        queue.add(1, 10, live=True)
        if queue.take():
            assert queue.failed(1) is (not tries)
            tries.append(second)
    assert tries == [0, 1, 3, 7, 15, 31, 63, 123, 183]


def test_a_lone_file_gets_half_a_batch():
    queue = Backlog()
    queue.add(1, 10**9)
    assert queue.take() == {1: BATCH // 2}
