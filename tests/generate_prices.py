"""Write tailer/derive/pricing/generated.csv from the makers' own prices in genai-prices (MIT).

Run `python -m tests.generate_prices` after changing that library's version in pyproject.toml.
"""

import csv
import io
from typing import NamedTuple

from genai_prices.data import providers
from genai_prices.types import ConditionalPrice, ModelPrice, TimeOfDateConstraint

from tailer.derive.pricing.prices import GENERATED, Price, canonical_model

# Each maker's provider, and how the names of its models begin. Qwen is listed only at the prices of resellers.
# GLM is also under `zhipuai`, which has only the cheapest tier, converted from yuan.
MAKERS = {"anthropic": "claude", "deepseek": "deepseek", "minimax": "minimax", "moonshotai": "kimi", "zai": "glm"}
TOO_OLD = {"claude-2", "claude-v1"}  # Claude Code never ran on them.
# These are under their maker, but have a reseller's rates.
RESOLD = {"deepseek-v3.1-terminus", "deepseek-v3.2", "deepseek-v3.2-exp", "kimi-k2", "minimax-01", "minimax-m1"}


class Period(NamedTuple):
    prices: ModelPrice
    speed: str = "standard"
    since: str | None = None
    until: str | None = None
    hours: str | None = None


def models():
    """Yield each model that gets a price, with the id of its provider."""
    for provider in providers:
        if provider.id in MAKERS:
            for model in provider.models:
                if model.id.lower().startswith(MAKERS[provider.id]) and model.id not in TOO_OLD | RESOLD:
                    yield provider.id, model


def names(model):
    """Return the names that a model is listed under. A prefix counts as a whole name: a longer one is another model."""
    found = [model.id]
    if not model.id.startswith("claude"):  # `canonical_model` knows all the forms of those.
        for clause in getattr(model.match, "or_", [model.match]):
            found.append(getattr(clause, "equals", None) or getattr(clause, "starts_with", model.id))
    return sorted(set(map(canonical_model, found)))


def periods(model):
    standard = model.prices if isinstance(model.prices, list) else [ConditionalPrice(prices=model.prices)]
    peaks = [entry for entry in standard if isinstance(entry.constraint, TimeOfDateConstraint)]
    by_speed = {"standard": [entry for entry in standard if entry not in peaks]}
    for variant in model.price_variants or ():
        if set(variant.when) == {"speed"}:
            by_speed.setdefault(variant.when["speed"], []).append(variant)
    for speed, entries in by_speed.items():
        starts = [entry.constraint and entry.constraint.start_date.isoformat() for entry in entries]
        for entry, since, until in zip(entries, starts, [*starts[1:], None], strict=True):
            yield Period(entry.prices, speed, since, until)
    if peaks:  # All of a model's peak hours have one price.
        windows = (f"{peak.constraint.start_time:%H:%M}-{peak.constraint.end_time:%H:%M}" for peak in peaks)
        yield Period(peaks[0].prices, hours=" ".join(windows))


def token_rates(prices):
    """Return the five rates. As in genai-prices, tokens with no rate of their own have that of the wider class."""

    def rate(name, fallback):
        value = getattr(prices, name, None)
        return fallback if value is None else value

    write = rate("cache_write_mtok", prices.input_mtok)
    read = rate("cache_read_mtok", prices.input_mtok)
    return [prices.input_mtok, prices.output_mtok, write, rate("cache_write_1h_mtok", write), read]


def rate_above(rate, tokens):
    passed = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= tokens]
    return float(passed[-1] if passed else getattr(rate, "base", rate))


def rows(name, model):
    all_periods = list(periods(model))
    search = float(getattr(all_periods[0].prices, "web_searches_kcount", None) or 0)
    for prices, speed, since, until, hours in all_periods:
        rates = token_rates(prices)
        for above in sorted({0} | {tier.start for rate in rates for tier in getattr(rate, "tiers", ())}):
            dollars = [rate_above(rate, above) for rate in rates]
            yield Price(name, *dollars, search, speed, since, until, above, hours=hours, weekdays_only=0)


def render():
    text = io.StringIO()
    columns = [field for field in Price._fields if field != "origin"]
    writer = csv.DictWriter(text, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for _, model in models():
        for name in names(model):
            writer.writerows(price._asdict() for price in rows(name, model))
    return text.getvalue()


if __name__ == "__main__":
    GENERATED.write_text(render())
