import json
import shutil
import subprocess

import pytest

from tailer.team import items, local, remote
from tests.support import everything, garden, workday
from tests.support.records import (
    AGENT,
    CWD,
    FOLDER,
    FORK,
    MAIN,
    OTHER,
    SESSION,
    assistant,
    copied,
    cost_snapshot,
    jsonl,
    titled,
    tokens,
    tool,
    used,
    user,
)
from tests.support.team import killed_at
from tests.support.world import TAILER, cli, until

HOUR = 3600
EXPENSIVE = "[[prices]]\nmodel='claude-opus-4-7'\ninput=1e6\noutput=0\ncache_write_5m=0\ncache_write_1h=0\ncache_read=0"


def outputs(store):
    return store.column("SELECT output_tokens FROM team.token_usage ORDER BY 1")


def request(number, **fields):
    """Return a request that its output tokens identify, and that is alone in its hour."""
    return assistant(str(number), **{"t": number * HOUR, "usage": tokens(10, number), **fields})


def unlogged(store):
    return store.column("SELECT output_tokens FROM team.unlogged_usage")


def test_the_server_has_the_local_views_with_a_developer(store, desk):
    garden.plant(desk)
    workday.grow(desk)
    desk.load(request(1, sessionId=OTHER), cost_snapshot(used(15, 9), sessionId=OTHER), name=FORK)
    desk.sync()
    desk.push()
    assert store.answers("ada") == desk.as_the_team_sees_it()
    assert all(store.answers("ada").values())
    for view in store.answers("ada"):
        query = "SELECT column_name FROM information_schema.columns WHERE table_name = %s ORDER BY ordinal_position"
        assert store.column(query, view) == ["developer", *desk.pushed_columns(view)]


def test_every_kind_of_record_arrives(store, desk):
    everything.grow(desk)
    desk.push()
    assert store.answers("ada") == desk.as_the_team_sees_it()


def test_no_text_or_path_is_in_a_dump_or_a_dry_run(store, desk):
    said = [user("u", "a PRIVATE prompt"), assistant("a", "a PRIVATE reply"), titled("custom", "a PRIVATE title")]
    windows = request(3, sessionId=OTHER, cwd="C:\\Users\\PRIVATE\\shed\\")
    desk.load(*said, *tool("t", output="PRIVATE", arguments={"command": "ls PRIVATE"}), cost_snapshot(used(99, 99)))
    desk.load(windows, name=FORK)
    printed = desk.push("--dry-run").stdout
    desk.push()
    for text in printed, store.dump().decode():
        assert "garden" in text and "shed" in text
        assert [secret for secret in ("PRIVATE", CWD, FOLDER, "/home", str(desk.folder)) if secret in text] == []


def test_a_dry_run_prints_what_is_then_sent_and_changes_nothing(store, desk, monkeypatch):
    desk.load(request(1, gitBranch="\x1b[2J\x9b é"))
    desk.push()
    desk.load(request(1, gitBranch="\x1b[2J\x9b é"), request(2, t=HOUR + 1), request(3))
    before = desk.db.read_bytes(), store.rows("SELECT * FROM team.developers, team.stores")
    printed = desk.dry_run()
    assert desk.push("--dry-run").stdout.isascii()
    assert (desk.db.read_bytes(), store.rows("SELECT * FROM team.developers, team.stores")) == before

    sent, real_value = [], remote.value
    monkeypatch.setattr(remote, "value", lambda *arguments: sent.append(arguments) or real_value(*arguments))
    desk.push()
    *_, changes, rows = sent[-1]
    assert printed == json.loads(changes) + json.loads(rows)
    assert [row["output_tokens"] for row in json.loads(rows)] == [1, 2, 3]
    assert desk.dry_run() == []


def test_a_dry_run_needs_no_server(desk):
    desk.load(request(1))
    result = cli("push", "--dry-run", "--db", desk.db)
    assert "msg-1" in result.stdout and "this is a first push" in result.stderr


