"""Run one exchange with the backup folder, and note how it went. A folder that fails never stops the caller."""

import logging
import os
import time
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tailer.config import Settings, remembered
from tailer.errors import TailerError
from tailer.ingest.exchange import adoption
from tailer.ingest.exchange.erasing import Eraser
from tailer.ingest.exchange.new_database import adopt_lost_exclusions
from tailer.ingest.exchange.outgoing import Outgoing
from tailer.ingest.exchange.survey import Survey
from tailer.sources.layout import printable
from tailer.store import backfill, backup_note, side_files
from tailer.store.backup_folder import names
from tailer.store.backup_folder.erasures import Erasures
from tailer.store.backup_folder.errands import Unreachable
from tailer.store.backup_folder.folder import Folder
from tailer.store.backup_folder.view import View
from tailer.store.backup_note import BackupNote
from tailer.store.guard import Replaced
from tailer.store.writer import Writer
from tailer.system.times import utc_text
from tailer.upkeep.repair import check_and_repair
from tailer.upkeep.scrub import Scrub

log = logging.getLogger(__name__)

MOST_PROBLEMS = 20  # In the log and in `status`.


class Wishes(NamedTuple):
    reads: bool = True  # Without this, nothing comes in but erasures, and nothing is checked for damage.
    checks_all: bool = False
    has_erased: bool = False  # The caller has forgotten, pruned or redacted something.
    pruned: Collection[str] = ()  # The sessions that the caller has just pruned.
    meanwhile: Callable[[], None] = lambda: None  # See `store/backup_folder/errands.py`.
    after_adopting: Callable[[], None] = lambda: None  # What the caller knows of the archive is out of date then.


class Exchanged(NamedTuple):
    bytes_read: int
    files_read: int
    is_reached: bool
    is_at_rest: bool  # Another exchange has nothing to do until the database changes.
    why_not_erased: str | None  # Why the folder may still hold what was forgotten or redacted.

    def require_erasures(self) -> None:
        if self.why_not_erased:
            raise TailerError(
                f"the backup folder may still hold what was forgotten or redacted: {self.why_not_erased}. "
                "Once that is put right, the daemon or `tailer sync` finishes it"
            )


def exchange(writer: Writer, settings: Settings, wishes: Wishes) -> Exchanged:
    return _Exchange(writer, remembered.completed(writer.db, settings), wishes).run()


