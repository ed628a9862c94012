"""Read and check the config file."""

import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from tailer.config import Settings, Team, absolute_path
from tailer.config.alerts import Alert, alert_from
from tailer.derive.pricing.prices import RATES, Price, SameAs, canonical_model, listed
from tailer.errors import TailerError
from tailer.sources.folders import is_home_or_above, real_path
from tailer.sources.layout import Root, printable
from tailer.sources.patterns import Patterns
from tailer.sources.projects import ProjectFolder, encoded, plain, with_capital_drive

_WINDOWS_PATHS = "put a path with backslashes in single quotes"
# In the middle of a path, only a name in capitals counts. `routes/$id` is a common name for a folder.
_VARIABLE = re.compile(r"^\$\w+|\$\{\w+\}|\$[A-Z_]{2,}\b|%[A-Za-z_]{3,}%")
_NUMBER = (int, float)
_KEYS = {
    "db": str,
    "backup_dir": (bool, str),
    "machine": str,
    "roots": list,
    "exclude": list,
    "files_beside_projects": bool,
    "line_limit_mib": int,
    "sweep_seconds": _NUMBER,
    "tool_text_days": int,
    "prices": list,
    "projects": dict,
    "team": dict,
    "alerts": list,
}
_TEAM_KEYS = {"dsn": str, "exclude": list}
_ALERT_KEYS = {
    "when": str,
    "after_seconds": _NUMBER,
    "per": str,
    "usd": _NUMBER,
    "project": str,
    "percent": _NUMBER,
    "command": (str, list),  # A string gets a message of its own.
}
_ROOT_KEYS = {"path": str, "label": str}
_PRICE_KEYS = {
    "model": str,
    "same_as": str,
    "speed": str,
    "since": date,
    "until": date,
    "above_tokens": int,
    **dict.fromkeys((*RATES, "web_search"), _NUMBER),
}
_MAX_LINE_LIMIT_MIB = 256  # A row has to stay under SQLite's limit of a billion bytes.


def read(path: Path, defaults: Settings) -> Settings:
    try:
        return parse(path.read_text(encoding="utf-8-sig"), path, defaults)
    except OSError as error:
        raise TailerError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise TailerError(f"{path}: not UTF-8; save it in that encoding") from None


def parse(text: str, path: Path, defaults: Settings) -> Settings:
    try:
        return _apply(tomllib.loads(text), path, defaults)
    except tomllib.TOMLDecodeError as error:
        is_about_a_backslash = "hex value" in str(error) or "Unescaped" in str(error)
        hint = f"; {_WINDOWS_PATHS}" if is_about_a_backslash else ""
        raise TailerError(f"{path}: bad TOML: {error}{hint}") from None
    except RecursionError:
        raise TailerError(f"{path}: bad TOML: its brackets are nested too deeply") from None
    except ValueError as error:
        raise TailerError(f"{path}: {error}") from None


def keys_that_differ(before: Settings, after: Settings) -> str:
    """Return the keys in the file whose values differ between these settings."""
    names = [name for name in Settings._fields if getattr(before, name) != getattr(after, name)]
    keys = [{"line_limit": "line_limit_mib", "project_folders": "projects"}.get(name, name) for name in names]
    return ", ".join(key for key in keys if key in _KEYS)


def _apply(table: dict[str, Any], file: Path, defaults: Settings) -> Settings:
    for key in "prices", "alerts":
        if type(table.get(key)) is dict:
            raise ValueError(f"write [[{key}]] with two brackets, once for each entry")
    _check(table, _KEYS)
    line_limit = table.get("line_limit_mib", defaults.line_limit >> 20)
    if not 1 <= line_limit <= _MAX_LINE_LIMIT_MIB:
        raise ValueError(f"line_limit_mib must be from 1 to {_MAX_LINE_LIMIT_MIB}")
    if table.get("sweep_seconds") == 0:
        raise ValueError("sweep_seconds must be above 0")
    return Settings(
        db=absolute_path(_without_variables(table["db"], "db"), file.parent) if "db" in table else defaults.db,
        roots=tuple(_root(root, file.parent) for root in table.get("roots", ())) or defaults.roots,
        exclude=_exclusions(table.get("exclude"), "exclude"),
        line_limit=line_limit << 20,
        sweep_seconds=table.get("sweep_seconds", defaults.sweep_seconds),
        prices=_prices(table.get("prices", ())),
        config_file=file,
        project_folders=tuple(_project_folders(table.get("projects", {}))),
        team=_team(table["team"]) if "team" in table else None,
        tool_text_days=table.get("tool_text_days"),
        alerts=tuple(_alert(entry, number) for number, entry in enumerate(table.get("alerts", ()), 1)),
        files_beside_projects=table.get("files_beside_projects", defaults.files_beside_projects),
        backup_dir=_backup_dir(table.get("backup_dir", defaults.backup_dir), file.parent),
        machine=_machine(table["machine"]) if "machine" in table else None,
    )


def _backup_dir(value: str | bool, base: Path) -> str | bool:
    if isinstance(value, bool):
        return value
    if not value.strip() or value.lower() in ("true", "false"):
        raise ValueError("backup_dir must be a folder, or false without quotes to turn the backup folder off")
    return str(absolute_path(_patterns([value], "backup_dir")[0], base))


def _machine(name: str) -> str:
    if not re.fullmatch(r"\w[\w .'-]{0,49}", name):
        raise ValueError("machine must be a name of up to 50 letters, digits, spaces, dots and dashes")
    return name


def _team(table: Any) -> Team:
    _check(table, _TEAM_KEYS, "team.")
    return Team(table.get("dsn"), _exclusions(table.get("exclude"), "team.exclude"))


