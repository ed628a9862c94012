import json
import os
import re
import select
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from tailer.derive import reparse
from tailer.derive.pricing.prices import Price
from tailer.store.writer import Writer
from tailer.upkeep import purge
from tailer.upkeep.redact import mask as redacting
from tests.support.records import (
    AGENT,
    CWD,
    FOLDER,
    FORK,
    MAIN,
    OTHER,
    SESSION,
    SIDECAR,
    answer,
    assistant,
    attached,
    encode,
    hook,
    jsonl,
    record,
    replayed,
    titled,
    tool,
    use,
    user,
)
from tests.support.spellings import AROUND, MASKED, SECRET, secrets, spelled, strings_in, traces
from tests.support.world import PATIENCE, TAILER, World, catch_up, contents, until

PASTED, A = user("u", f"deploy with {SECRET}, please"), assistant("a")
SAVED = f"{FOLDER}/{SESSION}/tool-results/out.txt"
KEPT = {
    "nodes": "id, uuid, parent_uuid, session_id, agent_id, kind, timestamp, byte_offset",
    "token_usage": "session_id, message_id, input_tokens, output_tokens, cost_usd",
    "tool_calls": "tool_use_id, name, outcome, duration_ms",
    "sessions": "session_id, project, started_at, ended_at",
    "files": "*",
    "problems": "*",
}
HERE = "<planted>"
FIELDS = [
    user("prompt", HERE),
    assistant("reply", HERE),
    assistant("thought", {"type": "thinking", "thinking": HERE}),
    assistant("call", use("c", command=HERE)),
    assistant("key", use("k", env={HERE: 1})),
    assistant("edit", use("e", "Edit", file_path=HERE)),
    answer("result", "c", HERE),
    answer("original", "e", toolUseResult={"originalFile": HERE}),
    user("branch", gitBranch=HERE),
    user("unknown", novelty=[{"deep": HERE}]),
    attached("attachment", "file", content=HERE),
    hook("hook", "Stop", HERE, 5),
    record("system", "error", subtype="api_error", error={"message": HERE}),
    titled("custom", HERE),
]


def redact(world, *strings, status=0):
    return world.cli("redact", "--yes", input="\n".join(strings or [SECRET]), status=status)


def test_it_goes_from_every_file_and_generation_and_all_else_stays(world):
    world.load(user("gone", SECRET), user("v"))
    world.write(MAIN, jsonl(PASTED, A, *tool("t", output=SECRET, arguments={"command": f"echo {SECRET}"})))
    world.write(FORK, jsonl(*replayed(answer("r", "c", toolUseResult={"originalFile": f"A=1\nKEY={SECRET}\n"}))))
    world.write(AGENT, jsonl(user("d", f"収穫{SECRET}", agentId="scout"), b'{"torn": "' + SECRET.encode()))
    world.write(SIDECAR, encode({"description": SECRET}))
    world.write(SAVED, SECRET.encode())
    world.write(f"{FOLDER}/clean.jsonl", jsonl(user("c", sessionId="clean")))
    world.sync()
    before, on_disk = world.answers(KEPT), contents(world.root)
    restored = world.restored(SESSION, "--all-versions")
    assert {"bytes", "chunks", "archive", "node_rows", "index", "tool_blocks", "attributes"} <= set(
        traces(world, SECRET)
    )

    (world.root / SAVED).unlink()
    output = redact(world).stdout
    assert (traces(world, SECRET), SECRET[-16:].lower().encode() in world.stored_bytes()) == ([], False)
    assert world.answers(KEPT) == before
    assert world.value("SELECT text FROM nodes WHERE uuid = 'u'") == f"deploy with {MASKED}, please"
    masked = {name: data.replace(SECRET.encode(), MASKED.encode()) for name, data in restored.items()}
    assert world.restored(SESSION, "--all-versions") == masked != restored
    assert contents(world.root) | {SAVED: SECRET.encode()} == on_disk
    assert SECRET not in output and "9 times in 5 files of 2 sessions" in output
    still_there = [line.rpartition(": ")[2] for line in output.splitlines() if line.startswith("Still on disk")]
    assert still_there == sorted(str(world.root / name) for name in (MAIN, FORK, AGENT, SIDECAR))
    world.cli("verify")


