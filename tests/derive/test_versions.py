"""Which version of a file comes back, and which lines of diverged copies are shown."""

import itertools
import os
import random

import pytest

from tests.derive.test_rewinds import SAID, random_line, turn
from tests.support.beside import CHECKPOINT, PLAN, SLUG, TASK
from tests.support.machines import lose_both_copies
from tests.support.records import MAIN, SESSION, assistant, jsonl, user
from tests.support.world import World, catch_up, contents, refreshed_from_nothing

START = turn("a", None)
U = user("u", slug=SLUG)


def machine(folder, *states, name=MAIN):
    """Return a world that has read each state of the file in turn. A state is its time and its bytes."""
    world = World(folder)
    if name != MAIN:
        world.load(U)
    for time, data in states:
        os.utime(world.write(name, data), (0, time))
        world.sync()
    return world


def in_each_order(folder, machines):
    for number, order in enumerate(itertools.permutations(machines)):
        world = World(folder / f"joined-{number}")
        for other in order:
            world.cli("import", other.db)
        yield world


def restored(world, name=MAIN):
    target = world.folder / "back"
    said = world.cli("restore", SESSION, "--claude-dir", target).stderr
    return contents(target).get(os.path.normpath(f"projects/{name}").replace(os.sep, "/")), said


@pytest.mark.parametrize(
    ("copies", "shown"),
    [
        pytest.param([[*turn("b", "A"), *turn("c", "B")], turn("x", "A")], "abcx", id="a stray prompt"),
        pytest.param([turn("b", "A"), [*turn("b", "A"), *turn("x", "A")]], "ax", id="a mirror that lags"),
        pytest.param(
            [[*turn("b", "A"), *turn("c", "B")], [*turn("b", "A"), *turn("x", "A")]], "abcx", id="one copy went on"
        ),
        pytest.param(
            [turn("b", "A"), turn("x", "A"), [*turn("b", "A"), *turn("x", "A")]], "ax", id="a third holds both"
        ),
    ],
)
def test_a_sibling_rewinds_a_branch_only_in_a_file_that_holds_both(tmp_path, copies, shown):
    machines = [machine(tmp_path / str(n), (1, jsonl(*START, *lines))) for n, lines in enumerate(copies)]
    for world in in_each_order(tmp_path, machines):
        assert sorted(world.column(SAID)) == sorted(shown + shown.upper())
        assert world.column("SELECT position FROM conversation ORDER BY 1") == list(range(1, 2 * len(shown) + 1))


def test_a_file_that_a_stale_copy_overwrites_keeps_its_conversation(world):
    world.load(*START, *turn("b", "A"))
    world.load(*START, *turn("x", "A"))
    assert "".join(world.column(SAID)) == "aAbBxX"
    world.load(*START, *turn("x", "A"), *turn("y", "A"))
    world.load(*START, *turn("x", "A"), *turn("z", "A"))
    assert "".join(world.column(SAID)) == "aAbByYzZ"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(25))
def test_appends_to_several_copies_give_the_positions_that_the_whole_thread_does(world, seed):
    chance, order = random.Random(seed), "SELECT * FROM positions ORDER BY generation_id, byte_offset"
    lines = [random_line(chance, number) for number in range(40)]
    unwritten = {f"-{copy}/{SESSION}.jsonl": [line for line in lines if chance.random() < 0.8] for copy in "abc"}
    paths = {name: world.write(name, b"") for name in unwritten}
    with world.ingesting() as reading:
        while names := [name for name in unwritten if unwritten[name]]:
            name = chance.choice(names)
            world.append(name, jsonl(*unwritten[name][:3]))
            del unwritten[name][:3]
            reading.discovery.notice([str(paths[name])])
            catch_up(reading)
            assert world.rows(order) == refreshed_from_nothing(world, order)


WHOLE = jsonl(U, assistant("a"), user("v", t=5))
DETOUR = jsonl(U, user("x", "a long detour " * 99, t=2))


