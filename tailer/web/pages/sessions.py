"""Show the list of sessions."""

import math

from tailer.errors import TailerError
from tailer.reports import ResultRow, sessions
from tailer.reports.chains import with_links
from tailer.reports.session_lookup import Lookup, look_up
from tailer.web.request import PageRequest

ON_A_PAGE = 50


def page(request: PageRequest) -> ResultRow:
    filters, form = request.filters()
    if not filters:
        return form
    try:
        among = look_up(request.db, Lookup(*map(request.text, Lookup._fields)))
    except TailerError as error:
        return form | {"filter_error": str(error)}
    sort = request.choice("sort", sessions.SORTS)
    _, default_direction = sessions.SORTS[sort]
    direction = request.choice("direction", [default_direction, "asc", "desc"])
    count = sessions.count(request.db, filters, among)
    pages = max(1, math.ceil(count / ON_A_PAGE))
    number = min(request.number("page") or 1, pages)
    order_by = sessions.sort_order(sort, descending=direction == "desc")
    listing = sessions.listing(filters, order_by, among=among, limit=ON_A_PAGE, offset=(number - 1) * ON_A_PAGE)
    rows = listing.rows(request.db)
    if among is not None:  # The SQL link names only this page's sessions, since all of them may not fit in an address.
        listing = sessions.listing(filters, order_by, among=[row["session_id"] for row in rows])
    return form | {
        "sessions": with_links(request.db, sessions.with_activity(request.db, rows)),
        "sql": listing,
        "count": count,
        "found_without_filters": len(among or ()),
        "page": number,
        "pages": pages,
        "sort": sort,
        "direction": direction,
    }
