"""The daemon follows its config file."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from tailer.config import Arguments, follower
from tailer.config.follower import ConfigFollower
from tailer.ingest import daemon
from tests.support.records import FORK, MAIN, OTHER, assistant, jsonl, tokens, user
from tests.support.world import cli, until

PRICE = "[[prices]]\nmodel='claude-opus-4-7'\ninput=1e6\noutput=0\ncache_write_5m=0\ncache_write_1h=0\ncache_read=0\n"
EXCLUDE = 'exclude = ["/srv/secret"]\n'
HIDDEN = jsonl(user("hidden", sessionId=OTHER, cwd="/srv/secret"))


@pytest.fixture
def file(scratch_home):
    """Return the path of the default config file, which does not exist yet."""
    path = Arguments().config_path()
    assert path.is_relative_to(scratch_home)
    path.parent.mkdir(parents=True)
    return path


@pytest.fixture(autouse=True)
def quick_and_logged(monkeypatch, caplog):
    monkeypatch.setattr(daemon, "TICK", 0.05)
    monkeypatch.setattr(follower, "SAVE_SECONDS", 0.05)
    caplog.set_level("INFO", "tailer")


@asynccontextmanager
async def following(world, arguments=None):
    config, stop = ConfigFollower(arguments or Arguments(db=str(world.db), roots=[str(world.root)])), asyncio.Event()
    world.write(MAIN, jsonl(assistant("a", usage=tokens(3))))
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(daemon.follow(config.settings, stop, config))
        await until(lambda: world.uuids() == ["a"])
        yield
        stop.set()


def cost(world):
    return world.value("SELECT cost_usd FROM token_usage")


def logged(caplog):
    return [record.getMessage() for record in caplog.records if record.name == follower.__name__]


async def test_a_new_file_applies_with_one_line_and_outlasts_a_sync(world, file, caplog):
    async with following(world):
        file.write_bytes(("\ufeff" + EXCLUDE + PRICE).replace("\n", "\r\n").encode())
        world.write(FORK, HIDDEN)
        await until(lambda: cost(world) == 3)
        await asyncio.to_thread(world.cli, "sync")
        world.append(MAIN, jsonl(user("u")))
        await until(lambda: world.uuids() == ["a", "u"])
        assert (cost(world), logged(caplog)) == (3, [f"{file} changed: applied exclude, prices"])

        file.write_text("")
        await until(lambda: cost(world) < 3)
        world.append(MAIN, jsonl(user("v")))
        await until(lambda: world.uuids() == ["a", "u", "v"])
        file.write_text("exclude = []")
        await until(lambda: world.uuids() == ["a", "hidden", "u", "v"])


async def test_same_as_reprices_history_and_an_unknown_target_changes_nothing(world, file, caplog):
    entry = "[[prices]]\nmodel='claude-opus-4-7'\nsame_as='{}'\n"
    async with following(world):
        file.write_text(entry.format("glm-5"))
        await until(lambda: cost(world) == 3e-6)
        file.write_text(entry.format("glm-55"))
        await until(lambda: "names 'glm-55'" in logged(caplog)[-1])
        world.append(MAIN, jsonl(user("u")))
        await until(lambda: world.uuids() == ["a", "u"])
        assert cost(world) == 3e-6


def test_a_file_is_not_read_while_it_is_being_saved(file, monkeypatch):
    now = 0
    monkeypatch.setattr(follower, "monotonic", lambda: now)
    file.write_text(EXCLUDE)
    config = ConfigFollower(Arguments())
    for save in file.unlink, file.touch, lambda: file.write_text(EXCLUDE + PRICE):
        save()
        now += 0.04
        assert (config.has_changed(), config.reload()) == (True, False)
    now += 0.06
    assert (config.has_changed(), config.reload(), config.has_changed()) == (True, True, False)
    assert (config.settings.exclude, len(config.settings.prices)) == (("/srv/secret",), 1)


@pytest.mark.parametrize("broken", [b"exclude = [", b"exclud = []", EXCLUDE.encode("utf-16")])
async def test_a_broken_file_keeps_the_last_good_settings_and_status_says_so(world, file, caplog, broken):
    file.write_text(EXCLUDE + PRICE)
    async with following(world):
        file.write_bytes(broken)
        world.write(FORK, HIDDEN)
        world.append(MAIN, jsonl(user("u")))
        await until(lambda: "u" in world.uuids())
        assert (world.uuids(), cost(world)) == (["a", "u"], 3)
        (line,) = logged(caplog)
        assert line.startswith(f"{file}: ") and line.endswith("; a running daemon keeps its last good settings")
        assert f"Config    {line}\n" in world.cli("status").stdout
        assert world.json("status", "--config", world.write("other.toml", b""))["config_problem"] == line

        file.write_text(EXCLUDE + PRICE)
        await until(lambda: world.json("status")["config_problem"] is None)
        assert logged(caplog)[1:] == [f"{file} changed: its settings are those in use"]


async def test_a_file_that_goes_away_leaves_its_settings_in_force(world, file):
    file.write_text(EXCLUDE)
    async with following(world):
        file.unlink()
        world.write(FORK, HIDDEN)
        world.append(MAIN, jsonl(user("u")))
        await until(lambda: "u" in world.uuids())
        assert (world.uuids(), "No such file" in world.json("status")["config_problem"]) == (["a", "u"], True)


def test_with_no_daemon_status_fails_on_a_broken_file(world, file):
    world.sync()
    file.write_text("exclude = [")
    assert "bad TOML" in world.cli("status", status=1).stderr


@pytest.fixture
def mirror(world):
    (project := world.folder / "mirror/-elsewhere").mkdir(parents=True)
    (project / "m.jsonl").write_bytes(jsonl(user("mirrored", sessionId="m")))
    return project.parent


async def test_a_new_root_is_followed(world, file, mirror):
    file.write_text(f'roots = ["{world.root.as_posix()}"]')
    async with following(world, Arguments(db=str(world.db))):
        file.write_text(f'roots = ["{world.root.as_posix()}", "{mirror.as_posix()}"]')
        await until(lambda: world.uuids() == ["a", "mirrored"])


async def test_a_new_database_waits_for_a_restart_and_so_does_what_is_meant_for_it(world, file, mirror, caplog):
    file.write_text(f'db = "{world.db.as_posix()}"\nroots = ["{world.root.as_posix()}"]\n{EXCLUDE}')
    world.write(FORK, HIDDEN)
    async with following(world, Arguments()):
        file.write_text(f"db = '{world.folder}/new.db'\nroots = ['{world.root}', '{mirror}']\n{PRICE}")
        world.append(MAIN, jsonl(user("u")))
        await until(lambda: "u" in world.uuids())
        assert (world.uuids(), cost(world), list(world.folder.glob("new.db*"))) == (["a", "u"], 3, [])
        (line,) = logged(caplog)
        assert line.startswith(f"{file} changed: applied prices; db needs a restart")
        assert "db needs a restart" in cli("status", "--db", world.db).stdout
    assert world.json("status")["config_problem"] is None


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('db = "elsewhere.db"', "db needs a restart; for the service, run `tailer service install`"),
        ('roots = ["elsewhere"]', "roots needs a restart without --root and TAILER_ROOT"),
        (
            '[team]\ndsn = "password=hunter2"',
            "applied team; `tailer service install` adds or removes the timer that pushes",
        ),
    ],
)
async def test_a_change_that_the_daemon_cannot_make_names_the_remedy(world, file, caplog, text, said):
    async with following(world):
        file.write_text(text)
        await until(lambda: logged(caplog))
    assert logged(caplog) == [f"{file} changed: {said}"]