@pytest.mark.parametrize(
    ("states", "best", "has_rest"),
    [
        pytest.param([WHOLE, b""], WHOLE, False, id="emptied"),
        pytest.param([WHOLE, WHOLE[:-20]], WHOLE, False, id="cut short"),
        pytest.param([WHOLE, jsonl(U, user("v", t=5))], WHOLE, False, id="a line was lost"),
        pytest.param([WHOLE, WHOLE.replace(b"garden", b"yard")], WHOLE.replace(b"garden", b"yard"), False, id="edited"),
        pytest.param([WHOLE, DETOUR], WHOLE, True, id="diverged"),
    ],
)
def test_the_transcript_with_every_record_comes_back_or_else_the_latest(tmp_path, states, best, has_rest):
    dated = list(enumerate(states, 1))
    machines = [machine(tmp_path / str(time), (time, data)) for time, data in dated]
    for world in machine(tmp_path / "rewritten", *dated), *in_each_order(tmp_path, machines):
        data, said = restored(world)
        assert (data, f"Left out another version of {MAIN}" in said) == (best, has_rest)
        assert world.cli("show", SESSION, "--raw").stdout_bytes == best
        assert ("Left out" in world.cli("restore", "--all", "--to", world.folder / "all").stderr) == has_rest


@pytest.mark.parametrize("name", [TASK, PLAN])
def test_a_task_or_plan_is_the_latest_by_its_own_time(tmp_path, name):
    desk = machine(tmp_path / "desk", (10, b"open"), (20, b"done, at length"), name=name)
    laptop = machine(tmp_path / "laptop", (30, b"open"), name=name)
    for world in in_each_order(tmp_path, [desk, laptop]):
        assert restored(world, name)[0] == b"open"


def test_an_old_backup_of_one_machine_does_not_replace_a_newer_plan(tmp_path, world):
    laptop = machine(tmp_path / "laptop", (10, b"old"), name=PLAN)
    laptop.cli("backup", old := tmp_path / "old.db")
    lose_both_copies(laptop)
    os.utime(laptop.write(PLAN, b"new"), (0, 20))
    laptop.sync()
    for database in laptop.db, old:
        world.cli("import", database)
    assert restored(world, PLAN)[0] == b"new"


def test_a_checkpoint_that_shrank_and_grew_again_comes_back_whole(tmp_path, world):
    laptop = machine(tmp_path / "laptop", (1, b"other"), (2, b"sow\nweed\n"), (3, b"sow\n"), name=CHECKPOINT)
    world.cli("import", laptop.db)
    laptop.write(CHECKPOINT, b"sow\nweed\n")
    laptop.sync()
    world.cli("import", laptop.db)
    assert restored(world, CHECKPOINT)[0] == b"sow\nweed\n"


@pytest.mark.parametrize("was_away", [False, True])
def test_an_edit_in_the_middle_is_read_and_a_touch_starts_no_generation(world, was_away):
    padding = [user(f"pad{n}", "x" * 5000) for n in range(2)]
    world.load(padding[0], user("m", "12 May"), padding[1])
    os.utime(world.root / MAIN, (0, 5))
    world.sync()
    assert world.value("SELECT count(*) FROM generations") == 1
    if was_away:
        (world.root / MAIN).unlink()
        world.sync()
    path = world.write(MAIN, jsonl(padding[0], user("m", "19 May"), padding[1]))
    assert world.json("status")["bytes_behind"] == path.stat().st_size
    world.sync()
    assert restored(world)[0] == path.read_bytes()


@pytest.mark.parametrize("name", [TASK, PLAN])
def test_a_file_that_was_empty_for_a_moment_comes_back_as_it_was_last(tmp_path, name):
    world = machine(tmp_path / "desk", (10, b"one"), (10, b""), (10, b"two!"), name=name)
    assert restored(world, name)[0] == b"two!"
