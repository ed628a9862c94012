"""Test who is let in, and what a user can and cannot do to the database. No browser is needed."""

import csv
import io
import json
import lzma
import os
import re
import select
import socket
import stat
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support import garden
from tests.support.keys import made_up_keys
from tests.support.records import MAIN, SESSION, assistant, jsonl, tokens, tool, user
from tests.support.site import clean_environment, serving
from tests.support.world import FIXTURES, PATIENCE, PUBLIC, TAILER

ROUTES = [
    *(
        "",
        "sessions",
        "search?q=schedule",
        "tools",
        "calls?tool=Bash",
        "errors",
        f"session/{SESSION}",
        f"session/{SESSION}/nodes",
    ),
    *(f"session/{SESSION}/export.md", "node/1", "node/1/line.txt", "part/notices", "static/page.css"),
    *("tailer", "tailer.json?sql=select+1", "tailer/nodes", "tailer/nodes.csv", "-/versions", "-/static/app.css"),
]
ENDLESS = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"


@pytest.mark.parametrize("route", ROUTES)
def test_each_route_needs_the_token_and_our_own_host(world, site, route):
    garden.plant(world)
    policy = site.get(route).headers["content-security-policy"]
    assert "default-src 'none'; script-src 'self';" in policy
    for prefix in "/", f"{site.prefix[:-2]}/", f"{site.prefix[:-1]}x/", f"/x{site.prefix}":
        refusal = site.request(prefix + route)
        assert (refusal.status, site.prefix[1:-1] in refusal.text) == (403, False)
    for host in "garden.example", "127.0.0.1.garden.example", "localhost@garden.example", "":
        assert site.request(site.prefix + route, Host=host).status == 403
    assert site.request(site.prefix + route, Host="localhost:2222").status == 200


def test_nothing_is_posted_cached_or_told_to_another_site(world, site):
    garden.plant(world)
    assert site.request(f"{site.prefix}tailer", "POST").status == 405
    headers = site.get("tailer/nodes").headers
    assert (headers["cache-control"], headers["referrer-policy"]) == ("no-store", "no-referrer")
    assert "set-cookie" not in headers
    assert site.get("").headers["cache-control"] == "no-store"
    site.get("tailer.db", status=403)


def test_the_token_is_new_each_time_and_no_argument_of_the_browser(world, site, scratch_home):
    os.mkfifo(pipe := world.folder / "pipe")
    (browser := world.folder / "browser").write_text(f'#!/bin/sh\necho "$@" > {pipe}\n')
    browser.chmod(0o700)
    with pipe.open("rb+", 0) as told, serving(world.db, scratch_home, ["--port", "0"], BROWSER=str(browser)) as other:
        assert select.select([told], [], [], PATIENCE)[0]
        arguments = told.readline().decode().strip()
        forward = Path(urlsplit(arguments).path)
        assert urlsplit(other.address).hostname == "127.0.0.1"
        assert other.prefix != site.prefix
        assert other.prefix not in arguments
        assert other.address in forward.read_text()
        assert stat.S_IMODE(forward.parent.stat().st_mode) == 0o700
    assert not forward.exists()


def test_it_says_what_to_do_if_the_browser_cannot_read_the_file(world, scratch_home):
    command = [*TAILER, *world.arguments("serve", "--port", 0)]
    environment = clean_environment(scratch_home, BROWSER="true")
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as server:
        said = server.stderr.readline()
        server.terminate()
    assert b"paste the address" in said


