"""`secrets` and `redact`. Neither ever prints a secret."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from tailer import database
from tailer.cli import asking, output
from tailer.cli.options import failing_on_damage, json_option, needing_extra, note_the_age, with_settings
from tailer.cli.output import Column
from tailer.config import Settings
from tailer.display import text
from tailer.errors import TailerError
from tailer.reports import Record
from tailer.sources.layout import printable

if TYPE_CHECKING:
    from tailer.secrets.findings import Finding
    from tailer.upkeep.survey import File, Survey

MOST_FILES = 20  # In the list of what a string touches.
REVOKE = "A key that has leaked still has to be revoked."


@click.command()
@click.option("--yes", is_flag=True, help="Redact all that is found, without asking.")
@json_option
@with_settings
def secrets(settings: Settings, yes: bool, as_json: bool) -> None:
    """List likely secrets in the archive, masked, and offer to redact them."""
    with needing_extra("secrets"):
        from tailer.secrets.findings import find_secrets

    if yes and as_json:
        raise click.UsageError("choose one of --yes and --json")
    with failing_on_damage() as if_damaged:
        with database.reading(settings.db) as db:
            findings = find_secrets(db, if_damaged)
        reports = [finding.report for finding in findings]
        if as_json:
            output.print_json(reports)
        else:
            _print_findings(reports)
        note_the_age(settings)
    if findings and not as_json:
        numbers = range(1, len(findings) + 1) if yes else _ask_which(len(findings))
        _redact_findings(settings, {number: findings[number - 1] for number in numbers})


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, metavar="")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@with_settings
def redact(settings: Settings, arguments: tuple[str, ...], yes: bool) -> None:
    """Remove strings from the database, for good.

    They come from stdin, one a line, or from a hidden prompt. The transcripts on disk are not touched.
    """
    if arguments:  # Refused here, since click's own refusal would print them.
        raise click.UsageError("give the strings on stdin or at the prompt: an argument stays in the shell's history")
    database.require(settings.db)
    strings = asking.read_strings()
    surveys = _survey(settings, strings)
    for number, found in enumerate(surveys, 1):
        if found.objection:
            raise TailerError(f"nothing was redacted: string {number} {found.objection}")
    for number, found in enumerate(surveys, 1):
        _print_survey(number, found)
    if not yes:  # Asked before the daemon has to step aside.
        asking.confirm(f"Mask {text.counted(len(strings), 'string')} for good, here and in all that is read later?")
    _redact(settings, surveys)


def _print_findings(reports: Sequence[Record]) -> None:
    if not reports:
        click.echo(
            "No likely secrets. Not every kind is recognised: `tailer search --archive` finds one that you know."
        )
        return
    for number, report in enumerate(reports, 1):
        days = dict.fromkeys(text.local_time(report[end], "%Y-%m-%d") for end in ("first_at", "last_at"))
        facts = text.dotted(report["kind"], report["masked"], text.times(report["matches"]), " to ".join(days))
        click.echo(output.style(f"{number:>3}  {text.one_line(facts)}", bold=True))
        sessions = ", ".join(session_id[:8] for session_id in report["sessions"]) or "no known session"
        for line in text.wrap(text.one_line(f"in {sessions}"), output.terminal_width() - 5):
            click.echo(f"     {line}")


def _ask_which(count: int) -> Sequence[int]:
    def numbers(answer: str) -> Sequence[int]:
        words = re.findall(r"[^\s,]+", answer.lower())
        if words in (["all"], ["yes"], ["y"]):
            return range(1, count + 1)
        if words in (["none"], ["no"], ["n"]):
            return []
        if not set(words) <= set(map(str, range(1, count + 1))):
            raise click.BadParameter(f"answer all, none, or numbers from 1 to {count}")
        return list(map(int, words))

    try:
        question = "Redact which, for good? All, none, or their numbers"
        chosen: Sequence[int] = click.prompt(question, default="none", value_proc=numbers, err=True)
    except click.Abort:  # Nobody is there to answer.
        click.echo(err=True)
        return []
    return chosen


def _redact_findings(settings: Settings, findings: dict[int, "Finding"]) -> None:
    """One that cannot be redacted does not hold up the others."""
    if not findings:
        click.echo(f"Nothing was changed. {REVOKE}")
        return
    number_of = {string: number for number, finding in findings.items() for string in finding.strings}
    surveys = _survey(settings, list(number_of))
    if possible := [found for found in surveys if not found.objection]:
        _redact(settings, possible)
    if refused := [f"number {number_of[found.string]} {found.objection}" for found in surveys if found.objection]:
        raise TailerError(f"not redacted: {'; '.join(dict.fromkeys(refused))}")


def _survey(settings: Settings, strings: Sequence[str]) -> list["Survey"]:
    from tailer.upkeep.survey import survey

    database.upgrade_if_older(settings.db, "redact")
    with database.reading(settings.db) as db:
        return survey(db, strings)


def _print_survey(number: int, found: "Survey") -> None:
    name = f"String {number} ({text.one_line(text.masked(found.string))})"
    if not found.matches:
        click.echo(f"{name} is not in the archive.")
        return
    click.echo(f"{name} is there {_extent(found.matches)}:")
    rows = [[(file.session_id or "")[:8], file.path, f"{count:,}"] for file, count in found.matches.items()]
    columns = [Column("Session", rigid=True), Column("File", keep_end=True), Column("Times", numeric=True)]
    output.print_table(columns, rows[:MOST_FILES])
    if len(rows) > MOST_FILES:
        click.echo(f"and {len(rows) - MOST_FILES:,} more; `tailer search --archive` lists them all.")


def _redact(settings: Settings, surveys: Sequence["Survey"]) -> None:
    from tailer.archive import catalog, originals
    from tailer.upkeep.redact import redact

    strings = [found.string for found in surveys]
    with database.writing(settings.db, "redact") as writer:
        redact(writer, strings)
        paths = sorted(catalog.all_known(writer.db))
    matches = sum((found.matches for found in surveys), start=Counter["File"]())
    click.echo(f"Redacted {text.counted(len(strings), 'string')}: masked {_extent(matches)}, and from now on.")
    for path in originals.holding(paths, strings):
        click.echo(f"Still on disk, untouched: {text.one_line(printable(path))}")
    click.echo(REVOKE)


def _extent(matches: "Counter[File]") -> str:
    sessions = {file.session_id for file in matches}
    where = f"in {text.counted(len(matches), 'file')} of {text.counted(len(sessions), 'session')}"
    return f"{text.times(matches.total())} {where}"


COMMANDS = [secrets, redact]
