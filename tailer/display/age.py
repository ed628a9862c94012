"""Without a daemon, say how old the data is."""

from tailer.config import Settings
from tailer.display import formatting
from tailer.store import freshness, lock


def as_of(settings: Settings) -> str | None:
    """None while a daemon keeps the data current."""
    return None if lock.daemon(settings.db) else in_words(freshness.caught_up_at(settings.db))


def in_words(caught_up_at: str | None) -> str:
    return f"as of {formatting.ago(caught_up_at) if caught_up_at else 'the last sync'}"


def note(settings: Settings) -> str | None:
    age = as_of(settings)
    return age and f"No daemon is running, so this is {age}. `tailer sync` catches up."
