"""Show the list of sessions."""

from tailer.errors import TailerError
from tailer.reports import ResultRow, sessions
from tailer.reports.chains import with_links
from tailer.reports.session_lookup import Lookup, look_up
from tailer.web.request import ON_A_PAGE, PageRequest


def page(request: PageRequest) -> ResultRow:
    filters, form = request.filters()
    if not filters:
        return form
    try:
        among = look_up(request.db, Lookup(*map(request.text, Lookup._fields)))
    except TailerError as error:
        return form | {"filter_error": str(error)}
    sort = request.sort(sessions.SORTS)
    count = sessions.count(request.db, filters, among)
    paging = request.paging(count)
    listing = sessions.listing(filters, sort.order_by, among=among, limit=ON_A_PAGE, offset=paging.offset)
    rows = listing.rows(request.db)
    if among is not None:  # The SQL link names only this page's sessions, since all of them may not fit in an address.
        listing = sessions.listing(filters, sort.order_by, among=[row["session_id"] for row in rows])
    return form | {
        "sessions": with_links(request.db, sessions.with_activity(request.db, rows)),
        "sql": listing,
        "count": count,
        "found_without_filters": len(among or ()),
        "paging": paging,
        "sort": sort,
    }
