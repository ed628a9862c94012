import json

import pytest

from tailer.derive.rows import Priority
from tailer.derive.rules import requests
from tailer.derive.rules.requests import Observation
from tailer.transcript.usage import Charge

BLANK = Observation(*[None] * len(Observation._fields))._replace(
    file_id=1, generation_id=1, byte_offset=0, session_id="s", priority=Priority.MAIN, message_id="m", prompt_size="7"
)


def observed(id, output=1, **fields):
    charge = Charge(*[0] * len(Charge._fields))._replace(output_tokens=output)
    return BLANK._replace(id=id, thread_id=id, charges=json.dumps([charge]), **fields)


def nobody(session_id):
    return None


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        pytest.param([("m", "r", "7"), ("m", "r", "8")], [[0, 1]], id="one request id"),
        pytest.param([("m", None, "7"), ("m", "r", "7")], [[0, 1]], id="one prompt size"),
        pytest.param([("m", None, "7"), ("m", None, "8")], [[0], [1]], id="a gateway reuses the message id"),
        pytest.param([("m", "r", "7"), ("n", "r", "7")], [[0], [1]], id="two messages"),
        pytest.param([("m", "r", "7"), ("m", "s", "8"), ("m", "r", "8")], [[0, 1, 2]], id="a third joins two"),
    ],
)
def test_grouping(keys, expected):
    observations = [
        observed(number, message_id=message, request_id=request, prompt_size=size)
        for number, (message, request, size) in enumerate(keys)
    ]
    assert [[each.id for each in group] for group in requests.group_by_request(observations)] == expected


def test_the_main_thread_gets_the_credit_before_a_subagents_copy():
    group = [observed(1, priority=Priority.NESTED_IN_PROGRESS), observed(2, priority=Priority.SIDECHAIN), observed(3)]
    assert [requests.credited(group[:end], nobody).id for end in (1, 2, 3)] == [1, 2, 3]


def test_the_session_that_was_discovered_first_gets_the_credit():
    assert requests.credited([observed(1, priority=Priority.SIDECHAIN), observed(2, session_id="fork")], nobody).id == 1


def test_a_copy_gives_the_credit_to_its_owner_if_that_is_known():
    copy, original = observed(1, session_id="fork", owner="s"), observed(2)
    assert requests.credited([copy, original], {"s": 2}.get) == original
    assert requests.credited([copy], {"s": 9}.get).thread_id == 9
    assert requests.credited([copy], nobody) == copy


def test_the_most_tokens_count_and_a_tie_goes_to_the_last_line_of_the_earliest_file():
    group = [
        observed(1, 50),
        observed(2, 50, byte_offset=9),
        observed(3, 2, byte_offset=99),
        observed(4, 50, file_id=2),
    ]
    best, (charge,) = requests.most_complete(group)
    assert (best.id, charge.output_tokens) == (2, 50)
