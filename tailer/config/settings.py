"""What can be set."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tailer.sources.layout import Root
from tailer.transcript.long_lines import LINE_LIMIT
from tailer.transcript.projects import ProjectFolder

if TYPE_CHECKING:
    from tailer.pricing.prices import Price


class Team(NamedTuple):
    dsn: str | None = None
    exclude: tuple[str, ...] = ()

    def __repr__(self) -> str:
        """Without the DSN, which may hold a password."""
        return f"Team(exclude={self.exclude!r})"


class Settings(NamedTuple):
    db: Path
    roots: tuple[Root, ...] = ()
    exclude: tuple[str, ...] = ()
    line_limit: int = LINE_LIMIT
    sweep_seconds: float = 600
    prices: tuple["Price", ...] = ()
    config_file: Path | None = None
    project_folders: tuple[ProjectFolder, ...] = ()
    team: Team | None = None
    tool_text_days: int | None = None


def absolute_path(text: str, base: str | Path = "") -> Path:
    return Path(os.path.abspath(os.path.join(base, os.path.expanduser(text))))