def _alert(table: Any, number: int) -> Alert:
    try:
        _check(table, _ALERT_KEYS, "alerts.", required=["when"])
        return alert_from(table, number)
    except ValueError as error:
        raise ValueError(f"alert {number}: {error}") from None


def _root(entry: Any, base: Path) -> Root:
    table = {"path": entry} if type(entry) is str else entry
    _check(table, _ROOT_KEYS, "roots.", required=["path"])
    return Root(absolute_path(_without_variables(table["path"], "roots"), base), table.get("label"))


def _patterns(value: Any, key: str) -> tuple[str, ...]:
    if type(value) is not list or not all(type(pattern) is str and "\0" not in pattern for pattern in value):
        raise ValueError(f"{key} must be a list of strings")
    for pattern in value:
        if re.match(r"(~|[A-Za-z]:).*[\b\t\n\f\r]", pattern):  # In double quotes, "C:\temp" has a tab.
            raise ValueError(f"{key} has a control character in {pattern!r}; {_WINDOWS_PATHS}")
    return tuple(os.path.expanduser(_without_variables(pattern, key)) for pattern in value)


def _without_variables(path: str, key: str) -> str:
    if variable := _VARIABLE.search(path):
        raise ValueError(
            f"{key} has {variable[0]}, but no variable is expanded: write the path itself, or begin it with ~"
        )
    return path


def _exclusions(value: Any, key: str) -> tuple[str, ...] | None:
    """Return the patterns, or None if the key is absent. Refuse a pattern that cannot be meant as it is written."""
    if value is None:
        return None
    patterns = _patterns(value, key)
    for written, pattern in zip(value, patterns, strict=True):
        if not pattern.strip() or pattern.startswith("~") or plain(pattern).split("/")[0] in (".", ".."):
            raise ValueError(f"{key} has {written!r}, which names no folder: write its whole path, or only its name")
        if is_home_or_above(real_path(pattern)) or Patterns([pattern]).covers(os.path.expanduser("~")):
            own_name = encoded(os.path.expanduser("~"))
            raise ValueError(
                f"{key} has {written!r}, which covers your home folder and so all your projects: "
                f"name those that you mean, or write {own_name!r} for the sessions in the home folder itself"
            )
    return patterns


def _project_folders(table: dict[str, Any]) -> Iterator[ProjectFolder]:
    """Yield each pattern as written, and with its links resolved, because Claude Code resolves those in its `cwd`."""
    for name, patterns in table.items():
        if not name or "\0" in name:
            raise ValueError(f"{name!r} is not a valid project name")
        if name in _KEYS:
            raise ValueError(f"{name} is below [projects], where it would be a project's name: move it above that line")
        _without_variables(name, "projects")
        path = os.path.normpath(os.path.expanduser(name)) if name.startswith("~") else name
        project = with_capital_drive(path.rstrip("/") or name)
        for pattern in (project, *_patterns(patterns, f"projects.{name!r}")):
            for spelling in dict.fromkeys([pattern, real_path(pattern)]):
                yield ProjectFolder(printable(spelling), printable(project))


def _prices(tables: Sequence[Any]) -> tuple[Price | SameAs, ...]:
    for table in tables:
        _check(table, _PRICE_KEYS, "prices.", required=["model"])
    entries = tuple(_same_as(table) if "same_as" in table else _price(table) for table in tables)
    models = [entry.model for entry in entries]
    aliases = [entry for entry in entries if isinstance(entry, SameAs)]
    for alias in aliases:
        if models.count(alias.model) > 1:
            raise ValueError(f"{alias.model!r} has prices.same_as, so it can have no other entry in prices")
    if aliases:
        listed(entries)  # Find a loop or an unknown target now, while a daemon can still keep its last good settings.
    return entries


def _same_as(table: dict[str, Any]) -> SameAs:
    model, target = table["model"], table["same_as"]
    if others := [key for key in table if key not in ("model", "same_as")]:
        raise ValueError(f"prices.same_as gives {model!r} all its prices, so remove {', '.join(others)}")
    return SameAs(model.lower(), target.lower())


def _price(table: dict[str, Any]) -> Price:
    _check(table, _PRICE_KEYS, "prices.", required=RATES)
    dates = {key: table[key].isoformat() for key in ("since", "until") if key in table}
    name = table["model"].lower()
    # Any other model keeps its prefix, since a local copy and a hosted one do not cost the same.
    model = canonical_model(name) if "claude" in name else name
    fields: dict[str, Any] = table | dates | {"model": model, "origin": "config"}
    return Price(**fields)


def _check(table: Any, types: dict[str, Any], prefix: str = "", required: Sequence[str] = ()) -> None:
    if type(table) is not dict:
        raise ValueError(f"each of {prefix.rstrip('.')} must be a table")
    for key, value in table.items():
        if prefix and key in _KEYS and key not in types:
            raise ValueError(f"{key} is below a [table] line, so TOML gives it to that table: move it to the top")
        if key not in types:
            raise ValueError(f"unknown key {prefix + key!r}; the keys are {', '.join(types)}")
        allowed = types[key] if type(types[key]) is tuple else (types[key],)
        if type(value) not in allowed:
            raise ValueError(f"{prefix}{key} must be of type {allowed[-1].__name__}, not {type(value).__name__}")
        if type(value) is str and "\0" in value:
            raise ValueError(f"{prefix}{key} has a NUL character")
        if type(value) in _NUMBER and not 0 <= value < 1e12:
            raise ValueError(f"{prefix}{key} is out of range: {value}")
    for key in required:
        if key not in table:
            raise ValueError(f"{prefix}{key} is missing")