def test_it_does_not_come_back_and_no_file_looks_rewritten(world):
    world.load(PASTED, A)
    redact(world)
    world.append(MAIN, jsonl(user("again", SECRET)))
    world.write(FORK, jsonl(*replayed(PASTED)))
    for command in ["sync"], ["sync", "--recheck"], ["rebuild"], ["verify"]:
        world.cli(*command)
        assert traces(world, SECRET) == []
    world.append(MAIN, jsonl(user("after the rebuild", SECRET)))
    world.sync()
    assert (traces(world, SECRET), world.value("SELECT count(*) FROM generations"), len(world.uuids())) == ([], 2, 5)


@pytest.mark.slow
def test_a_worker_masks_it_too(world, small_batches, monkeypatch):
    monkeypatch.setattr("tailer.system.workers.WORTH_A_WORKER", 0)
    world.sync()
    assert "is not in the archive" in redact(world).stdout
    world.load(*(user(str(n), f"{SECRET} " * 5) for n in range(100)))
    assert (traces(world, SECRET), len(world.uuids())) == ([], 100)
    world.cli("verify")


@pytest.mark.slow
@pytest.mark.parametrize("name", [MAIN, SAVED])
@pytest.mark.parametrize("when", ["before the first half", "between the halves"])
@pytest.mark.parametrize("padding", [0, 70_000], ids=["short line", "long line"])
def test_it_is_masked_when_it_comes_in_two_halves(world, name, when, padding):
    data = jsonl(user("u", "x" * padding + SECRET))
    cut = data.index(SECRET.encode()) + len(SECRET) - 1
    world.sync()
    if when == "before the first half":
        redact(world)
    world.write(name, data[:cut])
    world.sync()
    if when == "between the halves":
        redact(world)
    world.cli("verify")
    for piece in data[cut : cut + 1], data[cut + 1 :]:
        world.append(name, piece)
        world.sync()
        assert traces(world, SECRET[:-1]) == []
    assert world.restored(SESSION, "--all-versions") == {name: data.replace(SECRET.encode(), MASKED.encode())}
    world.cli("verify")


def test_a_second_half_calls_for_a_purge_since_freed_pages_may_hold_the_first(world):
    world.write(SAVED, SECRET[:-1].encode())
    world.sync()
    redact(world)
    world.append(SAVED, SECRET[-1:].encode())
    with world.ingesting() as reading:
        catch_up(reading)
    assert world.value("SELECT purged FROM redactions") == 0
    world.sync()
    assert world.value("SELECT purged FROM redactions") == 1


def test_it_goes_from_the_rows_of_a_generation_that_only_shares_the_line(world):
    for agent_type in "Explore", "Plan":
        world.write(SIDECAR, json.dumps({"description": SECRET, "agentType": agent_type}, indent=1).encode())
        world.sync()
    assert world.value("SELECT max(start) FROM generations") > len(SECRET)
    redact(world)
    assert traces(world, SECRET) == []


@pytest.mark.slow
@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(secrets(), AROUND, AROUND, st.randoms(use_true_random=True))
def test_planted_anywhere_and_cut_anywhere_it_is_found_nowhere(small_batches, secret, before, after, random):
    assume(not re.search(r'(^|")[a-z][A-Za-z_]*("|$)', before + secret + after))  # That would pass for a field's name.
    lines = [
        encode(each).replace(encode(HERE), spelled(before + secret + after, random).encode()) + b"\n"
        for each in [*random.sample(FIELDS, 6), user("padding", "x" * random.randrange(9000)), A]
    ]
    random.shuffle(lines)
    data = b"".join(lines)
    near_it = [index for index, byte in enumerate(data) if byte in b"GHJKLMPQVWXYZ\\"]
    cuts = sorted([0, *random.sample(near_it, 4), len(data)])
    redacted_at = random.choice(cuts)
    with tempfile.TemporaryDirectory() as folder:
        world, plain = World(Path(folder, "redacted")), World(Path(folder, "plain"))
        for cut in cuts:
            world.write(MAIN, data[:cut])
            world.sync()
            if cut == redacted_at:
                redact(world, secret)
        plain.write(MAIN, data)
        plain.sync()
        assert (traces(world, secret), "archive" in traces(plain, secret)) == ([], True)
        (restored,) = world.restored(SESSION, "--all-versions").values()
        assert list(map(len, restored.splitlines(keepends=True))) == list(map(len, lines))
        assert not any(secret in text for line in restored.splitlines() for text in strings_in(json.loads(line)))
        figures = {view: KEPT[view] for view in ("nodes", "token_usage", "tool_calls", "problems")}
        assert world.answers(figures) == plain.answers(figures)
        world.cli("verify")


