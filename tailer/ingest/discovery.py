"""Compare the folders with the catalog, and put what differs on the backlog."""

import logging
import os
from collections.abc import Iterable

from tailer.archive import catalog, forgotten, generations
from tailer.archive.catalog import Known
from tailer.config import Settings
from tailer.derive import parser_settings, thinning
from tailer.derive.refresh import usage_hours
from tailer.ingest.backlog import Backlog
from tailer.sources.exclusions import Exclusions
from tailer.sources.layout import printable
from tailer.sources.reader import Position
from tailer.sources.scan import Found, Scan
from tailer.store.writer import Writer

log = logging.getLogger(__name__)


class Discovery:
    def __init__(self, writer: Writer, settings: Settings, backlog: Backlog) -> None:
        self._writer, self._settings, self._backlog = writer, settings, backlog
        self._exclusions = Exclusions(settings.exclude)
        self._has_swept = False
        self.links: set[str] = set()  # Where the symbolic links under the roots lead.
        self.missed_by_watcher: set[str] = set()  # Changes that the last rescan found, and no event has named since.

    def rescan(self) -> None:
        """Look at every file with `stat`. The first rescan finds backfill, and later ones find live files."""
        scan, known = self._scan(), catalog.all_known(self._writer.db)
        new, changed, new_sources = [], {}, {}
        for found in scan.everything():
            file = known.pop(found.path, None)
            if not file:
                new.append(found)
                continue
            if found.source and found.source != file.source:
                new_sources[file.id] = found.source
            if found.stat_signature != file.stat_signature and file.id not in self._backlog:
                changed[found] = file
        for path, file in known.items():  # Those that still exist are excluded, or under another root.
            if not file.missing and not os.path.exists(path):
                self._backlog.add(file.id, 0)
        to_read = self._read_on(changed, live=self._has_swept) + self._admit(new, live=self._has_swept)
        self._relabel(new_sources)
        self._record_obstacles(scan)
        self.missed_by_watcher = {found.path for found in to_read if self._has_swept}
        self._has_swept, self.links = True, scan.links

    def notice(self, paths: Iterable[str]) -> bool:
        """Look at the paths that the watcher named. True if it takes a rescan to learn the rest."""
        scan, new, changed, has_vanished = self._scan(), [], {}, False
        for path in paths:
            has_vanished |= not os.path.exists(path)
            for found in scan.under(path, self.links):
                self.missed_by_watcher.discard(found.path)
                file = catalog.known(self._writer.db, found.path)
                if not file:
                    new.append(found)
                elif (
                    found.stat_signature != file.stat_signature or found.path == path
                ):  # Two writes can share a timestamp.
                    changed[found] = file
        self._read_on(changed, live=True)
        self._admit(new, live=True)
        return has_vanished or bool(scan.obstacles or scan.links - self.links)

    def _scan(self) -> Scan:
        return Scan(self._settings.roots, self._exclusions.names_folder)

    def _read_on(self, changed: dict[Found, Known], *, live: bool) -> list[Found]:
        wanted = self._exclusions.without_excluded(changed)
        for found in wanted:
            self._backlog.add(changed[found].id, found.size - changed[found].size, live=live)
        return wanted

    def _admit(self, new: list[Found], *, live: bool) -> list[Found]:
        """Older files get lower ids, which decide who has the credit for what a fork repeats."""
        db = self._writer.db
        wanted = self._exclusions.without_excluded(found for found in new if not forgotten.has_file(db, found.name))
        if wanted:
            with self._writer.transaction():
                for found in sorted(wanted, key=lambda found: (found.modified_ns, found.path)):
                    file_id = catalog.add(db, found)
                    looks_quiet = thinning.looks_quiet(found, self._settings.tool_text_days)
                    generations.begin(
                        db, file_id, Position(), parser_settings.current(self._settings.line_limit, looks_quiet)
                    )
                    self._backlog.add(file_id, found.size, live=live)
        return wanted

    def _relabel(self, sources: dict[int, str]) -> None:
        if sources:
            with self._writer.transaction():
                for file_id, source in sources.items():
                    catalog.set_source(self._writer.db, file_id, source)
                usage_hours.invalidate_all(self._writer.db)

    def _record_obstacles(self, scan: Scan) -> None:
        obstacles = {
            printable(path): obstacle.reason
            for path, obstacle in scan.obstacles.items()
            if not self._exclusions.may_cover_folder(obstacle.project_folder)
        }
        recorded = catalog.obstacles(self._writer.db)
        if obstacles != recorded:
            with self._writer.transaction():
                catalog.set_obstacles(self._writer.db, obstacles)
            for path, reason in obstacles.items() - recorded.items():
                log.warning("%s: %s", path, reason)