def test_a_port_that_is_taken_gets_one_line(world, scratch_home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        command = [*TAILER, *world.arguments("serve", "--port", port, "--no-browser")]
        run = subprocess.run(command, env=clean_environment(scratch_home), capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (1, f"Error: cannot listen on port {port}: Address already in use\n")


def test_only_the_public_views_are_listed_and_each_is_described(world, site):
    garden.plant(world)
    listed = dict(re.findall(r">(\w+)</a></dt><dd>(.+?)</dd>", site.get("tailer").text))
    assert listed.keys() == {*PUBLIC, "nodes_fts"}
    in_json = json.loads(site.get("tailer.json").text)
    assert {each["name"] for each in in_json["views"] + in_json["tables"]} == set(PUBLIC)
    assert "neither written to the cache nor read from it" in site.get("tailer/token_usage").text


def test_sql_only_reads_and_leaves_no_read_open(world, site):
    world.load(assistant("a"))
    before = world.db.read_bytes()
    for sql in "DELETE FROM chunks", "WITH x AS (SELECT 1) DELETE FROM chunks", "SELECT zeroblob(900000000)":
        site.get("tailer.json", status=400, sql=sql)
    assert world.db.read_bytes() == before
    assert json.loads(site.get("tailer.json", sql=ENDLESS.format("(SELECT count(*) FROM nodes)")).text)["truncated"]
    world.load(assistant("a"), assistant("b"))
    assert not world.wal.exists() or world.wal.stat().st_size == 0


@pytest.mark.parametrize("path", ["tailer", "tailer.json", "tailer.csv"])
@pytest.mark.parametrize(
    ("sql", "refusal"),
    [
        (ENDLESS.format("zeroblob(1e7)") + " LIMIT 40", "the answer is too big"),
        ("SELECT zeroblob(1e8), zeroblob(1e8), zeroblob(1e8)", "128 MiB of memory"),
    ],
    ids=["many rows", "one row"],
)
def test_an_answer_is_bounded_as_a_whole(world, site, path, sql, refusal):
    world.sync()
    assert refusal in site.get(path, status=400, sql=sql).text


def test_rows_past_the_limit_can_still_be_browsed_and_streamed(world, site):
    world.load(*(user(str(number), f"{number} " + "x" * 10**6) for number in range(40)))
    assert site.get("tailer/nodes").text.count("x…") == 40
    assert len(site.get("tailer/nodes.csv", _stream="on").text.splitlines()) == 41
    assert "the answer is too big" in site.get("tailer/nodes.json", status=400).text


def test_a_table_longer_than_the_largest_page_is_streamed_whole(world, site):
    world.load(*(user(str(number)) for number in range(2100)))
    assert len(site.get("tailer/nodes.csv", _stream="on").text.splitlines()) == 2101
    twice = json.loads(site.get("tailer.json", sql='SELECT 1 AS "a""b", 2 AS "a""b"').text)
    assert (twice["columns"], twice["rows"]) == (['a"b', 'a"b'], [[1, 2]])


def test_the_csv_of_a_query_is_whole_or_refused(world, site):
    world.sync()
    whole = site.get("tailer.csv", sql=ENDLESS.format("i") + " LIMIT 2500")
    assert whole.text.split() == ["i", *map(str, range(1, 2501))]
    assert "over 1,000,000 rows" in site.get("tailer.csv", status=400, sql=ENDLESS.format("i")).text
    assert "no such column: nothing_here" in site.get("tailer.csv", status=400, sql="SELECT nothing_here").text


def test_csv_has_no_formula_and_keeps_its_numbers(world, site):
    world.load(user("u", '=HYPERLINK("x")\n-2'), user("v", "-1+cmd"))
    rows = csv.reader(io.StringIO(site.get("tailer.csv", sql="SELECT text, -1.5 FROM nodes ORDER BY uuid").text))
    assert list(rows)[1:] == [['\'=HYPERLINK("x")\n-2', "-1.5"], ["'-1+cmd", "-1.5"]]


def test_bytes_in_csv_are_those_of_the_command_and_no_link(world, site):
    world.load(user("u"))
    sql = "SELECT x'00ff' AS bytes"
    assert site.get("tailer.csv", sql=sql).text.split() == ["bytes", "00ff"]
    assert world.cli("sql", "--csv", sql).stdout.split() == ["bytes", "00ff"]
    (chunk,) = csv.DictReader(io.StringIO(site.get("tailer/chunks.csv", _stream="on").text))
    assert chunk["data"] == world.value("SELECT data FROM chunks").hex()


def test_a_query_may_name_a_pragma_but_cannot_set_one(world, site):
    world.load(user("u", "be pragmatic"))
    sql = "SELECT text AS pragma FROM nodes WHERE text LIKE '%pragma%'"
    assert json.loads(site.get("tailer.json", sql=sql).text)["rows"] == [["be pragmatic"]]
    for setting in "SELECT 1; PRAGMA hard_heap_limit = 1", "SELECT * FROM pragma_hard_heap_limit(1)":
        site.get("tailer.json", status=400, sql=setting)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"kind__in": "[prompt"}, "has to be JSON"),
        ({"kind__notin": "[[1]]"}, "A value cannot be used"),
        ({"id__gt": "9" * 30}, "too large"),
        ({"_next": "x"}, "A value cannot be used"),
        ({"_sort": "nothing"}, "Cannot sort table by nothing"),
    ],
)
def test_a_wrong_filter_of_a_view_gets_its_reason(world, site, arguments, words):
    world.load(user("u"))
    for ending in "", ".json", ".csv":
        assert words in site.get(f"tailer/nodes{ending}", status=400, **arguments).text


@pytest.mark.parametrize(
    ("address", "count"),
    [
        ("session_usage.json?total_cost_usd__gt=0.50", 1),
        ("session_usage.json?total_cost_usd__lte=.5", 0),
        ("session_usage.json?total_cost_usd__lt=-1", 0),
        ("tool_calls.json?duration_ms=1000", 1),
        ("tool_calls.json?duration_ms__not=1000", 0),
        ("tool_calls.json?duration_ms__in=5,1000", 1),
        ("tool_calls.json?duration_ms__notin=5,1000", 0),
        ("nodes.json?uuid__in=007,x", 1),
        ("nodes.json?text=7", 1),
        ("nodes.json?uuid__lt=007.0", 1),
        ("nodes.json?uuid=007", 1),
    ],
)
def test_a_filter_of_a_view_compares_numbers_as_numbers(world, site, address, count):
    world.load(user("7", "7"), user("007", "007"), assistant("a", usage=tokens(200_000)), *tool("c"))
    assert len(json.loads(site.get(f"tailer/{address}").text)["rows"]) == count


