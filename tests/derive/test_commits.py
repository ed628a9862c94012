"""Quiet commits, which show only in a log."""

import os
import subprocess

import pytest

from tests.support.records import tool

COMMITS = "SELECT sha, branch, subject FROM commits ORDER BY timestamp, subject"
COMMIT = "git commit -q --allow-empty"


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        f'{COMMIT} -m "Sow \\"early\\" peas" -m "And more." && git log --oneline',
        f"{COMMIT} -m 'Ada'\\''s peas' && git log --oneline --decorate --graph",
        f"{COMMIT} -am peas; git log -2 --decorate",
        f"{COMMIT} --message='(beds) peas' && git show --stat",
        f"{COMMIT} -m \"$(cat <<'EOF'\nSow peas\n\nOlder\nEOF\n)\" && git log --format='%H %s'",
        f"{COMMIT} -F - <<EOF && git log --oneline\nSow 豆\nEOF",
        f"{COMMIT} -m Older && git log --oneline",
        f"{COMMIT} -m One && {COMMIT} -m Two && git log --oneline && git log -1",
        "git commit --allow-empty -m Loud && git log --format='%H %s'",
        "git commit -q -m 'Older, again'; git log --oneline",
        f"{COMMIT} -m Peas && git log -1 --format='committed %h: %s'",
        f"{COMMIT} -m One && git tag v1 && {COMMIT} -m Two && git log --oneline --decorate",
        f"git log --oneline && echo && {COMMIT} -m Peas && git status && git log --oneline",
    ],
)
@pytest.mark.posix("bash and git")
def test_what_a_real_git_committed_is_found_and_nothing_else(world, command):
    def shell(script):
        people = {f"GIT_{who}_{what}": "ada" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
        done = subprocess.run(["bash", "-c", script], cwd=repository, env=os.environ | people, capture_output=True)
        return done.stdout.decode()

    (repository := world.folder / "repository").mkdir()
    shell(f"git init -q && {COMMIT} -m Older && git branch before")
    world.load(*tool("c", output=shell(command), arguments={"command": command}))
    made = shell("git log --abbrev=7 --format='%h %s' before..").splitlines()
    assert sorted(f"{sha[:7]} {subject}" for sha, _, subject in world.rows(COMMITS)) == sorted(made)
    assert made or "again" in command


def test_a_log_that_no_commit_came_before_has_none(world):
    world.load(*tool("c", output="abc1234 Peas", arguments={"command": "git log --oneline -m Peas"}))
    assert world.rows(COMMITS) == []


def test_a_commit_that_failed_does_not_repeat_the_one_with_its_subject(world):
    loud = tool("c", output="[trunk abc1234] Peas", arguments={"command": "git commit -m Peas"})
    again = tool("d", output="abc12345 Peas", t=5, arguments={"command": "git commit -qm Peas; git log --oneline"})
    world.load(*loud, *again)
    assert world.rows(COMMITS) == [("abc1234", "trunk", "Peas")]


def test_the_log_gives_a_subject_to_the_commit_that_the_client_names(world):
    details = {"stdout": "", "gitOperation": {"commit": {"sha": "abc1234", "branch": "trunk"}}}
    world.load(*tool("c", output="abc1234 Peas\n0000000 Older", toolUseResult=details))
    assert world.rows(COMMITS) == [("abc1234", "trunk", "Peas")]


def test_an_older_commit_further_down_the_log_is_not_taken_for_a_failed_one(world):
    output = "nothing to commit, working tree clean\n1111111 Fix the gate\n2222222 wip"
    world.load(*tool("c", output=output, arguments={"command": "git commit -qm wip; git log --oneline"}))
    assert world.rows(COMMITS) == []


CLEAN = "On branch main\nnothing to commit, working tree clean\n"


@pytest.mark.parametrize(
    ("then", "printed", "is_made"),
    [
        ("", CLEAN, False),
        ("", 'no changes added to commit (use "git add")\n', False),
        ("", "Author identity unknown\n", False),
        ("git status -sb;", CLEAN + "## main\n", False),
        ("git tag status;", CLEAN, False),
        ("git status;", CLEAN + CLEAN, False),
        ("git status;", CLEAN, True),
    ],
)
def test_a_quiet_commit_that_failed_is_not_credited_with_an_older_one(world, then, printed, is_made):
    arguments = {"command": f"git commit -qam wip; {then} git log --oneline -1"}
    world.load(*tool("c", output=f"{printed}974dcac wip", arguments=arguments))
    assert world.column("SELECT sha FROM commits") == ["974dcac"] * is_made
