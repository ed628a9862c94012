"""Load the settings. Flags override `TAILER_*` variables, which override the config file. All are optional."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import platformdirs

from tailer.sources.layout import COWORK, Root
from tailer.sources.projects import ProjectFolder
from tailer.store import side_files
from tailer.system import native
from tailer.transcript.long_lines import LINE_LIMIT

if TYPE_CHECKING:
    from tailer.config.alerts import Alert
    from tailer.derive.pricing.prices import Price, SameAs

FOLDERS = platformdirs.PlatformDirs("tailer", appauthor=False)


class Team(NamedTuple):
    dsn: str | None = None
    exclude: tuple[str, ...] | None = None  # None if the config does not say: see `remembered.py`.

    def __repr__(self) -> str:
        """Leave out the DSN, which may hold a password."""
        return f"Team(exclude={self.exclude!r})"


class Settings(NamedTuple):
    db: Path
    roots: tuple[Root, ...] = ()
    exclude: tuple[str, ...] | None = None  # None if the config does not say: see `remembered.py`.
    line_limit: int = LINE_LIMIT
    sweep_seconds: float = 600
    prices: tuple["Price | SameAs", ...] = ()
    config_file: Path | None = None
    project_folders: tuple[ProjectFolder, ...] = ()
    team: Team | None = None
    tool_text_days: int | None = None
    alerts: tuple["Alert", ...] = ()
    files_beside_projects: bool = True
    backup_dir: str | bool = True  # True for the default place, and False for none.
    machine: str | None = None  # None for the host name.

    @property
    def backup_folder(self) -> Path | None:
        if isinstance(self.backup_dir, str):
            return Path(self.backup_dir)
        return side_files.path_of(self.db, side_files.BACKUP_FOLDER) if self.backup_dir else None


def absolute_path(text: str, base: str | Path = "") -> Path:
    return Path(os.path.abspath(os.path.join(base, os.path.expanduser(text))))


class Arguments(NamedTuple):
    """The values of the flags and variables."""

    config: str | None = None
    db: str | None = None
    roots: Sequence[str] = ()

    def config_path(self) -> Path:
        return absolute_path(self.config) if self.config else FOLDERS.user_config_path / "config.toml"

    def load_file(self) -> Settings:
        """Return the defaults, overridden by the config file."""
        if not self.config and not self.config_path().exists():
            return defaults()
        from tailer.config import file  # Most people have no config file, and start faster without this import.

        return file.read(self.config_path(), defaults())

    def applied_to(self, settings: Settings) -> Settings:
        """Return the settings, overridden by these arguments."""
        labels = {root.folder(): root.label for root in settings.roots}
        chosen = tuple(Root(folder, labels.get(Root(folder).folder())) for folder in map(absolute_path, self.roots))
        return settings._replace(db=absolute_path(self.db) if self.db else settings.db, roots=chosen or settings.roots)


def load(config: str | None = None, db: str | None = None, roots: Sequence[str] = ()) -> Settings:
    """Return the defaults, overridden by the config file and then by the arguments."""
    arguments = Arguments(config, db, roots)
    return arguments.applied_to(arguments.load_file())


def defaults() -> Settings:
    return Settings(default_db(), _default_roots())


def default_db() -> Path:
    return FOLDERS.user_data_path / "tailer.db"


def claude_folder() -> Path:
    """Return the folder in which Claude Code keeps its settings and its transcripts, if it is started from here."""
    return _default_roots()[0].path.parent


def _default_roots() -> tuple[Root, ...]:
    if homes := _claude_config_dirs():
        return tuple(Root(absolute_path(home) / "projects") for home in homes)
    claude_code = [Root(absolute_path(home) / "projects") for home in ("~/.claude", "~/.config/claude")]
    return (*claude_code, *(Root(absolute_path(home) / COWORK) for home in native.COWORK_HOMES))


def _claude_config_dirs() -> list[str]:
    """Return the folders in `CLAUDE_CONFIG_DIR`.

    Claude Code reads it as one path, which may hold a comma. Other tools read it as a list.
    """
    value = os.environ.get("CLAUDE_CONFIG_DIR", "")
    if os.path.isdir(os.path.expanduser(value)):
        return [value]
    return [home.strip() for home in value.split(",") if home.strip()]
