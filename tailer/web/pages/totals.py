"""The four figures that head both the overview and a session."""

import sqlite3
from collections.abc import Sequence

from tailer.reports import ResultRow, usage
from tailer.reports.selection import Selection


def totals(db: sqlite3.Connection, selection: Selection, more_sums: Sequence[str] = ()) -> ResultRow:
    """For parts/totals.html. `more_sums` are read in the same pass."""
    total_sql = usage.in_all(selection, (*usage.SUMS, *more_sums, "cache_hit_rate"))
    gaps_sql = usage.idle_gaps(selection)
    sums = total_sql.row(db)
    return {
        "total": sums | usage.total([sums]),
        "total_sql": total_sql,
        "gaps": gaps_sql.row(db),
        "gaps_sql": gaps_sql,
    }
