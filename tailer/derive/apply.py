"""Make what is stored follow the settings that shape it."""

import sqlite3

from tailer.config import Settings
from tailer.derive import editions, thinning
from tailer.derive.settle import facts, prices
from tailer.pricing.prices import listed


def apply_settings(db: sqlite3.Connection, settings: Settings) -> None:
    """Prices and projects change at once. Lines that have to be parsed again are marked."""
    prices.apply(db, listed(settings.prices))
    facts.apply_project_folders(db, settings.project_folders)
    editions.mark_outdated(db, settings.line_limit)
    if settings.tool_text_days is None:  # With a number of days, it has to wait until the sessions have been read.
        thinning.toggle(db, thinning.due_to_toggle(db, days=None))
