"""The token counts on one line."""

from dataclasses import dataclass
from typing import NamedTuple

from tailer.transcript.fields import Json, count, mapping, storable


@dataclass(frozen=True, slots=True)
class TokenUsage:
    input_tokens: int = 0
    output_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0


class Charge(NamedTuple):
    """What one model was asked to do. The fields are columns of `token_usage`."""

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

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens + self.cache_creation_input_tokens + self.cache_read_input_tokens


def usage_of(record: Json) -> Json | None:
    """The old top-level usage, else the message's."""
    usage = record.get("token_usage")
    if type(usage) is not dict:
        usage = mapping(record.get("message")).get("usage")
    return usage if type(usage) is dict else None


def token_counts(usage: Json) -> tuple[int, int, int, int]:
    return (
        count(usage.get("input_tokens")) or 0,
        count(usage.get("output_tokens")) or 0,
        count(usage.get("cache_creation_input_tokens")) or 0,
        count(usage.get("cache_read_input_tokens")) or 0,
    )


def charges(usage: Json, message: Json) -> list[Charge]:
    """The line's own charge, then one for each advisor, whose tokens are in no other count."""
    found = [_charge(usage, message.get("model"), message.get("stop_reason"))]
    iterations = usage.get("iterations")
    for iteration in map(mapping, iterations if type(iterations) is list else ()):
        if iteration.get("type") == "advisor_message":
            found.append(_charge(iteration, iteration.get("model"), None))
        elif iteration.get("type") == "message":
            fresh, _, written, read = token_counts(iteration)
            if fresh + written + read != found[0].context_tokens:
                found[0] = found[0]._replace(context_tokens=fresh + written + read)
    return found


def _charge(usage: Json, model: object, stop_reason: object) -> Charge:
    fresh, output, written, read = token_counts(usage)
    for_an_hour = count(mapping(usage.get("cache_creation")).get("ephemeral_1h_input_tokens")) or 0
    return Charge(
        fresh,
        output,
        written,
        read,
        min(for_an_hour, written),
        fresh + written + read,
        count(mapping(usage.get("server_tool_use")).get("web_search_requests")) or 0,
        storable(model),
        storable(usage.get("speed")),
        storable(usage.get("service_tier")),
        storable(stop_reason),
    )
