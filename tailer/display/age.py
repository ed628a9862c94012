"""Tell the user if the data is old, or not yet complete."""

import os
from datetime import UTC, datetime, timedelta

from tailer.display import formatting, text
from tailer.reports.age import Backfill, DataAge, Unfinished

FRESH = timedelta(minutes=5)  # For so long after a sync, nobody is told to run another.

_UNREAD_BACKUP_FILES = (
    "Some files of another machine have half arrived or are damaged, so this may be incomplete. See `tailer status`."
)


def notes(age: DataAge, unfinished: Unfinished) -> list[str]:
    """Return the sentences that go with a report. There are none while a daemon is running and has caught up."""
    on_backup = [_UNREAD_BACKUP_FILES] if age.unread_backup_files else []
    return _notes_on_transcripts(age, unfinished.backfill) + import_notes(unfinished.imports) + on_backup


def _notes_on_transcripts(age: DataAge, backfill: Backfill | None) -> list[str]:
    if backfill and age.has_writer:
        return [f"A backfill is under way: {progress(backfill)}."]
    if backfill:
        return [f"A backfill was stopped: {progress(backfill)}.", "Run `tailer sync`, with the same `--root` if any."]
    if age.has_daemon:
        return []
    advice = "`tailer setup` keeps it current."
    if not age.caught_up_at or datetime.now(UTC) - datetime.fromisoformat(age.caught_up_at) > FRESH:
        advice = f"`tailer sync` reads what is new, and {advice}"
    return [f"No daemon is running, so this data is {formatting.as_of(age.caught_up_at)}.\n{advice}"]


def progress(backfill: Backfill) -> str:
    since, files = formatting.local_time(backfill.complete_since), formatting.counted(backfill.files_left, "file")
    return f"figures are complete only back to {since}, with {files} left to read"


def import_notes(paths: list[str]) -> list[str]:
    return [
        text.one_line(f"The import of {path} is not finished, so some sessions lack lines. {how_to_finish([path])}.")
        for path in paths
    ]


def how_to_finish(imports: list[str]) -> str:
    """Only another database has a path. The backup folder has a name."""
    return "If it was stopped, " + ("run it again" if any(map(os.path.isabs, imports)) else "run `tailer sync`")
