from itertools import permutations

from tailer.derive.rows import Candidate, Thread
from tailer.derive.rules import attributes

FILE_OF_GENERATION = {1: "original", 2: "mirror", 3: "original"}


def candidate(name, value, offset=0, generation=1, is_fallback=False):
    return Candidate(generation, offset, Thread("s", None), name, value, is_fallback)


def decided(*candidates):
    """The values, which must be the same in any order."""
    first, *others = (
        {name: winner.value for name, winner in attributes.decide(order, FILE_OF_GENERATION, []).items()}
        for order in permutations(candidates)
    )
    assert all(other == first for other in others)
    return first


def test_the_last_title_wins_also_in_a_later_generation():
    titles = candidate("ai_title", "old", 5), candidate("ai_title", "newer", 9), candidate("ai_title", "new", 0, 3)
    assert decided(*titles) == {"ai_title": "new"}


def test_the_title_comes_from_the_file_that_got_furthest():
    original = candidate("custom_title", "new", 9), candidate("ended_at", "10:00")
    mirror = candidate("custom_title", "old", 20, generation=2), candidate("ended_at", "09:00", generation=2)
    assert decided(*original, *mirror) == {"custom_title": "new", "ended_at": "10:00"}


def test_the_first_prompt_wins_and_a_fallback_comes_last():
    assert decided(candidate("first_prompt", "b", 9), candidate("first_prompt", "a", 5)) == {"first_prompt": "a"}
    commands = candidate("first_command", "/clear", 0, is_fallback=True), candidate("first_command", "/review", 9)
    assert decided(*commands) == {"first_command": "/review"}


def test_a_moved_session_has_its_first_and_its_last_folder():
    moved = candidate("cwd", "/shed"), candidate("relocated_cwd", "/garden/.claude/worktrees/beans", 9)
    assert decided(*moved) == {"first_cwd": "/shed", "cwd": "/garden/.claude/worktrees/beans"}


def test_each_generation_keeps_only_its_best_candidate():
    early, late, other = candidate("ai_title", "a"), candidate("ai_title", "b", 9), candidate("ai_title", "c", 0, 2)
    assert attributes.best_of_each_generation([early, late, other]) == [late, other]
