"""Compare the folders with the catalog, and put what differs on the backlog."""

import logging
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import chain
from typing import cast

from tailer.config.remembered import exclusions_in_force
from tailer.derive.refresh import usage_hours
from tailer.derive.rows import Candidate, Rows, SlugRow
from tailer.derive.session_files import owners_beside
from tailer.ingest.batches import BatchWriter
from tailer.sources.beside import FoldersBeside
from tailer.sources.exclusions import Exclusions
from tailer.sources.layout import (
    SHORT_ID,
    is_beside,
    main_transcript,
    printable,
    session_in_name,
    short_id_of_lead,
    slug_of_plan,
)
from tailer.sources.scan import FoundFile, Scan, find_quota_file
from tailer.store import side_files
from tailer.store.archive import catalog, excluded, pruned, unread
from tailer.store.archive.catalog import KnownFile
from tailer.store.writer import Writer

log = logging.getLogger(__name__)


def _last_written(found: FoundFile) -> float:
    """Return when a file was last written. A subagent's transcript is as recent as its session.

    The session's cost snapshot covers its subagents, so their requests count as unlogged until they are read.
    """
    modified = found.modified_ns / 1e9
    if found.name.endswith(".jsonl") and (main := main_transcript(found.name)) != found.name:
        with suppress(OSError):
            return max(modified, os.path.getmtime(os.path.join(found.root, main)))
    return modified


class Owners:
    """Finds the session of each file beside `projects/`. A file waits until that session is known not to be excluded.

    Such a file often appears before the lines that tell whose it is. Only those lines have the slug that names a plan.
    """

    def __init__(self, db: sqlite3.Connection, exclusions: Exclusions) -> None:
        self._db, self._exclusions = db, exclusions
        # Paths, by what their name has of an owner: a session id, the start of one, or a slug.
        self._waiting: defaultdict[str | None, set[str]] = defaultdict(set)
        self.to_check_again: set[str] = set()  # The paths that were waiting for lines which are now stored.

    def admit(self, files: Iterable[FoundFile]) -> dict[FoundFile, str]:
        """Return the files that may be read, each with its session. The others wait."""
        files = list(files)
        owners = owners_beside(self._db, files, self._exclusions)
        for found in files:
            if found not in owners:
                name = printable(found.name)
                self._waiting[session_in_name(name) or short_id_of_lead(name) or slug_of_plan(name)].add(found.path)
        return owners

    def note_stored(self, rows: Rows) -> None:
        """Release the files that wait for a session or a slug of these rows."""
        if self._waiting:
            candidates = cast(list[Candidate], rows.by_type.get(Candidate, []))
            slugs = cast(list[SlugRow], rows.by_type.get(SlugRow, []))
            session_ids = {row.thread.session_id or "" for row in candidates}
            for key in session_ids | {each[:SHORT_ID] for each in session_ids} | {row.slug for row in slugs}:
                self.to_check_again |= self._waiting.pop(key, set())


