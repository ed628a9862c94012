import asyncio
import json
import os
import re
import sqlite3
import sys
from contextlib import asynccontextmanager, closing
from functools import partial

import anyio
import pytest
from mcp import Client, StdioServerParameters

from tailer import __version__
from tailer.config import Arguments
from tailer.mcp import bounds, figures, history, store
from tailer.mcp.server import server_for
from tailer.reports.sessions import threads
from tests.support import garden, live, typed
from tests.support.beside import BEDS, CHECKPOINT, edited, wrote
from tests.support.records import AGENT, CWD, OTHER, SESSION, assistant, attached, jsonl, queued, tokens, tool, user
from tests.support.repositories import session_in
from tests.support.world import PATIENCE, PUBLIC, TAILER, until

pytestmark = pytest.mark.slow

ENDLESS = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"
ENDLESS_READ = ENDLESS.format("count(*), (SELECT count(*) FROM nodes)")


def server_of(world, folder=None):
    return server_for(Arguments(db=str(world.db), roots=[str(world.root)]), folder)


def without_cost(rows):
    """Return the rows as a command prints them in JSON, which has no formatted cost."""
    return [{key: value for key, value in row.items() if key != "cost"} for row in rows]


@asynccontextmanager
async def asking(server):
    async with Client(server) as client:

        async def ask(tool_name, fails=False, **arguments):
            result = await client.call_tool(tool_name, arguments)
            (block,) = result.content
            assert result.is_error == fails, block.text
            assert len(block.text.encode()) <= bounds.LONGEST_ANSWER
            return block.text if fails or tool_name == "schema" else json.loads(block.text)

        yield ask


async def test_on_stdio_every_tool_says_that_it_only_reads_and_agrees_with_its_command(world):
    garden.plant(world)
    program, *arguments = [*TAILER, *world.arguments("mcp", "--all-projects")]
    server = StdioServerParameters(command=program, args=arguments, env=dict(os.environ))
    async with Client(server) as client:
        listed = {each.name: each.annotations.read_only_hint for each in (await client.list_tools()).tools}
    assert listed == dict.fromkeys(
        ["search", "sessions", "read_session", "log", "edits", "blame", "usage", "profile", "now", "schema", "sql"],
        True,
    )
    async with asking(server) as ask:
        assert (
            (await ask("search", text="sched*", kinds=["prompt"]))["hits"]
            == world.json("search", "sched*", "--kind", "prompt")
            != []
        )
        spent = await ask("usage", by=["project", "model"], since="2026-03")
        assert without_cost(spent["rows"]) == world.json("usage", "--by", "project", "--by", "model")
        assert (spent["total"]["requests"], spent["no_daemon_so_as_of"]) == (318, world.json("status")["caught_up_at"])
        assert (await ask("sql", statement="SELECT count(*) AS n FROM token_usage"))["rows"] == [{"n": 318}]
        assert (await ask("read_session", session="Sundays", agent_id="scout"))["nodes"][0][
            "text"
        ] == "Find the schedule"


async def test_search_pages_through_long_hits_and_explains_near_ones(world):
    world.load(*(user(f"u{n}", "slugs " + "庭" * 300) for n in range(70)), *tool("c", output="\x1b[31mmigration"))
    async with asking(server_of(world)) as ask:
        uuids, start = [], 0
        while start is not None:
            page = await ask("search", text="slugs", limit=50, start=start)
            uuids, start = uuids + [hit["uuid"] for hit in page["hits"]], page["next_start"]
        assert (page["matches"], len(uuids), len(set(uuids))) == (70, 70, 70)
        near = await ask("search", text="migartion")
        assert [(hit["snippet"], hit["is_exact"]) for hit in near["hits"]] == [("migration", False)]
        assert (near["matches"], near["notes"]) == (0, ['Looked for "migration" instead of "migartion".'])
        hidden = await ask("search", text="slugs", kinds=["reply"])
        assert hidden["notes"] == ["Without `kinds`, the search finds 70 matches."]


async def test_sessions_are_found_as_by_the_command(world):
    typed.grow(world)
    async with asking(server_of(world)) as ask:
        listed = [row["session_id"] for row in (await ask("sessions", pr=7))["sessions"]]
        assert listed == [row["session_id"] for row in world.json("sessions", "--pr", 7)] != []
        assert "not a commit's hash" in await ask("sessions", fails=True, commit="HEAD")


