import json
from datetime import UTC, datetime

import pytest

from tailer import (
    AssistantEntry,
    ExecutionNode,
    HistoryEntry,
    InvalidLine,
    OtherEntry,
    SystemEvent,
    TokenUsage,
    UserEntry,
    from_line,
)
from tests.support.records import (
    CWD,
    SESSION,
    START,
    answer,
    assistant,
    at,
    compaction,
    encode,
    record,
    text,
    tokens,
    user,
)


def node(raw):
    return ExecutionNode.from_entry(from_line(encode(raw)))


def event(raw):
    return SystemEvent.from_entry(from_line(encode(raw)))


def test_user_entry():
    raw = user("u", parent="p", promptSource="typed", entrypoint="cli", isMeta=True)
    entry = from_line(json.dumps(raw))
    assert isinstance(entry, UserEntry)
    assert (entry.uuid, entry.timestamp, entry.cwd, entry.git_branch) == ("u", at(0), CWD, "trunk")
    assert entry.message == {"role": "user", "content": "plant the beans"}
    assert (entry.prompt_source, entry.entrypoint, entry.is_meta, entry.is_sidechain) == ("typed", "cli", True, False)
    assert (entry.session_id, entry.parent_uuid) == (SESSION, "p")
    assert set(entry.rest) == {"parentUuid", "sessionId", "isSidechain", "promptSource", "entrypoint", "isMeta"}
    assert (entry.field("entrypoint"), entry.field("uuid"), entry.field("absent")) == ("cli", None, None)
    assert entry.to_dict() == raw
    assert entry == HistoryEntry.from_line(encode(raw))


def test_assistant_entry_leaves_cwd_in_rest():
    entry = from_line(encode(assistant("a")))
    assert isinstance(entry, AssistantEntry)
    assert (entry.uuid, entry.message["id"], entry.rest["cwd"]) == ("a", "msg-a", CWD)


def test_a_field_of_the_wrong_type_reads_none_and_stays_in_rest():
    wrong = {"uuid": 1, "timestamp": 2, "cwd": [], "gitBranch": {}, "message": "hi", "isMeta": "yes", "sessionId": 3}
    entry = from_line(encode({"type": "user", **wrong}))
    assert {entry.uuid, entry.timestamp, entry.cwd, entry.git_branch, entry.message, entry.is_meta} == {None}
    assert (entry.session_id, entry.rest, entry.field("cwd")) == (None, wrong, [])


@pytest.mark.parametrize(
    ("line", "tag"), [('{"type":"mode"}', "mode"), ("{}", ""), ('{"type":[]}', ""), ("[1]", ""), ("null", "")]
)
def test_everything_else_is_an_other_entry(line, tag):
    entry = from_line(line)
    assert isinstance(entry, OtherEntry)
    assert (entry.type_tag, entry.raw, entry.to_dict(), entry.session_id) == (tag, *[json.loads(line)] * 2, None)


@pytest.mark.parametrize("line", ["", "{", "nope", '{"a":1} x', b'"\xff"', "[" * 2000 + "]" * 2000])
def test_invalid_json_raises_a_value_error(line):
    with pytest.raises(InvalidLine) as caught:
        from_line(line)
    assert isinstance(caught.value, ValueError)


@pytest.mark.parametrize(
    ("line", "value"),
    [
        (r'"\ud83c"', "\ufffd"),
        (r'"\uDF31 \ud83c\udf31 \\ud83c"', "\ufffd 🌱 \\ud83c"),
        ('"\ud83c"', "\ufffd"),
        (b'\xef\xbb\xbf"x"\r\n', "x"),
    ],
)
def test_half_a_surrogate_pair_or_a_bom_is_no_error(line, value):
    assert from_line(line).raw == value


@pytest.mark.parametrize("time", [at(0), "2026-03-20T10:00:00+01:00", "2026-03-20 09:00", START.timestamp() * 1000])
def test_node_time_is_in_milliseconds(time):
    assert node(user("u", timestamp=time)).timestamp == 1773997200000


def test_node_fields():
    found = node(user("u", parent="p", toolUseResult="ok", thinking="hm", progress={"n": 1}, tool_use={"name": "Read"}))
    assert json.loads(json.dumps(found.to_dict())) == {
        "uuid": "u",
        "parent_uuid": "p",
        "timestamp": 1773997200000,
        "node_type": "user",
        "is_sidechain": False,
        "session_id": SESSION,
        "cwd": CWD,
        "message": {"role": "user", "content": "plant the beans"},
        "tool_use": {"name": "Read"},
        "tool_result": None,
        "tool_use_result": "ok",
        "thinking": "hm",
        "progress": {"n": 1},
        "token_usage": None,
        "extra": {"gitBranch": "trunk"},
    }


def test_top_level_usage_beats_the_messages():
    assert node(assistant("a", usage=tokens(1, 2, 3, 4))).effective_token_usage() == TokenUsage(1, 2, 3, 4)
    assert node(assistant("a", token_usage={"output_tokens": 9})).effective_token_usage() == TokenUsage(0, 9, 0, 0)
    assert node(user("u")).effective_token_usage() is None


@pytest.mark.parametrize(
    ("raw", "failed"),
    [
        (record("user", "u", tool_result={"is_error": True}), True),
        (record("user", "u", tool_result={"content": "<tool_use_error>x"}), True),
        (answer("u", "c", tool_result={"is_error": True}), True),
        (record("user", "u", toolUseResult={"is_error": True}), True),
        (answer("u", "c", failed=True), True),
        (answer("u", "c", [text("<tool_use_error>x")]), True),
        (answer("u", "c", toolUseResult="Error: is_error"), False),
        (user("u", "why <tool_use_error>?"), False),
    ],
)
def test_signs_of_error_in_python_and_in_sql(world, raw, failed):
    world.load(raw)
    assert node(raw).has_error() is failed
    assert world.value("SELECT has_error FROM nodes") == failed


def test_compact_boundary_event():
    found = event(compaction("c", "a", trigger="auto", preTokens=900, postTokens=40) | {"slug": "bean-pole"})
    sizes = found.compact_metadata
    assert (found.is_compact_boundary(), found.is_microcompact_boundary(), found.is_error()) == (True, False, False)
    assert (found.logical_parent_uuid, sizes.trigger, sizes.pre_tokens, sizes.post_tokens) == ("a", "auto", 900, 40)
    assert (found.metadata().timestamp, found.metadata().slug) == (datetime(2026, 3, 20, 9, tzinfo=UTC), "bean-pole")
    assert json.loads(json.dumps(found.to_dict()))["timestamp"] == "2026-03-20T09:00:00+00:00"


def test_error_event_is_unwrapped():
    error = {"status": 529, "error": {"type": "error", "error": {"type": "overloaded_error", "message": "later"}}}
    found = event(record("system", "e", subtype="api_error", error=error))
    assert found.is_error()
    assert (found.error.error_type, found.error.message, found.error.extra) == ("overloaded_error", "later", error)


def test_an_event_needs_only_its_type():
    assert set(event({"type": "system"}).to_dict().values()) == {None}
    with pytest.raises(ValueError, match="not a system entry"):
        event(user("u"))
