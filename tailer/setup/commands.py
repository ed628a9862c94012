"""Write and recognise the commands with which Claude Code starts tailer."""

import os
import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from tailer import config
from tailer.service.jobs import TAILER
from tailer.setup import State, Target, Unavailable, missing


def command_for(target: Target, name: str, former: Sequence[str] = ()) -> list[str]:
    """Return the command of this installation. It keeps the flags of a former one.

    It names the database and the config only if the user did. Otherwise it follows a change of the config.
    """
    words = [sys.executable, *TAILER, name]
    if former:
        return [*words, *former[former.index(name) + 1 :]]
    if target.arguments.db:
        words += ["--db", str(target.settings.db)]
    if target.arguments.config:
        words += ["--config", str(target.arguments.config_path())]
    return words


def is_command(words: Sequence[str], name: str) -> bool:
    """Return whether these words start `tailer NAME`, whether `setup` wrote them or a person did."""
    if name not in words[1:]:
        return False
    program, *flags = words[: words.index(name, 1)]
    return flags in (list(TAILER), ["-m", "tailer"]) if flags else Path(program).stem == "tailer"


def state_of(words: Sequence[str], target: Target) -> State:
    """Say whether one of tailer's commands would work for this database."""
    if other := _other_database(words, target):
        return State(False, f"reads another database, {other}")
    program = os.path.expanduser(words[0])
    if os.path.isabs(program) and not os.path.exists(program):
        return missing(f"names {program}, which is gone")
    return State(True, "in place")


def require_same_database(words: Sequence[str], target: Target) -> None:
    if other := _other_database(words, target):
        raise Unavailable(f"it reads another database, {other}")


def _other_database(words: Sequence[str], target: Target) -> Path | None:
    """Return the database that the command reads, unless it is the target's."""
    flags = dict(pairwise(part for word in words for part in _flag_and_value(word)))
    config_file = flags.get("--config", os.environ.get("TAILER_CONFIG"))
    db = flags.get("--db", os.environ.get("TAILER_DB"))
    if (db, config_file) == (target.arguments.db, target.arguments.config):
        return None
    path = _path_in(db) if db else config.load(config_file and str(_path_in(config_file))).db
    return None if os.path.realpath(path) == os.path.realpath(target.settings.db) else path


def _path_in(word: str) -> Path:
    """Return the path in a command's word. A `$NAME` is a variable, unless a file has exactly that path."""
    return config.absolute_path(word if os.path.exists(word) else os.path.expandvars(word))


def _flag_and_value(word: str) -> list[str]:
    return word.split("=", 1) if word.startswith("--") else [word]
