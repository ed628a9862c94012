from tailer.ingest import backlog
from tailer.ingest.backlog import BATCH, SLACK, SMALL_BATCH, Backlog


def test_the_latest_files_are_read_first_and_to_their_end():
    queue, served = Backlog(), []
    for file_id in range(8):
        queue.add(file_id, 10**9, modified=file_id)
    for _ in range(4):
        for file_id, budget in queue.next_batch().items():
            served.append((file_id, budget))
            queue.done(file_id, 10**9)
    assert served == [(file_id, SMALL_BATCH) for file_id in (7, 6, 5, 4)] * 4


def test_a_file_counts_as_left_until_it_is_done_or_only_failing_files_are_left():
    queue = Backlog()
    queue.add(1, 10, modified=30)
    queue.add(2, 10, modified=90)
    queue.add(3, 10)
    assert list(queue.next_batch()) == [2, 1, 3]
    assert queue.backfill() == (2, "1970-01-01T00:02:00.000Z")
    queue.failed(2)
    assert queue.backfill() == (2, "1970-01-01T00:02:00.000Z")
    queue.done(1, 0)
    assert queue.backfill() is None


def test_an_append_is_no_backfill_but_a_large_arrival_is():
    queue = Backlog()
    queue.add(1, 500, modified=60, live=True)
    assert queue.backfill() is None
    queue.add(2, BATCH, modified=-(10**12), live=True)
    queue.next_batch()
    assert queue.backfill() == (2, "1970-01-01T00:01:00.000Z")


def test_an_append_goes_ahead_of_a_backfill_and_of_bulk_arrivals():
    queue = Backlog()
    for file_id in range(200):
        queue.add(file_id, 10**6, live=file_id >= 100)
    queue.add(999, 500, live=True)
    assert next(iter(queue.next_live_batch().items())) == (999, 500 + SLACK)
    assert next(iter(queue.next_batch())) == 0


def test_the_backfill_leaves_a_file_that_is_being_written_to_the_live_batch():
    queue = Backlog()
    for file_id in range(20):
        queue.add(file_id, 10**6, modified=file_id)
    queue.add(999, 500, modified=999, live=True)
    assert 999 not in queue.next_batch()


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


def test_a_lone_file_gets_a_small_batch():
    queue = Backlog()
    queue.add(1, 10**9)
    assert queue.next_batch() == {1: SMALL_BATCH}


def test_a_file_from_the_future_does_not_move_the_progress_past_now(monkeypatch):
    monkeypatch.setattr(backlog.time, "time", lambda: 90)
    queue = Backlog()
    queue.add(1, 10, modified=10**9)
    assert queue.backfill().complete_since == "1970-01-01T00:02:00.000Z"
