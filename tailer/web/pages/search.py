"""Show the same hits as `tailer search`."""

from tailer.reports import ResultRow
from tailer.reports.search import matching, search
from tailer.reports.terms import pattern_of, terms_of
from tailer.transcript.content import KINDS_WITH_TEXT
from tailer.web.request import PageRequest

DEFAULT_HITS = 20
MOST_HITS = 500


def page(request: PageRequest) -> ResultRow:
    filters, form = request.filters()
    form["kinds"] = KINDS_WITH_TEXT
    terms = terms_of(request.text("q") or "")
    if not filters or not terms:
        return form
    kinds = [kind for kind in KINDS_WITH_TEXT if kind == request.text("kind")]
    limit = min(request.number("limit") or DEFAULT_HITS, MOST_HITS)
    hits = search(request.db, terms, filters, request.settings, limit=limit, kinds=kinds)
    return form | {
        "hits": hits,
        "pattern": pattern_of(terms),
        "sql": matching(terms, filters, kinds, limit),
        "larger_limit": min(5 * limit, MOST_HITS) if len(hits) == limit < MOST_HITS else None,
    }
