"""Compute a model's price from what Claude Code says that its sessions cost.

Anthropic's output and cache writes are fixed multiples of the input rate. That leaves two unknowns, the input and the
cache-read rate. Two cost snapshots fit any such pair, so it takes a third to show that the multiples hold.
"""

from collections.abc import Collection, Sequence
from math import fsum, isclose
from typing import NamedTuple

from tailer.pricing.prices import Price
from tailer.pricing.tally import Tally

OUTPUT = 5  # Times the input rate.
WRITE_5M = 1.25
WRITE_1H = 2
FEWEST_BILLS = 3
QUARTERS = 4  # In a token. A write counts as 1.25 input tokens, so quarters are whole and the solving is exact.


class Bill(NamedTuple):
    """What the client charged for some use of one model."""

    tally: Tally
    cost_usd: float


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
    """Return the model's price, or None unless enough bills determine both rates and every bill agrees."""
    distinct = sorted({bill for bill in bills if bill.tally.tokens})
    if len(distinct) < FEWEST_BILLS:
        return None
    rates = _least_squares([_equation(model, bill) for bill in distinct])
    if not rates or rates.input <= 0 or rates.cache_read < 0:
        return None
    price = _price(model, rates)
    agree = (isclose(price.cost(bill.tally).cost_usd, bill.cost_usd, rel_tol=1e-5, abs_tol=1e-6) for bill in distinct)
    return price if all(agree) else None


def _price(model: str, rates: _Rates) -> Price:
    return Price(
        model,
        input=rates.input,
        output=round(OUTPUT * rates.input, 6),
        cache_write_5m=round(WRITE_5M * rates.input, 6),
        cache_write_1h=round(WRITE_1H * rates.input, 6),
        cache_read=rates.cache_read,
        origin="learned",
    )


def _equation(model: str, bill: Bill) -> _Equation:
    tally = bill.tally
    for_searches = _price(model, _Rates(input=0, cache_read=0)).cost(tally).web_search_cost_usd
    at_a_dollar = _price(model, _Rates(input=1, cache_read=0)).cost(tally._replace(web_search_requests=0)).cost_usd
    return _Equation(
        as_input=round(QUARTERS * 1e6 * at_a_dollar),
        read=QUARTERS * tally.cache_read_input_tokens,
        cost=QUARTERS * 1e6 * (bill.cost_usd - for_searches),
    )


def _least_squares(equations: Sequence[_Equation]) -> _Rates | None:
    """Solve for the rates. Return None if all bills have the same mix of tokens, which cannot separate them."""
    inputs = sum(each.as_input**2 for each in equations)
    reads = sum(each.read**2 for each in equations)
    mixed = sum(each.as_input * each.read for each in equations)
    determinant = inputs * reads - mixed**2
    if not determinant:
        return None
    input_rate = fsum(each.cost * (each.as_input * reads - each.read * mixed) for each in equations) / determinant
    read_rate = fsum(each.cost * (each.read * inputs - each.as_input * mixed) for each in equations) / determinant
    return _Rates(round(input_rate, 6), round(read_rate, 6))