def test_a_longer_string_is_redacted_after_a_part_of_it_and_a_repeat_adds_nothing(world):
    world.load(user("u", f"{SECRET}-and-its-tail"))
    redact(world)
    assert "once in 1 file" in redact(world, f"{SECRET}-and-its-tail").stdout
    assert "Still on disk" in redact(world).stdout
    world.append(MAIN, jsonl(user("v", f"{SECRET}-and-its-tail")))
    world.cli("sync", "--recheck")
    assert world.column("SELECT text FROM nodes") == [MASKED + "*" * 13] * 2
    assert (world.json("status")["redacted_strings"], world.value("SELECT count(*) FROM generations")) == (2, 1)


def test_a_masked_file_that_is_restored_to_its_place_is_the_same_file(world):
    world.load(PASTED, A)
    redact(world)
    world.cli("restore", SESSION, "--to", world.root)
    assert SECRET.encode() in (world.root / MAIN).read_bytes()
    (world.root / MAIN).unlink()
    world.cli("restore", SESSION, "--to", world.root)
    world.append(MAIN, jsonl(user("v")))
    assert (world.sync().bytes_read, world.value("SELECT count(*) FROM generations")) == (len(jsonl(user("v"))), 1)


def test_a_damaged_chunk_stops_it_and_is_repaired_through_the_mask(world):
    world.load(PASTED, A)
    redact(world)
    world.tamper("UPDATE chunks SET data = x'00'")
    assert "nothing was redacted: the archive of" in redact(world, "another-made-up", status=1).stderr
    world.cli("sync", "--recheck")
    assert (traces(world, SECRET), world.value("SELECT count(*) FROM generations")) == ([], 1)
    world.cli("verify")


@pytest.mark.parametrize(
    ("string", "refusal"),
    [
        ("beans", "too short"),
        ("-" * 30, "too short"),
        ("x" * 20_000, "longer than"),
        ("name\tand-value", "control character"),
        ("the beans", "too common: 120 of 125 nodes"),
        (SESSION[:13], "a file's path"),
        (CWD, "a file's path"),
        ("sessionId", "a field's name"),
        ("originalFile", "a field's name"),
        ("assistant", "a field's name"),
        ("output_tokens", "a field's name"),
        ("claude-opus-4-7", "a model's name"),
        ("req-msg-a", "part of an id"),
        ("toolu_made_up_0123", "part of an id"),
        ("2026-03-20T09:00:01", "a time"),
        ('planted"}], "usage', "JSON's own syntax"),
        ('"password":"hunter2-xyz"', "JSON's own syntax"),
        ("2027-03-15", "a time in a later line"),
    ],
    ids=lambda value: value[:20],
)
def test_a_string_that_would_break_the_data_is_refused_with_the_others(world, string, refusal):
    many = [{"type": "summary", "summary": f"the beans {n}"} for n in range(120)]
    world.load(PASTED, A, *many, user("v", "hm", toolUseResult={"originalFile": ""}), *tool("toolu_made_up_0123"))
    before = world.db.read_bytes()
    result = redact(world, SECRET, string, status=1)
    assert "nothing was redacted: string 2 " in result.stderr and refusal in result.stderr
    assert world.db.read_bytes() == before


@pytest.mark.parametrize(
    ("cwd", "folder", "string"),
    [
        ("/srv/Müller-Shop", "-srv-M-ller-Shop", "Müller-Shop"),
        ("/srv/Mu\u0308ller-Shop", "-srv-M-ller-Shop", "Müller-Shop"),
        (None, "-srv-M-ller-Shop", "Müller-Shop"),
        ("/srv/Тайный-проект", "-srv--------------", "Тайный-проект"),
        ("C:\\work\\quiet-client", "mirror", "work\\quiet-client"),
    ],
)
def test_a_part_of_a_path_is_refused_in_any_script(world, cwd, folder, string):
    world.load(user("u", cwd=cwd), name=f"{folder}/{SESSION}.jsonl")
    assert "path" in redact(world, string, status=1).stderr
    redact(world, "Другое-слово")


def test_every_refusal_is_told_at_once(world):
    world.load(PASTED)
    refusal = redact(world, "Ann Lee", SECRET, "2027-03-15", status=1).stderr
    assert re.findall(r"string (\d) .*?(too short|a time)", refusal) == [("1", "too short"), ("3", "a time")]


