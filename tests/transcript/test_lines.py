import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailer.transcript.lines import Splitter
from tailer.transcript.recovery import Problem
from tests.support.records import assistant, encode, jsonl, nested, use, user

A, B = encode(user("a", 'say "{" and \\')), encode(user("b", '}{"type":"user"}'))
CUT = "cut-off or malformed record"


def split(*pieces, limit=10_000):
    splitter = Splitter(limit)
    return [item for piece in pieces for item in splitter.feed(piece, at_end=True)]


def seen(data, **options):
    """Return what the bytes hold, and check that it is the same whether they come whole or one at a time."""
    items = split(data, **options)
    assert split(*(data[n : n + 1] for n in range(len(data))), **options) == items
    return [item.reason if isinstance(item, Problem) else item.raw.get("uuid") for _, item in items]


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        pytest.param(A + b"\n" + B, ["a", "b"], id="no final newline"),
        pytest.param(A + b"\n" + B[:-1], ["a"], id="half-written line"),
        pytest.param(A + B + b"\n", ["a", "b"], id="glued"),
        pytest.param(A + b"\r" + B + b"\r", ["a", "b"], id="carriage returns only"),
        pytest.param(A[:60] + B + b"\n", [CUT, "b"], id="cut, then whole"),
        pytest.param(A[:60] + B, [CUT, "b"], id="cut, then whole, and no newline"),
        pytest.param(A + B[:60] + b"\n", ["a", CUT], id="whole, then cut"),
        pytest.param(A[:30] + B + B[:33] + A + b"}}\n", [CUT, "b", CUT, "a", "not JSON"], id="cuts all through"),
        pytest.param(b"\0" * 40 + A + b"\n", ["NUL bytes", "a"], id="NULs"),
        pytest.param(b"7\n[]\n" + A, ["not a record", "not a record", "a"], id="not objects"),
        pytest.param(A.replace(b"say", b"s\xe4y") + b"\n", ["a", "not UTF-8: U+FFFD stands in"], id="latin-1"),
        pytest.param(b'{"a":' + b"[" * 1030 + b"]" * 1030 + b"}\n", ["nested more than 1024 deep"], id="too deep"),
    ],
)
def test_malformed_lines(data, expected):
    assert seen(data) == expected


def test_blanks_between_glued_records_belong_to_the_next_wherever_the_cut_falls():
    assert split(A + b" ", b" " + B) == split(A + b"  " + B)


def test_objects_nested_too_deep_hide_no_record():
    (_, problem), (_, entry) = split(b'{"a":' * 1030 + b"1" + b"}" * 1030 + A)
    assert (problem.reason, entry.uuid) == ("nested more than 1024 deep", "a")


def test_a_bom_and_windows_line_ends_are_no_problem():
    data = b"\xef\xbb\xbf" + A + b"\r\n\r\n \t\r\n" + B + b"\r\n"
    assert seen(data) == ["a", "b"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_another_encoding_is_named(encoding):
    assert seen((A + b"\n").decode().encode(encoding)) == ["encoded as UTF-16 or UTF-32, not UTF-8"]


def test_a_line_over_the_limit_is_skipped_and_not_held():
    assert seen(b"x" * 5000 + b"\n" + A, limit=len(A)) == [f"line longer than the limit of {len(A)} bytes", "a"]
    splitter = Splitter(100)
    assert len(list(splitter.feed(b"x" * 5000, at_end=False))) == 1
    assert (splitter.pending, splitter.offset) == (b"", 5000)


@pytest.mark.parametrize("victim", [nested("p", assistant("x", "{", use("c", type="user", a=[{}]))), user("v", '\\"}')])
def test_wherever_a_record_is_cut_the_next_is_found_and_no_inner_object(victim):
    line = encode(victim)
    for cut in range(1, len(line)):
        glued, alone = split(line[:cut] + B + b"\n"), split(line[:cut] + b"\n")
        assert [(offset, type(item) is Problem) for offset, item in glued] == [(0, True), (cut, False)]
        assert glued[1][1].raw == json.loads(B)
        assert [type(item) for _, item in alone] == [Problem]
        assert [type(item) for _, item in split(line[cut:] + b"\n")] == [Problem]


@pytest.mark.parametrize("unit", [b"{", b'{"type":', b'{"type":{"type":1}x}', b'"{', b"{}", b": "])
def test_recovery_parses_each_byte_a_bounded_number_of_times(unit, monkeypatch):
    from tailer.transcript import recovery

    parsed, from_line = [], recovery.from_line
    monkeypatch.setattr(recovery, "from_line", lambda text: parsed.append(len(text)) or from_line(text))
    line = b"x" + unit * 5000 + b"}" * 5000 + A + b"\n"
    assert split(line, limit=len(line))[-1][1].raw["uuid"] == "a"
    assert sum(parsed) <= 4 * len(line)


@given(st.lists(st.sampled_from([A, B, A[:41], B[:-2], B[50:], b"\n", b"\r\n", b"\0", b" "]), max_size=8), st.data())
def test_any_cutting_gives_the_same_items(parts, data):
    whole = b"".join(parts) + jsonl(b"")
    cuts = sorted(data.draw(st.lists(st.integers(0, len(whole)), max_size=5)))
    assert split(*(whole[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True))) == split(whole)
