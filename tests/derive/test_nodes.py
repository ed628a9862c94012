import json
import os

import pytest

from tests.support.records import (
    AGENT,
    CWD,
    FOLDER,
    MAIN,
    SESSION,
    answer,
    assistant,
    at,
    attached,
    command,
    compaction,
    encode,
    jsonl,
    record,
    text,
    titled,
    use,
    user,
)

IMAGE = {"type": "image", "source": {"type": "base64", "data": "QUJD"}}


def queued(prompt, mode="prompt"):
    return record("attachment", "u", attachment={"type": "queued_command", "prompt": prompt, "commandMode": mode})


def local_command(content):
    return record("system", "u", subtype="local_command", content=content)


def test_a_whole_row(world):
    first, second = user("u"), user("v", "water them", "u", 2, version="2.1.9", promptSource="typed", entrypoint="cli")
    world.load(first, second | {"isMeta": False, "slug": "bean-pole", "mood": None})
    *row, extra, path, offset = world.rows("SELECT * FROM nodes WHERE uuid = 'v'")[0][:21]  # New columns come last.
    assert row[:9] == [2, "v", "u", SESSION, None, "user", None, "prompt", at(2)]
    assert row[9:] == [0, 0, CWD, "trunk", "2.1.9", "typed", "cli", 0, "water them"]
    assert json.loads(extra) == {"slug": "bean-pole", "mood": None}
    assert (path, offset) == (str(world.root / MAIN), len(jsonl(first)))


@pytest.mark.parametrize(
    ("raw", "kind", "words"),
    [
        (user("u", [text("<ide_selection>x</ide_selection>"), text("prune it")]), "prompt", "prune it"),
        (user("u", "<ide_opened_file>x</ide_opened_file> prune it"), "prompt", "prune it"),
        (user("u", "<div> is not centred"), "prompt", "<div> is not centred"),
        (user("u", [IMAGE]), "prompt", None),
        (queued([text("and the peas"), IMAGE]), "prompt", "and the peas"),
        (queued("done", "task-notification"), "notification", "done"),
        (user("u", "ping", origin={"kind": "task-notification"}), "notification", "ping"),
        (user("u", "<task-notification>"), "notification", "<task-notification>"),
        (user("u", "<command-message>x"), "command", "<command-message>x"),
        (user("u", "<local-command-stdout>x"), "command_output", "<local-command-stdout>x"),
        (local_command("<local-command-stdout>x"), "command_output", "<local-command-stdout>x"),
        (local_command("<command-name>/x"), "command", "<command-name>/x"),
        (user("u", 'see\n<pasted_content id="7">\nit\n</pasted_content id="7">\n'), "prompt", "see\nit"),
        (user("u", '<pasted_content id="7"><bash-input></pasted_content>'), "prompt", "<bash-input>"),
        (user("u", 'what is <pasted_content id="7">'), "prompt", 'what is <pasted_content id="7">'),
        (answer("u", "c", [{"type": "tool_reference", "tool_name": "Hoe"}]), "tool_result", "Hoe"),
        (assistant("u", "No response requested.", model="<synthetic>"), "meta", "No response requested."),
        (assistant("u", "As I was say", model="<synthetic>"), "reply", "As I was say"),
        (user("u", "<bash-input>ls"), "shell_input", "<bash-input>ls"),
        (user("u", "<bash-stderr>no"), "shell_output", "<bash-stderr>no"),
        (user("u", "[Request interrupted by user for"), "interrupt", "[Request interrupted by user for"),
        (user("u", "<system-reminder>x</system-reminder>"), "meta", "<system-reminder>x</system-reminder>"),
        (user("u", "caveat", isMeta=True), "meta", "caveat"),
        (user("u", "so far", isCompactSummary=True), "compact_summary", "so far"),
        (user("u", "look around", isSidechain=True), "delegation", "look around"),
        (answer("u", "c", [text("one"), IMAGE, text("two")]), "tool_result", "one\ntwo"),
        (assistant("u", {"type": "thinking", "thinking": "hm", "signature": "QUJD"}), "thinking", "hm"),
        (assistant("u", use("c", command="a\nb", edits=[{"new": "c"}], n=1)), "tool_call", "a\nb\nc"),
        (assistant("u", "one\u2028two\0", "three"), "reply", "one\u2028two\ufffd\nthree"),
        (record("system", "u", content="note"), "system", "note"),
        (record("weather", "u"), "other", None),
    ],
)
def test_kind_and_text(world, raw, kind, words):
    world.load(raw)
    assert world.rows("SELECT kind, text FROM nodes") == [(kind, words)]


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        (1773997200250, "2026-03-20T09:00:00.250Z"),
        ("2026-03-20T04:00:00-05:00", at(0)),
        ("2026-03-20 09:00:00", at(0)),
        ("2026-03-31T09:00:00.123456Z", "2026-03-31T09:00:00.123Z"),
        *[(wrong, None) for wrong in ("2026-02-30T09:00:00.000Z", "dawn", 1e300, True, "0001-01-01T00:00+05:00")],
    ],
)
def test_times(world, written, stored):
    world.load(user("u", timestamp=written))
    assert world.value("SELECT timestamp FROM nodes") == stored


