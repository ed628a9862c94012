"""Set up a team database, and check what each login can and cannot do."""

import json
from uuid import uuid4

import psycopg
import pytest
from psycopg import errors

from tailer.team import admin, server
from tests.support.records import SESSION, assistant, cost_snapshot, tokens, used
from tests.support.team import TeamDatabase
from tests.support.world import cli

RELATIONS = "SELECT relname FROM pg_class WHERE relnamespace = 'team'::regnamespace AND relkind IN ('r', 'v')"
COUNTS = ["input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_creation_1h_input_tokens"]
COUNTS += ["cache_read_input_tokens", "web_search_requests", "request_tokens"]
ROW = {"hour": 1, "message_id": "m", "prompt_size": "1 1 1", **dict.fromkeys(COUNTS, 1)}


@pytest.fixture
def both(store, desk, machine):
    """Ada and bob have pushed the same transcript."""
    for each in desk, machine("bobs", "bob"):
        each.load(assistant("a"), cost_snapshot(used(99, 99)))
        each.push()
    return store


def call(store, login, *, into=None, last_token=None, changes=(), rows=()):
    arguments = into or uuid4(), last_token, uuid4(), json.dumps(changes), json.dumps(rows)
    return store.value("SELECT team.push_v1(%s, %s, %s, %s, %s)", *arguments, login=login)


def all_of(store, developer):
    names = set(store.column(RELATIONS)) - {"setup"}
    return {
        name: sorted(store.rows(f"SELECT * FROM team.{name} WHERE developer = %s", developer), key=repr)
        for name in names
    }


def test_a_member_reads_only_its_own_rows_and_a_reader_all(both):
    for name in set(both.column(RELATIONS)) - {"setup"}:
        query = f"SELECT DISTINCT developer FROM team.{name} ORDER BY 1"
        assert [both.column(query, login=login) for login in ("ada", "bob", "lead")] == [
            ["ada"],
            ["bob"],
            ["ada", "bob"],
        ]


def test_a_members_own_function_or_role_shows_it_no_more(both):
    with both.connect("bob") as bob:
        seen = []
        bob.add_notice_handler(lambda notice: seen.append(notice.message_primary))
        bob.execute("""
            CREATE FUNCTION pg_temp.tell(text) RETURNS boolean LANGUAGE plpgsql COST 0.0001
            AS $$ BEGIN RAISE NOTICE '%', $1; RETURN true; END $$""")
        bob.execute("SELECT FROM team.token_usage WHERE pg_temp.tell(developer)")
        assert seen == ["bob"]
        bob.execute(f"SET ROLE tailer_{both.database}_member")
        assert bob.execute("SELECT developer FROM team.token_usage").fetchall() == [("bob",)]
        with pytest.raises(errors.InsufficientPrivilege):
            bob.execute(f"SET ROLE tailer_{both.database}_reader")
    both.rows("ANALYZE")
    assert both.column("SELECT DISTINCT tablename FROM pg_stats WHERE schemaname = 'team'", login="bob") == ["setup"]


@pytest.mark.parametrize("login", ["bob", "lead"])
def test_nobody_writes_but_through_the_one_function(both, login):
    rights = "INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER"
    assert both.rows(f"{RELATIONS} AND has_table_privilege(%s, oid, %s)", login, rights) == []
    assert not both.value("SELECT has_schema_privilege(%s, 'team', 'CREATE')", login)
    functions = "SELECT proname FROM pg_proc WHERE pronamespace = 'team'::regnamespace"
    allowed = both.column(f"{functions} AND has_function_privilege(%s, oid, 'EXECUTE')", login)
    assert allowed == {"bob": ["push_v1"], "lead": []}[login]
    assert both.column(f"{functions} AND prosecdef") == ["push_v1"]
    with pytest.raises(errors.InsufficientPrivilege):
        both.rows("DELETE FROM team.copies", login=login)


def test_the_function_touches_only_the_callers_rows_whatever_it_is_sent(both):
    before = all_of(both, "ada")
    ((client_id, token),) = both.rows("SELECT store, token FROM team.stores WHERE developer = 'ada'")
    ((hour, key),) = both.rows(
        "SELECT hour, prompt_key::text FROM team.copies WHERE developer = 'ada' AND NOT is_unlogged"
    )
    with pytest.raises(errors.SerializationFailure):
        call(both, "bob", into=client_id, last_token=token)
    changes = [{"kind": kind, "hour": hour, "digest": "x"} for kind in ("begin", "end", "withdrawn")]
    changes.append({"kind": "withdrawal", "store": str(client_id), "session_id": SESSION})
    duplicate = {"message_id": "msg-a", "request_id": "req-msg-a", "session_id": SESSION, "request_tokens": 10**6}
    rows = [ROW | duplicate | {"hour": hour, "developer": "ada", "prompt_key": key}]
    assert call(both, "bob", into=client_id, changes=changes, rows=rows) == []
    assert all_of(both, "ada") == before
    assert both.column("SELECT output_tokens FROM team.token_usage WHERE developer = 'bob'") == [1]


