"""Refresh `prices`: the listed prices, and those learned from cost snapshots. A change reprices all of history."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tailer.derive.pricing.learn import Bill, learn
from tailer.derive.pricing.prices import QUOTE_COLUMNS, Price, PriceList, canonical_model, regional_factor
from tailer.derive.pricing.tally import TALLY_COLUMNS, Tally
from tailer.transcript.usage import Charge

# Only the earliest snapshots without a split have their requests added up, so that the work does not grow with history.
_MOST_TO_ADD_UP = 100

# A snapshot has no time of its own. It takes that of the line before it.
_TIME_OF_SNAPSHOT = """(
    SELECT n.timestamp FROM positions AS p CROSS JOIN node_rows AS n USING (generation_id, byte_offset)
    WHERE p.thread_id = s.thread_id AND (p.generation_id, p.byte_offset) < (s.generation_id, s.byte_offset)
        AND n.timestamp IS NOT NULL
    ORDER BY p.generation_id DESC, p.byte_offset DESC LIMIT 1)"""
# A snapshot does not say which of its tokens had a premium, and a fork's snapshot includes its parent's usage.
_SNAPSHOTS = f"""
    WITH RECURSIVE with_premium (session_id) AS (
        SELECT session_id FROM threads WHERE id IN (SELECT thread_id FROM requests WHERE has_premium)
        UNION
        SELECT t.session_id FROM with_premium
        CROSS JOIN attributes ON name = 'forked_from' AND value = with_premium.session_id
        CROSS JOIN threads AS t ON t.id = attributes.thread_id
    )
    SELECT
        iif(has_cache_split, '', coalesce({_TIME_OF_SNAPSHOT}, '')), coalesce(t.session_id, ''), has_cache_split,
        cost_usd, {TALLY_COLUMNS}
    FROM cost_snapshots AS s CROSS JOIN threads AS t ON t.id = thread_id
    WHERE model = ? AND cost_usd IS NOT NULL
        AND t.session_id NOT IN (SELECT session_id FROM with_premium WHERE session_id IS NOT NULL)
"""
_LOGGED_WRITES = """
    SELECT model, sum(cache_creation_input_tokens), sum(cache_creation_1h_input_tokens)
    FROM threads AS t CROSS JOIN requests ON thread_id = t.id
    WHERE t.session_id = ? AND timestamp <= ? AND model IS NOT NULL GROUP BY model
"""
# Like SELECT DISTINCT, but with one index seek for each model, however many snapshots there are.
_MODELS = """
    WITH RECURSIVE models (name) AS (
        SELECT min(model) FROM cost_snapshots
        UNION ALL SELECT (SELECT min(model) FROM cost_snapshots WHERE model > name) FROM models WHERE name IS NOT NULL)
    SELECT name FROM models WHERE name IS NOT NULL
"""
# A snapshot was removed, or a session may have gained or lost its premium. An earlier premium request rules that out.
_SELECTION_CHANGED = """
    SELECT 1 FROM changed_cost_snapshots WHERE is_old
    UNION ALL SELECT 1 FROM changed_attributes WHERE name = 'forked_from'
    UNION ALL SELECT 1
    FROM (SELECT thread_id, min(timestamp) AS time FROM changed_requests WHERE has_premium GROUP BY 1) AS changed
    WHERE NOT EXISTS (SELECT 1 FROM requests INDEXED BY requests_with_premium
                      WHERE thread_id = changed.thread_id AND has_premium AND timestamp < changed.time)
"""
_MODELS_OF_NEW_SNAPSHOTS = """
    SELECT DISTINCT model FROM changed_cost_snapshots CROSS JOIN cost_snapshots USING (generation_id, byte_offset)
    WHERE cost_usd IS NOT NULL
"""
_MODELS_OF_CHANGED_REQUESTS = "SELECT DISTINCT model FROM changed_requests WHERE model IS NOT NULL"
# A request can arrive after the snapshot that counts it, for example in a subagent's file.
_CHANGED_BEFORE_AN_UNSPLIT_SNAPSHOT = f"""
    SELECT 1
    FROM (SELECT thread_id, min(timestamp) AS time FROM changed_requests WHERE model = ? GROUP BY 1) AS changed
    CROSS JOIN threads AS t ON t.id = changed.thread_id
    CROSS JOIN threads AS main ON main.session_id = t.session_id AND main.agent_id IS NULL
    CROSS JOIN cost_snapshots AS s ON s.thread_id = main.id
    WHERE NOT has_cache_split AND cost_usd IS NOT NULL AND changed.time <= {_TIME_OF_SNAPSHOT}
