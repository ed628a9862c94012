"""The rows that say what was spent. docs/schema.md explains the columns."""

from collections.abc import Mapping
from typing import Generic, NamedTuple, TypedDict, TypeVar


class Cost(TypedDict):
    requests: int
    unpriced_requests: int
    cost_usd: float | None  # None if no request has a price.


class Sums(Cost):
    input_tokens: int
    output_tokens: int
    cache_creation_input_tokens: int
    cache_read_input_tokens: int
    unlogged_cost_usd: float | None
    unlogged_tokens: int
    total_cost_usd: float | None  # Of the requests and the unlogged usage. None if none of it has a price.
    unpriced_unlogged_tokens: int


def lacks_a_price(sums: Mapping[str, object]) -> bool:
    return bool(sums["unpriced_requests"] or sums.get("unpriced_unlogged_tokens"))


class Timed(Sums):
    active_seconds: int


class Change(Sums):
    """The sums of a period, beside those of the period before. If a cost is unknown, so is the change."""

    previous_requests: int
    previous_unpriced_requests: int
    previous_cost_usd: float | None
    change_usd: float | None  # In the total.
    change_ratio: float | None
    previous_total_cost_usd: float | None
    previous_unpriced_unlogged_tokens: int


class Window(Sums):
    started_at: str | None
    ends_at: str | None
    seconds_left: int
    usd_per_hour: float | None
    projected_usd: float | None
    account: str | None  # Whose window it is, if several accounts are in use.


class ProfileRow(TypedDict):
    cause: str
    subject: str | None
    tokens: int  # That came into the context, or were made, or were written again.
    cost_usd: float
    times: int
    is_estimate: bool


class CacheRewrites(TypedDict):
    count: int
    rewritten_tokens: int
    extra_cost_usd: float | None


Figures = TypeVar("Figures", bound=Mapping[str, object])


class Group(NamedTuple, Generic[Figures]):
    """The figures of one group, such as a project on one day. Its labels depend on what the user groups by."""

    labels: dict[str, str | None]
    figures: Figures

    def as_row(self) -> dict[str, object]:
        return {**self.labels, **self.figures}
