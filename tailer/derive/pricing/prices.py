"""Compute what a request costs. A model or speed with no known price costs None, never a similar model's price."""

import csv
import re
import sqlite3
from collections.abc import Iterable, Sequence
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tailer.derive.pricing.tally import Tally

if TYPE_CHECKING:  # Reading the config file should not load the parser.
    from tailer.transcript.usage import Charge

GENERATED = Path(__file__).with_name("generated.csv")
OWN = Path(__file__).with_name("own.csv")  # What the generated list lacks or has wrong. Each row names its source.
PREMIUM = 1.1  # On tokens, for inference that is kept in the United States or in one of Bedrock's regions.
RATES = ("input", "output", "cache_write_5m", "cache_write_1h", "cache_read")
_SATURDAY = 5

_PROVIDER_AND_DATE = re.compile(
    r"^.*(?:/|anthropic\.)(?=claude)|(?:[-@]\d{8}|-\d{4}-\d\d-\d\d|-latest|-v\d+(?::\w+)*|@default|\[1m\])+$"
)
_CLAUDE = re.compile(r"claude-(?:([a-z]+)-)?(\d+)(?:[-.](\d+))?(?:-([a-z]+))?")
# These makers' names keep their `-v3` and their `-0905`, which tell one model from another.
_OTHER_MAKER = re.compile(r"(?:.*/)?((?:deepseek|glm|kimi|minimax|qwen)[^/]*?)(?:-\d{8})?")
_THINKING = re.compile(r"[-:]thinking\b")
_BEDROCK_REGION = re.compile(r"\b(?:[a-z]{2}|apac|us-gov)\.anthropic\.claude")
_BEFORE_REGIONAL_PRICES = re.compile(r"claude-[a-z]+-(?:3|3-\d|4|4-1)")  # They began with Sonnet 4.5.


class Cost(NamedTuple):
    """A cost, and the five parts that add up to it."""

    cost_usd: float
    input_cost_usd: float
    output_cost_usd: float
    cache_write_cost_usd: float
    cache_read_cost_usd: float
    web_search_cost_usd: float


QUOTE_COLUMNS = ("price_id", "price_factor", *Cost._fields)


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
    hours: str | None = None  # Such as "01:00-04:00 06:00-10:00", in UTC. None is all day.
    weekdays_only: bool = False

    def applies(self, context_tokens: int, timestamp: str | None) -> bool:
        time = timestamp or "9999"  # With no time, the latest all-day price applies.
        in_tier = not self.above_tokens or context_tokens > self.above_tokens
        in_dates = (self.since or "") <= time and (not self.until or time < self.until)
        return in_tier and in_dates and self._is_in_hours(timestamp)

    @property
    def leaves_no_gap(self) -> bool:
        """Return whether no other price is needed beside this one. A configured one may cover only some requests."""
        return self.origin != "config" or not (self.since or self.until or self.above_tokens or self.hours)

    def _is_in_hours(self, timestamp: str | None) -> bool:
        if not self.hours:
            return True
        if not timestamp:
            return False
        day, _, clock = timestamp.partition("T")
        if self.weekdays_only and date.fromisoformat(day).weekday() >= _SATURDAY:
            return False
        windows = (window.split("-") for window in self.hours.split())
        return any(start <= clock < end for start, end in windows)

    def regional_factor(self, name: str) -> float:
        """Return the premium that a model's name adds to this price. A configured price is what the user pays."""
        return 1.0 if self.origin == "config" else regional_factor(name)

    def times(self, factor: float) -> "Price":
        """Return this price with the rates of its tokens multiplied."""
        return self._replace(**{rate: round(factor * getattr(self, rate), 12) for rate in RATES})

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


class SameAs(NamedTuple):
    """A configured name that has all the prices of another model."""

    model: str
    target: str


_COLUMNS = ", ".join(Price._fields)
_ORIGINS = ("config", "shipped", "learned")  # The first with a price that applies counts.
# Within one, the first row that applies counts: the highest tier, then a price for certain hours, then the newest.
_CANDIDATES = f"""
    SELECT id, {_COLUMNS} FROM prices WHERE model = ? AND speed = ?
    ORDER BY above_tokens DESC, hours IS NULL, since DESC, id
"""


class PriceList:
    """The `prices` table. Each append makes a new one, so it reads only the models that it is asked for."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._candidates: dict[tuple[str, str], list[tuple[int, Price]]] = {}

    def rows(self) -> list[Price]:
        return list(map(Price._make, self._db.execute(f"SELECT {_COLUMNS} FROM prices ORDER BY id")))

    def replace(self, rows: Sequence[Price]) -> None:
        self._candidates.clear()
        self._db.execute("DELETE FROM prices")
        self._db.executemany(
            f"INSERT INTO prices (id, {_COLUMNS}) VALUES (?{', ?' * len(Price._fields)})",
            [(number, *price) for number, price in enumerate(rows, 1)],
        )

    def is_listed(self, model: str) -> bool:
        """Return whether this exact name has a standard price that need not be learned."""
        return any(price.origin != "learned" and price.leaves_no_gap for _, price in self._named(model, "standard"))

    def quote(self, charge: "Charge", timestamp: str | None) -> tuple[float | None, ...]:
        """Return a request's values for `QUOTE_COLUMNS`. The costs are None if no price applies."""
        number, price = self._find(charge.model, charge.speed or "standard", charge.context_tokens, timestamp)
        if not price:
            return None, 1.0, *(None for _ in Cost._fields)
        # A request that shows the premium twice pays it once.
        factor = PREMIUM if charge.inference_geo == "us" else price.regional_factor(charge.model or "")
        return number, factor, *price.cost(charge, factor)

    def cost_of(self, tally: Tally, model: str, timestamp: str | None) -> float | None:
        """Return what a tally costs. Its requests are unknown, so it gets the standard speed and the lowest tier."""
        _, price = self._find(model, "standard", 0, timestamp)
        return price.cost(tally, price.regional_factor(model)).cost_usd if price else None

    def _find(
        self, model: str | None, speed: str, context_tokens: int, timestamp: str | None
    ) -> tuple[int, Price] | tuple[None, None]:
        key = model or "", speed
        if key not in self._candidates:
            rows = [row for name in _names(model or "") for row in self._named(name, speed)]
            self._candidates[key] = sorted(rows, key=lambda row: _ORIGINS.index(row[1].origin))
        for number, price in self._candidates[key]:
            if price.applies(context_tokens, timestamp):
                return number, price
        return None, None

    def _named(self, name: str, speed: str) -> list[tuple[int, Price]]:
        """Return the prices that have exactly this name, each with its id."""
        return [(number, Price(*fields)) for number, *fields in self._db.execute(_CANDIDATES, [name, speed])]


