"""Write tailer/pricing/generated.csv from the Anthropic data in genai-prices (MIT).

Run `python -m tests.generate_prices` after changing that library's version in pyproject.toml.
"""

import csv
import io

from genai_prices.data import providers

from tailer.pricing.prices import GENERATED, Price, canonical_model

RATES = ["input_mtok", "output_mtok", "cache_write_mtok", "cache_write_1h_mtok", "cache_read_mtok"]


def anthropic_models():
    """Those with cache prices: Claude Code never ran on the older ones."""
    (anthropic,) = (provider for provider in providers if provider.id == "anthropic")
    return [model for model in anthropic.models if model.id not in ("claude-2", "claude-v1")]


def periods(model):
    """(speed, since, prices), oldest first within each speed."""
    if isinstance(model.prices, list):
        dated = [("standard", period.constraint, period.prices) for period in model.prices]
    else:
        dated = [("standard", None, model.prices)]
    for variant in model.price_variants or ():
        if set(variant.when) == {"speed"}:
            dated.append((variant.when["speed"], variant.constraint, variant.prices))
    return [(speed, constraint and constraint.start_date.isoformat(), prices) for speed, constraint, prices in dated]


def rate_above(rate, tokens):
    passed = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= tokens]
    return float(passed[-1] if passed else getattr(rate, "base", rate))


def rows():
    for model in anthropic_models():
        dated = periods(model)
        search = float(getattr(dated[0][2], "web_searches_kcount", None) or 0)
        for index, (speed, since, prices) in enumerate(dated):
            until = next((start for other, start, _ in dated[index + 1 :] if other == speed), None)
            rates = [getattr(prices, name) for name in RATES]
            for above in sorted({0} | {tier.start for rate in rates for tier in getattr(rate, "tiers", ())}):
                dollars = [rate_above(rate, above) for rate in rates]
                yield Price(canonical_model(model.id), *dollars, search, speed, since, until, above)


def render():
    text = io.StringIO()
    writer = csv.DictWriter(text, Price._fields[:-1], extrasaction="ignore", lineterminator="\n")  # Less `origin`.
    writer.writeheader()
    writer.writerows(price._asdict() for price in rows())
    return text.getvalue()


if __name__ == "__main__":
    GENERATED.write_text(render())
