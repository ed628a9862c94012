"""Read the token counts on one line."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tailer.transcript.fields import Json, count, mapping, storable

_ATTEMPTS = ("message", "fallback_message")


@dataclass(frozen=True, slots=True)
class TokenUsage:
    input_tokens: int = 0
    output_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0


class Charge(NamedTuple):
    """The billed usage of one model in a request. The fields are columns of `token_usage`."""

    input_tokens: int
    output_tokens: int
    cache_creation_input_tokens: int
    cache_read_input_tokens: int
    cache_creation_1h_input_tokens: int
    context_tokens: int
    web_search_requests: int
    model: str | None
    speed: str | None
    service_tier: str | None
    stop_reason: str | None
    purpose: str
    inference_geo: str | None

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens + self.cache_creation_input_tokens + self.cache_read_input_tokens


class Counts:
    """Reads counts. An absent or unreadable count is 0, and the names of the unreadable ones are collected."""

    def __init__(self) -> None:
        self.unreadable: list[str] = []

    def read(self, values: Json, name: str) -> int:
        value = values.get(name)
        number = count(value)
        if number is None and value is not None and name not in self.unreadable:
            self.unreadable.append(name)
        return number or 0

    def tokens(self, usage: Json) -> tuple[int, int, int, int]:
        return (
            self.read(usage, "input_tokens"),
            self.read(usage, "output_tokens"),
            self.read(usage, "cache_creation_input_tokens") or self._written_by_lifetime(usage),
            self.read(usage, "cache_read_input_tokens"),
        )

    def _written_by_lifetime(self, usage: Json) -> int:
        """Add up the breakdown of cache writes. Before Claude Code 2.1.152, the writes can be only there."""
        breakdown = mapping(usage.get("cache_creation"))
        return self.read(breakdown, "ephemeral_5m_input_tokens") + self.read(breakdown, "ephemeral_1h_input_tokens")


def usage_of(record: Json) -> Json | None:
    """Return the top-level usage that old records have, or else the message's."""
    usage = record.get("token_usage")
    if type(usage) is not dict:
        usage = mapping(record.get("message")).get("usage")
    return usage if type(usage) is dict else None


def charges(usage: Json, response: Json, purpose: str, counts: Counts) -> list[Charge]:
    """Return the line's own charge, and then one for each iteration that is billed separately."""
    own = _charge(usage, response, purpose, counts)
    listed = usage.get("iterations")
    if not listed or type(listed) is not list:
        return [own]
    iterations = list(map(mapping, listed))
    if attempts := [iteration for iteration in iterations if iteration.get("type") in _ATTEMPTS]:
        fresh, _, written, read = counts.tokens(attempts[-1])
        own = own._replace(context_tokens=fresh + written + read)
    return [own, *_billed_apart(iterations, own, counts)]


def _billed_apart(iterations: list[Json], own: Charge, counts: Counts) -> Iterator[Charge]:
    types = [iteration.get("type") for iteration in iterations]
    fell_back_at = types.index("fallback_message") if "fallback_message" in types else 0
    for number, iteration in enumerate(iterations):
        if types[number] == "advisor_message":
            charge = _charge(iteration, iteration, "advisor", counts)
        elif types[number] == "compaction":
            charge = _charge(iteration, iteration, "compact", counts)
            charge = charge._replace(model=charge.model or own.model, speed=charge.speed or own.speed)
        elif types[number] == "message" and number < fell_back_at:
            charge = _charge(iteration, iteration, "refused", counts)
            if not charge.output_tokens:  # Few of those are billed, and the line does not say which.
                continue
        else:
            continue
        yield charge._replace(inference_geo=charge.inference_geo or own.inference_geo)


def _charge(usage: Json, response: Json, purpose: str, counts: Counts) -> Charge:
    fresh, output, written, read = counts.tokens(usage)
    for_an_hour = counts.read(mapping(usage.get("cache_creation")), "ephemeral_1h_input_tokens")
    return Charge(
        input_tokens=fresh,
        output_tokens=output,
        cache_creation_input_tokens=written,
        cache_read_input_tokens=read,
        cache_creation_1h_input_tokens=min(for_an_hour, written),
        context_tokens=fresh + written + read,
        web_search_requests=counts.read(mapping(usage.get("server_tool_use")), "web_search_requests"),
        model=storable(response.get("model")),
        speed=storable(usage.get("speed")),
        service_tier=storable(usage.get("service_tier")),
        stop_reason=storable(response.get("stop_reason")),
        purpose=purpose,
        inference_geo=storable(usage.get("inference_geo")) or None,
    )
