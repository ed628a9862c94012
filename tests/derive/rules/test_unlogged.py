import pytest

from tailer.derive.pricing.tally import Tally
from tailer.derive.rules import unlogged
from tailer.derive.rules.unlogged import Parent, Request, Snapshot


def request(tokens, time, offset=None, model="opus"):
    """With no offset, it is a subagent's."""
    return Request(time, model, Tally(tokens), None if offset is None else (1, offset))


def snapshot(tokens, time, next_time=None, offset=50, **fields):
    usage = {"opus": Tally(tokens)}
    return Snapshot(time, False, (1, offset), "s", 0, next_time, usage, {"opus": "opus"}, "")._replace(**fields)


def found(snapshots, requests):
    findings = list(unlogged.unexplained(snapshots, requests, inherited={}))
    return [sum(each.tally.input_tokens for each in findings if each.snapshot is one) for one in snapshots]


CASES = {
    "all is logged": ([snapshot(100, "01")], [request(100, "01")], [0]),
    "more is logged than counted": ([snapshot(10, "01")], [request(100, "01")], [0]),
    "a later request is not in it": ([snapshot(130, "01", "09")], [request(100, "01"), request(5, "09")], [30]),
    "a subagent ends last": ([snapshot(130, "01", "09")], [request(100, "01"), request(5, "08")], [25]),
    "the count runs on": ([snapshot(130, "01", "09"), snapshot(137, "09")], [request(100, "01")], [30, 7]),
    "the count starts again": ([snapshot(30, "01", "09"), snapshot(7, "09", start_ms=8)], [], [30, 7]),
    "a gateway answers with another model": ([snapshot(130, "01")], [request(100, "01", model="glm")], [30]),
    "the clock went back": ([snapshot(130, "30", "02")], [request(100, "30", 10), request(500, "02", 60)], [30]),
}


@pytest.mark.parametrize(("snapshots", "requests", "expected"), CASES.values(), ids=CASES)
def test_what_no_request_explains(snapshots, requests, expected):
    assert found(snapshots, requests) == expected


@pytest.mark.parametrize(("in_first_snapshot", "inherited"), [(135, 130), (175, 170), (99, 0)])
def test_a_fork_inherits_what_fits_in_its_first_snapshot(in_first_snapshot, inherited):
    saved = snapshot(130, "01", "02")
    first = snapshot(in_first_snapshot, "05", session_id="fork", is_of_fork=True)
    parent = Parent("s", [request(100, "01", 10), request(40, "03", 60)], copied_until="03")
    usage = unlogged.inherited_by_fork([first], [], [saved, first], "00", parent)
    assert usage.get("opus", Tally()).input_tokens == inherited