def test_exports_are_the_commands(world, site):
    garden.plant(world)
    for file_format in "md", "html":
        answer = site.get(f"session/{SESSION}/export.{file_format}")
        assert answer.body == world.cli("export", SESSION, "--format", file_format).stdout_bytes
        assert answer.headers["content-disposition"] == f'attachment; filename="{SESSION}.{file_format}"'


def test_original_lines_outlive_rewrites_and_the_file(world, site):
    first, glued, crlf, later = (jsonl(user(name, f"{name}  庭")).strip() for name in "abcd")
    world.write(MAIN, first + b"\n" + glued + crlf + b"\r\n")
    world.sync()
    world.write(MAIN, first + b"\n" + later + b"\n")
    world.sync()
    (world.root / MAIN).unlink()
    world.sync()
    lines = [
        site.get(f"node/{node_id}/line.txt").body for node_id in world.column("SELECT id FROM nodes ORDER BY uuid")
    ]
    assert lines == [first, glued, crlf + b"\r", later]


@pytest.mark.parametrize(
    ("address", "status", "words"),
    [
        ("?since=soon", 200, "is not a date like"),
        ("tools?since=2026-04&until=2026-03", 200, "the dates are reversed"),
        ("sessions?project=sehd", 200, "the nearest: /home/ada/shed"),
        ("?since=1900-01-01&until=9999-12-31", 200, "too long or too early"),
        ("?since=1900-01-01&until=9999-12-31", 200, "$20.39"),
        ("?until=2001-01", 200, "No priced request matches"),
        ("tools?since=2099-01", 200, "No tool was called"),
        ("sessions?page=999999999999999999999&sort=x&direction=;", 200, "5 sessions"),
        ("search?q=%00%22%FF(*&limit=-1", 200, "No matches"),
        ("session/Mondays", 404, "no session has"),
        (f"session/{SESSION}?agent=nobody", 404, "no subagent nobody"),
        ("session/shed-1?node=999999", 404, "no node 999999"),
        ("calls?tool=Nothing&outcome=;&page=9", 200, "0 calls"),
        ("errors?error=%27", 200, "0 errors"),
        (f"session/{SESSION}?node=1&q=" + "x" * 5000, 200, "Sundays"),
        ("node/0", 404, "no node 0"),
        ("nowhere/at/all", 404, "not found"),
    ],
)
def test_an_odd_address_gets_its_reason(world, site, address, status, words):
    garden.plant(world)
    assert words in site.get(address, status=status).text


def test_a_database_that_is_missing_or_older_says_so_until_a_sync(world, site):
    assert "no database at" in site.get("", status=503).text
    assert "no database at" in site.get("tailer", status=503).text
    older = lzma.decompress((FIXTURES / "format-1.db.xz").read_bytes())
    world.db.write_bytes(older)
    assert "in an older format" in site.get("sessions", status=503).text
    assert world.db.read_bytes() == older
    world.sync()
    assert SESSION in site.get("sessions").text


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "America/Santiago"])
def test_days_are_the_commands_in_any_zone_and_any_time_is_drawn(world, scratch_home, zone):
    around_a_change_of_clocks = range(15 * garden.DAY, 17 * garden.DAY, 1700)
    lines = [assistant(f"a{t}", t=t, usage=tokens(2000)) for t in around_a_change_of_clocks]
    edges = ["0001-01-01T00:00:00.000Z", "9999-12-31T23:59:59.999Z", None]
    world.load(*lines, *(assistant(f"e{time}", timestamp=time) for time in edges))
    by_day = world.json("usage", "--timezone", zone, "--since", "2026-04", "--until", "2026-04")
    with serving(world.db, scratch_home, TZ=zone) as site:
        drawn = re.findall(r"Apr 2026: (\$0\.\d*[1-9]\d*)", site.get("", since="2026-04", until="2026-04").text)
        assert drawn == [f"${row['cost_usd']:.2f}" for row in by_day]
        for path in "", "sessions", f"session/{SESSION}":
            assert f"${len(lines) / 100:.2f}" in site.get(path).text
        site.get("tools")


def test_the_pages_export_masks_keys(world, site):
    _, key = made_up_keys(0)["github"]
    world.load(user("u", f"use {key}"))
    body = site.get(f"session/{SESSION}/export.html").body.decode()
    assert key not in body and "1 likely secret masked" in body


def test_a_refusal_prints_nothing_although_rich_is_installed(world):
    pytest.importorskip("rich")
    world.sync()
    with serving(world.db, world.folder) as site:
        site.get("tailer/no_such_view.json", status=404)
        site.process.terminate()
        assert site.process.stdout.read() == b""
