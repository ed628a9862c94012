import csv
import io
import os
import pty
import shlex
import subprocess

import pytest

from tailer.cli import text
from tailer.reports.usage import GROUPINGS
from tests.support import garden
from tests.support.records import (
    AGENT,
    CWD,
    FORK,
    MAIN,
    OTHER,
    SESSION,
    SIDECAR,
    answer,
    assistant,
    at,
    encode,
    nested,
    record,
    replayed,
    titled,
    tokens,
    use,
    user,
)
from tests.support.world import PATIENCE, TAILER

HOUR = 3600
HOSTILE = "=cmd \x1b[31m\x1b]0;pwned\x07 \x9b2J \r \u202e [bold]x[/bold] 庭" + "é" * 200
REPORTS = [
    ["usage", "--by", "branch"],
    ["sessions"],
    ["show", SESSION],
    ["search", "cmd"],
    ["sql", "SELECT text FROM nodes"],
    ["status"],
]


def groups(world, by, *flags):
    return {row[by]: row["requests"] for row in world.json("usage", "--by", by, *flags)}


@pytest.mark.parametrize("by", GROUPINGS)
def test_every_grouping_adds_up_to_the_same_and_fits_80_columns(world, by):
    garden.plant(world)
    rows = world.json("usage", "--by", by)
    for column in "input_tokens", "output_tokens", "cache_read_input_tokens", "cost_usd":
        assert sum(row[column] for row in rows) == pytest.approx(world.value(f"SELECT sum({column}) FROM token_usage"))
    lines = world.cli("usage", "--by", by).stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert (len(lines), lines[-1].split()[0]) == (len(rows) + 4, "Total")
    assert all(line[-1] in "▏▎▍▌▋▊▉█" for line in lines[2:-2])


def test_days_begin_in_the_chosen_zone(world):
    times = ["2026-05-31T18:14:59Z", "2026-05-31T18:15:00Z", None]
    world.load(*(assistant(str(n), timestamp=time) for n, time in enumerate(times)))
    nepal = ["--timezone", "Asia/Kathmandu"]
    assert groups(world, "day") == {"2026-05-31": 2, None: 1}
    assert groups(world, "week", *nepal) == {"2026-05-25": 1, "2026-06-01": 1, None: 1}
    assert groups(world, "month", *nepal, "--since", "2026-06-01") == {"2026-06": 1}
    assert groups(world, "day", *nepal, "--until", "20260531") == {"2026-05-31": 1}


def test_a_window_opens_on_the_hour_and_lasts_five(world):
    world.load(*(assistant(str(hours), t=hours * HOUR) for hours in (0.5, 4.99, 5, 13.5, 16)))
    assert groups(world, "window") == {
        "2026-03-20T09:00+00:00": 2,
        "2026-03-20T14:00+00:00": 1,
        "2026-03-20T22:00+00:00": 2,
    }
    assert groups(world, "window", "--since", "2026-03-21") == {"2026-03-20T22:00+00:00": 1}


def test_a_project_is_named_by_path_or_last_part(world):
    garden.plant(world)
    assert (
        groups(world, "project", "--project", "garden") == groups(world, "project", "--project", f"{CWD}/") == {CWD: 5}
    )
    assert groups(world, "day", "--project", "orchard") == {}


def test_unpriced_requests_are_counted_beside_every_cost(world):
    world.load(assistant("a", usage=tokens(10**6)), assistant("b", model="homegrown"))
    for arguments in ["usage"], ["sessions"], ["show", SESSION]:
        printed = world.cli(*arguments).stdout
        assert "$5.00+" in printed
        assert "1 unpriced request" in printed
    assert world.json("usage", "--by", "model")[1]["cost_usd"] is None
    assert world.json("status")["unpriced_models"] == ["homegrown"]


def test_sessions(world):
    world.load(user("u"), titled("custom", "Beans"))
    world.load(*replayed(user("v", "Beans", t=5), cwd=str(world.folder)), name=FORK)
    for flags, expected in ([], [OTHER, SESSION]), (["--title", "Beans"], [SESSION]), (["--orphaned"], [SESSION]):
        assert [row["session_id"] for row in world.json("sessions", *flags)] == expected
    assert "matches 2 sessions" in world.cli("show", "Beans", status=1).stderr
    assert "no session" in world.cli("show", "%", status=1).stderr


