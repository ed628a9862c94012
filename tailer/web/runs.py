"""Split a page of nodes into runs, so that Claude's steps between two messages can be folded together."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from tailer.display import dialogue, formatting, text, wording
from tailer.reports.sessions.rows import Call, PlacedNode

SHORTEST_FOLDED = 3  # A run of fewer steps is not worth a click.

Kind = Literal["steps", "messages", "hidden"]  # Steps are tool calls and thinking. A hidden run was rewound.


class Run(NamedTuple):
    kind: Kind
    nodes: list[PlacedNode]

    @property
    def is_short(self) -> bool:
        return len(self.nodes) < SHORTEST_FOLDED

    @property
    def calls(self) -> list[Call]:
        return [call for node in self.nodes for call in node["tool_calls"]]

    @property
    def summary(self) -> str:
        """Say which tools were called and how often, such as "Bash 4 · Read 2 · thinking 1"."""
        counts = Counter(wording.tool_name(call["name"]) for call in self.calls)
        counts.update(node["kind"] for node in self.nodes if node["kind"] == "thinking")
        return text.dotted(*(f"{name} {formatting.number(count)}" for name, count in counts.most_common()))

    @property
    def failures(self) -> int:
        return sum(call["outcome"] == "error" for call in self.calls)


def runs(
    nodes: Sequence[PlacedNode], calls_with_subagents: Collection[str | None], *, shows_rewound: bool
) -> list[Run]:
    def kind_of(node: PlacedNode) -> Kind:
        if node["is_rewound"] and not shows_rewound:
            return "hidden"
        is_step = node["kind"] in ("tool_call", "thinking") and not any(map(stands_out, node["tool_calls"]))
        return "steps" if is_step else "messages"

    def stands_out(call: Call) -> bool:
        is_exchange = dialogue.questions(call) or dialogue.plan(call) or dialogue.reason(call)
        return bool(is_exchange) or call["tool_use_id"] in calls_with_subagents

    return [Run(kind, list(run)) for kind, run in groupby(nodes, kind_of)]
