"""Show the list of sessions."""

from tailer.errors import TailerError
from tailer.reports.sessions import listing
from tailer.reports.sessions.lookup import Lookup, look_up
from tailer.web.request import ON_A_PAGE, PageData, PageRequest


def page(request: PageRequest) -> PageData:
    filters, form = request.filters()
    if not filters:
        return form
    try:
        among = look_up(
            request.db, Lookup(request.text("title"), request.text("commit"), request.text("pr"), request.text("file"))
        )
    except TailerError as error:
        return form | {"filter_error": str(error)}
    sort = request.sort(listing.SORTS)
    count = listing.count(request.db, filters, among)
    paging = request.paging(count)
    sql = listing.query(filters, sort.order_by, among=among, limit=ON_A_PAGE, offset=paging.offset)
    rows = sql.rows(request.db)
    if among is not None:  # The SQL link names only this page's sessions, since all of them may not fit in an address.
        sql = listing.query(filters, sort.order_by, among=[row["session_id"] for row in rows])
    return form | {
        "sessions": listing.listed(request.db, rows),
        "sql": sql.for_all_pages(),
        "count": count,
        "found_without_filters": len(among or ()),
        "paging": paging,
        "sort": sort,
        "with_whole": filters.can_split_a_session,
    }
