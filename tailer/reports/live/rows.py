"""The rows of `tailer now`, and the events of `tailer tail`. docs/commands.md lists their keys."""

from typing import Literal, TypedDict

from tailer.reports.live import State
from tailer.reports.sessions.rows import BareNode, CallInput, Titled
from tailer.reports.usage.rows import Sums, Window


class Activity(Titled):
    project: str | None
    state: State | None  # None if the client does not say.
    waiting_for: str | None
    pending_call: str | None
    tmux: str | None


class ActiveSession(Activity, Sums):
    started_at: str | None
    ended_at: str | None
    holds_only_clear: int
    model: str | None
    context_tokens: int | None
    last_action: str | None
    state_since: str | None
    pid: int | None


class LimitReading(TypedDict):
    name: str
    used_percentage: float
    resets_at: str | None
    read_at: str
    account: str | None  # Claude Code's config folder.


class Limit(LimitReading):
    """An estimate is None if there are too few readings for it."""

    is_old: bool
    usd_per_percent: float | None
    percent_per_hour: float | None
    runs_out_at: str | None


class Overview(TypedDict):
    window: Window | None
    today: Sums
    sessions: list[ActiveSession]
    quota: list[Limit]


class CostSoFar(TypedDict):
    session_cost_usd: float | None
    session_unpriced_requests: int
    session_total_cost_usd: float | None
    session_unpriced_unlogged_tokens: int


class NodeEvent(BareNode, CostSoFar):
    event: Literal["node"]
    session_id: str | None
    agent_id: str | None
    project: str | None
    has_error: int
    is_copy: int
    tool_calls: list[CallInput]  # A result is an event of its own.


class StateEvent(Activity, CostSoFar):
    event: Literal["state"]
    timestamp: str | None


Event = NodeEvent | StateEvent
