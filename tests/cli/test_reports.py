import csv
import io
import json
import lzma
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tailer import __version__
from tailer.display import text
from tailer.reports.usage.totals import GROUPINGS
from tailer.store.format import FORMAT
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
    command,
    encode,
    jsonl,
    minutes_ago,
    nested,
    record,
    replayed,
    titled,
    tokens,
    tool,
    use,
    user,
)
from tests.support.world import FIXTURES, PATIENCE, TAILER, cli, until

HOUR = 3600
HOSTILE = "=cmd \x1b[31m\x1b]0;pwned\x07 \x9b2J \r \u202e [bold]x[/bold] 庭" + "é" * 200
REPORTS = [
    ["usage", "--by", "branch"],
    ["sessions"],
    ["show", SESSION],
    ["search", "cmd"],
    ["sql", "SELECT text FROM nodes"],
    ["export", SESSION],
    ["export", SESSION, "--format", "html"],
    ["now"],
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
    world.load(assistant("below", cwd=f"{CWD}/beds", sessionId="below"), name="-beds/below.jsonl")
    assert groups(world, "project", "--project", "garden").keys() == {CWD, f"{CWD}/beds"}


@pytest.mark.parametrize("arguments", [["usage"], ["sessions"], ["search", "Tidy"]], ids=" ".join)
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--project", "sehd"], f"no project matches 'sehd'; the nearest: /home/ada/shed, {CWD}"),
        (
            ["--since", "2026-04", "--until", "2026-03"],
            "the dates are reversed: since 2026-04-01 is after until 2026-03-31",
        ),
    ],
)
def test_filters_that_can_match_nothing_say_why(world, arguments, flags, message):
    garden.plant(world)
    for output in [], ["--json"], ["--csv"]:
        result = world.cli(*arguments, *flags, *output, status=1)
        assert (result.stdout, result.stderr) == ("", f"Error: {message}\n")


def test_a_date_that_could_be_read_two_ways_is_refused(world):
    assert "not a date like 2026-09-01" in world.cli("usage", "--since", "01/02/2026", status=2).stderr


def test_today_is_that_of_the_chosen_zone(world):
    world.load(assistant("a", t=minutes_ago(0)))
    for zone in "Pacific/Kiritimati", "Pacific/Pago_Pago":  # These never share a date.
        assert sum(groups(world, "day", "--since", "yesterday", "--until", "today", "--timezone", zone).values()) == 1
        assert groups(world, "day", "--until", "2d", "--timezone", zone) == {}


def test_a_second_grouping_splits_the_first(world):
    sizes = {("a", 0, "claude-haiku-4-5"): 1, ("b", 0, "claude-opus-4-7"): 1, ("c", 24, "claude-haiku-4-5"): 9}
    world.load(*(assistant(n, t=h * HOUR, model=model, usage=tokens(size)) for (n, h, model), size in sizes.items()))

    def rows(*by):
        found = world.json("usage", *(flag for name in by for flag in ("--by", name)))
        return [(row["day"][-2:], row["model"][7:11]) for row in found]

    assert rows("day", "model") == rows("day", "model", "day") == [("20", "opus"), ("20", "haik"), ("21", "haik")]
    assert rows("model", "day") == [("20", "haik"), ("21", "haik"), ("20", "opus")]
    assert world.cli("usage", "--by", "day", "--by", "model", "--csv").stdout.startswith("day,model,requests,")
    assert max(map(len, world.cli("usage", "--by", "window", "--by", "session").stdout.splitlines())) <= 80


