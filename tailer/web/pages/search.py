"""Search, as the command does."""

from tailer.reports import ResultRow
from tailer.reports.search import matching, search
from tailer.reports.terms import pattern_of, terms_of
from tailer.transcript.content import KINDS_WITH_TEXT
from tailer.web.visit import Visit

USUAL_HITS = 20
MOST_HITS = 500


def page(visit: Visit) -> ResultRow:
    selection, form = visit.filtered()
    form["kinds"] = KINDS_WITH_TEXT
    terms = terms_of(visit.text("q") or "")
    if not selection or not terms:
        return form
    kinds = [kind for kind in KINDS_WITH_TEXT if kind == visit.text("kind")]
    limit = min(visit.number("limit") or USUAL_HITS, MOST_HITS)
    hits = search(visit.db, terms, selection, visit.settings, limit=limit, kinds=kinds)
    return form | {
        "hits": hits,
        "pattern": pattern_of(terms),
        "sql": matching(terms, selection, kinds, limit),
        "larger_limit": min(5 * limit, MOST_HITS) if len(hits) == limit < MOST_HITS else None,
    }
