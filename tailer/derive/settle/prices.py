"""`prices`: the listed ones, and those learned from the client's totals. A change reprices all of history."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence

from tailer.derive.settle import usage_hours, usage_sums
from tailer.pricing.learn import Bill, learn
from tailer.pricing.prices import Price, PriceList, canonical_model
from tailer.pricing.tally import TALLY_COLUMNS, Tally
from tailer.transcript.usage import Charge

# A total does not say which of its tokens had a premium. A fork's total holds its parent's.
_BILLS = f"""
    WITH RECURSIVE with_premium (session_id) AS (
        SELECT session_id FROM threads WHERE id IN (SELECT thread_id FROM requests WHERE has_premium)
        UNION
        SELECT t.session_id FROM with_premium
        CROSS JOIN facts ON name = 'forked_from' AND value = with_premium.session_id
        CROSS JOIN threads AS t ON t.id = facts.thread_id
    )
    SELECT cost_usd, {TALLY_COLUMNS} FROM totals CROSS JOIN threads AS t ON t.id = thread_id
    WHERE model = ? AND cost_usd IS NOT NULL
        AND t.session_id NOT IN (SELECT session_id FROM with_premium WHERE session_id IS NOT NULL)
"""
_EVIDENCE_CHANGED = "SELECT 1 FROM changed_totals UNION ALL SELECT 1 FROM changed_requests WHERE has_premium"


def settle(db: sqlite3.Connection) -> None:
    if db.execute(_EVIDENCE_CHANGED).fetchone():
        apply(db, [price for price in PriceList.stored(db).rows if price.origin != "learned"])


def apply(db: sqlite3.Connection, listed: Sequence[Price]) -> None:
    prices = PriceList([*listed, *_learned(db, listed)])
    if prices.rows != PriceList.stored(db).rows:
        prices.store(db)
        _reprice(db, prices)
        usage_sums.sum_all_again(db)
        usage_hours.mark_all(db)


def _learned(db: sqlite3.Connection, listed: Sequence[Price]) -> Iterator[Price]:
    priced = {price.model for price in listed if price.speed == "standard"}
    bills: defaultdict[str, list[Bill]] = defaultdict(list)
    for (spelling,) in db.execute("SELECT DISTINCT model FROM totals").fetchall():
        model = canonical_model(spelling)
        if model not in priced:
            bills[model] += [Bill(Tally(*counts), cost) for cost, *counts in db.execute(_BILLS, [spelling])]
    for model in sorted(bills):
        if price := learn(model, bills[model]):
            yield price


def _reprice(db: sqlite3.Connection, prices: PriceList) -> None:
    requests = db.execute(f"SELECT id, part, timestamp, {', '.join(Charge._fields)} FROM requests")
    db.executemany(
        "UPDATE requests SET price_id = ?, cost_usd = ? WHERE id = ? AND part = ?",
        ((*prices.quote(Charge(*charge), time), number, part) for number, part, time, *charge in requests),
    )
    unlogged = db.execute(f"SELECT id, model, timestamp, {TALLY_COLUMNS} FROM unlogged")
    db.executemany(
        "UPDATE unlogged SET cost_usd = ? WHERE id = ?",
        ((prices.cost_of(Tally(*counts), model, time), number) for number, model, time, *counts in unlogged),
    )