@pytest.mark.slow
@pytest.mark.parametrize("wrong", [2**63, -1.5, [{}], {"a": []}, None, True, "\0", ""], ids=repr)
def test_no_value_in_any_field_blocks_the_file(world, wrong):
    def variants(value):
        yield wrong
        for key, item in value.items() if isinstance(value, dict) else enumerate(value) if type(value) is list else ():
            for variant in variants(item):
                yield value | {key: variant} if type(value) is dict else [*value[:key], variant, *value[key + 1 :]]

    usage = {"input_tokens": 1, "speed": "x", "cache_creation": {}, "iterations": [{"type": "advisor_message"}]}
    originals = [
        assistant("u", "hi", use("c", "Edit", file_path="f"), usage=usage, agentId="x"),
        answer("u", "c", [text("t")], toolUseResult={"agentId": "x"}),
        record("progress", "u", data={"agentId": "x", "message": assistant("i")}),
        record("system", "u", subtype="api_error", error={"status": 1, "error": {"type": "x"}}, retryAttempt=1),
        compaction("u", "p", trigger="auto", preTokens=2, postTokens=1),
        queued("hi"),
        titled("custom", "t"),
    ]
    records = [variant for original in originals for variant in variants(original) if type(variant) is dict]
    world.load(*(each | {"uuid": str(n)} if each.get("uuid") == "u" else each for n, each in enumerate(records)))
    assert world.value("SELECT byte_offset FROM files") == (world.root / MAIN).stat().st_size
    for name, rows in world.answers().items():
        for column in zip(*rows, strict=True):
            assert len({type(value) for value in column} - {type(None)}) <= 1, name
            assert not any("\0" in value for value in column if type(value) is str), name
    for arguments in ["show", SESSION], ["sessions"], ["usage", "--by", "window"], ["search", "hi"], ["status"]:
        assert world.cli(*arguments).stdout


def test_deep_nesting_is_cut_short_and_the_request_still_counts(world):
    deep = b"[" * 900 + b"]" * 900
    world.load(encode(assistant("a", use("c", x="DEEP"), y="DEEP")).replace(b'"DEEP"', deep))
    assert world.rows(
        "SELECT json_valid(input), json_valid(extra), output_tokens FROM tool_calls, nodes, token_usage"
    ) == [(1, 1, 5)]


def test_extra_leaves_out_the_bulky_payloads(world):
    world.load(
        answer("r", "c", toolUseResult={"stdout": "bulk"}, note="a\0b \\u0000"),
        record("progress", "p", data={"output": "bulk"}, toolUseID="c"),
        {"type": "file-history-snapshot", "snapshot": {"bulk": 1}, "messageId": "m"},
        record("api-request-body", "q", body={"bulk": 1}, prompt="bulk" * 99, model="m"),
        record("attachment", "i", attachment=[IMAGE]),
    )
    assert list(map(json.loads, world.column("SELECT extra FROM nodes ORDER BY id"))) == [
        {"note": "a\ufffdb \\u0000"},
        {"toolUseID": "c"},
        {"messageId": "m"},
        {"model": "m"},
        {"attachment": [{"type": "image", "source": {"type": "base64"}}]},
    ]


def test_the_first_copy_keeps_its_parent_and_place(world):
    mode = {"type": "mode", "mode": "plan"}
    world.load(user("u"), compaction("c"), mode, user("u", parent="c"), compaction("c"), mode, mode | {"mode": "auto"})
    assert world.rows("SELECT parent_uuid, byte_offset FROM nodes WHERE uuid = 'u'") == [(None, 0)]
    assert world.column("SELECT type FROM nodes ORDER BY byte_offset") == ["user", "system", "mode", "mode"]
    assert world.value("SELECT count(*) FROM compact_boundaries") == 1


