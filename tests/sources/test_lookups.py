import os
import threading

import pytest

from tailer import (
    OrphanedProject,
    SessionInfo,
    TitleMatch,
    find_orphaned_project_dirs,
    find_session,
    find_sessions_by_title,
    get_session_cwd,
    read_session,
)
from tests.support.records import AGENT, CWD, FOLDER, FORK, MAIN, SESSION, assistant, encode, jsonl, titled, user


def test_read_session_warns_of_what_it_skips(world, caplog):
    path = world.write(MAIN, jsonl(user("u"), b"oops", b"", assistant("a")) + b'{"type":')
    assert [entry.uuid for entry in read_session(path)] == ["u", "a"]
    assert [message.rpartition(": ")[2] for message in caplog.messages] == ["not JSON", "unfinished last line"]


def test_cwd_is_sought_in_the_first_lines_only(world):
    path = world.write(MAIN, jsonl(b"oops", {"cwd": 7}, user("u"), user("v", cwd="/later")))
    assert get_session_cwd(path) == CWD
    assert get_session_cwd(path, max_lines=2) is None
    assert get_session_cwd(world.root / "absent.jsonl") is None


def test_find_session(world):
    path = world.write(MAIN, jsonl(user("u")))
    assert find_session(SESSION, str(world.root)) == SessionInfo(SESSION, path, FOLDER, CWD)
    for session in "*", f"../{FOLDER}/{SESSION}", "a\0b":
        assert find_session(session, world.root) is None
    assert find_session(SESSION, world.root / "absent") is None


def test_titles_match_exactly_and_only_custom_ones_of_top_level_files(world):
    title = 'Beans "é"'
    renamed = world.write(MAIN, jsonl(b'{"custom-title', titled("custom", title), titled("custom", "Peas")))
    unnamed = world.write("-b/stem.jsonl", encode({"type": "custom-title", "customTitle": title}))
    world.write(FORK, jsonl(titled("ai", title), titled("custom", title + "!"), user("u", f"custom-title {title}")))
    for name in AGENT, f"{FOLDER}/agent-old.jsonl":
        world.write(name, jsonl(titled("custom", title)))
    assert find_sessions_by_title(title, [unnamed.parent, world.root / "absent", renamed.parent]) == [
        TitleMatch("stem", unnamed.parent, unnamed.stat().st_mtime),
        TitleMatch(SESSION, renamed.parent, renamed.stat().st_mtime),
    ]


def test_the_newest_transcript_decides_what_is_orphaned(world):
    here, gone = jsonl(user("u", cwd=str(world.folder))), jsonl(user("u", cwd="/no/such/garden"))
    for folder, older, newer in ("-moved-away", here, gone), ("-moved-here", gone, here):
        os.utime(world.write(f"{folder}/older.jsonl", older), (1, 1))
        world.write(f"{folder}/newer.jsonl", newer)
    world.write("-nameless/s.jsonl", b"oops\n")
    assert find_orphaned_project_dirs(world.root) == [
        OrphanedProject("-moved-away", "/no/such/garden", 2, len(here + gone), world.root)
    ]


@pytest.mark.posix("a FIFO")
def test_read_session_waits_for_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    lines = jsonl(*(user(f"u{n}", "dig " * 5000) for n in range(50)))  # More than the pipe holds at once.
    threading.Thread(target=pipe.write_bytes, args=[lines], daemon=True).start()
    assert len(list(read_session(pipe))) == 50
