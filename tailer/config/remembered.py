"""Keep the settings in the database, so that a missing config file lifts no exclusion and changes no history.

Only a config that has the key `exclude` changes that list. Any config file changes the other settings.
"""

import json
import logging
import sqlite3
from typing import TYPE_CHECKING, Any

from tailer.config import Settings, Team
from tailer.sources.exclusions import Exclusions
from tailer.sources.patterns import Patterns
from tailer.store.archive.excluded import known_checkouts
from tailer.store.archive.projects import project_folders

if TYPE_CHECKING:
    from tailer.derive.pricing.prices import Price

log = logging.getLogger(__name__)

_OF_ANY_CONFIG = ("files_beside_projects", "line_limit", "tool_text_days", "backup_dir", "machine")


def completed(db: sqlite3.Connection, settings: Settings) -> Settings:
    """Return the settings, with the remembered ones in place of those that no config gives."""
    stored = _stored(db)
    team = settings.team or Team()
    if settings.exclude is None and stored.get("exclude"):
        settings = settings._replace(exclude=tuple(stored["exclude"]))
    if team.exclude is None and stored.get("team.exclude"):
        settings = settings._replace(team=team._replace(exclude=tuple(stored["team.exclude"])))
    if settings.config_file is None:
        settings = settings._replace(**{name: stored[name] for name in _OF_ANY_CONFIG if name in stored})
        settings = settings._replace(prices=_configured_prices(db), project_folders=project_folders(db))
    return settings


def save(db: sqlite3.Connection, settings: Settings) -> None:
    """Remember the settings. The prices and the projects have tables of their own."""
    settings = completed(db, settings)
    values = {name: getattr(settings, name) for name in _OF_ANY_CONFIG}
    for name, patterns in ("exclude", settings.exclude), ("team.exclude", (settings.team or Team()).exclude):
        joined = Patterns(patterns or (), settings.project_folders).joined_folders()  # In case `[projects]` is lost.
        values[name] = list(dict.fromkeys([*(patterns or ()), *joined]))
    if values != _stored(db):
        rows = [(name, json.dumps(value)) for name, value in values.items()]
        db.executemany("INSERT OR REPLACE INTO remembered_settings (name, value) VALUES (?, ?)", rows)


def note(db: sqlite3.Connection, settings: Settings) -> str | None:
    """Say which settings are in force only because they are remembered, if any are."""
    in_force = completed(db, settings)
    if in_force == settings:
        return None
    from tailer.config.file import keys_that_differ  # Most people have no config file, and start faster without this.

    keys = keys_that_differ(settings, in_force).replace("team", "[team] exclude")
    if settings.config_file is None:
        return f"there is no config file, so the database keeps its own settings: {keys}"
    return f"{settings.config_file} does not set {keys}, so the database keeps its own; `exclude = []` lifts that"


def log_note(db: sqlite3.Connection, settings: Settings) -> None:
    if sentence := note(db, settings):
        log.info("%s", sentence)


def exclusions_in_force(db: sqlite3.Connection, settings: Settings) -> Exclusions:
    settings = completed(db, settings)
    return Exclusions(settings.exclude or (), settings.project_folders, known_checkouts(db))


def excluded_patterns(db: sqlite3.Connection) -> list[str]:
    """Return the `exclude` of the last writer."""
    return list(_stored(db).get("exclude", ()))


def _stored(db: sqlite3.Connection) -> dict[str, Any]:
    return {name: json.loads(value) for name, value in db.execute("SELECT name, value FROM remembered_settings")}


def _configured_prices(db: sqlite3.Connection) -> tuple["Price", ...]:
    if not db.execute("SELECT 1 FROM prices WHERE origin = 'config'").fetchone():
        return ()
    from tailer.derive.pricing.prices import PriceList  # `status` starts faster without this.

    return tuple(price for price in PriceList(db).rows() if price.origin == "config")