class _Exchange:
    def __init__(self, writer: Writer, settings: Settings, wishes: Wishes) -> None:
        self._writer, self._db, self._settings, self._wishes = writer, writer.db, settings, wishes
        self._default = side_files.path_of(settings.db, side_files.BACKUP_FOLDER)
        self._before = backup_note.read(settings.db).about(settings.backup_folder)
        self._note = self._before._replace(just_pruned=sorted({*self._before.just_pruned, *wishes.pruned}))
        self._scrub = Scrub.of_everything() if wishes.checks_all else Scrub.after(self._note.checked_day)
        self._problems: list[str] = []
        self._obstacles: list[str] = []  # Those of the problems that may keep erased text in the folder.
        self._bytes_read = self._files_read = 0

    @property
    def _is_erasing(self) -> bool:
        return self._wishes.has_erased or self._before.lacks_erasures_of(self._db)

    def run(self) -> Exchanged:
        default, path = self._default, self._settings.backup_folder
        if path == default and self._wishes.has_erased and not default.exists():
            path = None  # This may be an old backup of the database, which needs no folder.
        is_reached = path is not None and self._attempt(path, self._exchange)
        if not is_reached:
            self._check_archive(view=None)
        if self._is_erasing and path != default and default.is_dir():  # It was in use before the config changed.
            self._attempt(default, partial(self._erase_in_former, pruned=self._note.just_pruned))
        former_folders = [self._look_at_former(former) for former in self._note.former_folders]
        self._note = self._note._replace(former_folders=list(filter(None, former_folders)))
        why_not_erased = self._obstacles[0] if self._obstacles and self._is_erasing else None
        self._save_note()
        may_get_news = path not in (None, default) or self._note.other_machines or self._note.former_folders
        is_at_rest = not (may_get_news or self._obstacles or self._problems)
        return Exchanged(self._bytes_read, self._files_read, is_reached, is_at_rest, why_not_erased)

    def _attempt(self, path: Path, action: Callable[[Folder], None]) -> bool:
        try:
            with closing(Folder(path, self._wishes.meanwhile)) as folder:
                action(folder)
        except Replaced:
            raise
        except (OSError, TailerError) as error:
            self._obstacles.append(f"{path}: {error.strerror if isinstance(error, OSError) else error}")
            return False
        return True

    def _exchange(self, folder: Folder) -> None:
        view = self._reach(folder)
        if not self._before.current_at and self._settings.backup_dir is not True:
            self._adopt_lost_exclusions(view)
        db, settings, wishes = self._db, self._settings, self._wishes
        self._check_archive(view)
        erasures = self._merge_lists(view)
        if erasures != (before := adoption.of_database(db)):
            try:
                adoption.adopt(self._writer, settings, erasures, self._problems)
            finally:
                if adoption.of_database(db) != before:
                    wishes.after_adopting()
        eraser = Eraser(db, view, erasures, self._note.just_pruned)
        view.remove([path for path in view.files if names.is_draft(path) and view.is_ours(path)])
        if self._is_erasing:
            eraser.clean_small_files()
        survey = Survey(self._writer, settings, view, eraser)
        survey.run(is_due_for_check=lambda path: wishes.reads and self._scrub.has_file(path))
        if wishes.reads and (survey.missing_here or survey.begun):
            from tailer.ingest.exchange.incoming import Incoming  # Most people have one machine.

            self._bytes_read, self._files_read = Incoming(self._writer, settings, view, survey).read()
        self._write(view, survey, eraser)
        self._copy_config(view, eraser)
        self._note_problems_of_files(view, survey)

    def _reach(self, folder: Folder) -> View:
        is_default = self._settings.backup_dir is True
        disk = folder.reach(None if is_default else self._note.mount_point, is_default=is_default)
        view = View(folder, self._settings.db, self._settings.machine)
        if self._note.current_at and not (view.machines or is_default or self._wishes.checks_all):
            raise Unreachable("it has become empty: mount its disk, or run `tailer sync --recheck` to fill it again")
        self._note = self._note._replace(
            mount_point=disk.mount_point,
            is_on_same_disk=disk.device == os.stat(self._settings.db).st_dev,
            other_machines=[names.machine_name(each) for each in view.machines if not view.is_ours(each)],
        )
        return view

    def _adopt_lost_exclusions(self, view: View) -> None:
        adopted = adopt_lost_exclusions(self._writer, self._settings, view)
        if adopted != self._settings:
            self._settings = adopted
            self._wishes.after_adopting()

    def _merge_lists(self, view: View) -> Erasures:
        unreadable: dict[str, str] = {}
        merged = adoption.merge_lists(self._db, view, unreadable, knows_all=self._before.is_known_to(self._db))
        self._problems += [f"{path} {reason}, so its erasures may be missed" for path, reason in unreadable.items()]
        return merged

    def _check_archive(self, view: View | None) -> None:
        if self._wishes.reads:
            due = [] if self._wishes.checks_all else self._scrub.generation_ids(self._db)  # The caller has done those.
            for generation_id in due:
                self._wishes.meanwhile()
                check_and_repair(self._db, self._writer.transaction, [generation_id], view)
            self._note = self._note._replace(checked_day=self._scrub.day)

    def _write(self, view: View, survey: Survey, eraser: Eraser) -> None:
        started = utc_text(1000 * time.time())
        for _ in range(2):  # The second round writes what the first has repaired.
            outgoing = Outgoing(self._db, self._settings, view, survey.ledger, eraser)
            outgoing.write()
            if not outgoing.damaged:
                break
            check_and_repair(self._db, self._writer.transaction, outgoing.damaged, view)
        self._problems += [f"{path} cannot be written: {error.strerror}" for path, error in outgoing.failures.items()]
        if not outgoing.failures and not backfill.progress(self._db):
            self._note = self._note._replace(current_at=started)

    def _copy_config(self, view: View, eraser: Eraser) -> None:
        """Write the config, and keep the one before. After a loss, the first one may have nothing but `backup_dir`."""
        if self._settings.config_file:
            from tailer.config.shareable import without_passwords

            path = f"{view.own}/{names.CONFIG}"
            old = view.folder.read_small(path) if path in view.files else b""
            new = without_passwords(self._settings)
            if new and (masked := eraser.mask.over(new)) != old:
                view.write_small(path, masked, aside=names.earlier_config(view.own, old))

    def _note_problems_of_files(self, view: View, survey: Survey) -> None:
        self._obstacles += [f"{path} {reason}" for path, reason in view.unreadable.items()]
        unread = [path for path, file in survey.ledger.files.items() if file.problem and path.endswith(names.SUFFIX)]
        self._note = self._note._replace(unread_files=sum(not view.is_ours(path) for path in unread))
        has_new_redaction = survey.ledger.redactions > self._before.redactions
        for path, file in survey.ledger.files.items():
            if not file.problem:
                continue
            if has_new_redaction or (self._is_erasing and not names.sessions_in(path)):
                self._obstacles.append(f"{path} {file.problem}. If it stays so, delete it")
            elif path.endswith(names.SUFFIX):  # A sync tool's unfinished file is judged when it gets its name.
                self._problems.append(f"{path} {file.problem}")

    def _look_at_former(self, former: BackupNote) -> BackupNote | None:
        """Erase in a folder that the config named before. Return how it stands, or None if our files have left it."""
        path, holds_ours = Path(str(former.folder)), None
        with closing(Folder(path, self._wishes.meanwhile)) as folder, suppress(OSError, Unreachable):
            machine_id = names.machine_id(self._settings.db)
            holds_ours = folder.holds(machine_id, str(former.mount_point), besides=self._settings.backup_folder)
        if holds_ours is False:
            return None
        if path == self._default:  # `run` erases there, also if no note lists it.
            return former
        former = former._replace(just_pruned=sorted({*former.just_pruned, *self._wishes.pruned}))
        if not former.lacks_erasures_of(self._db):
            return former
        if holds_ours and self._attempt(path, partial(self._erase_in_former, pruned=former.just_pruned)):
            return former.with_erasures_of(self._db)
        if not holds_ours and self._wishes.has_erased:  # That disk may never come back, so this is no failure.
            log.warning("the former backup folder %s keeps its text until its disk is back", path)
        return former

    def _erase_in_former(self, folder: Folder, pruned: Collection[str]) -> None:
        view = View(folder, self._settings.db, self._settings.machine)
        is_default = folder.path == self._default
        if not is_default and not all(map(view.is_ours, view.machines)):  # Our erasures would act on the others too.
            raise TailerError(
                f"other machines still use this former backup folder. Erase the same on one of them, and then delete "
                f"{view.own} in it"
            )
        Eraser(self._db, view, self._merge_lists(view), pruned).clean_everything()

    def _save_note(self) -> None:
        problems = list(map(printable, self._obstacles + self._problems))[:MOST_PROBLEMS]
        for problem in problems:
            if problem not in self._before.problems:
                log.warning("backup folder: %s", problem)
        note = self._note if self._obstacles else self._note.with_erasures_of(self._db)
        backup_note.write(self._settings.db, note._replace(problems=problems))
