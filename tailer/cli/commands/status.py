"""Define the command `status`."""

import math
from typing import TYPE_CHECKING

import click

from tailer import config, database
from tailer.cli import setup_states
from tailer.cli.options import explaining_sqlite_errors, json_option, with_arguments
from tailer.cli.output import print_json, style
from tailer.display import age, formatting, text
from tailer.errors import TailerError
from tailer.setup import Target
from tailer.store import lock
from tailer.store.backfill import Backfill

if TYPE_CHECKING:
    from tailer.reports.status import Backup

MOST_NAMES = 10  # A line of text lists at most this many. The JSON has them all.
NAME_WIDTH = 60


@click.command()
@json_option
@with_arguments
def status(arguments: config.Arguments, as_json: bool) -> None:
    """Say what the database holds, and what is set up."""
    from tailer.reports.status import status

    settings, config_error = _settings_of(arguments)
    with explaining_sqlite_errors(settings), database.reading(settings.db) as db:
        report = status(db, settings, config_error)
    states = {} if config_error else setup_states.states_of(Target(arguments, settings))  # They depend on the config.
    if as_json:
        print_json({**report, "setup": setup_states.as_json(states)})
        return
    stopped = f"not running; {formatting.as_of(report['caught_up_at'])}"
    rows = {"session": report["sessions"], "node": report["nodes"], "request": report["requests"]}
    lines = {
        "Daemon": f"running, pid {report['pid'] or 'unknown'}" if report["running"] else stopped,
        "Database": f"{report['db']} ({formatting.size(report['size_bytes'])})",
        "Version": f"tailer {report['version']}, database format {report['format']}",
        "Space": _space(report["space_bytes"]),
        "Behind": _behind(report["bytes_behind"], report["roots_behind"]),
        "Archived": formatting.size(report["archived_bytes"]),
        "Backup": _backup(report["backup"]),
        "Files": f"{report['files']:,} ({report['missing_files']:,} no longer on disk)",
        "Rows": ", ".join(formatting.counted(count, noun) for noun, count in rows.items()),
        "Problems": f"{report['problems']:,} (SELECT * FROM problems)" if report["problems"] else "0",
        "Unpriced": ", ".join(model or "(no model)" for model in report["unpriced_models"]) or "none",
    }
    if backup := report["backup"]:
        if backup["other_machines"]:
            lines["Machines"] = f"{_first_names(backup['other_machines'])} (in the backup folder too)"
        if problems := backup["problems"]:
            lines["Trouble"] = problems[0] + (f" (and {len(problems) - 1:,} more: see --json)" if problems[1:] else "")
        if backup["lacks_erasures"]:
            lines["Erasing"] = "has not reached the backup folder; the daemon or `tailer sync` finishes it"
    if former := report["former_backup_folders"]:
        lines["Former"] = f"{', '.join(former)} (no longer the backup folder, but it holds this machine's sessions)"
    if damaged := report["damaged_files"]:
        lines["Damaged"] = f"{_first_names(damaged)} (no good copy was found; `tailer restore` gives what is readable)"
    if report["complete_since"]:
        lines["Backfill"] = age.progress(Backfill(report["files_to_read"], report["complete_since"]))
    if problem := report["config_problem"]:
        lines["Config"] = problem
    if note := report["remembered_settings"]:
        lines["Settings"] = note
    if excluded := report["excluded_but_stored"]:
        lines["Excluded"] = f"{_first_names(excluded)} (stored before; `tailer forget` erases a project or a session)"
    if thinned := report["thinned_sessions"]:
        lines["Thinned"] = f"{formatting.counted(thinned, 'session')}, whose tool text is only in the archive"
    if imports := report["unfinished_imports"]:
        lines["Import"] = f"{_first_names(imports)} (not finished). {age.how_to_finish(imports)}"
    if report["is_purge_unfinished"]:
        lines["Purge"] = "not finished, so the file may still hold erased text; `tailer sync` finishes it"
    if pruned := report["pruned_sessions"]:
        lines["Pruned"] = f"{formatting.counted(pruned, 'session')}; one is read again if you resume or import it"
    if forgotten := report["forgotten_sessions"]:
        on_disk = f"{report['forgotten_on_disk']:,} still on disk"
        lines["Forgotten"] = f"{formatting.counted(forgotten, 'session')} ({on_disk}), until `tailer forget --undo`"
    if written := report["forgotten_but_written"]:
        lines["Not saved"] = f"{_first_names(written)} (forgotten, but still being written)"
    if forks := report["forks_of_forgotten"]:
        lines["Copies"] = f"{_first_names(forks)} (forked from a forgotten session, with some of its text)"
    if redacted := report["redacted_strings"]:
        lines["Redacted"] = formatting.counted(redacted, "string")
    if learned := report["learned_prices"]:
        lines["Learned"] = f"the price of {_first_names(learned)}, from Claude Code's cost snapshots"
    if unmatched := report["unmatched_prices"]:
        lines["Prices"] = f"{_first_names(unmatched)} (in the config, but no model that was used has that name)"
    if types := report["unknown_record_types"]:
        lines["New types"] = f"{_first_names(types)} (stored as nodes, but not understood)"
    if files := report["unknown_files"]:
        lines["New files"] = f"{_first_names(files)} (archived, but not understood)"
    if left := report["bytes_to_derive"]:
        done = 100 - math.ceil(100 * left / report["archived_bytes"])
        lines["Updating"] = f"{done}% done; {formatting.size(left)} of the archive has yet to be parsed again"
    for label, value in lines.items():
        click.echo(f"{style(f'{label:<9}', bold=True)} {text.one_line(value)}")
    if states:
        click.echo()
        setup_states.print_states(states)


def _settings_of(arguments: config.Arguments) -> tuple[config.Settings, str | None]:
    """Return the settings, and the error in the config file if it has one.

    A broken config file fails the command, unless a daemon is still running with its last good settings.
    """
    try:
        return config.load(*arguments), None
    except TailerError as error:
        from tailer.config.follower import with_last_good_settings

        settings = arguments.applied_to(config.defaults())
        if not lock.daemon(settings.db):  # A daemon may still run on a database that only the broken file names.
            raise TailerError(with_last_good_settings(error)) from None
        return settings, with_last_good_settings(error)


def _backup(backup: "Backup | None") -> str:
    if not backup:
        return "off, so the database is the only copy"
    if not backup["current_at"]:
        return f"{backup['folder']} (not written yet)"
    return f"{backup['folder']} ({formatting.as_of(backup['current_at'])})"


def _behind(size: int | None, roots: list[str]) -> str:
    if size is None:
        return "unknown"
    return f"{formatting.size(size)} in {_first_names(roots)}" if size else formatting.size(size)


def _space(parts: dict[str, int]) -> str:
    largest_first = sorted(parts, key=parts.__getitem__, reverse=True)
    return ", ".join(
        f"{name.replace('_', ' ')} {formatting.size(parts[name])}" for name in largest_first if parts[name]
    )


def _first_names(names: list[str]) -> str:
    shown = ", ".join(text.clip(name, NAME_WIDTH, keep_end=True) for name in names[:MOST_NAMES])
    return shown if len(names) <= MOST_NAMES else f"{shown} and {len(names) - MOST_NAMES:,} more"
