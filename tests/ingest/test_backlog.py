from tailer.ingest import backlog
from tailer.ingest.backlog import BATCH, SHARE, SLACK, Backlog


def test_large_files_each_get_a_share():
    queue, served = Backlog(), []
    for file_id in range(8):
        queue.add(file_id, 10**9)
    for _ in range(4):
        for file_id, budget in queue.next_batch().items():
            served.append((file_id, budget))
            queue.done(file_id, 10**9)
    assert served == [(file_id, SHARE) for file_id in range(8)] * 2


def test_an_append_goes_ahead_of_a_backfill_and_of_bulk_arrivals():
    queue = Backlog()
    for file_id in range(200):
        queue.add(file_id, 10**6, live=file_id >= 100)
    queue.add(999, 500, live=True)
    assert next(iter(queue.next_live_batch().items())) == (999, 500 + SLACK)
    assert next(iter(queue.next_batch())) == 0


def test_a_file_that_grows_while_it_is_read_is_read_again_only_afterwards():
    queue = Backlog()
    queue.add(1, 10)
    assert list(queue.next_batch()) == [1]
    queue.add(1, 20, live=True)
    assert queue.next_batch() == queue.next_live_batch() == {}
    queue.done(1, 0)
    assert queue.next_live_batch() == {1: 20 + SLACK}


def test_a_failing_file_backs_off(monkeypatch):
    queue, tries = Backlog(), []
    for second in range(200):
        monkeypatch.setattr(backlog.time, "monotonic", lambda second=second: second)
        queue.add(1, 10, live=True)
        if queue.next_batch():
            assert queue.failed(1) is (not tries)
            tries.append(second)
    assert tries == [0, 1, 3, 7, 15, 31, 63, 123, 183]


def test_a_lone_file_gets_half_a_batch():
    queue = Backlog()
    queue.add(1, 10**9)
    assert queue.next_batch() == {1: BATCH // 2}
