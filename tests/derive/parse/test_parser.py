import pytest

from tailer.derive import parser_settings
from tailer.derive.parse import parser
from tailer.derive.parsing import parse
from tailer.sources.layout import role
from tailer.sources.reader import Position
from tailer.store.archive.generations import Bookmark
from tailer.transcript.long_lines import LINE_LIMIT
from tests.support import everything, newer, typed, workday
from tests.support.records import FORK, answer, assistant, encode, jsonl, replayed, tokens, use, user
from tests.support.world import FIXTURES

GOLDEN = FIXTURES / f"parser-{parser_settings.PARSER_VERSION}.txt"


def output():
    lines = []
    for name, data in (everything.FILES | newer.FILES | workday.FILES | typed.FILES).items():
        rows, _ = parse(
            Bookmark(1, name, *role(name), None, 1, LINE_LIMIT, False, 0, False, None, Position()), data, at_end=True
        )
        lines += [name, *sorted(repr(row) for of_type in rows.by_type.values() for row in of_type), ""]
    return "\n".join(lines)


def test_the_rows_change_only_with_the_parser_version():
    """If this fails, raise PARSER_VERSION and run `python -m tests.parse.test_parser`."""
    assert output() == GOLDEN.read_text(encoding="utf-8")


def test_an_exception_costs_one_record_and_leaves_none_of_its_rows(world, monkeypatch):
    def fussy(rest, record_type, extra_json=parser.extra_json):
        return extra_json(rest, record_type) if "weed" not in rest else 1 / 0

    first, bad = user("u"), assistant("bad", use("c"), weed=1, cwd="/elsewhere", sessionId="other")
    with monkeypatch.context() as older_parser:
        older_parser.setattr(parser, "extra_json", fussy)
        world.load(first, bad, assistant("a", use("d")), answer("r", "d"))
    assert world.rows("SELECT byte_offset, reason FROM problems") == [
        (len(jsonl(first)), "the parser failed on this record with ZeroDivisionError")
    ]
    assert world.rows("SELECT uuid, tool_use_id, result FROM tool_calls") == [("a", "d", "fine")]
    assert [world.value(f"SELECT count(*) FROM {view}") for view in ("nodes", "token_usage", "sessions")] == [3, 1, 1]
    world.rebuild()
    assert (world.uuids(), world.rows("SELECT * FROM problems")) == (["a", "bad", "r", "u"], [])


def test_an_exception_in_recovering_a_line_costs_that_line(world, monkeypatch):
    monkeypatch.setattr("tailer.transcript.lines.recover", lambda *_, **__: 1 / 0)
    assert world.load(user("u"), b"{torn", user("v")).problems == 1
    assert world.uuids() == ["u", "v"]


@pytest.mark.parametrize("where", [{"usage": tokens(1, 1, x="DEEP")}, {"cwd": "DEEP"}, {"model": "DEEP"}], ids=str)
def test_two_deeply_nested_lines_are_both_stored(world, where):
    deep = b"[" * 1000 + b"]" * 1000
    world.write(FORK, jsonl(*replayed(user("other"))))
    world.load(*(encode(assistant(n, use(n), id="m", **where)).replace(b'"DEEP"', deep) for n in "ab"), user("u"))
    assert world.uuids() == ["a", "b", "other", "u"]
    assert world.rows("SELECT uuid, tool_use_id FROM tool_calls ORDER BY 1") == [("a", "a"), ("b", "b")]


if __name__ == "__main__":
    if GOLDEN.exists():
        raise SystemExit(f"{GOLDEN.name} exists: raise PARSER_VERSION first")
    (previous,) = GOLDEN.parent.glob("parser-*.txt")
    previous.rename(GOLDEN).write_text(output(), encoding="utf-8")
