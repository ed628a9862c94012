"""Compare the folders with the catalog, and put what differs on the backlog."""

import logging
import os
from collections.abc import Iterable

from tailer.config import Settings
from tailer.ingest.backlog import Backlog
from tailer.sources.layout import printable
from tailer.sources.scan import Found, Scan
from tailer.store import catalog
from tailer.store.writer import Writer

log = logging.getLogger(__name__)


class Discovery:
    def __init__(self, writer: Writer, settings: Settings, backlog: Backlog) -> None:
        self._writer, self._settings, self._backlog = writer, settings, backlog
        self._swept = False
        self.links: set[str] = set()
        self.unheard: set[str] = set()  # Changes that the last sweep found and the watcher has not named.

    def sweep(self) -> None:
        """Look at every file, opening none."""
        scan, known = self._scan(), catalog.all_known(self._writer.db)
        new, changed = [], []
        for found in scan.everything():
            if not (file := known.pop(found.path, None)):
                new.append(found)
                continue
            if found.source and found.source != file.source:
                self._writer.begin()
                catalog.set_source(self._writer.db, file.id, found.source)
            if found.stamp != file.stamp and file.id not in self._backlog:
                self._backlog.add(file.id, found.size - file.size, live=self._swept)
                changed.append(found)
        for path, file in known.items():  # Those that still exist are excluded, or under another root.
            if not file.missing and not os.path.exists(path):
                self._backlog.add(file.id, 0)
        changed += self._admit(new, live=self._swept)
        self._record({printable(path): reason for path, reason in scan.obstacles.items()})
        self.unheard = {found.path for found in changed if self._swept}
        self._swept, self.links = True, scan.links

    def notice(self, paths: Iterable[str]) -> bool:
        """Look at the paths that the watcher named. True if it takes a sweep to learn the rest."""
        scan, new, vanished = self._scan(), [], False
        for path in paths:
            vanished |= not os.path.exists(path)
            for found in scan.under(path, self.links):
                self.unheard.discard(found.path)
                if not (file := catalog.known(self._writer.db, found.path)):
                    new.append(found)
                elif found.stamp != file.stamp or found.path == path:  # Two writes can share a timestamp.
                    self._backlog.add(file.id, found.size - file.size, live=True)
        self._admit(new, live=True)
        return vanished or bool(scan.obstacles or scan.links - self.links)

    def _scan(self) -> Scan:
        return Scan(self._settings.roots, self._settings.exclude)

    def _admit(self, new: list[Found], *, live: bool) -> list[Found]:
        """Older files get lower ids, which decide who has the credit for what a fork repeats."""
        wanted = [found for found in new if not catalog.is_forgotten(self._writer.db, found.name)]
        for found in sorted(wanted, key=lambda found: (found.modified_ns, found.path)):
            self._writer.begin()
            self._backlog.add(catalog.add(self._writer.db, found), found.size, live=live)
        return wanted

    def _record(self, obstacles: dict[str, str]) -> None:
        recorded = catalog.obstacles(self._writer.db)
        if obstacles != recorded:
            self._writer.begin()
            catalog.set_obstacles(self._writer.db, obstacles)
            for path, reason in obstacles.items() - recorded.items():
                log.warning("%s: %s", path, reason)
