"""`tailer resume` brings a conversation back to the real Claude Code, wherever its project is now."""

import shutil
import subprocess
from contextlib import closing

import pytest

from tests.client.claude import PATIENCE, Claude
from tests.client.terminal import Person
from tests.support.world import TAILER


@pytest.fixture
def scripts():
    return {"sow": [], "water": []}


def goes_on(world, claude, session, *flags):
    """Resume with a `claude` that asks one question. The picker of `claude.project` then has to list the session."""
    (programs := claude.home / "bin").mkdir(exist_ok=True)
    (programs / "claude").write_text(f'#!/bin/sh\nexec {claude.program} "$@" -p PLAY:water\n')
    (programs / "claude").chmod(0o755)
    environment = claude.environment | {"PATH": f"{programs}:{claude.environment['PATH']}"}
    options = {"env": environment, "cwd": claude.home, "stdin": subprocess.DEVNULL, "timeout": PATIENCE}
    subprocess.run([*TAILER, *world.arguments("resume", session, *flags)], check=True, **options)
    world.sync()
    query = "SELECT text, cwd, parent_uuid FROM nodes WHERE session_id = ? AND kind = 'prompt' ORDER BY timestamp"
    (first, _, _), (second, cwd, parent) = world.rows(query, session)
    assert (first, second, cwd) == ("PLAY:sow", "PLAY:water", str(claude.project))
    assert parent, "it has begun anew"
    with closing(Person(claude, {}, "--resume")) as person:
        person.wait_for("PLAY:")


def sown_in(world, claude):
    """Type a prompt, since the picker leaves out the sessions of `-p`."""
    with closing(Person(claude, {})) as person:
        person.play("sow")
        person.leave()
    world.sync()
    return world.value("SELECT session_id FROM sessions")


def test_after_its_worktree_was_removed(world, claude, project):
    claude.make_repository()
    claude.git("commit", "--allow-empty", "-m", "Begin")
    claude.git("worktree", "add", tax := world.folder / "tax")
    claude.project = tax
    session = sown_in(world, claude)
    claude.project = project
    claude.git("worktree", "remove", "--force", tax)
    goes_on(world, claude, session)


def test_after_its_project_was_moved_to_a_long_path(world, claude, project):
    claude.make_repository()
    session = sown_in(world, claude)
    claude.project = project.rename(world.folder / ("far-" * 50 + "é🌱"))
    claude.ask("Where am I?")
    world.sync()
    goes_on(world, claude, session)


def test_in_a_new_home_with_another_path(world, api, claude, project):
    session = sown_in(world, claude)
    shutil.rmtree(project)
    new = Claude(claude.program, world.folder / "new-home", world.folder / "new-home/code/garden", api)
    world.root = new.root
    goes_on(world, new, session, "--in", new.project)
    assert world.value("SELECT project FROM sessions") == str(new.project)