async def test_now_has_the_states_of_its_command(world):
    live.at_work(world)
    live.client(world, "waiting", waitingFor="permission prompt")
    async with asking(server_of(world)) as ask:
        (session,) = (await ask("now"))["sessions"]
    assert without_cost([session]) == world.json("now")["sessions"] and session["state"] == "waiting"


async def test_the_schema_has_the_public_views_alone(world):
    world.sync()
    async with asking(server_of(world)) as ask:
        _, *entries = (await ask("schema")).split("\n\n")
    assert sorted(entry.partition(":")[0] for entry in entries) == sorted([*PUBLIC, "nodes_fts"])
    assert "outcome (ok, error, denied or cancelled)" in "".join(entries)


async def test_pages_cover_a_session_whatever_its_nodes_hold(world):
    wide = tool("wide", arguments={f"key {n}": "x" * 3000 for n in range(5000)})
    lines = [user(f"u{n}", f"{n} " + "庭" * 40 * n) for n in range(90)]
    world.load(*lines[:50], *wide, *tool("c", output="forty slugs"), *lines[50:])
    async with asking(server_of(world)) as ask:
        nodes, start = [], 0
        while start is not None:
            page = await ask("read_session", session=SESSION, start=start)
            nodes, start = nodes + page["nodes"], page["next_start"]
        assert [int(node["text"].split()[0]) for node in nodes[:50] + nodes[52:]] == list(range(90))
        assert nodes[-1]["text"].endswith("… [1,563 more characters]")
        (hit,) = (await ask("search", text="slugs"))["hits"]
        assert (await ask("read_session", session=SESSION, around=hit["id"]))["start"] == 51 - history.NODES_BEFORE


async def test_pages_have_the_nodes_and_turn_costs_of_show(world):
    lines = []
    for n in range(120):
        parent = f"a{n - 2 if n % 10 == 9 else n - 1}"  # Every tenth prompt rewinds the turn before it.
        lines += [user(f"u{n}", parent=parent, t=60 * n), attached(f"x{n}", "todo", parent=f"u{n}", t=60 * n)]
        lines.append(assistant(f"a{n}", parent=f"x{n}", t=60 * n + 1, usage=tokens(1000 + n)))
    world.load(assistant("s", agentId="scout", t=90), name=AGENT)
    world.load(*lines)
    expected = [
        (node["id"], node["turn"] and node["turn"]["cost_usd"]) for node in world.json("show", SESSION)["turns"]
    ]
    ids = dict(world.rows("SELECT uuid, id FROM nodes"))
    async with asking(server_of(world)) as ask:
        nodes, start = [], 0
        while start is not None:
            page = await ask("read_session", session=SESSION, start=start)
            nodes, start = nodes + page["nodes"], page["next_start"]
        assert [(node["id"], node.get("turn_cost_usd")) for node in nodes] == expected
        assert page["length"] == len(expected) == 2 * 108
        page = await ask("read_session", session=SESSION, around=ids["x50"])
        assert page["nodes"][history.NODES_BEFORE]["id"] == ids["u50"]
        assert (await ask("read_session", session=SESSION, start=10**30))["nodes"] == []
        for absent in ids["u8"], ids["s"], 10**30:
            assert "was rewound, or" in await ask("read_session", fails=True, session=SESSION, around=absent)


async def test_a_page_does_not_load_the_whole_session(world, monkeypatch):
    def with_details(db, nodes, original=threads.with_details):
        loaded.extend(nodes)
        return original(db, nodes)

    loaded = []
    monkeypatch.setattr(threads, "with_details", with_details)
    world.load(*(assistant(f"a{n}") for n in range(1000)))
    async with asking(server_of(world)) as ask:
        page = await ask("read_session", session=SESSION, start=500)
    assert len(page["nodes"]) <= len(loaded) <= bounds.MOST_ROWS + threads.PAGE_LENGTH


def test_the_server_has_the_version_of_the_package(world):
    assert server_of(world).version == __version__


