"""Find what `setup` has added under another `CLAUDE_CONFIG_DIR`. It would break when tailer is uninstalled."""

from contextlib import suppress
from pathlib import Path

from tailer import config, database
from tailer.errors import TailerError
from tailer.setup import Target
from tailer.setup.parts import Part
from tailer.sources.layout import Root
from tailer.store.archive import unread


def leftover(part: Part, target: Target) -> str | None:
    """Say where else the part is, and how to remove it there."""
    for folder in _folders(target):
        with suppress(TailerError):  # It reads another database, or its file is unreadable.
            if part.removal(target._replace(other_account=folder)):
                is_default = folder == Path.home() / ".claude"  # Naming that one would move `.claude.json`.
                how = "without CLAUDE_CONFIG_DIR" if is_default else "with that as CLAUDE_CONFIG_DIR"
                return f"{folder} has tailer too: run this again {how}"
    return None


def _folders(target: Target) -> list[Path]:
    """Return the other config folders whose transcripts the database has read. One with a label is a mirror."""
    try:
        with database.reading(target.settings.db) as db:
            roots = unread.known_roots(db) - {root.path for root in target.settings.roots if root.label}
    except TailerError:
        return []
    folders = filter(None, (Root(path).claude_folder() for path in sorted(roots)))
    return [folder for folder in folders if folder.resolve() != config.claude_folder().resolve()]
