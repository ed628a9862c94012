"""Compute a model's price from what Claude Code says that its sessions cost.

Anthropic's output and cache writes are fixed multiples of the input rate. That leaves two unknowns, the input and the
cache-read rate. Two cost snapshots fit any such pair, so it takes a third to show that the multiples hold.

Some snapshots do not say how many of their cache writes were for an hour, and come with likely counts instead. Those
may be wrong. But the client does not round its costs, so wrong counts give rates that fit no other snapshot.
"""

from collections.abc import Collection, Iterator, Sequence
from fractions import Fraction
from itertools import pairwise, product
from math import isclose
from typing import NamedTuple

from tailer.derive.pricing.prices import Price
from tailer.derive.pricing.tally import Tally

OUTPUT = 5  # Times the input rate.
WRITE_5M = 1.25
WRITE_1H = 2
FEWEST_BILLS = 3
FEWEST_WITH_A_CHOICE = 4  # If some have two likely counts, three can agree by chance.
QUARTERS = 4  # In a token. A write counts as 1.25 input tokens, so quarters are whole and the solving is exact.


class Bill(NamedTuple):
    """What the client charged for some use of one model."""

    lacks_split: bool  # The tally does not say how many cache writes were for an hour.
    likely_1h_tokens: tuple[int, ...]  # With a split, the one true count.
    tally: Tally
    cost_usd: float

    def tally_with(self, for_an_hour: int) -> Tally:
        return self.tally._replace(cache_creation_1h_input_tokens=for_an_hour)


class _Rates(NamedTuple):
    """Dollars per million tokens."""

    input: float
    cache_read: float


class _Equation(NamedTuple):
    """as_input * the input rate + read * the cache-read rate = cost, all times `QUARTERS`."""

    as_input: int
    read: int
    cost: float  # In millionths of a dollar.


def learn(model: str, bills: Collection[Bill]) -> Price | None:
    """Return the model's price, or None unless the bills confirm exactly one."""
    distinct = sorted({bill for bill in bills if bill.tally.tokens})
    # Finer than any real price, so that rates such as 1/3 still count as a second way to explain the bills.
    candidates = {_rounded(rates, 9) for rates in _candidates(distinct)}
    confirmed = {_rounded(rates, 6) for rates in candidates if _is_confirmed(rates, distinct)}
    if len(confirmed) != 1:
        return None
    (rates,) = confirmed
    return _price(rates)._replace(model=model) if rates.cache_read >= 0 and _is_confirmed(rates, distinct) else None


def _candidates(bills: Sequence[Bill]) -> Iterator[_Rates]:
    """Yield the rates that each two neighbouring bills give with their likely counts."""
    equations = [[_equation(bill, count) for count in bill.likely_1h_tokens] for bill in bills if bill.likely_1h_tokens]
    for of_one_bill, of_the_next in pairwise(equations):
        for a, b in product(of_one_bill, of_the_next):
            if determinant := a.as_input * b.read - b.as_input * a.read:  # The same mix cannot separate the rates.
                yield _Rates(
                    input=(a.cost * b.read - b.cost * a.read) / determinant,
                    cache_read=(b.cost * a.as_input - a.cost * b.as_input) / determinant,
                )


def _is_confirmed(rates: _Rates, bills: Sequence[Bill]) -> bool:
    """Return whether every bill can have these rates, and enough bills with different mixes of tokens are likely to."""
    if rates.input <= 0:
        return False
    price = _price(rates)
    mixes: set[Fraction] = set()
    mixes_without_choice: set[Fraction] = set()
    for bill in bills:
        for_an_hour = _1h_tokens_at(price, bill)
        if for_an_hour is None:
            return False
        if for_an_hour in bill.likely_1h_tokens and len(mixes) < FEWEST_WITH_A_CHOICE:
            equation = _equation(bill, for_an_hour)
            mix = Fraction(equation.read, equation.read + equation.as_input)
            mixes.add(mix)
            if len(bill.likely_1h_tokens) == 1:
                mixes_without_choice.add(mix)
    return len(mixes_without_choice) >= FEWEST_BILLS or len(mixes) >= FEWEST_WITH_A_CHOICE


def _1h_tokens_at(price: Price, bill: Bill) -> int | None:
    """Return the count of one-hour writes with which this price gives the bill's cost. Return None if none does."""
    count = bill.tally.cache_creation_1h_input_tokens
    if bill.lacks_split:
        missing_usd = bill.cost_usd - price.cost(bill.tally_with(0)).cost_usd
        needed = 1e6 * missing_usd / ((WRITE_1H - WRITE_5M) * price.input)
        count = round(min(max(0, needed), bill.tally.cache_creation_input_tokens))
    return count if isclose(price.cost(bill.tally_with(count)).cost_usd, bill.cost_usd, rel_tol=1e-8) else None


def _rounded(rates: _Rates, digits: int) -> _Rates:
    return _Rates(round(rates.input, digits), round(rates.cache_read, digits))


def _price(rates: _Rates) -> Price:
    return Price(
        model="",
        input=rates.input,
        output=round(OUTPUT * rates.input, 12),
        cache_write_5m=round(WRITE_5M * rates.input, 12),
        cache_write_1h=round(WRITE_1H * rates.input, 12),
        cache_read=rates.cache_read,
        origin="learned",
    )


_AT_A_DOLLAR = _price(_Rates(input=1, cache_read=0))


def _equation(bill: Bill, for_an_hour: int) -> _Equation:
    tally = bill.tally_with(for_an_hour)
    for_searches = _AT_A_DOLLAR.cost(tally).web_search_cost_usd
    for_tokens = _AT_A_DOLLAR.cost(tally._replace(web_search_requests=0)).cost_usd
    return _Equation(
        as_input=round(QUARTERS * 1e6 * for_tokens),
        read=QUARTERS * tally.cache_read_input_tokens,
        cost=QUARTERS * 1e6 * (bill.cost_usd - for_searches),
    )
