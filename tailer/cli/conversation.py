"""How `tailer show` looks."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import click

from tailer.cli import text
from tailer.cli.output import style, terminal_width
from tailer.cli.pages import print_left_out
from tailer.reports.sessions import Record

CHART_HEIGHT = 4
_TELLING_ARGUMENTS = ("command", "pattern", "file_path", "notebook_path", "url", "query", "description")
_ONLY_IN_PROGRESS = (
    "This subagent's own transcript was never read. Its requests are counted from the progress records of its parent. "
    "Its messages and tool calls are only inside those: `tailer show --raw`, without `--agent`, prints them."
)


def print_conversation(session: Record) -> None:
    room = max(30, terminal_width())
    facts = [
        " to ".join(filter(None, map(text.local_time, (session["started_at"], session["ended_at"])))),
        text.counted(session["requests"], "request"),
        text.dollars(session["cost_usd"], session["unpriced_requests"]),
    ]
    click.echo(_line(session["title"] or "(untitled)", room, bold=True))
    click.echo(_line(" · ".join(filter(None, [session["session_id"], session["project"]])), room, dim=True))
    click.echo(_line(" · ".join(filter(None, facts)), room, dim=True))
    print_left_out(session)
    for line in _chart([request["context_tokens"] for request in session["context"]], room):
        click.echo(line)

    unplaced: defaultdict[str | None, list[Record]] = defaultdict(list)  # By the call that started them.
    for agent in session["subagents"]:
        if session["agent_id"] in (None, agent["parent_agent_id"]):
            unplaced[agent["tool_use_id"]].append(agent)
    if session["is_only_in_progress"]:
        click.echo("\n" + "\n".join(_wrap(_ONLY_IN_PROGRESS, room, "")))
    for turn in session["turns"]:
        for line in _turn(turn, room):
            click.echo(line)
        for call in turn["tool_calls"]:
            click.echo("\n".join(_call(call, room)))
            for agent in unplaced.pop(call["tool_use_id"], ()):
                click.echo(_subagent(agent, room))
    if unplaced:
        click.echo("\n" + style("Other subagents", bold=True))
        for agent in chain.from_iterable(unplaced.values()):
            click.echo(_subagent(agent, room))


def _chart(sizes: Sequence[int], room: int) -> Iterator[str]:
    """The context size of each request in turn; the largest, where several share a column."""
    if len(sizes) < 2 or not max(sizes):
        return
    columns = min(room - 9, 4 * len(sizes))
    edges = [column * len(sizes) // columns for column in range(columns + 1)]
    peaks = [max(sizes[start : max(end, start + 1)]) for start, end in pairwise(edges)]
    eighths = [max(1, round(peak / max(sizes) * CHART_HEIGHT * 8)) for peak in peaks]
    labels = {CHART_HEIGHT - 1: text.tokens(max(sizes)), 0: "context"}
    yield ""
    for row in reversed(range(CHART_HEIGHT)):
        blocks = "".join(" ▁▂▃▄▅▆▇█"[min(8, max(0, height - 8 * row))] for height in eighths)
        yield style(f"{labels.get(row, ''):>7} │", dim=True) + style(blocks.rstrip(), fg="cyan")


def _turn(turn: Record, room: int) -> Iterator[str]:
    kind, said, details = turn["kind"], turn["text"] or "", turn["details"]
    if kind in ("prompt", "delegation"):
        speaker = "You" if kind == "prompt" else "Task"
        yield f"\n{style(speaker, fg='green', bold=True)} {style(text.local_time(turn['timestamp']), dim=True)}"
        yield from (style(line, fg="green") for line in _wrap(said or "(no text)", room, "┃ "))
    elif kind == "reply" and said:
        yield from ["", *_wrap(said, room, "")]
    elif kind == "api_error":
        attempt = details["retry_attempt"] and f"(retry {details['retry_attempt']})"
        words = ["API error", details["status"], details["error_type"], details["message"], attempt]
        yield _line("  ✗ " + " ".join(map(str, filter(None, words))), room, fg="red")
    elif kind == "compaction":
        sizes = " → ".join(text.tokens(n) for n in (details["pre_tokens"], details["post_tokens"]) if n is not None)
        words = [details["kind"], details["trigger"], sizes and f"{sizes} tokens"]
        yield "\n" + _line(f" {', '.join(filter(None, words))} ".center(room, "─"), room, fg="magenta")
    elif kind != "tool_call" and said:
        bare = re.sub(r"<command-message>[^<]*|</?[a-z]+(?:-[a-z]+)+>", " ", said[: 10 * room])
        yield _line(f"  · {kind.replace('_', ' ')}: {' '.join(bare.split())}", room, dim=True)


def _call(call: Record, room: int) -> Iterator[str]:
    arguments = call["input"] if isinstance(call["input"], dict) else {}
    values = [*(arguments.get(key) for key in _TELLING_ARGUMENTS), *arguments.values()]
    subject = next((value for value in values if isinstance(value, str)), "")
    name = text.clip(text.one_line(call["name"] or "?"), room // 2)
    subject = text.clip(text.one_line(subject), room - text.width(name) - 5, keep_end=subject.startswith("/"))
    yield f"  {style(f'▸ {name}', fg='blue', bold=True)} {subject}".rstrip()
    if call["is_error"]:
        yield _line(f"    ✗ {re.sub('</?tool_use_error>', '', call['result'] or 'failed')}", room, fg="red")


def _subagent(agent: Record, room: int) -> str:
    cost = text.dollars(agent["cost_usd"], agent["unpriced_requests"])
    parent = agent["parent_agent_id"] and f"started by {agent['parent_agent_id']}"
    words = [agent["agent_id"], agent["agent_type"], parent, text.counted(agent["requests"], "request"), cost]
    return _line("    ↳ subagent " + " · ".join(filter(None, [*words, agent["description"]])), room, fg="cyan")


def _line(line: str, room: int, **look: object) -> str:
    words = line.lstrip(" ")
    return style(text.clip(line[: len(line) - len(words)] + text.one_line(words), room), **look)


def _wrap(paragraphs: str, room: int, margin: str) -> Iterator[str]:
    for paragraph in text.inert(paragraphs).strip().splitlines():
        for line in text.wrap(paragraph, room - len(margin)) or [""]:
            yield (margin + line).rstrip()
