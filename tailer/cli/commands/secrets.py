"""The `secrets` command. It never prints a whole secret."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from tailer import database
from tailer.cli import output
from tailer.cli.commands.redact import REVOKE, dry_runs_of, redact_and_report
from tailer.cli.options import failing_on_damage, json_option, printing_age_notes, with_settings
from tailer.config import Settings
from tailer.display import formatting, text
from tailer.errors import TailerError
from tailer.extras import needing_extra

if TYPE_CHECKING:
    from tailer.upkeep.secrets.findings import Finding, Report


@click.command()
@click.option("--yes", is_flag=True, help="Redact all that is not doubtful, without asking.")
@json_option
@with_settings
def secrets(settings: Settings, yes: bool, as_json: bool) -> None:
    """List likely secrets in the archive. They are shown masked, and you can choose to redact them."""
    with needing_extra("secrets"):
        from tailer.upkeep.secrets.findings import find_secrets

    if yes and as_json:
        raise click.UsageError("choose one of --yes and --json")
    with failing_on_damage() as if_damaged, printing_age_notes(settings):
        with database.reading(settings.db) as db:
            findings = find_secrets(db, if_damaged)
        reports = [finding.report for finding in findings]
        if as_json:
            output.print_json(reports)
        else:
            _print_findings(reports)
    if findings and not as_json:
        likely = [number for number, report in enumerate(reports, 1) if not report["doubt"]]
        numbers = likely if yes else _ask_which(len(findings), likely)
        if doubtful := [str(each) for each in range(1, len(findings) + 1) if each not in {*likely, *numbers}]:
            click.echo(f"Passed over as doubtful: {', '.join(doubtful)}. To redact one, give its number when asked.")
        _redact_findings(settings, {number: findings[number - 1] for number in numbers})


def _print_findings(reports: Sequence["Report"]) -> None:
    if not reports:
        click.echo(
            "No likely secrets. Not every kind is recognised: `tailer search --archive` finds one that you know."
        )
        return
    for number, report in enumerate(reports, 1):
        days = dict.fromkeys(
            formatting.local_time(time, "%Y-%m-%d") for time in (report["first_at"], report["last_at"])
        )
        facts = text.dotted(report["kind"], report["masked"], formatting.times(report["matches"]), " to ".join(days))
        click.echo(output.style(f"{number:>3}  {text.one_line(facts)}", bold=True))
        click.echo(f"     {text.one_line(report['context'])}")
        if report["doubt"]:
            click.echo(output.style(f"     doubtful: {report['doubt']}", fg="yellow"))
        sessions = ", ".join(session_id[:8] for session_id in report["sessions"]) or "no known session"
        for line in text.wrap(text.one_line(f"in {sessions}"), text.terminal_width() - 5):
            click.echo(f"     {line}")


def _ask_which(count: int, likely: Sequence[int]) -> Sequence[int]:
    def numbers(answer: str) -> Sequence[int]:
        words = re.findall(r"[^\s,]+", answer.lower())
        if words in (["all"], ["yes"], ["y"]):
            return likely
        if words in (["none"], ["no"], ["n"]):
            return []
        if not set(words) <= set(map(str, range(1, count + 1))):
            raise click.BadParameter(f"answer all, none, or numbers from 1 to {count}")
        return list(map(int, words))

    try:
        question = "Which ones to redact permanently? All, none, or their numbers"
        chosen: Sequence[int] = click.prompt(question, default="none", value_proc=numbers, err=True)
    except click.Abort:  # Nobody is there to answer.
        click.echo(err=True)
        return []
    return chosen


def _redact_findings(settings: Settings, findings: dict[int, "Finding"]) -> None:
    """Redact the findings. One that is refused does not stop the others."""
    if not findings:
        click.echo(f"Nothing was changed. {REVOKE}")
        return
    number_of = {string: number for number, finding in findings.items() for string in finding.strings}
    dry_runs = dry_runs_of(settings, list(number_of))
    if possible := [found for found in dry_runs if not found.refusal]:
        redact_and_report(settings, possible)
    if refused := [f"number {number_of[found.string]} {found.refusal}" for found in dry_runs if found.refusal]:
        raise TailerError(f"not redacted: {'; '.join(dict.fromkeys(refused))}")
