"""`run`, `sync` and `status`."""

import gc
import math
import os
import sys
import time

import click

from tailer import database
from tailer.cli import output
from tailer.cli.options import json_option, root_option, with_settings
from tailer.config import Settings
from tailer.display import age, text
from tailer.errors import TailerError

GC_THRESHOLD = 100_000  # Rows are many, short-lived and free of cycles.
EXIT_DEADLINE = 1.5  # Seconds after a signal.
MOST_NAMES = 10  # In a line of `status`. Its JSON has them all.
NAME_WIDTH = 60


@click.command()
@root_option
@with_settings
def run(settings: Settings, roots: tuple[str, ...]) -> None:
    """Catch up, then follow the transcripts until stopped."""
    import signal
    import threading

    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: os._exit(0))  # Until the loop takes over.

    import asyncio

    from tailer.daemon import follow

    async def until_signalled() -> None:
        stop = asyncio.Event()

        def on_signal() -> None:
            stop.set()
            # A batch that takes longer is abandoned, which is as safe as any kill.
            deadline = threading.Timer(EXIT_DEADLINE, os._exit, [0])
            deadline.daemon = True
            deadline.start()

        for number in signal.SIGTERM, signal.SIGINT:
            asyncio.get_running_loop().add_signal_handler(number, on_signal)
        await follow(settings, stop)

    gc.set_threshold(GC_THRESHOLD)
    asyncio.run(until_signalled())


@click.command()
@root_option
@click.option("--recheck", is_flag=True, help="Compare every file with the archive in full.")
@with_settings
def sync(settings: Settings, roots: tuple[str, ...], recheck: bool) -> None:
    """Catch up once and exit."""
    from tailer.ingest.sync import sync

    absent = [str(root.path) for root in settings.roots if not os.path.isdir(root.path)]
    if roots and absent:
        raise TailerError(f"no such folder: {absent[0]}")
    if len(absent) == len(settings.roots):
        click.echo(f"No transcripts yet: there is no {text.one_line(' or '.join(absent))}.", err=True)

    gc.set_threshold(GC_THRESHOLD)
    started = time.monotonic()
    with click.progressbar(length=1000, label="Reading", file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
        summary = sync(
            settings,
            recheck=recheck,
            progress=lambda share: bar.update(max(0, int(1000 * share) - bar.pos)),
        )
        bar.update(1000 - bar.pos)
    click.echo(
        f"Read {text.size(summary.bytes_read)} from {text.counted(summary.files_read, 'file')} "
        f"in {time.monotonic() - started:.1f} s; {text.counted(summary.problems, 'problem')}."
    )


@click.command()
@json_option
@with_settings
def status(settings: Settings, as_json: bool) -> None:
    """Say whether a daemon runs, and what the database holds."""
    from tailer.reports.status import status

    with database.reading(settings.db) as db:
        report = status(db, settings)
    if as_json:
        output.print_json(report)
        return
    stopped = f"not running; {age.in_words(report['caught_up_at'])}"
    lines = {
        "Daemon": f"running, pid {report['pid']}" if report["running"] else stopped,
        "Database": f"{report['db']} ({text.size(report['size_bytes'])})",
        "Space": _space(report["space_bytes"]),
        "Behind": text.size(report["bytes_behind"]),
        "Archived": text.size(report["archived_bytes"]),
        "Files": f"{report['files']:,}, of which {report['missing_files']:,} gone from disk",
        "Rows": ", ".join(text.counted(report[f"{noun}s"], noun) for noun in ("session", "node", "request")),
        "Problems": f"{report['problems']:,}" + " (SELECT * FROM problems)" * bool(report["problems"]),
        "Unpriced": ", ".join(model or "(no model)" for model in report["unpriced_models"]) or "none",
    }
    if thinned := report["thinned_sessions"]:
        lines["Thinned"] = f"{text.counted(thinned, 'session')}, whose tool text only the archive has"
    if redacted := report["redacted_strings"]:
        lines["Redacted"] = text.counted(redacted, "string")
    if learned := report["learned_prices"]:
        lines["Learned"] = f"the price of {_some(learned)}, from Claude Code's own totals"
    if types := report["unknown_record_types"]:
        lines["New types"] = f"{_some(types)} (stored as nodes, but not understood)"
    if files := report["unknown_files"]:
        lines["New files"] = f"{_some(files)} (archived, but not understood)"
    if left := report["bytes_to_derive"]:
        done = 100 - math.ceil(100 * left / report["archived_bytes"])
        lines["Updating"] = f"{done}% of the rows are up to date; {text.size(left)} of the archive to go"
    for label, value in lines.items():
        click.echo(f"{output.style(f'{label:<9}', bold=True)} {text.one_line(value)}")


def _space(parts: dict[str, int]) -> str:
    largest_first = sorted(parts, key=parts.__getitem__, reverse=True)
    return ", ".join(f"{name.replace('_', ' ')} {text.size(parts[name])}" for name in largest_first if parts[name])


def _some(names: list[str]) -> str:
    shown = ", ".join(text.clip(name, NAME_WIDTH, keep_end=True) for name in names[:MOST_NAMES])
    return shown if len(names) <= MOST_NAMES else f"{shown} and {len(names) - MOST_NAMES:,} more"


COMMANDS = [run, sync, status]
