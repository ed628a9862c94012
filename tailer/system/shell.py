"""Write commands for the user to paste: for PowerShell on Windows, and for a POSIX shell elsewhere."""

import re
import shlex
from collections.abc import Sequence

from tailer import system


class Posix:
    def command(self, words: Sequence[str]) -> str:
        return shlex.join(words)

    def change_folder(self, folder: str) -> str:
        return shlex.join(["cd", f"./{folder}" if folder.startswith("-") else folder])

    def with_variable(self, name: str, value: str | None, command: str) -> str:
        """Return the command with this variable set, or unset if the value is None."""
        return f"env -u {name} {command}" if value is None else f"{name}={shlex.quote(value)} {command}"

    def in_turn(self, commands: Sequence[str]) -> str:
        """Join the commands, so that each runs only if the one before it has succeeded."""
        return " && ".join(commands)

    def sanitize_argument(self, word: str) -> str:
        """Replace the characters that quoting cannot make safe with `_`. This shell has none."""
        return word


class PowerShell:
    """The same methods, for version 5.1, which comes with Windows, and for later ones."""

    def command(self, words: Sequence[str]) -> str:
        line = " ".join(map(self._word, words))
        return f"& {line}" if line.startswith("'") else line

    def change_folder(self, folder: str) -> str:
        return f"cd -LiteralPath {self._string(folder)}"

    def with_variable(self, name: str, value: str | None, command: str) -> str:
        return f"$env:{name} = {'$null' if value is None else self._string(value)}; {command}"

    def in_turn(self, commands: Sequence[str]) -> str:
        first, *others = commands  # Version 5.1 has no `&&`.
        return f"{first}; if ($?) {{ {self.in_turn(others)} }}" if others else first

    def sanitize_argument(self, word: str) -> str:
        """Replace what no quoting protects from a `.cmd` file. In version 5.1, a double quote splits any argument."""
        return re.sub(r'["&|<>^%!\r\n]', "_", word)

    def _word(self, word: str) -> str:
        is_plain = re.fullmatch(r"-{0,2}[a-z]+(-[a-z]+)*", word)  # PowerShell may read any other word as a number.
        return word if is_plain else self._string(word)

    def _string(self, text: str) -> str:
        return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", text) + "'"  # Curly quotes end a string too.


def users_shell() -> Posix | PowerShell:
    return PowerShell() if system.is_windows() else Posix()
