import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailer.sources.masking import Mask, Redaction
from tailer.store.archive.scan import overlapping_windows
from tests.support.spellings import AROUND, SECRET, secrets, spelled, strings_in


def mask_of(*strings):
    return Mask(tuple(Redaction.of(string.encode()) for string in strings))


@pytest.mark.parametrize(
    ("secret", "written", "masked"),
    [
        ("hunter2hunter", rb'"a hunter2hunter b"', rb'"a ************* b"'),
        ("hunter2hunter", rb'"\nhunter2hunter\n"', rb'"\n*************\n"'),
        ("hunter2hunter", rb'"Hunter2hunter hunter2hunte"', rb'"Hunter2hunter hunter2hunte"'),
        ("hunter2hunter", rb'"hunter2hunter2hunter"', rb'"********************"'),
        ("hunter2hunter", rb'"\u0068unter\u0032hunter"', rb'"\/*********************"'),
        ("a/b/c/d/e", rb'"a\/b\\\/c/d/e"', rb'"*************"'),
        ("pa$$_word", rb'"pa\\$\\$\\_word"', rb'"***************"'),
        ('say "cheese"', rb'"say \"cheese\""', rb'"****\"******\""'),
        ('nearly-it"', rb'["nearly-it"]', rb'["*********"]'),
        ("north-star", rb'"\north-star"', rb'"\/*********"'),
        ("u0041bcdef", rb'"C:\\u0041bcdef"', rb'"C:\\/*********"'),
        ("😀smile-at-me", rb'"\ud83d\ude00smile-at-me"', rb'"\/*********************"'),
        ("4111111111111112", rb'{"card":4111111111111112}', rb'{"card":9999999999999999}'),
    ],
)
def test_a_mask_is_as_long_and_leaves_json_valid(secret, written, masked):
    assert mask_of(secret).over(written) == masked
    assert len(masked) == len(written) and json.loads(masked)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
def test_ascii_is_masked_in_a_wider_encoding(encoding):
    assert mask_of("hunter2hunter").over("a hunter2hunter b".encode(encoding)).decode(encoding) == "a ************* b"


@pytest.mark.parametrize(("secret", "hint"), [("hunter22", b"er"), (SECRET, b"w8X")])
def test_little_of_a_string_is_kept_and_two_digests_of_it_differ(secret, hint):
    one, other = mask_of(secret, secret).redactions
    assert (one.length, one.hint) == (len(secret), hint)
    assert one.digest != other.digest


@pytest.mark.slow
@settings(max_examples=1500)
@given(secrets(), AROUND, AROUND, st.sampled_from([None, True, False]), st.randoms(use_true_random=True))
def test_no_spelling_gets_through(secret, before, after, inner_ascii, random):
    text = before + secret + after
    if inner_ascii is None:
        written = spelled(text, random)
    else:
        written = json.dumps(json.dumps([text], ensure_ascii=inner_ascii), ensure_ascii=random.random() < 0.5)
    line = f'{{"before": "kept", "value": {written}, "after": "kept"}}'.encode()
    masked = mask_of(secret).over(line)
    record = json.loads(masked)
    assert (len(masked), record["before"], record["after"]) == (len(line), "kept", "kept")
    assert not any(secret in string or set(string) & set("GHJKLMPQVWXYZ") for string in strings_in(record))


@pytest.mark.slow
@settings(max_examples=50)
@given(secrets(), st.integers(50, 3000), st.randoms(use_true_random=True))
def test_pieces_with_their_margins_are_masked_as_the_whole_is(secret, size, random):
    mask = mask_of(secret, secret[2:] + " and more")
    data = "".join(spelled("\\" * random.randrange(900) + secret + " and more", random) for _ in range(5)).encode()
    pieces = [data[start : start + size] for start in range(0, len(data), size)]
    windows = overlapping_windows(pieces, mask.reach)
    assert b"".join(mask.over(window.data)[slice(*window.core)] for window in windows) == mask.over(data) != data


@pytest.mark.parametrize("secret", ["made-up-key-of-plums", 'pass"word\\1234', "4111111111111111", "clé-secrète-12"])
@pytest.mark.parametrize("shape", ["KEY={}", "{}", "  **{}**", 'x = "{}" * 2', "https://host/{}/"])
def test_a_mask_is_recognized_in_a_file(secret, shape):
    mask = Mask((Redaction.of(secret.encode()),))
    content = f"first\n{shape.format(secret)}\nlast"
    assert not mask.may_show_in(content.encode())
    assert mask.may_show_in(mask.over(content.encode()))
    assert mask.may_show_in(json.loads(mask.over(json.dumps(content, ensure_ascii=False).encode())).encode())


@pytest.mark.parametrize("line", ["/" + "*" * 70, "# " + "*" * 40 + " Title", "-" * 40, "a ** b ****", "9" * 40])
def test_ordinary_decoration_is_no_mask(line):
    assert not Mask((Redaction.of(b"made-up-key-of-plums"),)).may_show_in(line.encode())
