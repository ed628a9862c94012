"""The parts that `tailer setup` offers, and that `tailer status` reports. Each part has a module with these names:

    NAME, LABEL        for JSON, and for people
    state(target)      says whether the part is in place. It starts no program, since `status` has to be quick
    addition(target)   returns the change that adds it
    removal(target)    returns the change that takes it away, or None

None of them changes anything, so the user can see each change first. What the user has set is never replaced.
They raise `Unavailable` if the part cannot work here, and `TailerError` for a file that they cannot read.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from tailer.config import Arguments, Settings
from tailer.errors import TailerError

SETUP = "tailer setup"


class Target(NamedTuple):
    """The installation that is set up."""

    arguments: Arguments
    settings: Settings
    with_service: bool = True
    backup_folder: Path | None = None  # The one that the user has chosen.
    other_account: Path | None = None  # A config folder of Claude Code, in place of the present one.


class State(NamedTuple):
    is_in_place: bool
    summary: str
    fix: str | None = None  # The command that puts it in place, if one does.
    can_be_added: bool = False


def missing(summary: str, fix: str = SETUP) -> State:
    """Return the state of a part that `addition` can add."""
    return State(False, summary, fix, can_be_added=True)


class Change(NamedTuple):
    question: str
    preview: Sequence[str]
    make: Callable[[], Iterable[str]]  # It gives lines for the user.


class Unavailable(TailerError):
    """This machine lacks something that the part needs. That is no failure of `setup`."""