def test_the_first_copy_is_in_the_file_found_first_whichever_is_read_first(world):
    world.load(user("u"))
    world.load(user("v", parent="elsewhere"), name=f"-mirror/{SESSION}.jsonl")
    world.load(user("u"), user("v", parent="u"))
    assert world.rows("SELECT parent_uuid, path FROM nodes WHERE uuid = 'v'") == [("u", str(world.root / MAIN))]


def test_session_and_agent_come_from_the_record_else_the_path(world):
    bare = {"type": "mode"}
    world.write(MAIN, jsonl(user("u"), user("earlier", sessionId="before")))
    world.write(AGENT, jsonl(bare))
    world.write(f"{FOLDER}/agent-flat.jsonl", jsonl(user("f", agentId="flat"), bare))
    world.write(f"{FOLDER}/{SESSION}/subagents/workflows/w/agent-deep.jsonl", jsonl(bare))
    world.write(f"{FOLDER}/{SESSION}.orphaned-17-x.jsonl", jsonl(bare))
    for other in "audit.jsonl", "memory/notes.jsonl", f"{SESSION}/subagents/workflows/w/journal.jsonl", "notes.md":
        world.write(f"{FOLDER}/{other}", jsonl(user("no")))
    world.sync()
    assert world.rows("SELECT session_id, agent_id, uuid FROM nodes ORDER BY 1, 2, 3") == [
        *[(SESSION, None, None), (SESSION, None, "u"), (SESSION, "deep", None), (SESSION, "flat", None)],
        *[(SESSION, "flat", "f"), (SESSION, "scout", None), ("before", None, "earlier")],
    ]
    assert world.column("SELECT session_id FROM files") == [SESSION] * 5


def test_a_session_row(world):
    world.load(assistant("x", t=-5, agentId="scout", cwd="/elsewhere"), name=AGENT)
    assert world.rows("SELECT cwd, title FROM sessions") == [("/elsewhere", None)]
    tree = f"{CWD}/.claude/worktrees/pods"
    world.load(user("c", "<command-name>", cwd=tree), user("u", "b" * 99, t=9), user("v", t=3, gitBranch="late"))
    assert world.rows("SELECT * FROM sessions") == [
        (
            SESSION,
            None,
            CWD,
            tree,
            "trunk",
            "b" * 80,
            None,
            None,
            "b" * 99,
            at(-5),
            at(9),
            None,
            None,
            None,
            SESSION,
            0,
            None,
        )
    ]
    assert world.value("SELECT project FROM token_usage") == CWD


def test_the_last_title_wins_even_when_it_repeats(world):
    world.load(user("u"), titled("ai", "Old"), titled("ai", "Beans"))
    assert world.value("SELECT title FROM sessions") == "Beans"
    for title in "A", "B", "A":
        world.append(MAIN, jsonl(titled("custom", title)))
        world.sync()
        assert world.rows("SELECT title, custom_title, ai_title FROM sessions") == [(title, title, "Beans")]


def test_compact_boundaries(world):
    micro = {"trigger": "auto", "preTokens": 70, "tokensSaved": 20}
    world.load(
        user("s", "so far", "c", isCompactSummary=True),
        compaction("c", "a", trigger="manual", preTokens=90, postTokens=10, durationMs=7),
        record("system", None, t=1, subtype="microcompact_boundary", microcompactMetadata=micro),
    )
    assert world.rows("SELECT * FROM compact_boundaries ORDER BY timestamp") == [
        ("c", SESSION, None, "compact", at(0), "a", "manual", 90, 10, 80, 7, "so far"),
        (None, SESSION, None, "microcompact", at(1), None, "auto", 70, None, 20, None, None),
    ]


@pytest.mark.linux("a name that is not Unicode")
def test_a_name_that_is_not_utf8(world):
    name = os.fsdecode(b"-caf\xe9/" + SESSION.encode() + b".jsonl")
    world.load(user("u"), name=name)
    assert world.value("SELECT path FROM files") == f"{world.root}/-caf\ufffd/{SESSION}.jsonl"
    assert world.restored(SESSION) == {name: jsonl(user("u"))}


