"""Refresh `prices`: the listed prices, and those learned from cost snapshots. A change reprices all of history."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence

from tailer.pricing.learn import Bill, learn
from tailer.pricing.prices import QUOTE_COLUMNS, Price, PriceList, canonical_model
from tailer.pricing.tally import TALLY_COLUMNS, Tally
from tailer.transcript.usage import Charge

# A snapshot does not say which of its tokens had a premium, and a fork's snapshot includes its parent's usage.
_BILLS = f"""
    WITH RECURSIVE with_premium (session_id) AS (
        SELECT session_id FROM threads WHERE id IN (SELECT thread_id FROM requests WHERE has_premium)
        UNION
        SELECT t.session_id FROM with_premium
        CROSS JOIN attributes ON name = 'forked_from' AND value = with_premium.session_id
        CROSS JOIN threads AS t ON t.id = attributes.thread_id
    )
    SELECT cost_usd, {TALLY_COLUMNS} FROM cost_snapshots CROSS JOIN threads AS t ON t.id = thread_id
    WHERE model = ? AND cost_usd IS NOT NULL
        AND t.session_id NOT IN (SELECT session_id FROM with_premium WHERE session_id IS NOT NULL)
"""
# Like SELECT DISTINCT, but with one index seek for each model, however many snapshots there are.
_MODELS = """
    WITH RECURSIVE models (name) AS (
        SELECT min(model) FROM cost_snapshots
        UNION ALL SELECT (SELECT min(model) FROM cost_snapshots WHERE model > name) FROM models WHERE name IS NOT NULL)
    SELECT name FROM models WHERE name IS NOT NULL
"""
_BILLS_CHANGED = "SELECT 1 FROM changed_cost_snapshots UNION ALL SELECT 1 FROM changed_requests WHERE has_premium"
_LOG_ALL = """
    INSERT INTO changed_buckets
    SELECT thread_id, bucket FROM requests UNION SELECT thread_id, bucket FROM unlogged_usage_rows
"""


def refresh(db: sqlite3.Connection) -> None:
    if db.execute(_BILLS_CHANGED).fetchone():
        set_listed(db, [price for price in PriceList.stored(db).rows if price.origin != "learned"])


def set_listed(db: sqlite3.Connection, listed: Sequence[Price]) -> None:
    """Store these prices, and those that can be learned for other models. If any has changed, reprice all usage."""
    prices = PriceList([*listed, *_learned(db, listed)])
    if prices.rows != PriceList.stored(db).rows:
        prices.store(db)
        _reprice(db, prices)
        db.execute(_LOG_ALL)


def _learned(db: sqlite3.Connection, listed: Sequence[Price]) -> Iterator[Price]:
    priced = {price.model for price in listed if price.speed == "standard"}
    bills: defaultdict[str, list[Bill]] = defaultdict(list)
    for (model_name,) in db.execute(_MODELS).fetchall():
        model = canonical_model(model_name)
        if model not in priced:
            bills[model] += [Bill(Tally(*counts), cost) for cost, *counts in db.execute(_BILLS, [model_name])]
    for model in sorted(bills):
        if price := learn(model, bills[model]):
            yield price


def _reprice(db: sqlite3.Connection, prices: PriceList) -> None:
    requests = db.execute(f"SELECT id, part, timestamp, {', '.join(Charge._fields)} FROM requests")
    db.executemany(
        f"UPDATE requests SET {', '.join(f'{column} = ?' for column in QUOTE_COLUMNS)} WHERE id = ? AND part = ?",
        ((*prices.quote(Charge(*charge), time), row_id, part) for row_id, part, time, *charge in requests),
    )
    unlogged = db.execute(f"SELECT id, model, timestamp, {TALLY_COLUMNS} FROM unlogged_usage_rows")
    db.executemany(
        "UPDATE unlogged_usage_rows SET cost_usd = ? WHERE id = ?",
        ((prices.cost_of(Tally(*counts), model, time), row_id) for row_id, model, time, *counts in unlogged),
    )
