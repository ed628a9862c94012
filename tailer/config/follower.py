"""Notice that the config file was saved, and compute what that changes for a running daemon."""

import logging
from time import monotonic

from tailer.config import Arguments, Settings
from tailer.config.file import keys_that_differ
from tailer.errors import TailerError
from tailer.sources.scan import signature_of

log = logging.getLogger(__name__)

# An editor may empty or remove the file before it writes it. At that moment the file seems to have no settings.
SAVE_SECONDS = 1.0


class ConfigFollower:
    def __init__(self, arguments: Arguments) -> None:
        self._arguments = arguments
        self.path = arguments.config_path()
        # Take the signature before reading the file, so that a save in between is not missed.
        self._stat_signature = signature_of(self.path)
        self._changed_at: float | None = None
        self._in_file = self._in_file_at_start = arguments.load_file()
        self._is_broken = False
        self.settings = arguments.applied_to(self._in_file)  # The last good settings.
        self.problem: str | None = None  # Why some or all of the file is not applied.

    def has_changed(self) -> bool:
        """Return whether the file differs from what was last read."""
        if (new_stat_signature := signature_of(self.path)) != self._stat_signature:
            self._stat_signature, self._changed_at = new_stat_signature, monotonic()
        return self._changed_at is not None

    def reload(self) -> bool:
        """Read a changed file and log one line. Do nothing and return False while the save may be incomplete."""
        if self._changed_at is None or monotonic() - self._changed_at < SAVE_SECONDS:
            return False
        self._changed_at = None
        try:
            # A missing file is an error here. It may come back, and the defaults may have other roots.
            self._apply(self._arguments._replace(config=str(self.path)).load_file())
        except (TailerError, OSError) as error:
            self._is_broken, self.problem = True, with_last_good_settings(error)
            log.error("%s", self.problem)
        return True

    def _apply(self, in_file: Settings) -> None:
        settings = self._arguments.applied_to(in_file)._replace(db=self.settings.db)
        if self._names_another_database(in_file):  # Its new roots and removed exclusions are meant for that database.
            exclude = self.settings.exclude
            if exclude is not None:
                exclude = tuple(dict.fromkeys(exclude + (settings.exclude or ())))
            settings = settings._replace(
                roots=self.settings.roots, exclude=exclude, backup_dir=self.settings.backup_dir
            )
        applied = keys_that_differ(self.settings, settings)
        waiting = "; ".join(self._changes_that_wait(in_file))
        outcomes = [f"applied {applied}"] if applied else []
        if waiting:
            outcomes.append(waiting)
        if _has_dsn(settings) != _has_dsn(self.settings):
            outcomes.append("`tailer service install` adds or removes the timer that pushes")
        if bool(settings.alerts) != bool(self.settings.alerts):
            outcomes.append("`tailer service install` adds or removes the service that runs the alerts")
        if applied or self._is_broken or keys_that_differ(self._in_file, in_file):
            level = logging.WARNING if waiting else logging.INFO
            log.log(level, "%s changed: %s", self.path, "; ".join(outcomes) or "its settings are those in use")
        self.settings, self._in_file, self._is_broken = settings, in_file, False
        self.problem = f"{self.path}: {waiting}" if waiting else None

    def _changes_that_wait(self, in_file: Settings) -> list[str]:
        waiting = []
        if self._names_another_database(in_file):
            waiting.append("db needs a restart; for the service, run `tailer service install`")
        if self._arguments.roots and _paths_of_roots(in_file) != _paths_of_roots(self._in_file_at_start):
            waiting.append("roots needs a restart without --root and TAILER_ROOT")
        return waiting

    def _names_another_database(self, in_file: Settings) -> bool:
        return in_file.db not in (self._in_file_at_start.db, self.settings.db)


def with_last_good_settings(error: Exception) -> str:
    return f"{error}; a running daemon keeps its last good settings"


def _paths_of_roots(settings: Settings) -> set[str]:
    return {str(root.path) for root in settings.roots}


def _has_dsn(settings: Settings) -> bool:
    return settings.team is not None and settings.team.dsn is not None