def test_show(world):
    garden.plant(world)
    printed = world.cli("show", "Sundays").stdout
    landmarks = ["24.0k │", "┃ Why does", "▸ Bash pytest -k schedule", "✗ 1 failed", "↳ subagent scout · Explore"]
    landmarks += ["API error 529 overloaded_error", "compact, manual, 24.4k → 2.0k", "Sundays are watered"]
    places = [printed.index(landmark) for landmark in landmarks]
    assert places == sorted(places)
    assert "Find the schedule" in world.cli("show", SESSION[:4], "--agent", "scout").stdout
    assert world.json("show", SESSION)["turns"][1]["tool_calls"][0]["input"] == {"command": "pytest -k schedule"}
    assert world.cli("show", SESSION, "--raw").stdout_bytes == (world.root / MAIN).read_bytes()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("compost", ["thought", "prompt"]),
        ("foo-bar.py", ["call"]),
        ("secondline", ["call"]),
        ("--force", ["call"]),
        ("CAFE", ["result"]),
        ("heap turn", ["prompt"]),
        ('"heap turn"', []),
        ("庭", ["reply"]),
        ('"', ["reply"]),
        ("'", []),
        *[(syntax, []) for syntax in ("NOT compost", "comp*", "text:compost", "(", "NEAR(a b)", "", "\udcff")],
    ],
)
def test_any_text_is_a_search(world, query, expected):
    world.load(user("prompt", "please turn the compost heap over"))
    world.load(
        assistant("thought", {"type": "thinking", "thinking": "compost, compost"}),
        assistant("call", use("c", command="cat foo-bar.py --force\nsecondline")),
        answer("result", "c", "café"),
        assistant("reply", '私の庭です "so"'),
    )
    assert [hit["uuid"] for hit in world.json("search", query)] == expected


def test_a_hit_has_a_snippet_and_a_command_that_is_safe_to_paste(world):
    world.load(user("u", "x " * 500 + "compost", cwd="/it's $(here); ok", sessionId="-a b"))
    (hit,) = world.json("search", "compost")
    assert hit["snippet"].startswith("…x")
    assert hit["snippet"].endswith("x compost")
    assert shlex.split(hit["resume"]) == ["cd", "/it's $(here); ok", "&&", "claude", "--resume=-a b"]


def test_sql(world):
    world.load(user("u"))
    assert world.json("sql", "SELECT uuid, timestamp, x'00ff' AS uuid FROM nodes") == [
        {"uuid": "u", "timestamp": at(0), "uuid:3": "00ff"}
    ]
    assert world.cli("sql", "SELECT -1 AS n, NULL AS t", "--csv").stdout == "n,t\n-1,\n"


@pytest.mark.parametrize(
    "sql", ["DELETE FROM chunks", "VACUUM INTO '{}'", "ATTACH '{}' AS x", "PRAGMA user_version = 9", "SELEC"]
)
def test_sql_only_reads(world, sql):
    world.load(user("u"))
    before = world.db.read_bytes()
    assert len(world.cli("sql", sql.format(world.folder / "copy"), status=1).stderr.splitlines()) == 1
    assert (world.db.read_bytes(), (world.folder / "copy").exists()) == (before, False)


def in_terminal(arguments, **variables):
    ours, theirs = pty.openpty()
    with subprocess.Popen([*TAILER, *arguments], stdout=theirs, stderr=theirs, env=os.environ | variables):
        os.close(theirs)
        printed = b""
        try:
            while data := os.read(ours, 65536):
                printed += data
        except OSError:  # How Linux says that the other end has closed.
            pass
    os.close(ours)
    return printed.decode().replace("\r\n", "\n")


@pytest.mark.parametrize("arguments", [*REPORTS, ["show", SESSION, "--raw"], ["sessions", "--json"]], ids=" ".join)
def test_transcript_text_does_nothing_in_a_terminal(world, arguments):
    call = assistant("a", use("c", HOSTILE, command=HOSTILE), model=HOSTILE, gitBranch=HOSTILE)
    world.load(user("u", HOSTILE, cwd=HOSTILE), call, answer("r", "c", HOSTILE, failed=True), HOSTILE.encode())
    printed = in_terminal(world.arguments(*arguments), NO_COLOR="1")
    assert "cmd" in printed or arguments[0] == "usage"
    assert not set(printed) & set("\x1b\x07\x9b\r\u202e")
    if arguments in (REPORTS[0], REPORTS[1], REPORTS[2], REPORTS[4]):
        assert max(map(text.width, printed.splitlines())) <= 80


