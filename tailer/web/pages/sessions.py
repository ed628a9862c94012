"""The list of sessions."""

import math

from tailer.reports import ResultRow, sessions
from tailer.web.visit import Visit

ON_A_PAGE = 50
# What each sorts by, and the direction that a first click gives.
SORTS = {
    "recent": ("ended_at", "desc"),
    "title": ("title COLLATE NOCASE", "asc"),
    "project": ("project", "asc"),
    "requests": ("requests", "desc"),
    "cost": ("cost_usd", "desc"),
}


def page(visit: Visit) -> ResultRow:
    selection, form = visit.filtered()
    if not selection:
        return form
    sort = visit.choice("sort", SORTS)
    column, usual_direction = SORTS[sort]
    direction = visit.choice("direction", [usual_direction, "asc", "desc"])
    count = sessions.count(visit.db, selection, visit.text("title"))
    pages = max(1, math.ceil(count / ON_A_PAGE))
    number = min(visit.number("page") or 1, pages)
    listing = sessions.listing(
        selection,
        f"{column} {direction.upper()} NULLS LAST",
        text=visit.text("title"),
        limit=ON_A_PAGE,
        offset=(number - 1) * ON_A_PAGE,
    )
    return form | {
        "sessions": sessions.with_activity(visit.db, listing.rows(visit.db)),
        "sql": listing,
        "count": count,
        "page": number,
        "pages": pages,
        "sort": sort,
        "direction": direction,
    }
