"""Files behave alike on each system. What only macOS needs is checked by pretending to be it."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import PureWindowsPath

import pytest

from tailer import system
from tailer.sources import reader
from tailer.sources.layout import stays_inside
from tailer.sources.masking import Mask
from tailer.store import connection
from tailer.store.connection import open_read_write
from tailer.system import native
from tests.support.beside import wrote
from tests.support.records import MAIN, SESSION, jsonl, user
from tests.support.world import TAILER

windows_only = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")


def test_a_transcript_can_be_renamed_and_deleted_while_it_is_read(world):
    path = world.write(MAIN, b"one\r\n\x1atwo\n")
    with reader.opened(str(path), Mask(())) as file:
        path.rename(path.with_name("moved")).unlink()
        assert file.read_at(100, 1) == b"ne\r\n\x1atwo\n"


def test_shared_locks_keep_out_only_an_exclusive_one_and_hide_no_bytes(tmp_path):
    (path := tmp_path / "lock").write_bytes(b"holder")
    with path.open("rb") as third:
        with path.open("rb") as first, path.open("rb") as second:
            assert native.try_lock(first.fileno(), shared=True) and native.try_lock(second.fileno(), shared=True)
            assert not native.try_lock(third.fileno(), shared=False)
        assert native.try_lock(third.fileno(), shared=False)
        assert path.read_bytes() == b"holder"


def test_a_rename_to_a_new_name_never_overwrites(tmp_path):
    (tmp_path / "new").write_text("new")
    (tmp_path / "old").write_text("old")
    with pytest.raises(FileExistsError):
        native.rename_to_new_name(str(tmp_path / "new"), str(tmp_path / "old"))
    assert (tmp_path / "old").read_text() == "old"


@windows_only
@pytest.mark.parametrize("part", ["..\\..\\x", "C:x", "x:stream", "nul", "COM1.txt", "x.", ".. "])
def test_restore_takes_no_name_that_windows_reads_as_something_else(part):
    assert stays_inside("-p/console.jsonl") and not stays_inside(f"-p/{part}")


@pytest.mark.parametrize("pattern", ["/srv/clients/*", "-srv-clients-*"])
@pytest.mark.parametrize(("macos", "windows", "read"), [(False, False, ["u"]), (True, False, []), (False, True, [])])
def test_exclude_ignores_case_where_the_disk_does(world, monkeypatch, pattern, macos, windows, read):
    monkeypatch.setattr(system, "is_macos", lambda: macos)
    monkeypatch.setattr(system, "is_windows", lambda: windows)
    world.write("-srv-Clients-x/a.jsonl", jsonl(user("u", cwd="/srv/Clients/x")))
    world.write("-srv-Clients-y/b.jsonl", jsonl(user("u", cwd=None)))
    world.sync(exclude=(pattern,))
    assert world.uuids() == read


def test_a_project_or_file_that_is_gone_is_found_in_any_case(world, monkeypatch):
    monkeypatch.setattr(system, "is_macos", lambda: True)
    world.load(*wrote("w", 0, "plums", path="C:\\Clients\\Till.py", cwd="C:\\Clients"))
    assert world.cli("edits", "c:/clients/till.py", "--print", 1).stdout == "plums"
    assert len(world.json("edits", "clients\\TILL.PY")) == 1
    assert len(world.json("sessions", "--file", "till.py", "--project", "clients")) == 1
    world.cli("forget", "--project", "c:/clients/", "--yes")
    assert world.uuids() == []


@pytest.mark.parametrize("path", [r"C:\Users\*", r"C:\clients\*", r"C:\temp\new"])
def test_a_windows_path_in_double_quotes_gets_a_hint(world, path):
    (config := world.folder / "config.toml").write_text(f'exclude = ["{path}"]')
    assert "in single quotes" in world.cli("sync", "--config", config, status=1).stderr


def test_on_macos_a_sync_leaves_the_files_that_apples_sqlite_needs(world, monkeypatch):
    monkeypatch.setattr(system, "is_macos", lambda: True)
    world.load(user("u"))
    assert (world.wal.stat().st_size, world.wal.with_suffix(".db-shm").exists()) == (0, True)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_windows_share_has_a_uri_that_sqlite_takes():
    assert connection._uri(PureWindowsPath(r"\\nas\share\a b.db")) == "file:////nas/share/a%20b.db"


def test_the_writer_asks_for_a_full_fsync(world):
    with closing(open_read_write(world.db)) as db:
        assert db.execute("SELECT * FROM pragma_checkpoint_fullfsync, pragma_fullfsync").fetchall() == [(1, 1)]


@pytest.mark.slow
def test_a_pipe_gets_utf_8_and_the_same_line_ends_and_arguments_stay_as_typed(world):
    lines = jsonl(user("u", "größe 字")).replace(b"\n", b"\r\n")
    world.write(MAIN, lines)
    world.sync()

    def output(*arguments):
        environment = os.environ | {"LC_ALL": "C.UTF-8"}
        return subprocess.run([*TAILER, *world.arguments(*arguments)], capture_output=True, env=environment).stdout

    query = "SELECT text, '%PATH% $PATH' AS typed FROM nodes"
    assert output("sql", query, "--csv") == "text,typed\ngröße 字,%PATH% $PATH\n".encode()
    assert output("show", SESSION, "--raw") == lines


def test_a_path_argument_may_begin_with_a_tilde(world, scratch_home):
    world.load(user("u"))
    world.cli("restore", SESSION, "--to", "~/back")
    assert (scratch_home / "back" / MAIN).exists()


@pytest.mark.posix("Windows tells only at the next write")
def test_a_pipe_has_lost_its_reader_only_when_that_is_closed(tmp_path, monkeypatch):
    monkeypatch.delattr("select.poll")  # On macOS it would report nothing.
    reader, writer = os.pipe()
    os.mkfifo(tmp_path / "q")
    with open(writer, "wb", 0) as pipe, open(tmp_path / "q", "r+b", 0) as fifo, open(tmp_path / "f", "wb") as file:
        for each in pipe, fifo:
            each.write(b"unread")
        assert not any(native.has_lost_its_reader(each.fileno()) for each in (pipe, fifo, file))
        os.close(reader)
        assert native.has_lost_its_reader(writer)
