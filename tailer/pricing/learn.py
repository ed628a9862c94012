"""Work out a model's price from what Claude Code says that its sessions cost.

Anthropic's output and cache writes are fixed multiples of the input rate. That leaves two unknowns, the input and the
cache-read rate. Two totals fit any such pair, so it takes a third to show that the multiples hold.
"""

from collections.abc import Collection, Sequence
from math import fsum, isclose
from typing import NamedTuple

from tailer.pricing.prices import Price
from tailer.pricing.tally import Tally

OUTPUT = 5  # Times the input rate.
WRITE_5M = 1.25
WRITE_1H = 2
FEWEST_TOTALS = 3


class Bill(NamedTuple):
    """What the client charged for some use of one model."""

    tally: Tally
    cost_usd: float


class _Equation(NamedTuple):
    """In quarters of a token, so that the solving is exact."""

    as_input: int
    read: int
    cost: float


def learn(model: str, bills: Collection[Bill]) -> Price | None:
    """None unless enough bills fix both rates, and every bill agrees."""
    distinct = sorted({bill for bill in bills if bill.tally.tokens})
    rates = _least_squares([_equation(model, bill) for bill in distinct]) if len(distinct) >= FEWEST_TOTALS else None
    if not rates or rates[0] <= 0 or rates[1] < 0:
        return None
    price = _price(model, *rates)
    agree = (isclose(price.cost(bill.tally), bill.cost_usd, rel_tol=1e-5, abs_tol=1e-6) for bill in distinct)
    return price if all(agree) else None


def _price(model: str, input_rate: float, read_rate: float) -> Price:
    return Price(
        model,
        input=round(input_rate, 6),
        output=round(OUTPUT * input_rate, 6),
        cache_write_5m=round(WRITE_5M * input_rate, 6),
        cache_write_1h=round(WRITE_1H * input_rate, 6),
        cache_read=round(read_rate, 6),
        origin="learned",
    )


def _equation(model: str, bill: Bill) -> _Equation:
    tally = bill.tally
    for_searches = _price(model, 0, 0).cost(tally)
    as_input = _price(model, 1, 0).cost(tally._replace(web_search_requests=0))
    return _Equation(round(4e6 * as_input), 4 * tally.cache_read_input_tokens, 4e6 * (bill.cost_usd - for_searches))


def _least_squares(equations: Sequence[_Equation]) -> tuple[float, float] | None:
    """None if all have the same mix of tokens, so that the rates cannot be told apart."""
    inputs = sum(each.as_input**2 for each in equations)
    reads = sum(each.read**2 for each in equations)
    mixed = sum(each.as_input * each.read for each in equations)
    determinant = inputs * reads - mixed**2
    if not determinant:
        return None
    input_rate = fsum(each.cost * (each.as_input * reads - each.read * mixed) for each in equations) / determinant
    read_rate = fsum(each.cost * (each.read * inputs - each.as_input * mixed) for each in equations) / determinant
    return round(input_rate, 6), round(read_rate, 6)
