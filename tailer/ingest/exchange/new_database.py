"""Tell a new database what must stay out, before it reads any of that or writes it to the backup folder."""

import logging
from contextlib import closing, suppress

from tailer.config import Settings, remembered
from tailer.errors import TailerError
from tailer.ingest.exchange import adoption
from tailer.store.archive import catalog
from tailer.store.backup_folder import names
from tailer.store.backup_folder.errands import Unreachable
from tailer.store.backup_folder.folder import Folder
from tailer.store.backup_folder.view import View
from tailer.store.writer import Writer

log = logging.getLogger(__name__)


def prepare_new_database(writer: Writer, settings: Settings) -> None:
    is_new = not catalog.has_any(writer.db) and not catalog.last_roots(writer.db)
    if is_new and (path := settings.backup_folder):
        with closing(Folder(path)) as folder, suppress(OSError, Unreachable):  # The exchange reports that.
            view = View(folder, settings.db, settings.machine)
            if view.machines:
                _adopt_erasures(writer, settings, view)
                _look_at_configs(writer, settings, view)


def adopt_lost_exclusions(writer: Writer, settings: Settings, view: View) -> Settings:
    """Return the settings with the exclusions of an earlier database, whose folder this one meets only now."""
    path = f"{view.own}/{names.CONFIG}"
    if settings.exclude is not None or path not in view.files:
        return settings
    _keep_exclusions(writer, settings, view, path)
    adopted = remembered.completed(writer.db, settings)
    if adopted != settings:
        log.warning("the exclusions in %s now apply: see `tailer status`", view.folder.path / path)
    return adopted


def _adopt_erasures(writer: Writer, settings: Settings, view: View) -> None:
    unreadable: dict[str, str] = {}
    adoption.adopt(writer, settings, adoption.merge_lists(writer.db, view, unreadable, knows_all=False), [])
    if path := next(filter(view.is_ours, unreadable), None):
        raise TailerError(
            "nothing was read, since what you forgot or redacted could come back: the list of that is lost, damaged "
            f"or from a newer tailer. Put a good copy at {view.folder.path / path}, or delete that file to go on"
        )


def _look_at_configs(writer: Writer, settings: Settings, view: View) -> None:
    for path in view.at_top(names.CONFIG):
        if view.is_ours(path):
            _keep_exclusions(writer, settings, view, path)
            if settings.backup_dir is True and settings.config_file:
                continue
            data = view.folder.read_small(path)  # The next exchange may put today's config at that path.
            view.write_small(path := names.earlier_config(view.own, data), data)
        log.info("the config of %s is in %s", names.machine_name(path), view.folder.path / path)


def _keep_exclusions(writer: Writer, settings: Settings, view: View, path: str) -> None:
    """Remember them as the lost database did. Only a config that has the key lifts them."""
    from tailer.config.file import read

    with suppress(TailerError):
        old = read(view.folder.path / path, settings)
        team = settings.team if settings.team and settings.team.exclude is not None else old.team
        excluding = settings._replace(exclude=old.exclude, team=team, project_folders=old.project_folders)
        with writer.transaction():
            remembered.save(writer.db, excluding)