def test_only_an_hour_that_changed_is_read_or_sent(store, desk, monkeypatch):
    desk.load(*map(request, range(1, 6)))
    assert "Pushed 5 rows for 5 hours" in desk.push().stdout
    read, real_read = [], items.read_hour
    monkeypatch.setattr(
        items, "read_hour", lambda db, number, rules: read.append(number) or real_read(db, number, rules)
    )
    before, last_push = desk.db.read_bytes(), store.value("SELECT max(last_push) FROM team.developers")
    assert "Nothing new" in desk.push().stdout
    assert (read, desk.db.read_bytes()) == ([], before)
    assert store.value("SELECT max(last_push) FROM team.developers") > last_push

    desk.append(MAIN, jsonl(request(6, t=2 * HOUR)))
    desk.sync()
    assert "Pushed 2 rows for 1 hour" in desk.push().stdout
    assert len(read) == 1
    desk.cli("rebuild")
    assert "Nothing new" in desk.push().stdout
    assert store.value("SELECT count(*) FROM team.stores") == 1


def test_an_hour_that_changes_during_a_push_goes_with_the_next(store, desk, monkeypatch):
    desk.load(request(1))
    real_save = local.save

    def save_after_a_change(writer, *arguments):
        writer.db.execute("UPDATE requests SET output_tokens = 2")
        writer.db.execute("UPDATE usage_hours SET revision = revision + 1")
        real_save(writer, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(local, "save", save_after_a_change)
        desk.push()
    assert outputs(store) == [1]
    desk.push()
    assert outputs(store) == [2]


@pytest.mark.parametrize(
    "change",
    [EXPENSIVE, f'[projects]\n"/srv/orchard" = ["{CWD}"]', 'roots = [{ path = "projects", label = "desk" }]'],
    ids=["price", "project", "source"],
)
def test_a_changed_setting_reaches_old_rows(store, desk, change):
    desk.load(request(1), request(2), cost_snapshot(used(30, 9)))
    desk.push()
    before = store.answers("ada")
    desk.configure(before=change)
    desk.sync()
    desk.push()
    assert before != store.answers("ada") == desk.as_the_team_sees_it()


@pytest.mark.parametrize(
    "pattern", [CWD, "/home/ada/*", f"{CWD}/", "garden", "gar*", FOLDER, "/srv/orchard", "orchard"]
)
def test_an_excluded_project_stays_here_and_leaves_the_server(store, desk, pattern):
    projects = f'[projects]\n"/srv/orchard" = ["{CWD}"]'
    desk.configure(before=projects)
    desk.write(AGENT, jsonl(request(3, agentId="scout", cwd="/tmp/elsewhere")))
    desk.write(f"-old/{OTHER}.jsonl", jsonl(request(2, t=HOUR, sessionId=OTHER, cwd="/home/ada-old/my-garden")))
    desk.load(request(1), cost_snapshot(used(99, 99)))
    desk.push()
    assert (outputs(store), unlogged(store)) == ([1, 2, 3], [95])
    desk.configure(before=projects, exclude=[pattern])
    assert SESSION not in desk.push("--dry-run").stdout
    desk.push()
    assert outputs(store) == [2]
    assert SESSION not in store.dump().decode() and "orchard" not in store.dump().decode()
    desk.configure(before=projects)
    desk.push()
    assert store.answers("ada") == desk.as_the_team_sees_it()


@pytest.mark.parametrize(("excluded", "at_first"), [(CWD, []), ("/srv/shed", [1])])
def test_a_session_that_moved_is_excluded_by_either_folder(store, desk, excluded, at_first):
    desk.configure(exclude=[excluded])
    desk.load(request(1))
    desk.push()
    assert outputs(store) == at_first
    desk.load(request(1), {"type": "relocated", "sessionId": SESSION, "relocatedCwd": "/srv/shed"})
    desk.push()
    assert outputs(store) == []


def test_a_session_with_no_cwd_is_excluded_by_its_folder(store, desk):
    desk.configure(exclude=[CWD])
    desk.load(request(1, cwd=None))
    desk.load(request(2, cwd=None, sessionId=OTHER), name=f"-srv-shed/{OTHER}.jsonl")
    desk.push()
    assert outputs(store) == [2]


def test_odd_values_arrive(store, desk):
    times = ["2026-02-30T09:00:00.000Z", "0000-01-01T00:00:00Z", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999Z"]
    times += ["1969-12-31T23:59:59.999Z", None]
    desk.load(
        *(request(number, timestamp=time) for number, time in enumerate(times, 1)),
        request(7, gitBranch="a\0b\n'; --\u2028", model="unpriced", usage=tokens(2**40 - 1, 7)),
        *(request(number, id="x" * 10**6 + str(number), requestId=None) for number in (8, 9)),
    )
    desk.tamper("UPDATE requests SET effort = 'a' || char(0) || 'b' WHERE output_tokens = 7")
    assert "refused" not in desk.push().stderr
    assert outputs(store) == list(range(1, 10))
    assert store.answers("ada")["daily_usage"] == desk.as_the_team_sees_it()["daily_usage"]
    assert "Nothing new" in desk.push().stdout


@pytest.mark.parametrize(
    "tampering",
    ["timestamp = '2026-02-30T10:00:00Z'", "timestamp = '0000-01-01'", "timestamp = 'infinity'", "input_tokens = -1"],
)
def test_a_bad_row_does_not_block_the_rest(store, desk, tampering):
    desk.load(request(1), request(2, t=HOUR), request(3))
    desk.tamper(f"UPDATE requests SET {tampering} WHERE output_tokens = 2")
    result = desk.push()
    assert "refused 1 row" in result.stderr and "Pushed 2 rows" in result.stdout
    assert outputs(store) == [1, 3]
    assert "Nothing new" in desk.push().stdout
    desk.cli("rebuild")
    desk.push()
    assert outputs(store) == [1, 2, 3]


@pytest.mark.parametrize("limit", ["MOST_ITEMS", "MOST_BYTES"])
@pytest.mark.parametrize("dying_call", [1, 2, 3])
def test_an_hour_that_fits_in_no_call(store, desk, monkeypatch, limit, dying_call):
    monkeypatch.setattr(items, limit, {"MOST_ITEMS": 3, "MOST_BYTES": 2000}[limit])
    desk.load(*(request(number, t=number) for number in range(1, 11)))
    with killed_at(monkeypatch, remote, "send", call=dying_call, after=True):
        desk.push()
    assert 0 < len(outputs(store)) < 10
    desk.push()
    assert store.answers("ada") == desk.as_the_team_sees_it()
    assert "Nothing new" in desk.push().stdout


def test_of_two_machines_the_row_with_more_tokens_counts_with_all_its_parts(store, desk, machine):
    advisor = {"type": "advisor_message", "model": "claude-haiku-4-5", **tokens(5, 3)}
    laptop = machine("laptop")
    desk.load(request(1, usage=tokens(10, 8, iterations=[advisor])))
    laptop.load(request(1, usage=tokens(10, 9), requestId=None))
    for each in desk, laptop:
        each.push()
    assert store.answers("ada") == desk.as_the_team_sees_it()
    desk.cli("forget", SESSION, "--yes")
    desk.push()
    assert store.answers("ada") == laptop.as_the_team_sees_it()


def test_rows_that_a_third_connects_are_one_request_until_it_is_forgotten(store, machine):
    first, last, link = machines = [machine(name) for name in ("first", "last", "link")]
    first.load(request(1, usage=tokens(10, 50)))
    last.load(request(1, usage=tokens(20, 60), requestId=None))
    link.load(request(1, usage=tokens(20, 1)))
    for each in machines:
        each.push()
    assert outputs(store) == [60]
    link.cli("forget", SESSION, "--yes")
    link.push()
    assert outputs(store) == [50, 60]


def test_a_gateways_requests_share_an_id_and_stay_apart(store, desk, machine):
    for each in desk, machine("laptop"):
        each.load(*(request(number, id="same", requestId=None, usage=tokens(number, number)) for number in (1, 2, 3)))
        each.push()
    assert outputs(store) == [1, 2, 3]


def test_a_forks_copy_is_credited_to_the_session_that_made_it(store, desk, machine):
    laptop = machine("laptop")
    desk.load(request(1))
    laptop.load(*copied(request(1)), name=FORK)
    for each in desk, laptop:
        each.push()
    assert store.column("SELECT session_id FROM team.token_usage") == [SESSION]


def test_a_mirror_that_lacks_a_subagent_adds_no_unlogged_usage(store, desk, machine):
    laptop = machine("laptop")
    desk.write(AGENT, jsonl(request(2, t=0, agentId="scout")))
    for each in desk, laptop:
        each.load(request(1), cost_snapshot(used(20, 3)))
        each.push()
    assert laptop.column("SELECT output_tokens FROM unlogged_usage") == [2]
    assert (outputs(store), unlogged(store)) == ([1, 2], [])
    assert store.json("--by", "developer")[0]["unlogged_tokens"] == 0


def test_two_developers_with_one_transcript_each_have_it(store, desk, machine):
    for each in desk, machine("bobs", "bob"):
        each.load(request(1))
        each.push()
    assert store.column("SELECT developer FROM team.token_usage ORDER BY 1") == ["ada", "bob"]


def test_a_restored_file_erases_nothing_and_still_reprices_and_forgets(store, desk):
    desk.load(request(1))
    desk.push()
    backup = desk.backup()
    desk.load(request(2, sessionId=OTHER), name=FORK)
    desk.load(request(1), request(3))
    desk.push()

    desk.go_back_to(backup)
    assert "restored or copied" in desk.push().stderr
    assert outputs(store) == [1, 2, 3]
    desk.configure(before=EXPENSIVE)
    desk.sync()
    assert "restored or copied" not in desk.push().stderr
    assert store.value("SELECT cost_usd FROM team.token_usage WHERE output_tokens = 1") == 10
    desk.cli("forget", SESSION, "--yes")
    desk.push()
    assert outputs(store) == [2]
    assert "Nothing new" in desk.push().stdout


BRANCH = "fix/quiet-client"


def restore_and_redact(desk):
    """Leave the server with one row that the client database also has, and one that it has lost."""
    desk.load(request(1, gitBranch=BRANCH))
    desk.push()
    backup = desk.backup()
    desk.load(request(2, sessionId=OTHER, gitBranch=BRANCH, attributionSkill="quiet-client"), name=FORK)
    desk.push()
    desk.go_back_to(backup)
    desk.push()
    desk.cli("redact", "--yes", input="quiet-client")


def test_a_restored_file_masks_a_redacted_name_in_its_former_rows(store, desk, machine):
    bob = machine("bobs", "bob")
    bob.load(request(3, gitBranch=BRANCH))
    bob.push()
    restore_and_redact(desk)
    assert "quiet-client" not in desk.push("--dry-run").stdout
    desk.push()
    assert store.rows("SELECT DISTINCT developer, git_branch, skill FROM team.copies ORDER BY 1, 3") == [
        ("ada", "fix/************", "************"),
        ("ada", "fix/************", None),
        ("bob", BRANCH, None),
    ]
    assert outputs(store) == [1, 2, 3]
    assert "Nothing new" in desk.push().stdout


@pytest.mark.parametrize("pattern", ["/srv/Müller-Shop", "Müller-Shop", "*Müller*", "client"])
def test_a_project_stays_excluded_if_its_name_was_redacted_before_it_was_read(store, desk, pattern):
    desk.configure(exclude=[pattern], before='[projects]\nclient = ["/srv/Müller-Shop*"]')
    desk.load(request(1))
    desk.cli("redact", "--yes", input="Müller-Shop")
    desk.load(request(2, sessionId=OTHER, cwd="/srv/Müller-Shop"), name=f"-srv-M-ller-Shop/{OTHER}.jsonl")
    desk.push()
    assert outputs(store) == [1]


def test_a_clone_and_its_original_converge(store, desk, machine):
    desk.load(request(1))
    desk.push()
    clone = machine("clone")
    clone.go_back_to(desk.backup())
    desk.load(request(2, sessionId=OTHER), name=FORK)
    desk.push()
    clone.cli("forget", SESSION, "--yes")
    for each in clone, desk:
        each.push()
    assert outputs(store) == [1, 2]
    assert all("Nothing new" in each.push().stdout for each in (clone, desk))


def test_a_database_that_was_moved_keeps_its_client_id(store, desk, machine):
    desk.load(request(1))
    desk.push()
    moved = machine("moved")
    shutil.move(desk.db, moved.db)
    assert "Nothing new" in moved.push().stdout


@pytest.fixture(params=[[], [3]], ids=["first push", "later push"])
def pushed_before(request, desk):
    """Push once, and return the output tokens of what the server then has."""
    desk.load(*(assistant("earlier", usage=tokens(10, output)) for output in request.param))
    desk.push()
    return request.param


def test_a_call_that_arrives_after_its_pushs_death_does_no_harm(store, desk, pushed_before, monkeypatch):
    desk.load(request(1))
    with killed_at(monkeypatch, remote, "send") as late:
        desk.push()
    desk.load(request(1), request(2, t=HOUR))
    desk.push()
    with store.connect("ada") as connection, pytest.raises(Exception, match="another push came in between"):
        remote.send(connection, *late[0][1:])
    assert outputs(store) == [1, 2, *pushed_before]


def test_a_push_that_is_overtaken_starts_again(store, desk, pushed_before, monkeypatch):
    desk.load(request(1))
    real_send = remote.send

    def overtaken(*arguments):
        monkeypatch.setattr(remote, "send", real_send)
        desk.load(request(1), request(2, t=HOUR))
        desk.push()
        return real_send(*arguments)

    monkeypatch.setattr(remote, "send", overtaken)
    desk.push()
    assert (outputs(store), store.value("SELECT count(*) FROM team.stores")) == ([1, 2, *pushed_before], 1)


def test_mirrors_that_push_at_the_same_moment(store, machine):
    mirrors = [machine(f"mirror{number}") for number in range(3)]
    for each in mirrors:
        each.load(*map(request, range(1, 400)))
    pushes = [subprocess.Popen([*TAILER, *each.arguments("push")]) for each in mirrors]
    assert [push.wait() for push in pushes] == [0, 0, 0]
    assert store.answers("ada") == mirrors[0].as_the_team_sees_it()


async def test_a_push_beside_the_daemon(store, desk, spawn):
    desk.write(MAIN, jsonl(request(1)))
    daemon = spawn()
    for uuids in ["1"], ["1", "2"]:
        await until(lambda uuids=uuids: desk.uuids() == uuids)
        assert desk.push().stderr == ""
        desk.append(MAIN, jsonl(request(2)))
    assert (outputs(store), daemon.poll()) == ([1, 2], None)


async def test_a_push_that_is_killed_while_the_server_works(store, desk, spawn):
    desk.load(request(1))
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'ada' AND wait_event_type = 'Lock'"
    with store.connect() as holder, holder.transaction():
        holder.execute("SELECT FROM team.developers FOR UPDATE")
        push = spawn("push")
        await until(lambda: store.value(waiting))
        desk.load(request(2, sessionId=OTHER), name=FORK)
        desk.cli("forget", SESSION, "--yes")  # This fails if the push holds the lock, or keeps a read open.
        push.kill()
        push.wait()
    await until(lambda: outputs(store) == [1])
    desk.push()
    assert (outputs(store), store.value("SELECT count(*) FROM team.stores")) == ([2], 1)


def test_pruning_leaves_the_teams_history_until_it_is_forgotten_or_excluded(store, desk):
    desk.write(f"-srv-shop/{OTHER}.jsonl", jsonl(request(2, sessionId=OTHER, cwd="/srv/shop")))
    desk.load(request(1, gitBranch="made-up-key-of-plums"), cost_snapshot(used(99, 99)))
    desk.push()
    before = store.answers("ada")
    desk.cli("forget", "--older-than", 1, "--yes")
    desk.cli("rebuild")
    desk.push()
    assert (desk.uuids(), store.answers("ada")) == ([], before)
    desk.cli("redact", "--yes", input="made-up-key-of-plums")
    desk.configure(exclude=["shop"])
    desk.push()
    assert outputs(store) == [1] and b"plums" not in store.dump() + desk.stored_bytes()
    desk.cli("forget", SESSION, "--yes")
    desk.push()
    assert outputs(store) == []


def test_a_pruned_request_counts_once_after_a_fork_or_a_resume_brings_it_back(store, desk):
    desk.load(request(1), request(2))
    desk.push()
    desk.cli("forget", "--older-than", 1, "--yes")
    desk.load(*copied(request(1)), name=FORK)
    desk.push()
    assert outputs(store) == [1, 2]
    desk.load(request(1), request(2), request(3))
    desk.push()
    assert outputs(store) == [1, 2, 3]
