"""Show the list of sessions."""

import math

from tailer.reports import ResultRow, sessions
from tailer.reports.chains import with_links
from tailer.web.request import PageRequest

ON_A_PAGE = 50


def page(request: PageRequest) -> ResultRow:
    filters, form = request.filters()
    if not filters:
        return form
    sort = request.choice("sort", sessions.SORTS)
    _, default_direction = sessions.SORTS[sort]
    direction = request.choice("direction", [default_direction, "asc", "desc"])
    count = sessions.count(request.db, filters, request.text("title"))
    pages = max(1, math.ceil(count / ON_A_PAGE))
    number = min(request.number("page") or 1, pages)
    listing = sessions.listing(
        filters,
        sessions.sort_order(sort, descending=direction == "desc"),
        text=request.text("title"),
        limit=ON_A_PAGE,
        offset=(number - 1) * ON_A_PAGE,
    )
    return form | {
        "sessions": with_links(request.db, sessions.with_activity(request.db, listing.rows(request.db))),
        "sql": listing,
        "count": count,
        "page": number,
        "pages": pages,
        "sort": sort,
        "direction": direction,
    }
