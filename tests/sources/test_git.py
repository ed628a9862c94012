"""What is read from `.git`."""

import os
import shutil
import subprocess
import threading

import pytest

from tailer.sources.folders import FolderFinder, real_path
from tailer.sources.git import GitReader, repository_of
from tailer.sources.projects import transcript_folder_of
from tailer.system import patience
from tests.support.repositories import SHOP, projects, repository, session_in, worktree


def read(folder):
    return GitReader().checkout_of(str(folder))


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("git@Git.Example.com:ada/shop.git", "git.example.com/ada/shop"),
        ("https://git.example.com/ada/shop/", "git.example.com/ada/shop"),
        ("ssh://git@git.example.com:2222/ada/shop.git", "git.example.com/ada/shop"),
        ("https://ada:secret@git.example.com/ada/shop.git", "git.example.com/ada/shop"),
        ("https://ada:se/cr@et@git.example.com/ada/shop", "git.example.com/ada/shop"),
        ("https://ada:se#cret@git.example.com/ada/shop", "git.example.com/ada/shop"),
        ("https://git.example.com/a/b/shop.git?token=secret", "git.example.com/a/b/shop"),
        ("https://git.example.com/shop?token=a@secret/b", None),
        ("https://ada:secret/shop", None),
        ("ext::ssh -i secret host shop", None),
        ("https://git.example.com/ada/shop.git;token=secret", "git.example.com/ada/shop"),
        ("https://git.example.com/gitweb?p=shop.git", None),
        ("ssh://git@ssh.github.com:443/ada/shop", "github.com/ada/shop"),
        ("git@ssh.dev.azure.com:v3/acme/web/shop", "dev.azure.com/acme/web/shop"),
        ("https://acme@dev.azure.com/acme/web/_git/shop", "dev.azure.com/acme/web/shop"),
        ("", None),
    ],
)
def test_a_remote_has_one_spelling_and_no_password(address, expected):
    assert repository_of(address) == expected


@pytest.mark.parametrize(
    "config",
    [
        f'\ufeff[remote "origin"]\r\n\turl = {SHOP}\r\n',
        f'[remote "fork"]\nurl = git@elsewhere:a/b\n[Remote "origin"]\n# url = no:no\npushurl = x:y\nURL="{SHOP}"\n',
        f'[submodule "s"]\nurl = git@elsewhere:a/b\n[remote "only"] url = {SHOP} ; a comment\n',
    ],
)
def test_a_config_is_read_as_git_reads_it(world, config):
    (repository(shop := world.folder / "shop") / ".git/config").write_bytes(config.encode())
    assert read(shop).repository == "git.example.com/ada/shop"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_what_git_itself_makes(world):
    def git(command):
        settings = "-c user.name=Ada -c user.email=ada@example.org -c protocol.file.allow=always"
        subprocess.run(f"git {settings} {command}".split(), cwd=world.folder, check=True, capture_output=True)

    for name in "shop", "library":
        git(f"init {name}")
        git(f"-C {name} commit --allow-empty -m Begin")
    git("-C shop worktree add ../tax")
    git("-C shop submodule add ../library vendor")
    git("-C shop/vendor worktree add ../../patch")
    git("clone shop copy")
    git("clone --bare shop bare/.bare")
    git("-C bare/.bare worktree add ../feature")
    found = {name: read(world.folder / name) for name in ("shop/gone", "tax", "copy", "bare/feature", "shop/vendor")}
    mains = {name: os.path.relpath(checkout.main, world.folder) for name, checkout in found.items()}
    vendor = os.path.join("shop", "vendor")
    assert mains == {"shop/gone": "shop", "tax": "shop", "copy": "copy", "bare/feature": "bare", "shop/vendor": vendor}
    assert read(world.folder / "patch").main == found["shop/vendor"].main
    assert found.pop("shop/vendor").identity == read(world.folder / "library").identity
    assert {checkout.identity for checkout in found.values()} == {read(world.folder / "shop").git_id}