def test_a_session_has_its_title_and_a_branch_its_project(world):
    world.load(user("u", "Sow"), assistant("a", usage=tokens(3)), assistant("c", usage=tokens(1), gitBranch="a"))
    world.load(*replayed(assistant("b", usage=tokens(5)), cwd="/shed"), name=FORK)
    assert [(row["session"], row["title"]) for row in world.json("usage", "--by", "session")] == [
        (OTHER, None),
        (SESSION, "Sow"),
    ]
    branches = world.json("usage", "--by", "branch")
    assert [(row["branch"], row["project"]) for row in branches] == [("trunk", "/shed"), ("trunk", CWD), ("a", CWD)]
    header = world.cli("usage", "--by", "branch", "--csv").stdout.splitlines()[0]
    assert header.startswith("branch,requests,") and header.endswith(",project,total_cost_usd,unpriced_unlogged_tokens")


def test_usage_by_skill_server_and_type_of_subagent(world):
    world.load(assistant("x", agentId="scout"), name=AGENT)
    world.load(assistant("y", agentId="stray"), name=AGENT.replace("scout", "stray"))
    world.write(SIDECAR, encode({"agentType": "Explore"}))
    world.load(assistant("a", attributionSkill="prune", effort="high"), assistant("b", attributionMcpServer="weather"))
    assert groups(world, "skill") == {"prune": 1, None: 3}
    assert groups(world, "effort") == {"high": 1, None: 3}
    assert groups(world, "mcp") == {"weather": 1, None: 3}
    assert groups(world, "agent-type") == {None: 2, "Explore": 1, "(unknown)": 1}


def test_hours_are_local_and_stay_apart_when_clocks_go_back(world):
    times = ["2026-10-25T00:29:59Z", "2026-10-25T00:30:00Z", "2026-10-25T01:10:00Z"]
    world.load(*(assistant(time, timestamp=time) for time in times))
    assert list(groups(world, "hour", "--timezone", "Europe/Oslo").items()) == [
        ("2026-10-25T02:00+02:00", 2),
        ("2026-10-25T02:00+01:00", 1),
    ]
    assert groups(world, "hour", "--timezone", "Asia/Kolkata") == {
        "2026-10-25T05:00+05:30": 1,
        "2026-10-25T06:00+05:30": 2,
    }


def test_from_may_2026_a_window_opens_on_a_ten_minute_mark(world):
    times = ["04-30T23:59:00", "05-01T04:19:59", "05-01T09:09:59", "05-01T09:10:00"]
    world.load(*(assistant(time, timestamp=f"2026-{time}Z") for time in times))
    assert groups(world, "window") == {
        "2026-04-30T23:00+00:00": 1,
        "2026-05-01T04:10+00:00": 2,
        "2026-05-01T09:10+00:00": 1,
    }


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


def test_sessions_by_date_and_cost_with_their_marks(world):
    world.load(assistant("a", usage=tokens(900)))
    world.load(*replayed(assistant("b"), assistant("c", t=minutes_ago(1))), name=FORK)
    (world.root / MAIN).unlink()
    world.sync()

    def listed(*flags):
        return [
            (row["session_id"], row["is_active"], bool(row["missing_since"])) for row in world.json("sessions", *flags)
        ]

    active, gone = (OTHER, True, False), (SESSION, False, True)
    assert (listed(), listed("--sort", "cost"), listed("--sort", "cost", "--limit", 1)) == (
        [active, gone],
        [gone, active],
        [gone],
    )
    assert (listed("--since", "7d"), listed("--until", "2026-03-20"), listed("--until", "2026-02")) == (
        [active],
        [active, gone],
        [],
    )
    printed = world.cli("sessions").stdout
    assert f"{OTHER[:8]} ●" in printed and f"{SESSION[:8]} ○" in printed and "● active   ○ gone from disk" in printed


