"""The `forget` command."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import click

from tailer import database
from tailer.cli.options import text_argument, with_settings
from tailer.config import Settings
from tailer.display import formatting, text
from tailer.errors import TailerError
from tailer.sources.layout import BESIDE, printable
from tailer.store import old_wal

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
    """Erase sessions from the database permanently.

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
    database.upgrade_if_older(settings.db, "forget")
    if undo:
        _undo(settings, sessions, yes)
    else:
        idle_since = None if older_than is None else datetime.now(UTC) - timedelta(older_than)
        _forget(settings, Request(sessions, project, idle_since), keep_copies, yes)


def _forget(settings: Settings, request: "Request", keep_copies: bool, yes: bool) -> None:
    from tailer.upkeep.forget.erase import erase
    from tailer.upkeep.forget.plan import plan
    from tailer.upkeep.purge import needs_purge, purge

    of_unknown_age: set[str] = set()
    if not yes:  # Ask before taking the lock, so that the daemon is not paused meanwhile.
        with database.reading(settings.db) as db:
            preview = plan(db, settings, request)
        _refuse_if_text_would_stay(settings, preview, keep_copies)
        if preview.sessions:
            _print_effects_on_others(preview)
            click.confirm(f"Erase {_amount(preview)} permanently?", abort=True, err=True)
        request = request._replace(confirmed=preview.sessions.keys())
        of_unknown_age.update(preview.of_unknown_age)

    with database.writing(settings.db, "forget") as writer:
        final = plan(writer.db, settings, request)  # A session may have been resumed or forked since the question.
        _refuse_if_text_would_stay(settings, final, keep_copies)
        of_unknown_age.update(final.of_unknown_age)
        if final.sessions:
            if yes:
                _print_effects_on_others(final)
            erase(writer, final)
            _print_result(final)
        elif not of_unknown_age:
            click.echo("No session matches.")
        if needs_purge(writer.db):  # That can also be the purge of an earlier `forget`.
            purge(writer)
    if of_unknown_age:
        _print_some([f"Session {session_id} is not fully read." for session_id in sorted(of_unknown_age)])
        raise TailerError(
            f"kept {formatting.counted(len(of_unknown_age), 'session')} whose age is not known yet: "
            "run `tailer sync`, finish any `tailer import` that was stopped, and then run this again"
        )


def _refuse_if_text_would_stay(settings: Settings, plan: "Plan", keep_copies: bool) -> None:
    if plan.is_pruning:
        return
    old_wal.refuse_if_saved(settings.db)
    if plan.holding_copies and not keep_copies:
        for session_id in plan.holding_copies:
            click.echo(f"Session {text.one_line(session_id)} holds copies of some of those records.", err=True)
        raise TailerError(
            "nothing was erased, because the text would stay in other sessions: name those too, or add --keep-copies"
        )
    if plan.being_imported and not keep_copies:
        raise TailerError(
            f"nothing was erased: an import was stopped, and may bring copies of the text in "
            f"{formatting.counted(len(plan.being_imported), 'session')}. Run that import again, or add --keep-copies"
        )


def _print_effects_on_others(plan: "Plan") -> None:
    _print_some([f"Session {other} has lines in those files, and loses those copies." for other in plan.losing_lines])
    shared = {printable(file.name).removeprefix(BESIDE): heir for file, heir in plan.shared.items()}
    _print_some([f"{name} stays, because session {heir} needs it." for name, heir in sorted(shared.items())])


def _print_result(plan: "Plan") -> None:
    click.echo(f"Erased {_amount(plan)}.")
    for other in plan.holding_copies:
        click.echo(f"Session {text.one_line(other)} still holds copies of some of those records.")
    if plan.is_pruning:
        click.echo("A pruned session is read again if you resume or import it.")
    else:
        click.echo("A forgotten session stays out even if you resume or import it, until `tailer forget --undo`.")


def _undo(settings: Settings, names: Collection[str], yes: bool) -> None:
    from tailer.upkeep.forget.undo import kept_out, undo

    with database.reading(settings.db) as db:
        session_ids = kept_out(db, names)
    if not session_ids:
        click.echo("No session is forgotten or pruned.")
        return
    sessions = formatting.counted(len(session_ids), "session")
    if not names and not yes:
        click.echo("\n".join(map(text.one_line, sorted(session_ids))), err=True)
        click.confirm(f"Let {sessions} in again?", abort=True, err=True)
    with database.writing(settings.db, "forget") as writer:
        undo(writer, session_ids)
    click.echo(f"Let {sessions} in again.")
    click.echo("The daemon or `tailer sync` reads what is still on disk, and `tailer import` what is in a backup.")


def _print_some(lines: list[str]) -> None:
    for line in lines[:MOST_LISTED]:
        click.echo(text.one_line(line), err=True)
    if len(lines) > MOST_LISTED:
        click.echo(f"And {len(lines) - MOST_LISTED:,} more.", err=True)


def _amount(plan: "Plan") -> str:
    files = [file for files in plan.sessions.values() for file in files]
    size = formatting.size(sum(file.size for file in files))
    return f"{formatting.counted(len(plan.sessions), 'session')} ({formatting.counted(len(files), 'file')}, {size})"