def listed(configured: Sequence[Price | SameAs] = ()) -> list[Price]:
    """Return the shipped and the configured prices. Raise ValueError if a `SameAs` leads to no price.

    A configured row that always applies replaces all rows of its model and speed.
    A `SameAs` replaces all rows of its model.
    """
    given = [entry for entry in configured if isinstance(entry, Price)]
    aliases = {entry.model: entry for entry in configured if isinstance(entry, SameAs)}
    replaced = {(price.model, price.speed) for price in given if price.leaves_no_gap}
    known = [price for price in _shipped() if (price.model, price.speed) not in replaced] + given
    copies = [price for alias in aliases.values() for price in _copies(alias, aliases, known)]
    return [price for price in known if price.model not in aliases] + copies


def unmatched(configured: Sequence[Price | SameAs], models: Iterable[str]) -> list[str]:
    """Return the configured names that none of these models goes by, and that no `SameAs` leads to."""
    targets = [form for entry in configured if isinstance(entry, SameAs) for form in spellings(entry.target)]
    used = {name for model in (*models, *targets) for name in _names(model)}
    return sorted({entry.model for entry in configured} - used)


def spellings(typed: str) -> tuple[str, str]:
    """Return the models that a name may stand for. The reports print a name without `claude-`."""
    return typed, f"claude-{typed}"


def _shipped() -> list[Price]:
    """Return the prices that come with tailer. Our own row replaces the generated rows of its tier and hours."""

    def scope(price: Price) -> tuple[str, str, int, str | None]:
        return price.model, price.speed, price.above_tokens, price.hours

    own = _read(OWN)
    corrected = set(map(scope, own))
    return [price for price in _read(GENERATED) if scope(price) not in corrected] + own


def _copies(alias: SameAs, aliases: dict[str, SameAs], known: Sequence[Price]) -> list[Price]:
    """Follow an alias to a model with prices, and return those under the alias's name."""
    path, target = [alias.model], alias.target
    while target in aliases:
        if target in path:
            raise ValueError(f"prices.same_as makes a loop: {' -> '.join(map(repr, [*path, target]))}")
        path.append(target)
        target = aliases[target].target
    names = {name for model in spellings(target) for name in _names(model)}
    if prices := [price.times(price.regional_factor(target)) for price in known if price.model in names]:
        # Shipped rows that only fill the gaps between configured ones have to stay behind those.
        is_mixed = any(price.origin == "config" for price in prices)
        return [price._replace(model=alias.model, origin=price.origin if is_mixed else "config") for price in prices]
    from difflib import get_close_matches  # Only now, because the status line reads the config too.

    nearest = get_close_matches(target, {price.model for price in known})
    hint = f"; the nearest: {', '.join(nearest)}" if nearest else ""
    raise ValueError(f"prices.same_as names {target!r}, which has no shipped or configured price{hint}")


def _names(model: str) -> list[str]:
    """Return the names under which a model may have a price, the most exact first."""
    name = model.lower()
    names = [name, name.removesuffix("[1m]"), canonical_model(name)]
    if "claude" in name:  # Some gateways mark a mode in this way. For other makers, it names another model.
        names.append(canonical_model(_THINKING.sub("", name)))
    return list(dict.fromkeys(form for name in names for form in (name, name.removeprefix("claude-"))))  # As printed.


@lru_cache(maxsize=256)
def regional_factor(name: str) -> float:
    """Return the premium if a model's name is that of a regional endpoint on Bedrock which has one, or else 1."""
    is_regional = _BEDROCK_REGION.search(name.lower())
    return PREMIUM if is_regional and not _BEFORE_REGIONAL_PRICES.fullmatch(canonical_model(name)) else 1.0


def has_premium(charge: "Charge") -> bool:
    return (
        charge.inference_geo == "us"
        or regional_factor(charge.model or "") != 1
        or (charge.speed or "standard") != "standard"
    )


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
            hours=row["hours"] or None,
            weekdays_only=row["weekdays_only"] == "1",
        )
        for row in csv.DictReader(path.read_text(encoding="utf-8").splitlines())
    ]


@lru_cache(maxsize=256)
def canonical_model(name: str) -> str:
    """Return one name for the dated, `[1m]`, Bedrock, Vertex and gateway forms of a model's name."""
    name = name.lower().removesuffix("[1m]")
    if len(name) > 256:
        return name
    if "claude" not in name:
        other = _OTHER_MAKER.fullmatch(name)
        return other[1] if other else name
    name = _PROVIDER_AND_DATE.sub("", name)
    match = _CLAUDE.fullmatch(name)
    if not match or bool(match[1]) == bool(match[4]):
        return name
    return f"claude-{match[1] or match[4]}-{match[2]}-{match[3] or 0}".removesuffix("-0")