async def test_sql_is_bounded_in_rows_size_and_time(world, monkeypatch):
    world.sync()
    async with asking(server_of(world)) as ask:
        answer = await ask("sql", statement=ENDLESS.format("i"))
        assert (len(answer["rows"]), answer["is_cut_short"]) == (bounds.MOST_ROWS, True)
        assert (await ask("sql", statement=ENDLESS.format("zeroblob(100000)")))["is_cut_short"]
        assert "too big" in await ask("sql", fails=True, statement="SELECT zeroblob(900000000)")
        monkeypatch.setattr(figures, "QUERY_SECONDS", 0)
        assert "stopped after" in await ask("sql", fails=True, statement=ENDLESS.format("count(*)"))


@pytest.mark.parametrize(
    "sql", ["DELETE FROM chunks", "VACUUM INTO '{}'", "ATTACH '{}' AS x", "PRAGMA hard_heap_limit = 1"]
)
async def test_sql_only_reads_and_leaves_no_read_open(world, sql):
    world.load(assistant("a"))
    before = world.db.read_bytes()
    async with asking(server_of(world)) as ask:
        assert "SQL: " in await ask("sql", fails=True, statement=sql.format(world.folder / "copy"))
        assert (world.db.read_bytes(), (world.folder / "copy").exists()) == (before, False)
        await ask("sql", statement=ENDLESS.format("(SELECT count(*) FROM nodes)"))
        world.load(assistant("a"), assistant("b"))
        assert not world.wal.exists() or world.wal.stat().st_size == 0


async def test_an_answer_is_bounded_as_a_whole_and_the_longest_line_can_still_be_read(world):
    world.load(user("u", "x" * 60_000_000 + "end"))
    program, *arguments = [*TAILER, *world.arguments("mcp", "--all-projects")]
    async with asking(StdioServerParameters(command=program, args=arguments, env=dict(os.environ))) as ask:
        three = "SELECT zeroblob(1e8), zeroblob(1e8), zeroblob(1e8)"
        assert "128 MiB of memory" in await ask("sql", fails=True, statement=three)
        assert "answer is too big" in await ask("sql", fails=True, statement="SELECT text FROM nodes")
        assert (await ask("sql", statement="SELECT substr(text, -3) AS t FROM nodes"))["rows"] == [{"t": "end"}]
        assert (await ask("read_session", session=SESSION))["length"] == 1
        assert len((await ask("search", text="xxx*"))["hits"]) == 1


@pytest.mark.parametrize(("name", "arguments"), [("sql", {"statement": ENDLESS_READ}), ("usage", {})])
async def test_a_cancelled_query_stops(world, monkeypatch, name, arguments):
    def is_reading():
        """An open read keeps a checkpoint from emptying the WAL."""
        client.executescript("CREATE TABLE scratch (n); DROP TABLE scratch")
        return client.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    world.sync()
    monkeypatch.setattr(store, "QUERY_SECONDS", 2 * PATIENCE)
    monkeypatch.setattr(figures.totals, "grouped", lambda db, *_: db.execute(ENDLESS_READ))
    async with asking(server_of(world)) as ask:
        with closing(sqlite3.connect(world.db, timeout=0.5)) as client:
            async with asyncio.timeout(PATIENCE), anyio.create_task_group() as calls:
                calls.start_soon(partial(ask, name, **arguments))
                await until(is_reading)
                calls.cancel_scope.cancel()
            await until(lambda: not is_reading())
        assert (await ask("sql", statement="SELECT 1 AS n"))["rows"] == [{"n": 1}]


async def test_no_module_is_imported_from_the_folder_that_the_server_runs_in(world):
    world.sync()
    world.write("signal.py", b"raise SystemExit")
    arguments = ["-P", *TAILER[1:], *world.arguments("mcp", "--all-projects")]
    server = StdioServerParameters(command=TAILER[0], args=arguments, env=dict(os.environ), cwd=world.root)
    server.env.pop("PYTHONSAFEPATH", None)
    async with asking(server) as ask:
        assert (await ask("sql", statement="SELECT 1 AS n"))["rows"] == [{"n": 1}]


async def test_an_unknown_argument_is_refused(world):
    world.sync()
    async with Client(server_of(world)) as client:
        assert {each.input_schema["additionalProperties"] for each in (await client.list_tools()).tools} == {False}
    async with asking(server_of(world)) as ask:
        refusal = await ask("usage", fails=True, session="abc")
        assert "usage has no argument 'session'; it takes by, since, until, project" in refusal
        assert "it takes none" in await ask("schema", fails=True, view="nodes")