class Discovery:
    def __init__(self, writer: Writer, batches: BatchWriter) -> None:
        self._writer, self._batches = writer, batches
        self._settings, self._backlog = batches.settings, batches.backlog
        self._exclusions = exclusions_in_force(writer.db, self._settings)
        self._quota_file = str(side_files.path_of(writer.path, side_files.QUOTA))
        self._has_scanned = False
        self._warned_of: set[str] = set()  # The forgotten sessions that were found to be written to.
        self.owners = Owners(writer.db, self._exclusions)
        self.beside = self._folders_beside()
        self.links: set[str] = set()  # The targets of the symbolic links under the roots.
        self.missed_by_watcher: set[str] = set()  # Changes that the last rescan found, and no event has named since.

    def rescan(self) -> None:
        """Check every file with `stat`. What the first rescan finds is backfill, and what later ones find is live."""
        scan, self.beside = self._scan(), self._folders_beside()
        files = chain(find_quota_file(self._quota_file), scan.everything(), self.beside.everything())
        differences = unread.compare(self._writer.db, files)
        changed = {found: file for found, file in differences.changed.items() if file.id not in self._backlog}
        for path, file in differences.not_found.items():
            if not file.missing and not os.path.exists(path):
                self._backlog.add(file.id, 0)
        to_read = self._queue_changed(changed, live=self._has_scanned)
        to_read += self._add_new(self._sort_out(differences.new).to_read, live=self._has_scanned)
        self._relabel(differences.new_sources)
        self._save_scan_errors(scan)
        self._save_roots()
        self._save_kept_out()
        self.missed_by_watcher = {found.path for found in to_read if self._has_scanned}
        self._has_scanned, self.links = True, scan.links

    def notice(self, paths: Iterable[str]) -> bool:
        """Check the paths that the watcher named. Return True if a rescan is needed to find the other changes."""
        scan, new, changed, has_vanished = self._scan(), [], {}, False
        for path in paths:
            has_vanished |= not os.path.exists(path)
            for found in self._under(path, scan):
                self.missed_by_watcher.discard(found.path)
                file = catalog.known(self._writer.db, found.path)
                if not file:
                    new.append(found)
                # Two writes can share a timestamp, so a file that the watcher named is always read.
                elif found.stat_signature != file.stat_signature or found.path == path:
                    changed[found] = file
        self._queue_changed(changed, live=True)
        new_files = self._sort_out(new)
        self._add_new(new_files.to_read, live=True)
        self._save_kept_out()
        # No event names the other files of a pruned session that was resumed.
        return has_vanished or bool(new_files.resumed or scan.errors or scan.links - self.links)

    def check_waiting_files(self) -> None:
        """Check the files beside `projects/` whose session may have become known."""
        paths, self.owners.to_check_again = self.owners.to_check_again, set()
        self.notice(paths)

    def _under(self, path: str, scan: Scan) -> Iterable[FoundFile]:
        if path == self._quota_file:
            return find_quota_file(path)
        return chain(scan.under(path, self.links), self.beside.under(path))

    def _folders_beside(self) -> FoldersBeside:
        return FoldersBeside(self._settings.roots if self._settings.files_beside_projects else ())

    def _scan(self) -> Scan:
        return Scan(self._settings.roots, self._exclusions.names_folder)

    def _queue_changed(self, changed: dict[FoundFile, KnownFile], *, live: bool) -> list[FoundFile]:
        wanted = self._exclusions.without_excluded(found for found in changed if not is_beside(found.name))
        wanted += self.owners.admit(found for found in changed if is_beside(found.name))
        for found in wanted:
            self._queue(changed[found].id, found, found.size - changed[found].size, live=live)
        return wanted

    def _sort_out(self, new: list[FoundFile]) -> unread.NewFiles:
        """Decide which new files to read. A session that was resumed is no longer pruned, even after a kill."""
        db = self._writer.db
        new_files = unread.sort_out(db, [found for found in new if not is_beside(found.name)], self._exclusions)
        if new_files.resumed:
            with self._writer.transaction():
                pruned.remove(db, new_files.resumed)
        for session_id in unread.written_since_forgotten(db, new_files.last_written):
            if session_id not in self._warned_of:
                self._warned_of.add(session_id)
                log.warning("session %s is forgotten, so its new lines are not stored: see `forget --undo`", session_id)
        new_files.to_read.extend(found for found in new if is_beside(found.name))  # `Owners` decides about these.
        return new_files

    def _add_new(self, new: list[FoundFile], *, live: bool) -> list[FoundFile]:
        """Add new files to the catalog. Transcripts come first, since they decide about the files beside them."""
        inside = [found for found in new if not is_beside(found.name)]
        self._add(dict.fromkeys(inside), live=live)
        beside = self.owners.admit(found for found in new if is_beside(found.name))
        self._add(beside, live=live)
        return [*inside, *beside]

    def _add(self, owners: Mapping[FoundFile, str | None], *, live: bool) -> None:
        """Add files, oldest first. Their ids decide who owns a request that a fork repeats."""
        if owners:
            with self._writer.transaction():
                for found in sorted(owners, key=lambda found: (found.modified_ns, found.path)):
                    file_id = self._batches.add_file(found, owners[found])
                    self._queue(file_id, found, found.size, live=live)

    def _queue(self, file_id: int, found: FoundFile, behind: int, *, live: bool) -> None:
        """Put a file on the backlog. No figure depends on the files beside `projects/`, so they can come last."""
        modified = None if is_beside(found.name) else _last_written(found)
        self._backlog.add(file_id, behind, modified=modified, live=live)

    def _relabel(self, sources: dict[int, str]) -> None:
        if sources:
            with self._writer.transaction():
                for file_id, source in sources.items():
                    catalog.set_source(self._writer.db, file_id, source)
                usage_hours.invalidate_all(self._writer.db)

    def _save_roots(self) -> None:
        roots = {root.path for root in self._settings.roots}
        if catalog.last_roots(self._writer.db) != roots:
            with self._writer.transaction():
                catalog.set_last_roots(self._writer.db, roots)

    def _save_kept_out(self) -> None:
        if kept_out := self._exclusions.kept_out_by_git:
            with self._writer.transaction():
                excluded.keep_out(self._writer.db, kept_out)
            kept_out.clear()

    def _save_scan_errors(self, scan: Scan) -> None:
        matcher = self._exclusions.matcher()
        errors = {
            printable(path): error.reason
            for path, error in (scan.errors | self.beside.errors).items()
            if not matcher.may_cover_folder(error.project_folder)
        }
        recorded = catalog.scan_errors(self._writer.db)
        if errors != recorded:
            with self._writer.transaction():
                catalog.set_scan_errors(self._writer.db, errors)
            for path, reason in errors.items() - recorded.items():
                log.warning("%s: %s", path, reason)
