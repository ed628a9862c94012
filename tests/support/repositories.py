"""Repositories as git lays them out, and sessions that work in them. tests/sources/test_git.py checks real ones."""

from tailer.sources.projects import transcript_folder_of
from tests.support.records import assistant, jsonl, user

SHOP = "git@git.example.com:ada/shop.git"
HOUR = 3600


def repository(folder, remote=None):
    (git := folder / ".git").mkdir(parents=True)
    (git / "description").write_text("Unnamed repository\n")
    set_remote(folder, remote)
    return folder


def set_remote(folder, remote):
    (folder / ".git/config").write_text("[core]\n" + (f'[remote "origin"]\n\turl = {remote}\n' if remote else ""))


def worktree(main, folder):
    (own := main / ".git/worktrees" / folder.name).mkdir(parents=True)
    (own / "commondir").write_text("../..\n")
    folder.mkdir(parents=True)
    (folder / ".git").write_text(f"gitdir: {own}\n")
    return folder


def transcript_name(cwd, session):
    return f"{transcript_folder_of(str(cwd))}/{session}.jsonl"


def session_in(world, cwd, session, *more, t=0):
    """Write a transcript where Claude Code would."""
    records = [user(f"{session}-u", f"work on {session}", t=t), assistant(f"{session}-a", t=t + 1), *more]
    fields = {"sessionId": session, "cwd": str(cwd)}
    return world.write(transcript_name(cwd, session), jsonl(*(record | fields for record in records)))


def projects(world):
    return dict(world.rows("SELECT session_id, project FROM sessions"))