def test_show_opens_with_where_the_money_went(world):
    million = 10**6
    world.load(assistant("x", t=3, agentId="scout", usage=tokens(0, 40_000)), name=AGENT)
    world.load(
        user("u", "Dig"),
        assistant("a", use("c", "Agent", subagent_type="Explore", description="look"), usage=tokens(0, 0, 160_000)),
        answer("r", "c", t=4, toolUseResult={"agentId": "scout"}),
        command("v", "water", "beans", t=HOUR),
        assistant("b", t=HOUR, usage=tokens(million, 0, 160_000)),
    )
    assert world.cli("show", SESSION).stdout.splitlines()[2:22] == [
        "2026-03-20 09:00 to 2026-03-20 10:00 · 3 requests · $8.00",
        "",
        "Where the money went",
        "    $5.00   62%  Input          1.0M  ██████████████████▊",
        "    $2.00   25%  Cache writes 320.0k  ███████▌",
        "    $1.00   12%  Output        40.0k  ███▊",
        "",
        "What filled the bill",
        "   ~$5.17   65%  Other: unexplained, such as @files, PDFs or thinking",
        "   ~$1.08   14%  Starting context: main thread",
        "    $1.00   12%  Claude's output: making it",
        "   ~$0.75    9%  Cache misses: after a pause",
        "",
        "Most expensive turns",
        "    $6.00   75%  03-20 10:00  /water beans",
        "    $2.00   25%  03-20 09:00  Dig",
        "",
        "Subagents",
        "    $1.00  scout · Explore · look",
        "",
    ]
    printed = world.cli("show", SESSION).stdout
    assert "You 2026-03-20 09:00 · $2.00 · 2 requests\n┃ Dig" in printed
    assert "You 2026-03-20 10:00 · $6.00 · 1 request\n┃ /water beans" in printed

    agent = world.json("show", SESSION, "--agent", "scout")
    own = [
        agent[key]
        for key in ("title", "requests", "input_tokens", "output_tokens", "cost_usd", "started_at", "ended_at")
    ]
    assert own == ["Explore: look", 1, 0, 40_000, 1, at(3), at(3)]
    printed = world.cli("show", SESSION, "--agent", "scout").stdout
    assert printed.startswith("Explore: look\n") and "1 request · $1.00" in printed
    assert "Cache misses" not in printed and "Input" not in printed


def test_show_does_not_call_a_refusal_a_failure(world):
    world.load(*tool("c", output="The user doesn't want to proceed with this tool use.", failed=True))
    printed = world.cli("show", SESSION).stdout
    assert "⊘ denied" in printed and "✗" not in printed


def test_show(world):
    garden.plant(world)
    printed = world.cli("show", "Sundays").stdout
    landmarks = ["24.0k │", "┃ Why does", "▸ Bash pytest -k schedule", "✗ 1 failed", "↳ subagent scout · Explore"]
    landmarks += ["API error 529 overloaded_error", "compact, manual, 24.4k → 2.0k", "Sundays are watered"]
    indexes = [printed.index(landmark) for landmark in landmarks]
    assert indexes == sorted(indexes)
    assert "Find the schedule" in world.cli("show", SESSION[:4], "--agent", "scout").stdout
    assert world.json("show", SESSION)["turns"][1]["tool_calls"][0]["input"] == {"command": "pytest -k schedule"}
    assert world.cli("show", SESSION, "--raw").stdout_bytes == (world.root / MAIN).read_bytes()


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


PROGRESS_BAR = re.compile(r"[A-Za-z ]+  \[[#-]+\] +\d+% *\r| {20,}\r")


def in_terminal(arguments, **variables):
    if sys.platform == "win32":
        pytest.skip("needs POSIX: a pseudo-terminal")
    ours, theirs = os.openpty()
    with subprocess.Popen([*TAILER, *arguments], stdout=theirs, stderr=theirs, env=os.environ | variables):
        os.close(theirs)
        printed = b""
        try:
            while data := os.read(ours, 65536):
                printed += data
        except OSError:  # This is how Linux says that the other end has closed.
            pass
    os.close(ours)
    return PROGRESS_BAR.sub("", printed.decode().replace("\r\n", "\n"))


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [*REPORTS, ["show", SESSION, "--raw"], ["sessions", "--json"]], ids=" ".join)
def test_transcript_text_does_nothing_in_a_terminal(world, arguments):
    call = assistant("a", use("c", HOSTILE, command=HOSTILE), model=HOSTILE, gitBranch=HOSTILE, t=minutes_ago(1))
    world.load(user("u", HOSTILE, cwd=HOSTILE), call, answer("r", "c", HOSTILE, failed=True), HOSTILE.encode())
    printed = in_terminal(world.arguments(*arguments), NO_COLOR="1")
    assert "cmd" in printed or arguments[0] == "usage"
    assert not set(printed) & set("\x1b\x07\x9b\r\u202e")
    if arguments in (REPORTS[0], REPORTS[1], REPORTS[2], REPORTS[4], ["now"]):
        assert max(map(text.width, printed.splitlines())) <= 80