def test_a_repository_at_home_or_an_empty_one_does_not_count(scratch_home):
    repository(scratch_home, SHOP)
    (scratch_home / "notes/.git").mkdir(parents=True)
    assert read(scratch_home / "notes") is None


@pytest.mark.posix("FIFOs")
def test_odd_files_in_place_of_git_cost_only_the_grouping(world):
    for name in "fifo", "junk", "loop":
        (world.folder / name).mkdir()
        session_in(world, world.folder / name, name)
    os.mkfifo(world.folder / "fifo/.git")
    (world.folder / "junk/.git").write_bytes(b"gitdir: \xff\0")
    (world.folder / "loop/.git").symlink_to(".git")
    world.sync()
    assert projects(world) == {name: str(world.folder / name) for name in ("fifo", "junk", "loop")}


@pytest.fixture
def hanging_mount(world, monkeypatch):
    """Every call below this folder hangs until the test ends. The list has the calls that did."""
    mount, released, calls = world.folder / "mount", threading.Event(), []
    mount.mkdir()

    def hanging(function):
        def call(path, *arguments, **options):
            if str(path).startswith(f"{mount}{os.sep}"):
                assert threading.current_thread() is not threading.main_thread()
                calls.append(path)
                released.wait()
            return function(path, *arguments, **options)

        return call

    for name in "stat", "lstat":
        monkeypatch.setattr(os, name, hanging(getattr(os, name)))
    monkeypatch.setattr(patience, "PATIENCE", 0.25)
    monkeypatch.setattr(patience, "_left_behind", [])
    yield mount, calls
    released.set()


def test_a_mount_that_hangs_is_given_up_and_stops_no_reading(world, hanging_mount):
    mount, calls = hanging_mount
    for number in range(20):
        session_in(world, mount / f"job{number}", f"s{number}")
    session_in(world, worktree(shop := repository(world.folder / "shop"), world.folder / "tax"), "fine")
    world.sync(exclude=(str(mount / "private"),))
    assert (len(projects(world)), projects(world)["fine"]) == (21, str(shop))
    assert 0 < len(calls) <= patience.MOST_STUCK_SIBLINGS
    assert real_path(str(mount / "other")) == str(mount / "other")
    assert len(world.json("sessions", "--project", "shop")) == 1


def test_what_points_to_a_mount_that_hangs_does_not_take_its_neighbours_with_it(world, hanging_mount):
    mount, _ = hanging_mount
    for number in range(4):
        session_in(world, repository(world.folder / f"code/{number}", mount / f"{number}.git"), f"s{number}")
    world.sync()
    session_in(world, worktree(shop := repository(world.folder / "code/shop"), world.folder / "code/tax"), "secret")
    world.sync(exclude=(str(shop),))
    assert set(projects(world)) == {"s0", "s1", "s2", "s3"}
    assert world.value("SELECT count(DISTINCT git_id) FROM checkouts") == 4


@pytest.mark.linux("a name that is not UTF-8")
def test_an_odd_cwd_stops_no_reading(world):
    (odd := world.folder / os.fsdecode(b"caf\xe9")).mkdir()
    (link := world.folder / "link").symlink_to(repository(odd))
    session_in(world, link, "linked")
    session_in(world, "/x" + "/.claude/worktrees/a" * 600, "deep")
    world.write(f"{transcript_folder_of(str(odd))}/bare.jsonl", b'{"type":"mode"}\n')
    world.sync(exclude=("/w/private",))
    assert set(projects(world)) == {"linked", "deep", "bare"}


def test_a_folder_is_found_by_the_name_of_its_transcripts_folder(world):
    wanted = [world.folder / "a-b/c", world.folder / "a/b.c"]
    for folder in *wanted, world.folder / "a/b/d":
        folder.mkdir(parents=True)
    assert sorted(FolderFinder().find(transcript_folder_of(str(wanted[0])))) == sorted(map(str, wanted))
