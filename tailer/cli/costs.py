"""How "where the money went" looks, at the top of `tailer show`."""

from collections.abc import Iterator, Sequence

from tailer.cli.output import bar, fitted, style
from tailer.display import formatting, text, wording
from tailer.reports import ResultRow, usage

DEAREST_SUBAGENTS = 3
LONGEST_BAR = 30

_TOKENS_OF_CLASS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cache_write": "cache_creation_input_tokens",
    "cache_read": "cache_read_input_tokens",
}


def breakdown(session: ResultRow, subagents: Sequence[ResultRow]) -> Iterator[str]:
    """A section that would be empty is left out."""
    if not session["cost_usd"]:
        return
    sections = {
        "Where the money went": _token_classes(session),
        "Dearest turns": _dearest_turns(session),
        "Subagents": _subagents(subagents),
        "Idle gaps": _idle_gaps(session["cache_rewrites"]),
    }
    for heading, section in sections.items():
        if lines := list(section):
            yield from ["", style(heading, bold=True), *lines]


def _token_classes(session: ResultRow) -> Iterator[str]:
    for name, cost in sorted(session["cost_by_token_class"].items(), key=lambda pair: -pair[1]):
        if cost:
            label, column = wording.TOKEN_CLASSES[name], _TOKENS_OF_CLASS.get(name)
            share = cost / session["cost_usd"]
            tokens = formatting.tokens(session[column]) if column else ""
            line = fitted(_costing(formatting.dollars(cost), f"{share:4.0%}  {label:<12} {tokens:>6}  "))
            room = min(LONGEST_BAR, text.terminal_width() - 40)
            yield line + style(bar(share * room), fg="cyan") if room > 0 else line


def _dearest_turns(session: ResultRow) -> Iterator[str]:
    if len(session["dearest_turns"]) > 1:
        for turn in session["dearest_turns"]:
            share = turn["cost_usd"] / session["cost_usd"]
            said = wording.opening_of_turn(turn)
            when = formatting.local_time(turn["started_at"], "%m-%d %H:%M")
            yield fitted(_costing(formatting.cost_of(turn), f"{share:4.0%}  {when}  {_opening(said)}"))


def _subagents(subagents: Sequence[ResultRow]) -> Iterator[str]:
    dearest = sorted(subagents, key=lambda agent: -(agent["cost_usd"] or 0))
    for agent in dearest[:DEAREST_SUBAGENTS]:
        name = text.dotted(agent["agent_id"], agent["agent_type"], agent["description"])
        yield fitted(_costing(formatting.cost_of(agent), _opening(name)))
    if others := dearest[DEAREST_SUBAGENTS:]:
        total = usage.total([dict.fromkeys(usage.SUMS) | agent for agent in others])
        yield fitted(_costing(formatting.cost_of(total), f"{len(others):,} more"))


def _idle_gaps(rewrites: ResultRow) -> Iterator[str]:
    if rewrites["count"]:
        pauses, tokens = formatting.counted(rewrites["count"], "pause"), formatting.tokens(rewrites["rewritten_tokens"])
        what = f"extra, to cache {tokens} tokens again after {pauses}"
        yield fitted(_costing(formatting.dollars(rewrites["extra_cost_usd"]), what))


def _costing(dollars: str, what: str) -> str:
    return f"{dollars:>9}  {what}"


def _opening(said: str) -> str:
    """Made one line here, since doing that to the whole line would close up its columns."""
    return text.one_line(said[: 10 * text.terminal_width()])