async def test_a_mistake_gets_its_reason(world):
    async with asking(server_of(world)) as ask:
        assert "no database at" in await ask("usage", fails=True)
        garden.plant(world)
        assert "the nearest: /home/ada/shed" in await ask("usage", fails=True, project="sehd")
        assert "choose from hour, day" in await ask("usage", fails=True, by=["1; DROP"])
        assert "not a date like" in await ask("search", fails=True, text="x", since="soon")
        assert "no session has" in await ask("read_session", fails=True, session="Mondays")
        assert "another thread" in await ask("read_session", fails=True, session=SESSION, around=10**6)


def test_it_names_the_extra_that_it_cannot_load(world, monkeypatch):
    monkeypatch.delitem(sys.modules, "tailer.mcp.server")
    monkeypatch.setitem(sys.modules, "mcp.server", None)
    assert "this needs the mcp extra (import of mcp.server" in world.cli("mcp", status=1).stderr


async def test_a_session_names_those_before_and_after_it(world):
    typed.grow(world)
    async with asking(server_of(world)) as ask:
        answer = await ask("read_session", session=typed.BUILDING)
        assert answer["session"]["chain_id"] == typed.PLANNING
        assert (answer["whole_chain"]["sessions"], answer["whole_chain"]["requests"]) == (3, 7)
        assert [(link["relation"], link["session_id"]) for link in answer["linked_sessions"]] == [
            ("continued_from", typed.PLANNING),
            ("forked_to", typed.BRANCH),
        ]
        assert without_cost((await ask("usage", by=["chain"]))["rows"]) == world.json("usage", "--by", "chain")


async def test_edits_lists_the_latest_first_and_gives_a_long_file_in_pages(world):
    content = "".join(f'"bed {n}" 🌱\t\x01\r\n' for n in range(5000))
    world.load(*wrote("w", 0, content), *(line for n in range(1, 250) for line in edited(f"e{n}", 2 * n, "a", "b")))
    async with asking(server_of(world)) as ask:

        async def pages(key, **arguments):
            start = 0
            while start is not None:
                page = await ask("edits", path=BEDS, start=start, **arguments)
                yield page[key]
                start = page["next_start"]

        assert [row async for rows in pages("edits") for row in rows] == world.json("edits", "beds.txt")[::-1]
        assert "".join([text async for text in pages("text", number=1)]) == content
        assert "known is 1" in await ask("edits", fails=True, path=BEDS, number=2)


@pytest.fixture
def two_projects(world):
    """The shop edited a file of its own and one of the garden. It is a fork, and it is active."""
    shop = {"sessionId": OTHER, "cwd": "/srv/shop"}
    first = user("p", "the quincunx merger", t=live.minutes_ago(1), forkedFrom={"sessionId": SESSION}, **shop)
    edits = [*wrote("x", 5, "quincunx", path="/srv/shop/.env", **shop), *wrote("y", 7, "quincunx", **shop)]
    world.write(f"-srv-shop/{OTHER}.jsonl", jsonl(first, *edits))
    world.write(CHECKPOINT, b"never seen")
    world.load(user("u", "the beans", cwd=f"{CWD}/beds"), *wrote("w", 1, "beans"))


async def assert_knows_only_the_garden(ask):
    answers = [
        await ask("search", text="quincunx"),
        await ask("search", text="quincunx", kinds=["prompt"], since="2020-01"),
        await ask("search", text="quincumx beans"),
        await ask("search", text="beans", project="shpo", fails=True),
        await ask("sessions"),
        await ask("sessions", file=".env"),
        await ask("read_session", session=SESSION),
        await ask("read_session", session=OTHER[:4], fails=True),
        await ask("edits", path=BEDS),
        await ask("edits", path=BEDS, number=2, fails=True),
        await ask("edits", path=".env", fails=True),
        await ask("usage", by=["project", "session"]),
        await ask("now"),
    ]
    assert [each for each in answers if re.search(f"quincunx|/srv/shop|{OTHER}|Without", json.dumps(each))] == []
    assert [hit["uuid"] for hit in (await ask("search", text="the beans"))["hits"]][:1] == ["u"]
    assert (await ask("edits", path=BEDS, number=1))["text"] == "beans"


