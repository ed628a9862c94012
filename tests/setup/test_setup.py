"""`tailer setup`. The programs that it starts are mocks, so that no test changes this machine."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tailer import config
from tailer.cli.commands import setup as command
from tailer.errors import TailerError
from tailer.reports.age import Unfinished
from tailer.service import jobs, systemd
from tailer.setup import alert, mcp_server, service
from tailer.store import lock, side_files
from tests.support.machines import unpacked
from tests.support.records import CWD, MAIN, assistant, jsonl, tokens, user
from tests.support.world import cli, contents

SETTINGS = b'\xef\xbb\xbf{\r\n\t"model":   "opus",\r\n\t"env": {"KEY": "hunter2"}\r\n}'
UNREADABLE = [b'{"model": "opus",}', b"// mine\n{}", b"[]", "{}".encode("utf-16"), b"[" * 99_999]
SECRET = "gamma-7Hq2-93kdLw0x"
OWN_ALERT = '[[alerts]]\nwhen = "finished"\n'


class Home:
    def __init__(self, folder):
        self.folder, self.calls, self.refusals = folder, [], {}
        self.settings, self.clients_file = folder / ".claude/settings.json", folder / ".claude.json"
        self.config, self.db = config.Arguments().config_path(), config.default_db()
        self.running = ExitStack()
        self.config.parent.mkdir(parents=True)
        (transcript := folder / ".claude/projects" / MAIN).parent.mkdir(parents=True)
        transcript.write_bytes(jsonl(user("u"), assistant("a", usage=tokens(1_000_000, 0))))

    def run(self, words):
        """Act as `claude` and `systemctl` do."""
        self.calls.append(words := [word for word in words if word != "--user"])
        if refusal := self.refusals.get(words[1]):
            return refusal
        if words[:3] == ["claude", "mcp", "add"]:
            self.add_server(words[5], *words[7:])
        elif words[:3] == ["claude", "mcp", "remove"]:
            self.clients_file.write_text("{}")
        elif words[1:] == ["restart", "tailer.service"]:
            self.running.enter_context(lock.as_daemon(self.db))
        elif words[1:] == ["restart", "tailer-alerts.service"]:
            self.running.enter_context(lock.as_single_instance(self.db, "alerts", side_files.ALERTS_LOCK))
        return None

    def add_server(self, name, program, *arguments):
        self.clients_file.write_text(json.dumps({"mcpServers": {name: {"command": program, "args": arguments}}}))

    def lose_config_and_database(self):
        for path in [self.config, *self.db.parent.glob("tailer.db*")]:
            path.unlink()
        assert not self.db.exists()

    def files(self):
        return {name: data for name, data in contents(self.folder).items() if "tailer.db" not in name}

    def status_line(self):
        return json.loads(self.settings.read_bytes()).get("statusLine")


@pytest.fixture
def home(scratch_home, monkeypatch):
    home = Home(scratch_home)
    monkeypatch.setattr(jobs, "manager", lambda: systemd)
    for module in systemd, mcp_server:
        monkeypatch.setattr(module, "failure_of", home.run)
    for module in alert, mcp_server:
        monkeypatch.setattr(module, "on_path", lambda name: name)
    with home.running:
        yield home


def setup(*flags, status=0):
    return cli("setup", "--yes", *flags, status=status).output


def parts():
    return json.loads(cli("status", "--json").stdout)["setup"]


def fixes():
    return {name: part["fix"] for name, part in parts().items() if not part["is_in_place"]}


def test_all_is_added_once_and_then_taken_away_but_the_data(home, tmp_path):
    home.settings.write_bytes(SETTINGS)
    home.config.write_bytes(b"# mine\r\nbackup_dir = true\r\nalerts = []\r\n[projects]\r\nshed = ['/srv/shed']")
    home.clients_file.write_text("{}")
    before = home.files()
    shown = setup("--backup-dir", tmp_path / "drive")
    assert "your work in 1 project since 2026-03-20 cost $5.00" in shown and "hunter2" not in shown
    assert fixes() == {}
    assert list((tmp_path / "drive").rglob("*.jsonl.zst"))
    assert home.settings.read_bytes().startswith(SETTINGS.removesuffix(b"\r\n}") + b',\r\n\t"statusLine": {')

    after, home.calls = home.files(), []
    setup("--backup-dir", tmp_path / "drive")
    assert (home.files(), home.calls) == (after, [])

    setup("--undo")
    assert home.files() == before
    assert list((tmp_path / "drive").rglob("*.jsonl.zst"))
    assert json.loads(cli("status", "--json").stdout)["requests"] == 1


def test_status_names_the_command_that_fixes_each_part(home):
    cli("sync")
    at_first = dict.fromkeys(["status_line", "mcp_server", "alert", "service"], "tailer setup")
    assert fixes() == at_first | {"backup": "tailer setup --backup-dir DIR"}
    assert "Status line   not set: run `tailer setup`" in cli("status").stdout
    setup()
    home.running.close()
    assert (fixes()["service"], fixes()["alert"]) == ("tailer service install", "tailer service install")


def test_each_change_is_shown_before_its_question_and_no_changes_nothing(home, monkeypatch):
    before = home.files()
    monkeypatch.setattr(command, "ask", lambda *_, **__: print("ASKED") or False)
    *previews, _ = cli("setup").stdout.split("ASKED")
    expected = ['"statusLine": {', "claude mcp add --scope user tailer", 'when = "waiting"', "-m tailer run --db"]
    assert [part in preview for part, preview in zip(expected, previews, strict=True)] == [True] * 4
    assert home.files() == before


@pytest.mark.parametrize("line", ["my-line", "tailer statusline | cut -c-40", "mux tailer statusline", "'"])
def test_a_status_line_of_ones_own_is_neither_replaced_nor_removed(home, line):
    home.settings.write_text(text := json.dumps({"statusLine": {"type": "command", "command": line}}))
    setup()
    assert parts()["status_line"]["is_in_place"] == ("tailer" in line)
    setup("--undo")
    assert home.settings.read_text() == text


@pytest.mark.parametrize("name", ["settings", "clients_file"])
@pytest.mark.parametrize("data", UNREADABLE, ids=len)
def test_a_file_that_cannot_be_read_is_left_alone_and_the_rest_is_done(home, name, data):
    (path := getattr(home, name)).write_bytes(data)
    assert f"left alone: {path} is not " in setup(status=1)
    assert parts()["service"]["is_in_place"]
    setup("--undo", status=1)
    assert path.read_bytes() == data


def test_a_setting_that_is_saved_while_the_question_is_open_stays(home, monkeypatch):
    monkeypatch.setattr(command, "ask", lambda *_, **__: home.settings.exists() or home.settings.write_text('{"a": 1}'))
    cli("setup")
    assert list(json.loads(home.settings.read_text())) == ["a", "statusLine"]


@pytest.mark.posix("links and modes")
def test_a_linked_file_stays_a_link_with_its_mode(home, tmp_path):
    (real := tmp_path / "dotfiles.json").write_text("{}")
    real.chmod(0o640)
    home.settings.symlink_to(real)
    setup()
    assert home.settings.is_symlink() and "statusLine" in real.read_text() and real.stat().st_mode & 0o777 == 0o640


@pytest.mark.slow
@pytest.mark.posix("a shell")
def test_the_status_line_runs_without_a_path_from_a_folder_with_odd_characters(home, monkeypatch):
    (python := home.folder / "it's $odd" / "python").parent.mkdir()
    python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    setup("--no-service", "--db", home.folder / "a b.db")
    shell = ["/bin/sh", "-c", home.status_line()["command"]]
    assert " today" in subprocess.check_output(shell, input="{}", env={"HOME": str(home.folder)}, text=True)
    assert not systemd.paths("run")[0].exists()
    cli("sync")
    assert parts()["status_line"]["summary"] == f"reads another database, {home.folder / 'a b.db'}"


def test_an_installation_that_is_gone_is_replaced_with_its_flags(home):
    gone = (home.folder / "gone/tailer").as_posix()
    home.settings.write_text(json.dumps({"statusLine": {"command": f"{gone} statusline", "padding": 2}}))
    home.add_server("tailer", gone, "mcp", "--all-projects")
    setup()
    assert home.status_line()["padding"] == 2 and gone not in home.status_line()["command"]
    assert json.loads(home.clients_file.read_text())["mcpServers"]["tailer"]["args"][-2:] == ["mcp", "--all-projects"]
    assert list(fixes()) == ["backup"]


@pytest.mark.parametrize(("name", "program"), [("history", "tailer"), ("tailer", "ssh")])
def test_a_server_of_ones_own_stays(home, name, program):
    home.add_server(name, program, "mcp")
    setup()
    setup("--undo")
    assert [call for call in home.calls if call[0] == "claude"] == []


def test_another_config_folder_of_claude_code_is_the_one_that_is_set_up(home, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home.folder / "work"))
    home.clients_file = home.folder / "work/.claude.json"
    setup()
    assert (home.folder / "work/settings.json").exists() and not home.settings.exists()
    assert list(fixes()) == ["backup"]


def test_what_this_machine_lacks_is_skipped(home, monkeypatch):
    for module in alert, mcp_server:
        monkeypatch.setattr(module, "on_path", lambda _: None)
    home.refusals["show"] = "no bus"
    shown = setup()
    assert all(reason in shown for reason in ["no `claude` on the PATH", "an alert with a command", "(no bus)"])
    assert set(home.files()) == {".claude/settings.json", f".claude/projects/{MAIN}"}


@pytest.mark.parametrize(("refused", "part"), [("mcp", "mcp_server"), ("enable", "service")])
def test_what_has_failed_is_offered_again(home, refused, part):
    home.refusals[refused] = "it refuses"
    assert "it refuses" in setup(status=1)
    assert fixes()[part] == "tailer setup"
    home.refusals.clear()
    setup()
    assert part not in fixes()


def test_an_installed_service_keeps_its_flags_and_gets_the_alerts(home, world):
    cli("service", "install", "--root", world.root)
    unit = systemd.paths("run")[0].read_bytes()
    setup()
    assert systemd.paths("run")[0].read_bytes() == unit and parts()["alert"]["is_in_place"]


def test_no_service_is_started_against_a_daemon_that_runs(home):
    cli("sync")
    with lock.as_daemon(home.db):
        assert f"{os.getpid()}" in setup()
    assert not systemd.paths("run")[0].exists()


def test_undo_keeps_the_alerts_that_the_user_has_added(home):
    home.config.write_text("alerts = []\n")
    setup()
    home.config.write_text(home.config.read_text() + OWN_ALERT)
    setup("--undo")
    assert [each.when for each in config.load().alerts] == ["finished"]


@pytest.mark.parametrize("above", [OWN_ALERT, "[projects]\n"])
def test_undo_does_not_pass_a_key_of_the_user_to_another_table(home, above):
    home.config.write_text(above)
    setup()
    home.config.write_text(text := home.config.read_text() + 'command = ["ring"]\n')
    assert "by hand" in setup("--undo", status=1)
    assert home.config.read_text() == text


def test_a_key_that_is_typed_below_our_alert_is_explained(home):
    setup()
    home.config.write_text(home.config.read_text() + 'exclude = ["shed"]\n')
    assert "exclude is below a [table] line" in cli("sync", status=1).stderr


def test_no_config_is_made_that_would_replace_a_lost_one(home):
    home.config.write_text(f"[projects]\nshed = ['{CWD}']")
    cli("sync")
    home.config.unlink()
    assert "Put that file back" in setup()
    assert not home.config.exists()


def test_after_a_loss_the_backup_folder_keeps_out_what_was_excluded(home, tmp_path):
    home.config.write_text(f"exclude = ['{CWD}']\n")
    setup("--no-service", "--backup-dir", tmp_path / "drive")
    home.lose_config_and_database()
    setup("--no-service", "--backup-dir", tmp_path / "drive")
    assert json.loads(cli("status", "--json").stdout)["nodes"] == 0


@pytest.mark.parametrize("folder", ["unmounted/tailer", "missing/tailer"])
def test_a_wrong_backup_folder_is_refused_before_anything_is_read(home, tmp_path, folder):
    (tmp_path / "unmounted").mkdir()
    assert "mount its disk" in setup("--backup-dir", tmp_path / folder, status=1)
    assert not home.config.exists() and not home.db.exists()


@pytest.mark.posix("a backslash that escapes")
@pytest.mark.parametrize("typed", ["~/My Disk", " '~/My Disk' ", '"~/My Disk"', "~/My\\ Disk "])
def test_a_folder_can_be_dragged_into_the_terminal(home, typed):
    assert command.backup.folder_in(typed) == home.folder / "My Disk"


def test_yes_and_no_are_no_folders():
    assert command.backup.folder_in("No") is None
    with pytest.raises(TailerError, match="whole path"):
        command.backup.folder_in("y")


def test_a_folder_that_is_given_only_after_the_first_read_gets_nothing_that_was_excluded(home, tmp_path):
    home.config.write_text(f"exclude = ['{CWD}']\n")
    setup("--no-service", "--backup-dir", tmp_path / "drive")
    home.lose_config_and_database()
    setup("--no-service")
    assert "now apply" in setup("--no-service", "--backup-dir", tmp_path / "drive")
    cli("sync")
    assert list((tmp_path / "drive").rglob("*.jsonl.zst")) == []
    assert json.loads(cli("status", "--json").stdout)["excluded_but_stored"] == [CWD]


def test_the_same_folder_is_accepted_when_only_the_config_is_lost_and_is_missed_when_it_is_gone(home, tmp_path):
    setup("--no-service", "--backup-dir", tmp_path / "drive")
    home.config.unlink()
    setup("--no-service", "--backup-dir", tmp_path / "drive")
    assert "backup" not in fixes()
    (tmp_path / "drive").rename(tmp_path / "unplugged")
    cli("sync")
    assert fixes()["backup"] == "tailer sync"


def test_setup_ends_only_once_the_alerts_run(home, monkeypatch):
    late = ["systemctl", "restart", "tailer-alerts.service"]
    monkeypatch.setattr(systemd, "failure_of", lambda words: None if words[2:] == late[1:] else home.run(words))
    monkeypatch.setattr(service, "time", SimpleNamespace(monotonic=lambda: 0, sleep=lambda _: home.run(late)))
    assert "Waiting alert in place" in setup()


@pytest.mark.parametrize("flags", [[], ["--no-service"]])
def test_undo_for_another_database_takes_nothing_away(home, tmp_path, flags):
    setup(*flags)
    before = home.files()
    assert "another database" in setup("--undo", "--db", tmp_path / "scratch.db")
    assert home.files() == before
    home.running.close()
    setup("--undo")
    assert not systemd.paths("run")[0].exists()


def test_a_database_that_is_named_through_a_variable_is_recognised(home, monkeypatch):
    monkeypatch.setenv("DATA", str(home.db.parent))
    home.settings.write_text(json.dumps({"statusLine": {"command": "tailer statusline --db=$DATA/tailer.db"}}))
    server = {"command": "tailer", "args": ["mcp"], "env": {"TAILER_DB": "/srv/work.db"}}
    home.clients_file.write_text(json.dumps({"mcpServers": {"tailer": server}}))
    cli("sync")
    assert parts()["status_line"]["is_in_place"] and "work.db" in parts()["mcp_server"]["summary"]


def test_the_backup_folder_can_be_moved_again_and_undo_gives_back_ones_own(home, tmp_path):
    home.config.write_text(own := "backup_dir = false # mine\n")
    for name in "first", "second":
        setup("--no-service", "--backup-dir", tmp_path / name)
        assert config.load().backup_folder == tmp_path / name
    setup("--undo")
    assert home.config.read_text() == own


def has_secret(folder):
    return any(SECRET.encode() in data for data in unpacked(folder).values())


@pytest.fixture
def former(home, tmp_path):
    """Return a backup folder that holds a secret, and is no longer in use."""
    (home.folder / ".claude/projects" / MAIN).write_bytes(jsonl(user("u", SECRET)))
    setup("--no-service", "--backup-dir", tmp_path / "former")
    setup("--undo")
    assert has_secret(tmp_path / "former")
    return tmp_path / "former"


def test_a_former_folder_is_named_and_redacted_until_it_is_deleted(former):
    assert f"Former    {former} (" in cli("status").stdout
    cli("redact", "--yes", input=SECRET)
    assert not has_secret(former)
    shutil.rmtree(former)
    cli("sync")
    assert "Former" not in cli("status").stdout


def test_a_former_folder_is_redacted_once_its_disk_is_back(former, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "ismount", lambda _: False)
        away = former.rename(former.with_name("away"))
        assert "until its disk is back" in cli("redact", "--yes", input=SECRET).stderr
    away.rename(former)
    cli("sync")
    assert not has_secret(former)


@pytest.mark.posix("symbolic links")
def test_another_path_to_the_backup_folder_is_no_former_one(home, tmp_path):
    setup("--backup-dir", tmp_path / "drive")
    (tmp_path / "link").symlink_to(tmp_path / "drive")
    assert "delete" not in setup("--backup-dir", tmp_path / "link")
    assert "Former" not in cli("status").stdout


def test_nothing_is_erased_in_a_former_folder_that_others_still_use(former):
    (ours,) = former.iterdir()
    (former / "desk@0123abcd").mkdir()
    before = contents(former)
    assert f"delete {ours.name} in it" in cli("redact", "--yes", input=SECRET, status=1).stderr
    assert contents(former) == before
    shutil.rmtree(ours)
    cli("sync")


def test_undo_names_another_config_folder_that_still_has_tailer(home, monkeypatch):
    (home.folder / ".claude").rename(home.folder / "work")
    with monkeypatch.context() as patch:
        patch.setenv("CLAUDE_CONFIG_DIR", str(home.folder / "work"))
        setup()
    assert f"{home.folder / 'work'} has tailer too" in setup("--undo", status=1)


def test_with_a_broken_config_nothing_is_added_but_the_other_parts_can_be_removed(home):
    setup()
    home.config.write_text(broken := home.config.read_text() + "oops = [")
    assert "bad TOML" in setup(status=1) and "bad TOML" in setup("--undo", status=1)
    assert (home.config.read_text(), home.status_line(), systemd.paths("run")[0].exists()) == (broken, None, False)


def test_the_first_result_says_if_it_is_incomplete(home, monkeypatch):
    monkeypatch.setattr(command, "unfinished", lambda _: Unfinished(backfill=None, imports=["/old.db"]))
    assert "The import of /old.db is not finished" in setup()


def test_leaving_a_shared_folder_that_has_every_erasure_is_no_failure(home, tmp_path):
    setup("--no-service", "--backup-dir", tmp_path / "shared")
    cli("redact", "--yes", input=SECRET)
    (tmp_path / "shared/desk@0123abcd").mkdir()
    assert "former" not in setup("--no-service", "--backup-dir", tmp_path / "mine")
