"""Keep the materialized tables in step with the parsed ones, within the transaction that changes those.

Each step reads change logs (`changes.py`), and computes its own table again for only the keys in them.
"""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from tailer.derive.refresh import (
    attributes,
    cache_rewrites,
    call_links,
    chains,
    changes,
    copies,
    credentials,
    places,
    positions,
    prices,
    requests,
    search,
    subagent_links,
    summary_leaves,
    thread_spans,
    tool_sums,
    twins,
    unlogged,
    usage_hours,
    usage_sums,
)


class Step(NamedTuple):
    """One part of a refresh. A test compares `reads` and `writes` with what its SQL really does."""

    run: Callable[[sqlite3.Connection], None]
    triggers: set[str]  # The change logs that it reads. It is skipped if all of them are empty.
    reads: set[str]  # The tables of other steps that it reads. Any step may read the archive and the parsed tables.
    writes: set[str]


# They run in this order, so each one comes after the steps whose tables and logs it reads.
STEPS = (
    Step(
        attributes.refresh,
        triggers={"changed_candidates"},
        reads=set(),
        writes={"attributes", "candidates", "changed_attributes"},
    ),
    Step(
        places.refresh,
        triggers={"changed_attributes", "changed_places"},
        reads=set(),
        writes={"places", "known_folders", "folder_lookups", "attributes", "changed_attributes"},
    ),
    Step(
        chains.refresh,
        triggers={"changed_continuations", "changed_attributes"},
        reads={"attributes"},
        writes={"chain_members"},
    ),
    Step(
        twins.refresh,
        triggers={"changed_nodes", "changed_attributes"},
        reads={"attributes"},
        writes={"twins", "changed_twins"},
    ),
    Step(
        copies.refresh,
        triggers={"changed_nodes", "changed_copy_marks", "changed_attributes", "changed_twins"},
        reads={"attributes", "twins"},
        writes={"copies", "changed_copies"},
    ),
    Step(
        summary_leaves.refresh, triggers={"changed_summaries", "changed_nodes"}, reads=set(), writes={"summary_leaves"}
    ),
    Step(
        call_links.refresh,
        triggers={"changed_tool_blocks", "changed_copies"},
        reads={"copies"},
        writes={"call_links", "changed_call_links"},
    ),
    Step(
        tool_sums.refresh,
        triggers={"changed_tool_blocks", "changed_call_links"},
        reads={"call_links"},
        writes={"tool_sum_rows"},
    ),
    Step(
        subagent_links.refresh,
        triggers={"changed_tool_blocks", "changed_call_links", "changed_attributes"},
        reads={"attributes", "call_links"},
        writes={"subagent_links"},
    ),
    Step(
        positions.refresh,
        triggers={"changed_nodes", "changed_opener_copies"},
        reads=set(),
        writes={"positions", "changed_positions"},
    ),
    Step(thread_spans.refresh, triggers={"changed_positions"}, reads={"positions"}, writes={"thread_spans"}),
    Step(
        requests.refresh,
        triggers={"changed_usage_observations", "changed_attributes", "changed_copies"},
        reads={"attributes", "copies"},
        writes={"requests", "changed_requests", "changed_buckets"},
    ),
    Step(cache_rewrites.refresh, triggers={"changed_requests"}, reads={"requests"}, writes={"cache_rewrite_rows"}),
    Step(
        unlogged.refresh,
        triggers={"changed_cost_snapshots", "changed_requests", "changed_nodes", "changed_attributes"},
        reads={"attributes", "positions", "requests"},
        writes={"unlogged_usage_rows", "unlogged_horizons", "changed_buckets"},
    ),
    Step(
        prices.refresh,
        triggers={"changed_cost_snapshots", "changed_requests", "changed_attributes"},
        reads={"attributes", "positions"},
        # A newly learned price changes the cost columns that the steps above have filled.
        writes={"prices", "requests", "unlogged_usage_rows", "changed_buckets"},
    ),
    Step(
        credentials.refresh,
        triggers={"changed_routes", "changed_buckets"},
        reads={"unlogged_usage_rows"},
        writes={"route_times", "requests", "changed_buckets"},
    ),
    Step(
        usage_sums.refresh,
        triggers={"changed_buckets", "changed_attributes"},
        reads={"attributes", "requests", "unlogged_usage_rows"},
        writes={"usage_sum_rows"},
    ),
    Step(
        usage_hours.refresh,
        triggers={"changed_buckets", "changed_attributes"},
        reads={"usage_sum_rows"},
        writes={"usage_hours"},
    ),
)
SEARCH_STEP = Step(search.refresh, triggers={"changed_nodes"}, reads=set(), writes={"nodes_fts", "unspaced_fts"})


@contextmanager
def refreshing(db: sqlite3.Connection, steps: Sequence[Step] = (*STEPS, SEARCH_STEP)) -> Iterator[None]:
    """Open the change logs for the block. When it ends, run the steps on what it has logged."""
    changes.create(db)
    yield
    for step in steps:
        if any(changes.has_rows(db, log) for log in step.triggers):
            step.run(db)
    changes.clear(db)
