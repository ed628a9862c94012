"""Print a thread for `tailer show`: where the money went, a chart of the context size, and the conversation."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import Any

import click

from tailer.cli.output import bar, fitted, print_left_out, style
from tailer.display import dialogue, formatting, outline, profile, text, wording
from tailer.reports.sessions.rows import Call, Conversation, Node, Subagent, Turn
from tailer.reports.usage import totals
from tailer.sources.projects import short_names
from tailer.transcript.content import subject_of

CHART_HEIGHT = 4

MOST_EXPENSIVE_SUBAGENTS = 3
LONGEST_BAR = 30


def print_conversation(session: Conversation) -> None:
    room = text.terminal_width()
    subagents = [agent for agent in session["subagents"] if session["agent_id"] in (None, agent["parent_agent_id"])]
    click.echo(fitted(wording.title(session), bold=True))
    for line in wording.subtitles(session):
        click.echo(fitted(line, dim=True))
    print_left_out(session)
    sizes = [request["context_tokens"] for request in session["context"]]
    for line in chain(_cost_breakdown(session, subagents), _chart(sizes, room)):
        click.echo(line)
    if thread := "\n".join(_thread(session, subagents, room)).lstrip("\n"):
        click.echo("\n" + thread)


def _thread(session: Conversation, subagents: Sequence[Subagent], room: int) -> Iterator[str]:
    if session["is_only_in_progress"]:
        yield from ["", *_wrap(wording.ONLY_IN_PROGRESS, room, "")]
    unplaced = outline.by_starting_call(subagents)
    for node in session["turns"]:
        yield from _node(node, room)
        for call in node["tool_calls"]:
            yield from _call(call, room)
            yield from map(_subagent, unplaced.pop(call["tool_use_id"], ()))
    if unplaced:
        yield "\n" + style("Other subagents", bold=True)
        yield from map(_subagent, chain.from_iterable(unplaced.values()))
    for link in session["links"]:
        if link["relation"] == "continued_in" and not session["agent_id"]:
            yield "\n" + fitted(f"→ {wording.link(link, with_title=True)}", bold=True)


def _chart(sizes: Sequence[int], room: int) -> Iterator[str]:
    """Yield a chart of the context size of each request. A column for several requests shows the largest."""
    if len(sizes) < 2 or not max(sizes):
        return
    columns = min(room - 9, 4 * len(sizes))
    edges = [column * len(sizes) // columns for column in range(columns + 1)]
    peaks = [max(sizes[start : max(end, start + 1)]) for start, end in pairwise(edges)]
    eighths = [max(1, round(peak / max(sizes) * CHART_HEIGHT * 8)) for peak in peaks]
    labels = {CHART_HEIGHT - 1: formatting.tokens(max(sizes)), 0: "context"}
    yield ""
    for row in reversed(range(CHART_HEIGHT)):
        blocks = "".join(" ▁▂▃▄▅▆▇█"[min(8, max(0, height - 8 * row))] for height in eighths)
        yield style(f"{labels.get(row, ''):>7} │", dim=True) + style(blocks.rstrip(), fg="cyan")


def _node(node: Node, room: int) -> Iterator[str]:
    cost = wording.cost_of_turn(node.get("turn"))
    for role, heading, said, _ in outline.messages(node, is_answered=bool(cost)):
        if role == "other_agent":
            yield ""
            yield from _wrap(f"◆ {heading}", room, "  ", fg="cyan")
            yield from _wrap(said, room, "    ")
        elif role == "person":
            speaker = style(heading, fg="green", bold=True)
            yield f"\n{speaker} {style(text.dotted(formatting.local_time(node['timestamp']), cost), dim=True)}"
            yield from _wrap(said, room, "┃ ", fg="green")
        elif role == "failure":
            yield fitted(f"  ✗ {heading}", fg="red")
        elif role == "compaction":
            yield "\n" + fitted(f" {heading} ".center(room, "─"), fg="magenta")
        elif role == "claude" and said:
            yield from ["", *_wrap(said, room, "")]
        elif said:
            yield fitted(f"  · {heading}: {' '.join(said[: 10 * room].split())}", dim=True)


def _call(call: Call, room: int) -> Iterator[str]:
    plan = dialogue.plan(call)
    subject = "" if plan else subject_of(call["input"])
    name = text.clip(text.one_line(call["name"] or "?"), room // 2)
    subject = text.clip(text.one_line(subject), room - text.width(name) - 5, keep_end=wording.is_about_a_path(call))
    yield f"  {style(f'▸ {name}', fg='blue', bold=True)} {subject}".rstrip()
    yield from _wrap(plan or "", room, "    │ ")
    for question in dialogue.questions(call):
        yield from _wrap(question.text, room, "    ")
        yield from _wrap(text.dotted(*question.options), room, "    ", dim=True)
        yield from _wrap(question.answer, room, "    ┃ ", fg="green")
    if dialogue.ending(call) == dialogue.APPROVED:
        yield style(f"    ✓ {dialogue.APPROVED}", fg="green")
    elif call["outcome"] == "error":
        yield fitted(f"    ✗ {wording.failure(call['result'])}", fg="red")
    elif call["outcome"] in ("denied", "cancelled"):
        yield fitted(f"    ⊘ {call['outcome']}", fg="yellow")
        yield from _wrap(dialogue.reason(call) or "", room, "    ┃ ", fg="green")


def _subagent(agent: Subagent) -> str:
    return fitted(f"    ↳ {wording.subagent(agent)}", fg="cyan")


def _wrap(paragraphs: str, room: int, margin: str, **look: Any) -> Iterator[str]:
    """Yield the text as sanitized lines that fit, each with the margin before it and in the given style."""
    for paragraph in text.sanitize(paragraphs).strip().splitlines():
        for line in text.wrap(paragraph, room - len(margin)) or [""]:
            indented = (margin + line).rstrip()
            yield style(indented, **look) if look else indented


def _cost_breakdown(session: Conversation, subagents: Sequence[Subagent]) -> Iterator[str]:
    """Yield the sections that say where the money went. An empty section is left out."""
    if not (whole_cost := session["total_cost_usd"]):
        return
    sections = {
        "Where the money went": _token_classes(session, whole_cost),
        "What filled the bill": _top_of_profile(session, whole_cost),
        "Most expensive turns": _most_expensive_turns(session["dearest_turns"], whole_cost),
        "Subagents": _subagent_costs(subagents),
    }
    for heading, section in sections.items():
        if lines := list(section):
            yield from ["", style(heading, bold=True), *lines]


def _token_classes(session: Conversation, whole_cost: float) -> Iterator[str]:
    tokens_of = {
        "input": session["input_tokens"],
        "output": session["output_tokens"],
        "cache_write": session["cache_creation_input_tokens"],
        "cache_read": session["cache_read_input_tokens"],
        "unlogged": session["unlogged_tokens"],
    }
    costs = session["cost_by_token_class"] | {"unlogged": session["unlogged_cost_usd"] or 0}
    for name, cost in sorted(costs.items(), key=lambda pair: -pair[1]):
        if cost:
            label, share = wording.PARTS_OF_TOTAL[name], cost / whole_cost
            tokens = formatting.tokens(tokens_of[name]) if name in tokens_of else ""
            line = fitted(_cost_line(formatting.dollars(cost), f"{share:4.0%}  {label:<12} {tokens:>6}  "))
            room = min(LONGEST_BAR, text.terminal_width() - 40)
            yield line + style(bar(share * room), fg="cyan") if room > 0 else line


def _most_expensive_turns(turns: Sequence[Turn], whole_cost: float) -> Iterator[str]:
    if len(turns) > 1:
        for turn in turns:
            share = (turn["cost_usd"] or 0) / whole_cost
            said = wording.opening_of_turn(turn)
            when = formatting.local_time(turn["started_at"], "%m-%d %H:%M")
            yield fitted(_cost_line(formatting.cost_of(turn), f"{share:4.0%}  {when}  {_start_of(said)}"))


def _subagent_costs(subagents: Sequence[Subagent]) -> Iterator[str]:
    most_expensive = sorted(subagents, key=lambda agent: -(agent["cost_usd"] or 0))
    for agent in most_expensive[:MOST_EXPENSIVE_SUBAGENTS]:
        name = text.dotted(agent["agent_id"], agent["agent_type"], agent["description"])
        yield fitted(_cost_line(formatting.cost_of(agent), _start_of(name)))
    if others := most_expensive[MOST_EXPENSIVE_SUBAGENTS:]:
        total = totals.total(others)
        yield fitted(_cost_line(formatting.cost_of(total), f"{len(others):,} more"))


def _top_of_profile(session: Conversation, whole_cost: float) -> Iterator[str]:
    project_names = short_names([session["project"]] if session["project"] else [])
    for row in session["profile"]:
        name = profile.in_one_line(row, project_names)
        share = row["cost_usd"] / whole_cost
        if share >= profile.SMALLEST_SHARE:
            yield fitted(_cost_line(profile.cost(row["cost_usd"], row["is_estimate"]), f"{share:4.0%}  {name}"))


def _cost_line(dollars: str, what: str) -> str:
    return f"{dollars:>9}  {what}"


def _start_of(said: str) -> str:
    """Return the start of a text as one line. Doing that to the whole output line would remove its alignment."""
    return text.one_line(said[: 10 * text.terminal_width()])
