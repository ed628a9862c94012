"""Show the same hits as `tailer search`."""

from functools import partial

from tailer.display import search as search_wording
from tailer.errors import TailerError
from tailer.reports.search.exact import as_sql
from tailer.reports.search.matches import Scope
from tailer.reports.search.query import parse_query
from tailer.reports.search.results import Hit, Results, search
from tailer.transcript.content import KINDS_WITH_TEXT
from tailer.web.request import PageData, PageRequest

DEFAULT_HITS = 20
MOST_HITS = 500

_FILTER_NAMES = {
    "since": "the first date",
    "until": "the last date",
    "project": "the project filter",
    "session": "the session filter",
    "kind": "the kind filter",
}


def page(request: PageRequest) -> PageData:
    filters, form = request.filters()
    form["kinds"] = KINDS_WITH_TEXT
    try:
        query = parse_query(request.text("q") or "")
    except TailerError as error:
        return form | {"filter_error": str(error)}
    if not filters or not query.groups:
        return form
    scope = Scope(filters, tuple(kind for kind in KINDS_WITH_TEXT if kind == request.text("kind")))
    limit = min(request.number("limit") or DEFAULT_HITS, MOST_HITS)
    number = request.number("page") or 1
    results = search(request.db, query, scope, request.settings, limit=limit, start=(number - 1) * limit)
    return form | {
        "results": results,
        "page": number,
        "words_to_mark": partial(_words_to_mark, results, request.text("q") or ""),
        "sql": as_sql(query, scope, limit).for_all_pages(),
        "search_wording": search_wording,
        "links_to_hidden": {
            search_wording.hidden(hidden, _FILTER_NAMES.__getitem__): request.links.here(
                **dict.fromkeys([*hidden.filters, "page"])
            )
            for hidden in results.hidden
        },
    }


def _words_to_mark(results: Results, typed: str, hit: Hit) -> str:
    """Return the search whose words are marked when the hit is opened. A near hit has other words than were typed."""
    if hit["is_exact"]:
        return typed
    found = (hit["snippet"][start:stop] for start, stop in results.marks(hit, hit["snippet"]))
    return " ".join(dict.fromkeys(found))
