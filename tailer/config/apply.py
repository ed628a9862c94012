"""Make the stored rows follow the settings that shape them."""

import sqlite3

from tailer.config import Settings, remembered
from tailer.derive import parser_settings, thinning
from tailer.derive.pricing.prices import listed
from tailer.derive.refresh import places, prices, refreshing


def apply_settings(db: sqlite3.Connection, settings: Settings) -> Settings:
    """Change prices and projects at once, and mark as stale the lines that have to be parsed again.

    Return the settings that are in force, which include the remembered ones.
    """
    settings = remembered.completed(db, settings)
    remembered.save(db, settings)
    with refreshing(db):
        prices.set_listed(db, listed(settings.prices))
        places.set_project_folders(db, settings.project_folders)
    parser_settings.mark_outdated(db, settings.line_limit)
    if settings.tool_text_days is None:  # With a number of days, it has to wait until the sessions have been read.
        thinning.toggle(db, thinning.due_to_toggle(db, days=None))
    return settings
