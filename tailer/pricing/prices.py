"""Compute what a request costs. A model or speed with no known price costs None, never a similar model's price."""

import csv
import re
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tailer.pricing.tally import Tally

if TYPE_CHECKING:  # Reading the config file should not load the parser.
    from tailer.transcript.usage import Charge

GENERATED = Path(__file__).with_name("generated.csv")
OWN = Path(__file__).with_name("own.csv")  # What the generated list lacks or has wrong. Each row names its source.
US_PREMIUM = 1.1  # On tokens, for inference that is kept in the United States.

_PROVIDER_AND_DATE = re.compile(
    r"^.*(?:/|anthropic\.)(?=claude)|(?:[-@]\d{8}|-\d{4}-\d\d-\d\d|-latest|-v\d+(?::\w+)*|@default|\[1m\])+$"
)
_CLAUDE = re.compile(r"claude-(?:([a-z]+)-)?(\d+)(?:[-.](\d+))?(?:-([a-z]+))?")


class Cost(NamedTuple):
    """A cost, and the five parts that add up to it."""

    cost_usd: float
    input_cost_usd: float
    output_cost_usd: float
    cache_write_cost_usd: float
    cache_read_cost_usd: float
    web_search_cost_usd: float


QUOTE_COLUMNS = ("price_id", *Cost._fields)


class Price(NamedTuple):
    """A row of the `prices` table."""

    model: str
    input: float
    output: float
    cache_write_5m: float
    cache_write_1h: float
    cache_read: float
    web_search: float = 10.0
    speed: str = "standard"
    since: str | None = None
    until: str | None = None
    above_tokens: int = 0
    origin: str = "shipped"  # Or config, or learned.

    def cost(self, charge: "Charge | Tally", factor: float = 1) -> Cost:
        """Return what the counts cost at this price. `factor` multiplies the rates of the tokens."""
        written_for_an_hour = charge.cache_creation_1h_input_tokens
        # In millionths of a dollar.
        fresh = charge.input_tokens * self.input
        output = charge.output_tokens * self.output
        write_5m = (charge.cache_creation_input_tokens - written_for_an_hour) * self.cache_write_5m
        write_1h = written_for_an_hour * self.cache_write_1h
        read = charge.cache_read_input_tokens * self.cache_read
        web_search_usd = charge.web_search_requests * self.web_search / 1e3
        return Cost(
            cost_usd=factor * (fresh + output + write_5m + write_1h + read) / 1e6 + web_search_usd,
            input_cost_usd=factor * fresh / 1e6,
            output_cost_usd=factor * output / 1e6,
            cache_write_cost_usd=factor * (write_5m + write_1h) / 1e6,
            cache_read_cost_usd=factor * read / 1e6,
            web_search_cost_usd=web_search_usd,
        )


class PriceList:
    def __init__(self, rows: Sequence[Price]) -> None:
        self.rows = list(rows)
        self._by_model: defaultdict[tuple[str, str], list[tuple[int, Price]]] = defaultdict(list)
        for number, price in enumerate(rows, 1):
            self._by_model[price.model, price.speed].append((number, price))
        for candidates in self._by_model.values():  # The highest tier first, and within it the newest.
            candidates.sort(key=lambda row: (row[1].above_tokens, row[1].since or ""), reverse=True)

    @classmethod
    def stored(cls, db: sqlite3.Connection) -> "PriceList":
        rows = db.execute(f"SELECT {', '.join(Price._fields)} FROM prices ORDER BY id")
        return cls(list(map(Price._make, rows)))

    def store(self, db: sqlite3.Connection) -> None:
        db.execute("DELETE FROM prices")
        db.executemany(
            f"INSERT INTO prices (id, {', '.join(Price._fields)}) VALUES (?{', ?' * len(Price._fields)})",
            [(number, *price) for number, price in enumerate(self.rows, 1)],
        )

    def quote(self, charge: "Charge", timestamp: str | None) -> tuple[float | None, ...]:
        """Return a request's values for `QUOTE_COLUMNS`. All are None if no price applies."""
        number, price = self._find(charge.model, charge.speed or "standard", charge.context_tokens, timestamp)
        return (number, *price.cost(charge, price_factor(charge))) if price else (None,) * len(QUOTE_COLUMNS)

    def cost_of(self, tally: Tally, model: str, timestamp: str | None) -> float | None:
        """Return what a tally costs. Its requests are unknown, so it gets the standard speed and the lowest tier."""
        _, price = self._find(model, "standard", 0, timestamp)
        return price.cost(tally).cost_usd if price else None

    def _find(
        self, model: str | None, speed: str, context_tokens: int, timestamp: str | None
    ) -> tuple[int, Price] | tuple[None, None]:
        time = timestamp or "9999"  # With no time, the latest price applies.
        for number, price in self._by_model.get((canonical_model(model or ""), speed), ()):
            in_tier = not price.above_tokens or context_tokens > price.above_tokens
            if in_tier and (price.since or "") <= time and (not price.until or time < price.until):
                return number, price
        return None, None


def listed(configured: Sequence[Price] = ()) -> list[Price]:
    """Return the shipped and the configured prices.

    Our own row replaces the generated rows of its tier. A configured row replaces all rows of its model and speed.
    """
    own = _read(OWN)
    own_tiers = {(price.model, price.speed, price.above_tokens) for price in own}
    generated = [price for price in _read(GENERATED) if (price.model, price.speed, price.above_tokens) not in own_tiers]
    replaced = {(price.model, price.speed) for price in configured}
    return [*(price for price in generated + own if (price.model, price.speed) not in replaced), *configured]


def price_factor(charge: "Charge") -> float:
    return US_PREMIUM if charge.inference_geo == "us" else 1.0


def has_premium(charge: "Charge") -> bool:
    return price_factor(charge) != 1 or (charge.speed or "standard") != "standard"


def _read(path: Path) -> list[Price]:
    return [
        Price(
            model=row["model"],
            input=float(row["input"]),
            output=float(row["output"]),
            cache_write_5m=float(row["cache_write_5m"]),
            cache_write_1h=float(row["cache_write_1h"]),
            cache_read=float(row["cache_read"]),
            web_search=float(row["web_search"]),
            speed=row["speed"],
            since=row["since"] or None,
            until=row["until"] or None,
            above_tokens=int(row["above_tokens"]),
        )
        for row in csv.DictReader(path.read_text(encoding="utf-8").splitlines())
    ]


@lru_cache(maxsize=256)
def canonical_model(name: str) -> str:
    """Return one name for the dated, `[1m]`, Bedrock and Vertex forms of a model's name."""
    if len(name) > 256 or "claude" not in name.lower():
        return name.lower()
    name = _PROVIDER_AND_DATE.sub("", name.lower())
    match = _CLAUDE.fullmatch(name)
    if not match or bool(match[1]) == bool(match[4]):
        return name
    return f"claude-{match[1] or match[4]}-{match[2]}-{match[3] or 0}".removesuffix("-0")