def test_the_name_of_a_model_in_the_config_is_refused(world):
    world.sync(prices=(Price("homegrown-large", 1, 1, 1, 1, 1),))
    assert "a model's name" in redact(world, "homegrown", status=1).stderr


def test_a_later_line_still_counts_if_its_uuid_was_redacted(world):
    world.load(PASTED)
    redact(world, OTHER)
    world.append(MAIN, jsonl(user(OTHER, parent="u"), assistant("a", parent=OTHER)))
    world.sync()
    assert world.column("SELECT parent_uuid FROM conversation ORDER BY position") == [None, "u", "*" * len(OTHER)]
    assert world.value("SELECT count(*) FROM token_usage") == 1


def test_it_says_where_else_claude_code_may_have_the_string(world):
    world.load(PASTED)
    assert "checkpoints" not in redact(world).stdout
    (config := world.folder / "config.toml").write_text("files_beside_projects = false")
    assert world.cli("redact", "--yes", "--config", config, input="another-made-up-key").stdout.splitlines()[-5:-1] == [
        "Claude Code may also have it in these files, which tailer does not read and did not search:",
        f"  prompt history: {world.folder / 'history.jsonl'}",
        f"  paste cache: {world.folder / 'paste-cache'}",
        f"  checkpoints: {world.folder / 'file-history'}",
    ]


def test_a_long_string_is_never_too_common(world):
    world.load(*(user(str(n), SECRET) for n in range(150)))
    redact(world)
    assert traces(world, SECRET) == []


def test_the_list_may_have_a_bom_crlf_and_blanks(world):
    world.load(PASTED, user("v", "another-made-up"))
    world.cli("redact", "--yes", input=f"\ufeff {SECRET}\t\r\n\r\nanother-made-up\r\n{SECRET}".encode())
    assert world.column("SELECT text FROM nodes") == [f"deploy with {MASKED}, please", "*" * 15]


@pytest.mark.parametrize(
    ("given_input", "message"),
    [
        (b"\n", "no string was given"),
        (SECRET.encode("utf-16"), "not UTF-8"),
        (b"x" * 2**21, "at most 1,048,576 bytes"),
        ("\n".join(map(str, range(1001))), "at most 1,000 strings"),
    ],
    ids=["empty", "utf-16", "large", "many"],
)
def test_bad_input_is_named(world, given_input, message):
    world.load(PASTED)
    assert message in world.cli("redact", "--yes", input=given_input, status=1).stderr


@pytest.mark.parametrize("argument", [SECRET, f"--{SECRET}"])
def test_an_argument_is_refused_and_not_repeated(world, argument):
    output = world.cli("redact", argument, status=2).output
    assert "shell's history" in output and SECRET not in output


class Terminal:
    def __init__(self, descriptor):
        self.descriptor, self.shown = descriptor, ""

    def wait_for(self, text):
        while text not in self.shown:
            assert select.select([self.descriptor], [], [], PATIENCE)[0], self.shown
            self.shown += os.read(self.descriptor, 4096).decode(errors="replace")

    def answer(self, question, text):
        self.wait_for(question)
        os.write(self.descriptor, f"{text}\n".encode())


@contextmanager
def on_a_terminal(world, piped=None):
    ours, theirs = os.openpty()
    name = os.ttyname(theirs)
    options = {"stdin": subprocess.PIPE if piped else theirs, "stdout": theirs, "stderr": theirs}
    command = [*TAILER, *world.arguments("redact")]
    # The first terminal that a new session opens becomes its own.
    with subprocess.Popen(
        command, **options, start_new_session=True, preexec_fn=lambda: os.open(name, os.O_RDWR)
    ) as run:
        try:
            if piped:
                run.stdin.write(piped.encode())
                run.stdin.close()
            yield Terminal(ours), run
        finally:
            run.kill()
            os.close(ours)
            os.close(theirs)


@pytest.mark.slow
@pytest.mark.posix("a pseudo-terminal")
def test_at_a_terminal_the_prompt_is_hidden(world):
    world.load(PASTED)
    with on_a_terminal(world) as (terminal, run):
        terminal.answer("(hidden)", SECRET)
        terminal.answer("Another", "")
        terminal.answer("[y/N]", "y")
        terminal.wait_for("revoked")
        assert run.wait(PATIENCE) == 0
    assert SECRET not in terminal.shown and "once in 1 file of 1 session" in terminal.shown
    assert traces(world, SECRET) == []


