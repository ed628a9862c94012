"""The `forget` command."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import click

from tailer import database
from tailer.cli.options import text_argument, with_settings
from tailer.cli.prompts import reach_of_erasing
from tailer.config import Settings, remembered
from tailer.display import formatting, text
from tailer.errors import TailerError
from tailer.sources.layout import BESIDE, printable
from tailer.sources.scan import FoundFile
from tailer.store import old_wal
from tailer.store.archive import pruned
from tailer.system.times import utc_text

if TYPE_CHECKING:
    from tailer.upkeep.forget.plan import Plan, Request

MOST_LISTED = 10  # For lists that only inform. A list that the user has to act on is whole.


@click.command()
@click.argument("sessions", nargs=-1, metavar="[SESSION]...", type=text_argument)
@click.option("--project", metavar="PATH", type=text_argument, help="The sessions of this project.")
@click.option("--older-than", metavar="DAYS", type=click.IntRange(0, 36500), help="Prune those idle for this long.")
@click.option("--keep-copies", is_flag=True, help="Go on although other sessions hold copies of the text.")
@click.option("--undo", is_flag=True, help="Let these sessions in again, or all of them.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@with_settings
def forget(
    settings: Settings,
    sessions: tuple[str, ...],
    project: str | None,
    older_than: int | None,
    keep_copies: bool,
    undo: bool,
    yes: bool,
) -> None:
    """Erase sessions permanently, also from the backup folder.

    A session that you name, or one of a project that you name, stays out from then on. With --older-than, sessions
    are pruned to make room: one is read again if you resume or import it.

    With several conditions, a session has to meet them all. The transcripts on disk are not touched.
    """
    from tailer.upkeep.forget.plan import Request

    if undo and (project is not None or older_than is not None or keep_copies):
        raise click.UsageError("--undo takes only the ids of sessions, or nothing for all of them")
    if not undo and not sessions and project is None and older_than is None:
        raise click.UsageError("name a session, or give --project or --older-than")
    database.require(settings.db)
    if yes:  # To answer "no" must change nothing, so an older file is refused otherwise.
        database.upgrade_if_needed(settings.db, "forget")
    if undo:
        _undo(settings, sessions, yes)
    else:
        idle_since = None if older_than is None else datetime.now(UTC) - timedelta(older_than)
        _forget(settings, Request(sessions, project, idle_since), keep_copies, yes)


def _forget(settings: Settings, request: "Request", keep_copies: bool, yes: bool) -> None:
    from tailer.ingest.exchange.run import Wishes, exchange
    from tailer.upkeep.forget.erase import erase
    from tailer.upkeep.forget.plan import plan
    from tailer.upkeep.purge import needs_purge, purge

    _finish_earlier_purge(settings)
    if request.project is not None and not request.idle_since:
        _read_other_machines(settings)
    of_unknown_age: dict[str, str] = {}
    if not yes:  # Ask before taking the lock, so that the daemon is not paused meanwhile.
        with database.reading(settings.db) as db:
            preview = plan(db, settings, request)
            reach = reach_of_erasing(db, settings, is_shared=not preview.is_pruning)
        _refuse_if_unsafe(settings, preview, keep_copies)
        _print_folders(preview)
        _print_effects_on_others(preview)
        if preview.sessions:
            question = "to make room" if preview.is_pruning else "and keep that out from now on"
            if reach:
                click.echo(reach, err=True)
            click.confirm(f"Permanently erase {_amount(preview)} {question}?", abort=True, err=True)
        request = request._replace(confirmed=preview.sessions.keys())
        of_unknown_age.update(preview.of_unknown_age)

    with database.writing(settings.db, "forget") as writer:
        final = plan(writer.db, settings, request)  # A session may have been resumed or forked since the question.
        _refuse_if_unsafe(settings, final, keep_copies)
        of_unknown_age.update(final.of_unknown_age)
        if yes:
            _print_folders(final)
            _print_effects_on_others(final)
        if final.sessions:
            erase(writer, final)
        if needs_purge(writer.db):
            purge(writer)
        pruned_ids = final.sessions.keys() if final.is_pruning else ()
        exchange(writer, settings, Wishes(reads=False, has_erased=True, pruned=pruned_ids)).require_erasures()
    if final.sessions:
        _print_result(final, request)
    elif not of_unknown_age:
        click.echo("No session matches.")
    if of_unknown_age:
        _print_some([f"Session {session_id}: {reason}." for session_id, reason in sorted(of_unknown_age.items())])
        raise TailerError(
            f"kept {formatting.counted(len(of_unknown_age), 'session')} whose age is not known yet: "
            "first read those files with `tailer sync` (add --root for an unusual folder) or `tailer import`"
        )


def _read_other_machines(settings: Settings) -> None:
    """Read the backup folder first. It may have sessions of the project that have not come in yet."""
    from tailer.ingest.exchange.run import Wishes, exchange

    with database.reading(settings.db) as db:
        may_be_shared = isinstance(remembered.completed(db, settings).backup_dir, str)
    if may_be_shared:
        with database.writing(settings.db, "forget") as writer:
            exchange(writer, settings, Wishes())


def _finish_earlier_purge(settings: Settings) -> None:
    """Finish a `forget` that was killed. Its sessions are unknown by now, so running it again may end in an error."""
    from tailer.upkeep.purge import finish_purge, needs_purge

    with database.reading(settings.db) as db:
        is_unfinished = needs_purge(db)
    if is_unfinished:
        with database.writing(settings.db, "forget") as writer:
            finish_purge(writer)  # This does not fail on a full disk, where erasing more may be the way out.
            if not needs_purge(writer.db):
                click.echo("Finished the purge of what was erased earlier.")


def _refuse_if_unsafe(settings: Settings, plan: "Plan", keep_copies: bool) -> None:
    """Raise if forgetting by name would leave some of the text, or would take another session's."""
    if plan.is_pruning:
        return
    old_wal.refuse_if_saved(settings.db)
    if plan.losing_lines:
        for session_id in plan.losing_lines:
            click.echo(f"Session {text.one_line(session_id)} has lines in those files, and nowhere else.", err=True)
        raise TailerError("nothing was erased, because other sessions would lose lines for good: name those too")
    if plan.holding_copies and not keep_copies:
        _print_effects_on_others(plan)
        for session_id in plan.holding_copies:
            click.echo(
                f"Session {text.one_line(session_id)} holds copies of some of those records, or a title.", err=True
            )
        raise TailerError(
            "nothing was erased, because the text would stay in other sessions: name those too, or add --keep-copies"
        )
    if plan.unfinished_imports and not keep_copies:
        raise TailerError(
            f"nothing was erased: the import of {' and '.join(map(printable, plan.unfinished_imports))} is unfinished, "
            "and may still bring copies of the text. "
            "Run `tailer import` again, or `tailer sync` for the backup folder, or add --keep-copies"
        )