async def test_it_answers_for_the_project_of_its_folder_and_has_no_sql(world, two_projects):
    async with asking(server_of(world, CWD)) as ask:
        await assert_knows_only_the_garden(ask)
        await ask("sql", statement="SELECT text FROM nodes", fails=True)


async def test_in_the_home_folder_it_does_not_answer_for_all_below(world, two_projects, monkeypatch):
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, "/home/ada")
    async with asking(server_of(world, "/home/ada")) as ask:
        assert (await ask("sessions"))["sessions"] == []


@pytest.mark.parametrize("by", ["the config", "another writer"])
async def test_what_was_excluded_after_it_started_is_left_out_everywhere(world, two_projects, by):
    async with asking(server_of(world)) as ask:
        assert (await ask("search", text="quincunx"))["matches"]
        if by == "the config":
            Arguments().config_path().parent.mkdir(parents=True)
            Arguments().config_path().write_text('exclude = ["till"]\nprojects = { till = ["/srv/sh*"] }')
        else:
            world.sync(exclude=("shop",))
        await assert_knows_only_the_garden(ask)
        for view in "nodes", "tool_calls", "sessions", "files":
            rows = (await ask("sql", statement=f"SELECT DISTINCT session_id FROM {view}"))["rows"]
            assert rows == [{"session_id": SESSION}]
        for source in "main.nodes", "nodes_fts", "daily_usage", "hidden":
            await ask("sql", statement=f"SELECT * FROM {source}", fails=True)


async def test_sql_reads_only_the_public_views(world, two_projects):
    async with asking(server_of(world)) as ask:
        for statement in (
            "SELECT data FROM chunks",
            "SELECT count(*) FROM redactions",
            "WITH nodes AS (SELECT data FROM chunks) SELECT * FROM nodes",
            "SELECT * FROM nodes_fts_data",
            "SELECT sql FROM sqlite_schema",
            "PRAGMA table_list",
        ):
            assert "only a SELECT from these" in await ask("sql", statement=statement, fails=True)
        for statement in (
            "SELECT snippet(nodes_fts, 0, '', '', '', 3) FROM nodes_fts WHERE nodes_fts MATCH 'beans' ORDER BY rank",
            "WITH t AS MATERIALIZED (SELECT * FROM Nodes) SELECT count(*) FROM t, json_each(t.extra)",
            *(f"SELECT count(*) FROM (SELECT * FROM {view})" for view in PUBLIC),
        ):
            assert (await ask("sql", statement=statement))["rows"]


async def test_a_search_does_not_find_its_own_earlier_questions(world):
    question = "which trellis did we choose"
    world.load(user("first", "We choose the oak trellis"), assistant("a"))
    for n in range(12):
        asked = tool(f"c{n}", "mcp__tailer__search", output=question, t=10 * n + 6, arguments={"text": question})
        world.load(queued(question, t=10 * n + 4), user(f"q{n}", question, t=10 * n + 5), *asked)
    async with asking(server_of(world)) as ask:
        assert [hit["uuid"] for hit in (await ask("search", text=question))["hits"]] == ["first"]


async def test_the_profile_the_log_and_blame_answer_only_for_the_project(world):
    line = "subtotal = sum(prices_in_basket)\n"
    for name in "shop", "shed":
        (folder := world.folder / name).mkdir()
        (folder / "till.py").write_text(line)
        session_in(world, folder, name, *wrote(f"{name}-w", 10, line, path=f"{folder}/till.py"))
    world.sync()
    async with asking(server_of(world, str(world.folder / "shop"))) as ask:
        profile, log = await ask("profile"), await ask("log", branch="trunk")
        assert sum(each["cost_usd"] for each in profile["causes"]) == pytest.approx(0.00035, abs=1e-4)
        assert [row["session_id"] for row in log["rows"] if "last_reply" in row] == ["shop"]
        (written,) = (await ask("blame", path=f"{world.folder}/shop/till.py:1"))["written"]
        assert (written["lines"], written["prompt"]) == ("1", "work on shop")
        assert "no edit" in await ask("blame", fails=True, path=f"{world.folder}/shed/till.py:9")
        assert (await ask("usage", hours=True))["total"]["active_seconds"] == 11
