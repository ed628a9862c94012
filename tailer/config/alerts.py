"""Define an entry of `[[alerts]]`, and check what its keys mean together."""

import os
from typing import Any, NamedTuple

PERIODS = ("session", "day", "week", "month")

# For each value of `when`, its keys besides `command`. Each required one has an example of its value.
_REQUIRED_KEYS = {"waiting": {}, "finished": {}, "cost": {"per": '"day"', "usd": "50"}, "quota": {"percent": "80"}}
_OPTIONAL_KEYS = {"waiting": ("after_seconds",), "finished": ("after_seconds",), "cost": ("project",)}


class Alert(NamedTuple):
    when: str
    after_seconds: float = 0
    per: str = ""
    usd: float = 0
    percent: float = 0
    project: str = ""  # As `--project` takes it. Empty for all projects.
    command: tuple[str, ...] = ()  # Empty for a desktop notification.
    number: int = 0  # Its position in the config file, from 1.


def alert_from(table: dict[str, Any], number: int) -> Alert:
    """Return the alert in a table whose values have the right types. Raise ValueError if it makes no sense."""
    when = _one_of(table, "when", tuple(_REQUIRED_KEYS))
    keys = ("when", *_REQUIRED_KEYS[when], *_OPTIONAL_KEYS.get(when, ()), "command")
    if unwanted := [key for key in table if key not in keys]:
        raise ValueError(f'when = "{when}" takes no {unwanted[0]}; its keys are {", ".join(keys)}')
    if missing := [f"{key} = {example}" for key, example in _REQUIRED_KEYS[when].items() if key not in table]:
        raise ValueError(f'when = "{when}" needs more, such as {" and ".join(missing)}')
    if "per" in table:
        _one_of(table, "per", PERIODS)
    if table.get("usd") == 0:
        raise ValueError("usd must be above 0")
    if not 0 < table.get("percent", 100) <= 100:
        raise ValueError("percent must be above 0, and at most 100")
    fields: dict[str, Any] = table | {"command": _command(table["command"]) if "command" in table else ()}
    if "project" in table:
        fields["project"] = _project(table["project"])
    return Alert(**fields, number=number)


def _one_of(table: dict[str, Any], key: str, choices: tuple[str, ...]) -> str:
    if table[key] not in choices:
        raise ValueError(f"{key} must be one of {', '.join(choices)}, not {table[key]!r}")
    return str(table[key])


def _project(name: str) -> str:
    if not name.strip() or "\0" in name or name.replace("\\", "/").split("/")[0] in (".", ".."):
        raise ValueError(f"project is {name!r}, which names no folder: write its whole path, or only its name")
    return os.path.expanduser(name)


def _command(words: str | list[Any]) -> tuple[str, ...]:
    is_list_of_words = type(words) is list and all(type(word) is str and "\0" not in word for word in words)
    if not is_list_of_words or not words or not words[0]:
        raise ValueError('command must be a list of strings, such as ["my-notifier", "--loud"]')
    return os.path.expanduser(words[0]), *words[1:]