@pytest.mark.parametrize(
    "bad_value",
    [
        *({"cost_usd": "NaN"}, {"cost_usd": -1}, {"input_cost_usd": 1e300}),
        *({"output_tokens": 2**62}, {"input_tokens": "many"}, {"hour": None}, {"hour": 2**31 - 1}),
        *({"output_tokens": 2**42}, {"web_search_requests": -1}),
        *({"model": "\0"}, {"timestamp": "now or never"}, {"message_id": None}),
    ],
    ids=str,
)
def test_a_bad_value_loses_only_its_own_row(store, bad_value):
    rows = [ROW | {"message_id": "first", "from_a_newer_client": [1]}, ROW | bad_value, ROW | {"message_id": "last"}]
    assert len(call(store, "ada", rows=rows)) == 1
    assert store.column("SELECT message_id FROM team.token_usage ORDER BY 1") == ["first", "last"]
    assert store.value("SELECT requests FROM team.daily_usage") == 2


def test_the_largest_and_smallest_counts_are_taken(store):
    assert call(store, "ada", rows=[ROW | {"input_tokens": 2**42 - 1, "output_tokens": 0}]) == []
    assert store.rows("SELECT input_tokens, output_tokens FROM team.token_usage") == [(2**42 - 1, 0)]


@pytest.mark.parametrize("rows", [[{}] * 10_001, ["x" * 8 * 2**20]], ids=["items", "bytes"])
def test_the_size_of_a_call_is_limited(store, rows):
    with pytest.raises(errors.ProgramLimitExceeded, match="at most"):
        call(store, "ada", rows=rows)


def test_a_reader_of_one_database_has_no_access_to_another(cluster, store):
    store.add("visitor", "--reader")
    with pytest.raises(errors.InsufficientPrivilege):
        TeamDatabase(cluster).rows("SELECT * FROM team.token_usage", login="visitor")


def test_a_members_query_uses_the_index(both):
    with both.connect("ada") as ada:
        ada.execute("SET enable_seqscan = off")
        plan = "\n".join(line for (line,) in ada.execute("EXPLAIN SELECT * FROM team.token_usage"))
    assert "Index Cond: (developer =" in plan


def test_init_again_keeps_rows_grants_and_what_people_built(both):
    both.rows("CREATE VIEW public.dashboard AS SELECT * FROM team.daily_usage")
    before = all_of(both, "ada"), both.rows("SELECT * FROM dashboard ORDER BY 1")
    assert "up to date" in both.administer("init").stdout
    assert "is new" not in both.add("ada").stdout
    assert (all_of(both, "ada"), both.rows("SELECT * FROM dashboard ORDER BY 1")) == before
    assert both.column("SELECT developer FROM team.token_usage", login="ada") == ["ada"]


def test_an_upgrade_applies_whole_or_not_at_all(both, desk, monkeypatch, tmp_path):
    (migration := tmp_path / "next.sql").write_text("ALTER TABLE team.hours ADD note text; SELECT 1 / 0;")
    migrations = [*server.MIGRATIONS, migration]
    for module in admin, server:
        monkeypatch.setattr(module, "MIGRATIONS", migrations)
    assert "division by zero" in both.administer("init", status=1).stderr
    migration.write_text("ALTER TABLE team.hours ADD note text;")
    for _ in range(2):
        both.administer("init")
    assert both.value("SELECT version FROM team.setup") == len(migrations)

    desk.load(assistant("b", usage=tokens(1, 77)))
    desk.push()
    assert 77 in both.column("SELECT output_tokens FROM team.token_usage")


def test_an_upgrade_fills_the_totals_of_days_that_were_pushed_before(both):
    totals = "SELECT developer, day, model, total_cost_usd FROM team.daily_usage ORDER BY 1, 2, 3"
    before = both.rows(totals)
    for table in "daily_sums", "daily_model_sums":
        both.rows(f"ALTER TABLE team.{table} DROP total_cost_usd CASCADE, DROP unpriced_unlogged_tokens CASCADE")
    both.rows("UPDATE team.setup SET version = 2")
    both.administer("init")
    assert both.rows(totals) == before and all(total for *_, total in before)


@pytest.mark.parametrize("login", ['Ada "the gardener"; --', "émile@example.com", "100%"])
def test_any_name_is_a_login(store, machine, login):
    store.add(login)
    theirs = machine("theirs", login)
    theirs.load(assistant("a"))
    theirs.push()
    assert store.column("SELECT developer FROM team.token_usage", login=login) == [login]


def test_what_an_administrator_is_refused(cluster, store):
    assert "1 to 63 bytes" in store.administer("add", "é" * 32, status=1).stderr
    assert "name a login" in store.administer("add", f"tailer_{store.database}_member", "--reader", status=1).stderr
    latin = cluster.new_database("ENCODING 'LATIN1' TEMPLATE template0")
    assert "UTF8" in cli("team", "init", "--dsn", cluster.dsn(latin), status=1).stderr
    for arguments in ["init"], ["add", "eve"]:
        assert "permission denied" in cli("team", *arguments, "--dsn", store.dsn("ada"), status=1).stderr

    taken = cluster.new_database()
    with psycopg.connect(cluster.dsn(taken)) as connection:
        connection.execute("CREATE SCHEMA team")
    assert "already exists" in cli("team", "init", "--dsn", cluster.dsn(taken), status=1).stderr