@pytest.mark.slow
@pytest.mark.parametrize(("reply", "status"), [("yes", 0), ("", 1)])
@pytest.mark.posix("a pseudo-terminal")
def test_with_the_strings_on_a_pipe_it_asks_the_terminal(world, reply, status):
    world.load(PASTED)
    with on_a_terminal(world, piped=SECRET) as (terminal, run):
        terminal.answer("[y/N]", reply)
        assert (run.wait(PATIENCE), bool(traces(world, SECRET))) == (status, bool(status))


@pytest.mark.slow
@pytest.mark.posix("a pseudo-terminal")
def test_with_no_terminal_it_shows_the_files_and_changes_nothing(world):
    world.load(PASTED)
    command = [*TAILER, *world.arguments("redact")]
    done = subprocess.run(
        command, input=f"{SECRET}\nyes-indeed\n", capture_output=True, text=True, start_new_session=True
    )
    assert (done.returncode, "add --yes" in done.stderr, f"{SESSION}.jsonl" in done.stdout) == (1, True, True)
    assert world.value("SELECT count(*) FROM redactions") == 0


@pytest.mark.slow
@pytest.mark.parametrize("finisher", [["sync"], ["rebuild"], ["forget", OTHER, "--yes"]], ids=lambda words: words[0])
@pytest.mark.parametrize(
    ("owner", "step", "has_begun"),
    [
        (redacting.parser_settings, "mark_stale", False),
        (reparse, "store_batch", True),
        (purge.search, "index_again", True),
        (Writer, "overwrite_with", True),
        (Writer, "truncate_wal_with_retries", True),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.posix("fork")
def test_killed_at_any_step_it_is_undone_or_finished_by_the_next_writer(world, owner, step, has_begun, finisher):
    world.write(FORK, jsonl(*replayed(user("other"))))
    world.load(PASTED, A)
    shutil.rmtree(world.root / FOLDER)
    before = world.answers()
    if not (pid := os.fork()):
        try:
            setattr(owner, step, lambda *_: os._exit(9))
            redact(world)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 9
    assert has_begun or world.answers() == before
    world.cli(*finisher)
    assert (bool(traces(world, SECRET)), world.value("SELECT count(*) FROM token_usage")) == (not has_begun, 1)
    world.cli("verify")


@pytest.mark.slow
def test_an_open_read_is_named_and_the_next_sync_finishes(world):
    world.load(PASTED)
    with closing(sqlite3.connect(world.db)) as client:
        client.executescript("BEGIN; SELECT * FROM nodes")
        assert "open read" in redact(world, status=1).stderr
        client.rollback()
        world.sync()
        assert traces(world, SECRET) == []


async def test_the_daemon_releases_the_lock_and_then_masks_it_even_in_halves(world, spawn):
    world.write(MAIN, jsonl(PASTED))
    spawn()
    await until(lambda: world.uuids() == ["u"])
    redact(world)
    first, half, rest = jsonl(user("v", SECRET)).partition(SECRET[:-1].encode())
    world.append(MAIN, first + half)
    await until(lambda: world.value("SELECT size FROM generations") == (world.root / MAIN).stat().st_size)
    world.append(MAIN, rest)
    await until(lambda: world.uuids() == ["u", "v"])
    await until(lambda: world.value("SELECT purged FROM redactions") and not world.wal.stat().st_size)
    assert traces(world, SECRET[:-1]) == []
    world.cli("verify")


@pytest.mark.parametrize(
    "coloured",
    [
        f"\x1b[01;31m\x1b[K{SECRET[:5]}\x1b[m\x1b[K{SECRET[5:]}",
        "".join(f"\x1b[01;31m\x1b[K{character}\x1b[m\x1b[K" for character in SECRET),
        "".join(f"\x1b[38;2;255;255;255m{character}\x1b[0m" for character in SECRET),
    ],
)
def test_a_string_that_colour_codes_split_is_masked_now_and_later(world, coloured):
    world.load(*tool("before", output=coloured))
    assert world.value("SELECT result FROM tool_calls") == SECRET
    assert len(world.json("search", "--archive", SECRET)) == 1
    assert "is there once" in world.cli("redact", "--yes", input=SECRET).stdout
    world.load(*tool("after", output=coloured))
    assert (traces(world, SECRET), SECRET[5:].encode() in world.stored_bytes()) == ([], False)
    assert (world.value("SELECT count(result) FROM tool_calls"), world.rows("SELECT * FROM problems")) == (2, [])
    world.cli("verify")