def test_a_later_copy_of_a_record_brings_no_details(world):
    call, failure = assistant("a", use("c")), record("system", "e", subtype="api_error", error={})
    twice = [call, compaction("k"), failure]
    world.load(*twice, assistant("b", use("c")), *twice, answer("r", "c"))
    assert world.rows("SELECT uuid, result FROM tool_calls ORDER BY 1") == [("a", None), ("b", "fine")]
    assert [
        world.value(f"SELECT count(*) FROM {table}")
        for table in ("tool_blocks", "compact_boundary_rows", "api_error_rows")
    ] == [
        3,
        1,
        1,
    ]


def test_a_mirror_that_lags_behind_does_not_freeze_the_title(world):
    mirror = f"-mirror/{SESSION}.jsonl"
    world.load(user("u"), titled("custom", "old"))
    world.load(user("u"), titled("custom", "old"), name=mirror)
    world.load(user("u"), titled("custom", "old"), titled("custom", "new"))
    assert world.value("SELECT title FROM sessions") == "new"
    world.load(user("v", t=9), titled("custom", "trimmed"))
    assert world.value("SELECT title FROM sessions") == "trimmed"


def test_lines_before_the_one_that_names_the_session_are_its_too(world):
    world.load({"type": "mode"}, name=f"{FOLDER}/agent-flat.jsonl")
    world.load({"type": "mode"}, user("f", agentId="flat"), name=f"{FOLDER}/agent-flat.jsonl")
    assert world.rows("SELECT id, session_id FROM nodes ORDER BY 1") == [(1, SESSION), (2, SESSION)]
    world.cli("verify")


def test_the_offers_of_facts_do_not_grow_with_each_append(world):
    world.load()
    for number in range(9):
        world.append(MAIN, jsonl(user(f"u{number}", t=number)))
        world.sync()
    assert world.value("SELECT count(*) FROM candidates") == world.value("SELECT count(DISTINCT name) FROM candidates")


@pytest.mark.parametrize(
    ("records", "title"),
    [
        ([command("c", "harvest", "peas\tnow")], "/harvest peas\tnow"),
        ([user("l", "<command-name>/clear</command-name>"), command("c", "harvest")], "/harvest"),
        ([command("c", "harvest"), user("u", "and the corn")], "and the corn"),
    ],
)
def test_a_command_is_the_title_of_a_session_with_no_prompt(world, records, title):
    world.load(*records)
    assert world.value("SELECT title FROM sessions") == title


def test_the_title_file_counts_where_the_transcript_has_no_title(world):
    world.write(f"{FOLDER}/{SESSION}/custom-title.json", encode({"customTitle": "From the file"}))
    world.load(user("u"))
    assert world.value("SELECT custom_title FROM sessions") == "From the file"
    world.load(user("u"), titled("custom", "From a record"))
    assert world.value("SELECT custom_title FROM sessions") == "From a record"


def test_a_session_is_in_the_project_that_it_was_last_moved_to(world):
    records = [user("u"), assistant("a")]
    for folder, project in ("/shed", "/shed"), ("c:\\barn", "C:\\barn"), ("/shed", "/shed"):
        records.append({"type": "relocated", "relocatedCwd": folder, "sessionId": SESSION})
        world.load(*records)
        assert world.rows("SELECT cwd, project FROM sessions") == [(folder, project)]
    assert world.value("SELECT project FROM token_usage") == "/shed"


def test_a_prompt_snapshot_leaves_extra(world):
    world.load(attached("s", "prompt_snapshot", systemPrompt=["You garden."], tools=[{"name": "Hoe"}], folded=False))
    extra = json.loads(world.value("SELECT extra FROM nodes"))
    assert extra == {"attachment": {"type": "prompt_snapshot", "folded": False}}


BUSY = '529 {"type": "error", "error": {"type": "overloaded_error", "message": "Busy {now}"}}'


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ({"status": 529, "message": BUSY}, (529, "overloaded_error", "Busy {now}")),
        ({"message": "Lost {the line}", "connection": {"code": "ECONNRESET"}}, (None, "ECONNRESET", "Lost {the line}")),
    ],
)
def test_an_error_type_inside_a_string(world, error, expected):
    reply = assistant("a", f"API Error: {BUSY}", isApiErrorMessage=True, error="unknown")
    world.load(record("system", "e", subtype="api_error", error=error), reply)
    assert world.rows("SELECT status, error_type, message FROM api_errors ORDER BY timestamp") == [
        expected,
        (529, "overloaded_error", f"API Error: {BUSY}"),
    ]