def _print_folders(plan: "Plan") -> None:
    if plan.folders:
        click.echo("The sessions worked in:", err=True)
        for folder in plan.folders:
            click.echo(f"  {text.one_line(folder)}", err=True)


def _print_effects_on_others(plan: "Plan") -> None:
    _print_some(
        [f"Session {each} stays, because its files have lines of one that stays." for each in plan.with_lines_of_others]
    )
    shared = {printable(file.name).removeprefix(BESIDE): heir for file, heir in plan.shared.items()}
    _print_some([f"{name} stays, because session {heir} needs it." for name, heir in sorted(shared.items())])


def _print_result(plan: "Plan", request: "Request") -> None:
    click.echo(f"Erased {_amount(plan)}.")
    for other in plan.holding_copies:
        click.echo(f"Session {text.one_line(other)} still holds copies of some of those records, or a title.")
    if plan.is_pruning:
        click.echo("A pruned session is read again if you resume or import it.")
        return
    click.echo("A forgotten session stays out even if you resume or import it, until `tailer forget --undo`.")
    if request.project is not None:
        click.echo("To keep out the project's other sessions, from a later sync or import, add it to `exclude`.")


def _undo(settings: Settings, names: Collection[str], yes: bool) -> None:
    from tailer.ingest.exchange.run import Wishes, exchange
    from tailer.upkeep.forget.undo import kept_out, latest_files_on_disk, undo

    must_ask = not names and not yes
    with database.reading(settings.db) as db:
        session_ids = kept_out(db, names)
        pruned_ids = pruned.sessions(db)
        on_disk = latest_files_on_disk(db, settings) if session_ids and must_ask else {}
    if not session_ids:
        click.echo("No session is forgotten or pruned.")
        return
    sessions = formatting.counted(len(session_ids), "session")
    if must_ask:
        for session_id in sorted(session_ids):
            how = "pruned" if session_id in pruned_ids else "forgotten"
            click.echo(text.one_line(f"{session_id}  {how}, {_whereabouts(on_disk.get(session_id))}"), err=True)
        click.confirm(f"Let {sessions} in again?", abort=True, err=True)
    with database.writing(settings.db, "forget") as writer:
        undo(writer, session_ids)
        if why_not := exchange(writer, settings, Wishes(reads=False, has_erased=True)).why_not_erased:
            raise TailerError(f"let {sessions} in again, but other machines learn that only later: {why_not}")
    click.echo(f"Let {sessions} in again.")
    click.echo("The daemon or `tailer sync` reads what is still on disk, and `tailer import` what is in a backup.")


def _whereabouts(found: FoundFile | None) -> str:
    if not found:
        return "not on disk"
    folder = printable(found.name).partition("/")[0]
    return f"file of {formatting.local_time(utc_text(1000 * found.modified))} in {folder}"


def _print_some(lines: list[str]) -> None:
    for line in lines[:MOST_LISTED]:
        click.echo(text.one_line(line), err=True)
    if len(lines) > MOST_LISTED:
        click.echo(f"And {len(lines) - MOST_LISTED:,} more.", err=True)


def _amount(plan: "Plan") -> str:
    files = [file for files in plan.sessions.values() for file in files]
    size = formatting.size(sum(file.size for file in files))
    return f"{formatting.counted(len(plan.sessions), 'session')} ({formatting.counted(len(files), 'file')}, {size})"
