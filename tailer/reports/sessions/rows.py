"""The rows that describe a session and its conversation. docs/schema.md explains the columns of the views."""

from typing import Literal, NotRequired, TypedDict

from tailer.reports.usage.rows import CacheRewrites, Cost, ProfileRow, Sums
from tailer.transcript.edits import ChangedFile


class Titled(TypedDict):
    session_id: str
    title: str | None


class Heading(Titled):
    source: str | None
    project: str | None
    started_at: str | None
    ended_at: str | None


class Session(Heading):
    """The columns of the view `sessions` that the reports use."""

    cwd: str | None
    missing_since: str | None
    holds_only_clear: int


class Link(Titled):
    """A session that another one came from, or went on in."""

    relation: Literal["forked_from", "continued_from", "forked_to", "continued_in"]
    is_stored: bool


class Lineage(TypedDict):
    forked_from: str | None
    continued_from: str | None
    chain_id: str
    links: list[Link]


class Chain(Sums):
    sessions: int


class SessionUsage(Heading, Sums):
    """A row of the view `session_usage`."""


class StoredSession(SessionUsage):
    missing_since: str | None
    filtered_cost_usd: float | None  # The part of its total cost that passes the filters.
    filtered_cost_is_partial: int  # 1 if some of that usage has no price.


class ListedSession(StoredSession, Lineage):
    is_active: bool


class Turn(Cost):
    """The columns of the view `turns` that the reports use."""

    node_id: int | None  # None for what came before the first prompt.
    kind: str | None
    text: str | None
    started_at: str | None
    tool_calls: int
    context_tokens: int | None


class Request(TypedDict):
    node_id: int | None
    started_at: str | None
    agent_id: str | None
    model: str | None
    purpose: str
    context_tokens: int
    cost_usd: float | None


class ApiError(TypedDict):
    status: int | None
    error_type: str | None
    message: str | None
    retry_attempt: int | None


class Compaction(TypedDict):
    kind: str
    trigger: str | None
    pre_tokens: int | None
    post_tokens: int | None


class PlacedCompaction(Compaction):
    node_id: int | None
    timestamp: str | None


class CallInput(TypedDict):
    tool_use_id: str
    name: str | None
    input: object  # As Claude wrote it, which is usually a JSON object.


class Call(CallInput):
    """A tool call, with its result. The keys of the result are None until there is one."""

    result: str | None
    result_node_id: int | None
    outcome: Literal["ok", "error", "denied", "cancelled"] | None
    is_error: int | None
    changed_files: NotRequired[list[ChangedFile]]  # Only for a shell command that changed some.
    approved_in_new_session: NotRequired[bool]  # Only for a plan that was accepted with a cleared context.
    saved_output: NotRequired[str | None]  # The whole output, where the result only points to it.


class BareNode(TypedDict):
    id: int
    uuid: str | None
    kind: str
    timestamp: str | None
    text: str | None
    details: ApiError | Compaction | None  # For those two kinds.


class Node(BareNode):
    tool_calls: list[Call]
    turn: NotRequired[Turn | None]  # The turn that it opens.


class PlacedNode(Node):
    """A node, with where it is in its thread."""

    type: str | None
    subtype: str | None
    generation_id: int
    byte_offset: int
    is_rewound: int


class FoundNode(PlacedNode):
    """A node that was looked up by its id."""

    session_id: str | None
    agent_id: str | None
    path: str


class Subagent(Cost):
    """A row of the view `subagents`."""

    session_id: str
    agent_id: str
    parent_agent_id: str | None
    tool_use_id: str | None
    agent_type: str | None
    description: str | None
    call_node_id: NotRequired[int | None]  # The node that started it.
    nodes: NotRequired[list[Node]]


class ContextSize(TypedDict):
    timestamp: str | None
    context_tokens: int


class Summary(SessionUsage, Lineage):
    """A thread's totals. For a subagent, its own title and totals replace the session's."""

    agent_id: str | None
    session_title: str | None  # None for the main thread.
    chain: Chain | None  # None if the session is alone.


class Conversation(Summary):
    """All that `tailer show` prints about a thread."""

    is_only_in_progress: bool
    cost_by_token_class: dict[str, float]
    dearest_turns: list[Turn]
    cache_rewrites: CacheRewrites
    profile: list[ProfileRow]  # Its most expensive rows.
    subagents: list[Subagent]
    context: list[ContextSize]
    turns: list[Node]  # All the nodes of the thread, in order.
