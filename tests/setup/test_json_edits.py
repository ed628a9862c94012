import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailer.setup.json_edits import with_member, without_member

VALUES = st.recursive(
    st.none() | st.integers() | st.text('"{}:,\\ é\n', max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("key"), inner),
)
OBJECTS = st.dictionaries(st.text('ab"}', max_size=2), VALUES, max_size=4)


@given(OBJECTS, st.sampled_from([None, 0, 4, "\t"]), st.sampled_from(["\n", "\r\n"]), st.sampled_from(["", "\n\n"]))
def test_removing_a_member_gives_back_every_character(value, indent, line_end, around):
    text = (around + json.dumps(value, indent=indent, ensure_ascii=False) + around).replace("\n", line_end)
    added = with_member(text, "key", {"a": "}"})
    assert json.loads(added) == value | {"key": {"a": "}"}}
    assert without_member(added, "key") == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{\n  "key": 1,\n  "a": 1.50\n}', '{\n  "a": 1.50\n}'),
        ('{"a": 1 , "key": [2] , "b": "\\u00e9"}', '{"a": 1 , "b": "\\u00e9"}'),
        ('{"key": 1, "k\\u0065y": 2}', "{}"),
    ],
)
def test_a_member_is_removed_wherever_it_stands(text, expected):
    assert without_member(text, "key") == expected