"""
_LOG_ALL = """
    INSERT INTO changed_buckets
    SELECT thread_id, bucket FROM requests UNION SELECT thread_id, bucket FROM unlogged_usage_rows
"""


class _Snapshot(NamedTuple):
    """One model's part of a cost snapshot. These sort by what the transcripts say, and not by when they were read."""

    time: str  # Empty if it is unknown or not needed.
    session_id: str
    has_cache_split: bool
    cost_usd: float
    tally: Tally


def refresh(db: sqlite3.Connection) -> None:
    if _bills_changed(db):
        set_listed(db, [price for price in PriceList(db).rows() if price.origin != "learned"])


def set_listed(db: sqlite3.Connection, listed: Sequence[Price]) -> None:
    """Store these prices, and those that can be learned for other models. If any has changed, reprice all usage."""
    prices, rows = PriceList(db), [*listed, *_learned(db, listed)]
    if rows != prices.rows():
        prices.replace(rows)
        _reprice(db, prices)
        db.execute(_LOG_ALL)


def _bills_changed(db: sqlite3.Connection) -> bool:
    """Return whether anything has changed that a price could be learned from."""
    if db.execute(_SELECTION_CHANGED).fetchone() or _unlisted(db, _MODELS_OF_NEW_SNAPSHOTS):
        return True
    names = _unlisted(db, _MODELS_OF_CHANGED_REQUESTS)
    return any(db.execute(_CHANGED_BEFORE_AN_UNSPLIT_SNAPSHOT, [name]).fetchone() for name in names)


def _unlisted(db: sqlite3.Connection, query: str) -> list[str]:
    """Return those of a query's model names that have no shipped or configured price."""
    prices = PriceList(db)
    return [name for (name,) in db.execute(query).fetchall() if not prices.is_listed(canonical_model(name))]


def _learned(db: sqlite3.Connection, listed: Sequence[Price]) -> Iterator[Price]:
    priced = {price.model for price in listed if price.speed == "standard" and price.leaves_no_gap}
    snapshots: defaultdict[str, set[_Snapshot]] = defaultdict(set)
    for (name,) in db.execute(_MODELS).fetchall():
        model = canonical_model(name)
        # Nothing says whether the client's cost for a regional name includes the premium.
        if model not in priced and regional_factor(name) == 1:
            for time, session_id, has_split, cost_usd, *counts in db.execute(_SNAPSHOTS, [name]):
                snapshots[model].add(_Snapshot(time, session_id, has_split, cost_usd, Tally(*counts)))
    for model in sorted(snapshots):
        if price := learn(model, list(_bills(db, model, sorted(snapshots[model])))):
            yield price


def _bills(db: sqlite3.Connection, model: str, snapshots: Sequence[_Snapshot]) -> Iterator[Bill]:
    added_up = 0
    for snapshot in snapshots:
        tally = snapshot.tally
        has_split = snapshot.has_cache_split or not tally.cache_creation_input_tokens
        likely: tuple[int, ...] = ()
        if has_split:
            likely = (tally.cache_creation_1h_input_tokens,)
        elif added_up < _MOST_TO_ADD_UP:
            likely = _likely_1h_tokens(db, model, snapshot)
            added_up += 1
        yield Bill(lacks_split=not has_split, likely_1h_tokens=likely, tally=tally, cost_usd=snapshot.cost_usd)


def _likely_1h_tokens(db: sqlite3.Connection, model: str, snapshot: _Snapshot) -> tuple[int, ...]:
    """Return the one-hour writes that the session logged before the snapshot, without and with the unlogged writes."""
    unlogged, for_an_hour = snapshot.tally.cache_creation_input_tokens, 0
    for name, written, written_for_an_hour in db.execute(_LOGGED_WRITES, [snapshot.session_id, snapshot.time]):
        if canonical_model(name) == model:
            unlogged -= written
            for_an_hour += written_for_an_hour
    if unlogged < 0:  # A run was killed, so some of the requests are in no snapshot.
        return ()
    return (for_an_hour, for_an_hour + unlogged) if unlogged else (for_an_hour,)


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
