"""Put `tailer statusline` into Claude Code's settings."""

import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

from tailer import config
from tailer.errors import TailerError
from tailer.setup import Change, State, Target, commands, json_edits, missing, text_file
from tailer.transcript.fields import Json, mapping

NAME, LABEL = "status_line", "Status line"

_KEY = "statusLine"
# Without the interval, the countdowns stand still while a session is idle.
_NEW_SETTING: Json = {"type": "command", "command": "", "refreshInterval": 5}


def state(target: Target) -> State:
    path = _path(target)
    setting = _setting_in(text_file.read(path), path)
    if setting is None:
        return missing("not set")
    if words := _our_words(setting):
        return commands.state_of(words, target)
    if re.search(r"tailer(\.exe)?\W+statusline", str(setting)):
        return State(True, "in place, as a part of your own command")
    return State(False, f"you have another one, which stays. To replace it, first remove {_KEY} from {path}")


def addition(target: Target) -> Change:
    path = _path(target)
    former = mapping(_setting_in(text_file.read(path), path))  # If there is one, it names a program that is gone.
    command = _for_a_shell(commands.command_for(target, "statusline", _our_words(former) or ()))
    setting = (former or _NEW_SETTING) | {"command": command}
    return Change(
        "Show cost, context and limits in Claude Code's status line?",
        [f"Add to {path}:", f"  {json_edits.member(_KEY, setting)}"],
        lambda: _change(path, lambda text: json_edits.with_member(text, _KEY, setting)),
    )


def removal(target: Target) -> Change | None:
    path = _path(target)
    setting = _setting_in(text_file.read(path), path)
    if not (words := _our_words(setting)):
        return None
    commands.require_same_database(words, target)
    return Change(
        "Remove the status line?",
        [f"Remove from {path}:", f"  {json_edits.member(_KEY, setting)}"],
        lambda: _change(path, lambda text: json_edits.without_member(text, _KEY)),
    )


def _change(path: Path, edit: Callable[[str], str]) -> Iterator[str]:
    def unless_taken(text: str) -> str:
        if (setting := _setting_in(text, path)) is not None and not _our_words(setting):
            raise TailerError(f"{path} has just got another status line")
        return edit(text)

    text_file.change(path, unless_taken)
    yield f"Changed {path}"


def _path(target: Target) -> Path:
    return (target.other_account or config.claude_folder()) / "settings.json"


def _setting_in(text: str, path: Path) -> object:
    return json_edits.parse(text, path).get(_KEY)


def _our_words(setting: object) -> list[str] | None:
    """Return the command's words, if it runs tailer's status line and nothing else."""
    command = mapping(setting).get("command")
    if not isinstance(command, str) or "\n" in command.strip():
        return None
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        return None
    is_alone = all(word.strip(lexer.punctuation_chars) for word in words)  # It has no `|`, `;` or the like.
    return words if is_alone and commands.is_command(words, "statusline") else None


def _for_a_shell(words: list[str]) -> str:
    """On Windows, Claude Code uses Git Bash or else PowerShell. Both take `/` and `~`, but they quote differently."""
    program = Path(words[0])
    if program.is_relative_to(Path.home()):
        start = "~/" + shlex.quote(program.relative_to(Path.home()).as_posix())
    else:
        start = shlex.quote(program.as_posix())
    return f"{start} {shlex.join(words[1:])}"