@pytest.mark.slow
def test_a_terminal_gets_a_screenful_of_sessions_and_a_pipe_gets_all(world):
    for n in range(51):
        world.write(f"p/s{n}.jsonl", jsonl(user(f"u{n}", "weeding", sessionId=f"s{n}", t=n)))
    world.sync()
    printed = in_terminal(world.arguments("sessions"))
    assert (printed.count("weeding"), "s50" in printed, "the first 50" in printed) == (50, True, True)
    assert in_terminal(world.arguments("sessions", "--limit", "60")).count("weeding") == 51
    assert world.cli("sessions").stdout.count("weeding") == 51


@pytest.mark.slow
def test_only_a_terminal_gets_colour(world):
    world.load(user("u"))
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
    assert world.cli(*arguments).stderr.endswith(" ago.\n`tailer setup` keeps it current.\n")  # It just synced.
    synced = world.folder / "store.db.synced"
    advice = "`tailer sync` reads what is new, and `tailer setup` keeps it current."
    note = "No daemon is running, so this data is as of {}.\n" + advice + "\n"
    os.utime(synced, (0, time.time() - 3 * HOUR - 301))
    assert world.cli(*arguments).stderr == note.format("3h 05m ago")
    synced.unlink()
    assert world.cli(*arguments).stderr == note.format("the last sync")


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


@pytest.mark.linux("/proc")
async def test_ctrl_c_ends_a_query_that_returns_no_row(world, spawn):
    def is_querying():
        """The database is open, and the process has run on since."""
        cpu_ticks.append(int(Path(f"/proc/{process.pid}/stat").read_text().split()[13]))
        if not Path(f"{world.db}-shm").exists():
            cpu_ticks.clear()
        return cpu_ticks and cpu_ticks[-1] > cpu_ticks[0] + 30

    world.load(user("u"))
    cpu_ticks = []
    process = spawn("sql", "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n")
    await until(is_querying)
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE) == -signal.SIGINT


def test_status_shows_the_version_and_the_format_of_the_file_on_disk(world):
    def version_and_format():
        report = world.json("status")
        assert f"tailer {report['version']}, database format {report['format']}\n" in world.cli("status").stdout
        return report["version"], report["format"]

    world.db.write_bytes(lzma.decompress((FIXTURES / "format-2.db.xz").read_bytes()))
    assert "older format (2): `tailer sync`" in world.cli("status", status=1).stderr
    world.sync()
    assert version_and_format() == (__version__, FORMAT)
    assert cli("--version").stdout == f"tailer, version {__version__}\n"


def test_sql_reads_a_file_from_stdin_as_it_was_saved(world):
    world.load(user("u"))
    saved = "\ufeff-- mine\r\n\r\nSELECT uuid, 'é\r\n' AS text FROM nodes;\r\n-- the end\r\n"
    assert json.loads(world.cli("sql", "-", "--json", input=saved.encode()).stdout) == [{"uuid": "u", "text": "é\n"}]
    for wrong, cause in (b" \n", "no statement"), (saved.encode("utf-16"), "UTF-8"), (b"S\0E\0", "UTF-8"):
        assert cause in world.cli("sql", "-", input=wrong, status=1).stderr


def test_a_title_that_misses_suggests_the_search(world):
    world.load(user("u"))
    assert "try a search for these words" in world.cli("sessions", "radishes").stdout