def test_a_terminal_gets_colour_and_a_progress_bar(world):
    world.write(MAIN, b"")
    assert "100%" in in_terminal(world.arguments("sync"))
    assert "\x1b[1m" in in_terminal(world.arguments("usage"))
    assert "\x1b" not in world.cli("usage").stdout


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-1", "@A1", "\t=1", " =1", "\x1b[0m=1"])
def test_a_csv_cell_cannot_become_a_formula(world, cell):
    world.load(user("u"), titled("custom", cell))
    (row,) = csv.DictReader(io.StringIO(world.cli("sessions", "--csv").stdout))
    assert row["title"].startswith("'")


@pytest.mark.parametrize("flags", [[], ["--csv"], ["--json"]])
def test_a_closed_pipe_is_no_error_to_report(world, spawn, flags):
    world.load(user("u"))
    many = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 30000) SELECT * FROM n"
    process = spawn("sql", many, *flags, stdout=subprocess.PIPE)
    assert process.stdout.readline()
    process.stdout.close()
    process.wait(PATIENCE)
    assert "Error" not in world.log.read_text()


@pytest.mark.parametrize("arguments", REPORTS[:-1], ids=" ".join)
def test_no_database_and_no_daemon_are_one_line_each(world, arguments):
    assert world.cli(*arguments, status=1).stderr.startswith("Error: no database at")
    assert not world.db.exists()
    world.load(user("u"))
    assert world.cli(*arguments).stderr == "No daemon is running, so this is as of the last sync.\n"


def test_status_counts_the_bytes_behind(world):
    world.load(user("u"), b"oops")
    world.append(MAIN, b"12345")
    world.write(FORK, b"123")
    status = world.json("status")
    assert [status[key] for key in ("running", "bytes_behind", "files", "nodes", "problems")] == [False, 8, 1, 1, 1]


@pytest.mark.parametrize("letter", ["x", "庭"])
def test_a_huge_word_is_wrapped_without_loss(letter):
    lines = text.wrap("a " + letter * 20_001 + " b", 78)
    assert max(map(text.width, lines)) <= 79
    assert "".join(lines) == "a " + letter * 20_001 + " b"


def test_status_names_what_this_version_does_not_know(world):
    world.load(user("u"), titled("ai", "Beans"))
    assert "New" not in world.cli("status").stdout
    for session in SESSION, OTHER:
        world.write(f"-p/{session}/sketches/plan.v2", b"")
    world.load(user("u"), record("hologram", "h"), record("hologram", "i"), {"type": "\x1b[2Jmirage"})
    report = world.json("status")
    assert report["unknown_record_types"] == ["\x1b[2Jmirage", "hologram"]
    assert report["unknown_files"] == ["<session>/sketches/plan.v2"]
    printed = world.cli("status", color=True).stdout
    assert "mirage, hologram" in printed and "sketches/plan.v2" in printed and "\x1b[2J" not in printed


def test_show_says_where_the_calls_are_of_a_subagent_seen_only_in_progress(world):
    world.load(nested("p", assistant("x", use("c"))))
    assert world.rows("SELECT * FROM tool_calls") == []
    assert "progress records" in " ".join(world.cli("show", SESSION, "--agent", "scout").stdout.split())


@pytest.mark.parametrize("sidecar", [{"parentAgentId": "scout"}, {"toolUseId": "c"}], ids=str)
def test_a_nested_subagent_is_shown_under_its_parent(world, sidecar):
    world.write(SIDECAR.replace("scout", "cub"), encode(sidecar))
    world.load(assistant("y", agentId="cub"), name=AGENT.replace("scout", "cub"))
    world.load(assistant("x", use("c", "Agent"), agentId="scout"), name=AGENT)
    query = "SELECT agent_id, parent_agent_id FROM subagents ORDER BY 1"
    assert world.rows(query) == [("cub", "scout"), ("scout", None)]
    assert "↳ subagent cub · started by scout" in world.cli("show", SESSION, "--agent", "scout").stdout
    assert "↳" not in world.cli("show", SESSION, "--agent", "cub").stdout
