import ast
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tailer
from tailer.derive.pricing.prices import listed
from tailer.sources.masking import Mask, Redaction
from tailer.upkeep.redact.dry_run import SHORTEST
from tailer.upkeep.redact.structure import possible_part
from tests.support import everything, newer, workday
from tests.support.spellings import SECRET

PARSING = [
    *(f"transcript/{name}.py" for name in ("content", "events", "usage")),
    *(f"derive/parse/{name}.py" for name in ("parser", "line", "usage", "tools", "hooks", "events", "commits")),
]


def pieces(text):
    """Return every part that is long enough to be redacted."""
    return [text[start:stop] for start in range(len(text)) for stop in range(start + SHORTEST, len(text) + 1)]


@pytest.mark.parametrize(
    ("string", "part"),
    [
        ('"password":"hunter2-xyz"', "JSON's own syntax"),
        ('password": "hunter2-xyz', "JSON's own syntax"),
        (r"password\":\"hunter2-xyz", "JSON's own syntax"),
        ('hunter2-xyz"}', "JSON's own syntax"),
        ('"pin":12345678', "JSON's own syntax"),
        ("[1234,5678]", "JSON's own syntax"),
        ("cache_read", "a field's name or a record's type"),
        ('"compact_boundary"', "a field's name or a record's type"),
        ("2027-03-15", "a time"),
        ("23:15:07", "a time"),
        ("03-15T10", "a time"),
        ("msg_01FromTheFuture", "an id"),
        ("toolu_01FromTheFuture", "an id"),
        ("claude-opus-9-1", "a model's name"),
        ("claude-limerick-7", "a model's name"),
        ("us.anthropic.claude-sonnet-7-20290101-v1:0", "a model's name"),
        ("20290101", "a model's name"),
        ("deepseek-v9-chat", "a model's name"),
        ("llama-3.3-70b", "a model's name"),
        ("MiniMax-M2", "a model's name"),
        ("qwen3-coder", "a model's name"),
    ],
)
def test_a_string_that_a_later_line_could_be_made_of(string, part):
    assert possible_part(string) == part


@pytest.mark.parametrize(
    "string",
    [
        SECRET,
        "hunter2-xyz",
        '"hunter2-xyz"',
        'aB3",x9$kL',
        'PASSWORD="hunter2-xyz"',
        "user:hunter2,admin",
        "4111 1111 1111 1112",
        "4111-1111-1111-1112",
        "4111111111111112",
        "192.168.10.12:8080",
        "1985-04-12",
        "01234567-89ab-4def-8123-456789abcdef",
        "claude-proxy-hunter2",
        "correct-horse-battery",
        "Rumpelstiltskin",
        "Gemini1987",
        "claude2024",
    ],
)
def test_a_secret_of_a_usual_form_is_only_text(string):
    assert possible_part(string) is None


def test_every_part_of_a_time_or_of_a_priced_claude_model_is_known():
    texts = ["2031-12-28T23:59:07.123Z", *(price.model for price in listed(()) if "claude" in price.model)]
    assert [piece for text in texts for piece in pieces(text) if not possible_part(piece)] == []


def test_every_word_that_the_parser_looks_for_in_the_samples_is_known():
    samples = b"".join(data for module in (everything, newer, workday) for data in module.FILES.values())
    modules = [ast.parse((Path(tailer.__file__).parent / name).read_text()) for name in PARSING]
    constants = {node.value for module in modules for node in ast.walk(module) if isinstance(node, ast.Constant)}
    words = [word for word in constants if type(word) is str and len(word) >= SHORTEST and " " not in word]
    in_samples = [word for word in words if f'"{word}"'.encode() in samples]
    assert len(in_samples) > 50
    assert [word for word in in_samples if not possible_part(word)] == []


WORDS = st.text('abelnrstu019 ,:[{}]"', max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**9), 10**9) | st.floats(-1e3, 1e3) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=60)
@given(VALUES, st.sampled_from([(",", ":"), (", ", ": ")]))
def test_any_part_of_a_line_is_known_or_can_be_masked_with_no_harm_to_the_json(value, separators):
    line = json.dumps({"input": value}, separators=separators)
    for piece in pieces(line):
        if piece == piece.strip() and not possible_part(piece):  # `redact` drops the blanks around a string.
            json.loads(Mask((Redaction.of(piece.encode()),)).over(line.encode()))
