"""Add lines to tailer's config file, and take them away again. A comment marks each line that `setup` has added."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tailer import config, database
from tailer.config import Settings, remembered
from tailer.errors import TailerError
from tailer.setup import Target, Unavailable, service, text_file
from tailer.store.format import FORMAT, format_of_file

_ADDED = "  # Added by `tailer setup`."
_REPLACED = "# Before `tailer setup`: "


class Entry(NamedTuple):
    """A key, and the patterns by which it is found in the file."""

    key: str
    added: str  # The lines that `setup` adds, without their comment.
    replaced: str  # The user's line for the key. TOML allows no second one, so it is a comment until `--undo`.


def add(target: Target, entry: Entry, lines: Sequence[str]) -> Iterator[str]:
    return _change(target, entry, lambda text: _with_lines(text, entry, lines))


def remove(target: Target, entry: Entry) -> Iterator[str]:
    return _change(target, entry, lambda text: _without_lines(text, entry))


def lines_to_remove(target: Target, entry: Entry) -> list[str]:
    """Return the lines that `setup` has added. Raise `Unavailable` if another database needs them."""
    marked = re.findall(_marked(entry), text_file.read(target.arguments.config_path()) + "\n")
    if marked and not target.arguments.config:  # Every database uses the default config file.
        service.require_no_other(target)
        if target.arguments.db and (usual := config.load().db).exists() and usual != target.settings.db:
            raise Unavailable(f"the config file also serves {usual}")
    return [line.rstrip().removesuffix(_ADDED) for line in marked]


def preview(verb: str, target: Target, lines: Sequence[str]) -> list[str]:
    return [f"{verb} {target.arguments.config_path()}:", *(f"  {line}" for line in lines)]


def in_force(settings: Settings) -> Settings:
    """Return the settings with those that the database remembers, if it can be read yet."""
    if format_of_file(settings.db) != FORMAT:
        return settings
    with database.reading(settings.db) as db:
        return remembered.completed(db, settings)


def require_no_lost_config(target: Target) -> None:
    """Raise `Unavailable` if a new config file would replace settings that the database remembers from a lost one."""
    settings = target.settings
    if in_force(settings)._replace(exclude=settings.exclude, team=settings.team) != settings:
        raise Unavailable(
            "the database has settings from a config file that is not here, and a new one would replace them. "
            "Put that file back, or name it with --config. The backup folder has a copy"
        )


def _change(target: Target, entry: Entry, edit: Callable[[str], str]) -> Iterator[str]:
    from tailer.config import file

    path = target.arguments.config_path()

    def checked(text: str) -> str:
        before, edited = file.parse(text, path, target.settings), edit(text)
        try:
            is_safe = _differ_only_in(entry.key, before, file.parse(edited, path, target.settings))
        except TailerError:
            is_safe = False
        if not is_safe:  # As when the user has added a key to our table, which would pass to the one above.
            raise TailerError(f"change {entry.key} in {path} by hand, since other lines there would be affected")
        return edited

    text_file.change(path, checked)
    yield f"Changed {path}"


def _differ_only_in(key: str, before: Settings, after: Settings) -> bool:
    old, new = ({alert._replace(number=0) for alert in each.alerts} for each in (before, after))
    return before._replace(**{key: getattr(after, key)}) == after and (old <= new or new <= old)


def _with_lines(text: str, entry: Entry, lines: Sequence[str]) -> str:
    """A table goes at the end. A key goes at the top, since below a table it would belong to that."""
    end, is_table = text_file.line_end(text), lines[0].startswith("[")
    if not is_table:
        text = _without_lines(text, entry)  # An earlier `setup` may have given the key another value.
    text = re.sub(rf"(?m)^(?=[ \t]*{entry.replaced})", _REPLACED, text)
    added = "".join(f"{line}{_ADDED}{end}" for line in lines)
    if not is_table:
        return added + text
    # A file that has no last line end stays so.
    return text + added if text.endswith("\n") or not text else text + end + added.removesuffix(end)


def _without_lines(text: str, entry: Entry) -> str:
    missing_end = "" if text.endswith("\n") else text_file.line_end(text)
    text = re.sub(_marked(entry), "", text + missing_end)
    if not re.search(rf"(?m)^[ \t\[]*{entry.key}\b", text):  # The user may have set it since.
        text = re.sub(rf"(?m)^{re.escape(_REPLACED)}(?=[ \t]*{entry.replaced})", "", text)
    return text.removesuffix(missing_end)


def _marked(entry: Entry) -> str:
    return rf"(?m)^(?:{entry.added}){re.escape(_ADDED)}\r?\n"
