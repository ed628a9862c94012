"""Arrange a profile by cause, and put it into words."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tailer.display import formatting, text
from tailer.reports.usage.profile import Jump
from tailer.reports.usage.rows import ProfileRow
from tailer.sources.projects import plain

ESTIMATES = "A ~ marks an estimate: the API tells only the size of the whole context."
SMALLEST_SHARE = 0.005  # A cause that costs less gets neither subjects nor advice.

_WORDS = {
    "start": ("Starting context", "It shrinks with a shorter CLAUDE.md, and with fewer MCP servers and skills."),
    "tool": ("Tool results", "Each is paid for again at every request: read parts of files, and filter long output."),
    "cache_miss": (
        "Cache misses",
        "They get rarer if you /clear after a break, and keep one model and set of tools.",
    ),
    "output": ("Claude's output", "A lower effort level makes less of it, and /clear between tasks carries less."),
    "prompt": ("Your prompts", "What you paste stays in the context until /clear or /compact."),
    "summary": ("Compaction summaries", "A new session for a new task needs none."),
    "other": ("Other", "Skills, commands, hooks and attached files add text that stays in the context."),
    "unlogged": ("Unlogged", "These are Claude Code's own calls, such as titles and prompt suggestions."),
}


class Section(NamedTuple):
    cause: str
    name: str
    advice: str
    cost_usd: float
    share: float
    is_estimate: bool
    rows: list[ProfileRow]  # Those with a subject. The most expensive comes first.


def sections(rows: Sequence[ProfileRow]) -> list[Section]:
    """Return a section for each cause, the most expensive first."""
    whole = sum(row["cost_usd"] for row in rows) or 1
    causes = sorted({row["cause"] for row in rows})
    found = [_section(cause, [row for row in rows if row["cause"] == cause], whole) for cause in causes]
    return sorted(found, key=lambda section: -section.cost_usd)


def _section(cause: str, rows: Sequence[ProfileRow], whole_cost: float) -> Section:
    name, advice = _WORDS[cause]
    cost_usd = sum(row["cost_usd"] for row in rows)
    share = cost_usd / whole_cost
    is_small = 0 < share < SMALLEST_SHARE
    return Section(
        cause=cause,
        name=name,
        advice="" if is_small else advice,
        cost_usd=cost_usd,
        share=share,
        is_estimate=any(row["is_estimate"] for row in rows),
        rows=[] if is_small else [row for row in rows if row["subject"]],
    )


def cost(cost_usd: float, is_estimate: bool) -> str:
    return ("~" if is_estimate else "") + formatting.dollars(cost_usd)


def subject(name: str | None, project_names: Mapping[str, str]) -> str:
    """Return a subject in one line. A file's path begins with its project's short name."""
    tool, _, path = (name or "").partition(" ")
    # A subject has `/`, also where its project's path is from Windows.
    short_names = {plain(project): short for project, short in project_names.items()}
    project = max((each for each in short_names if path.startswith(f"{each}/")), key=len, default=None)
    return text.one_line(f"{tool} {short_names[project]}{path.removeprefix(project)}" if project else name or "")


def in_one_line(row: ProfileRow, project_names: Mapping[str, str]) -> str:
    name, _ = _WORDS[row["cause"]]
    return ": ".join(filter(None, [name, subject(row["subject"], project_names)]))


def jump(found: Jump, project_names: Mapping[str, str]) -> str:
    return (
        f"+{formatting.tokens(found['tokens'])} tokens; the largest part is {subject(found['largest'], project_names)}"
    )
