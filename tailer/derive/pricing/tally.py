"""The counts that cost money, added up over any number of requests to one model."""

from collections.abc import Iterable
from operator import add, le, sub
from typing import NamedTuple

# How long the API keeps a prompt in its cache. A request chooses one of the two, and each has its price.
SHORT_CACHE_SECONDS = 300
LONG_CACHE_SECONDS = 3600


class Tally(NamedTuple):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_1h_input_tokens: int = 0
    web_search_requests: int = 0

    @classmethod
    def total(cls, tallies: Iterable["Tally"]) -> "Tally":
        return cls(*map(sum, zip(*tallies, strict=True)))

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens + self.cache_creation_input_tokens + self.cache_read_input_tokens

    def plus(self, other: "Tally") -> "Tally":
        return Tally(*map(add, self, other))

    def less(self, other: "Tally") -> "Tally":
        """Subtract the other tally. No count goes below 0."""
        return Tally(*(max(0, difference) for difference in map(sub, self, other)))

    def fits_in(self, other: "Tally") -> bool:
        return all(map(le, self, other))


TALLY_COLUMNS = ", ".join(Tally._fields)
SUM_OF_TOKENS = "sum(input_tokens + output_tokens + cache_creation_input_tokens + cache_read_input_tokens)"  # SQL.
