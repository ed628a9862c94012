"""Show what filled the bill, and the active time. The overview loads both later, since they can be slow."""

import sqlite3
from typing import get_args

from tailer.derive.rules.profile import Cause
from tailer.display import profile as wording
from tailer.reports.filters import Filters
from tailer.reports.usage import hours, profile
from tailer.web.request import PageData, PageRequest

ON_THE_OVERVIEW, ON_ITS_PAGE = 4, 20  # Subjects for each cause.


def page(request: PageRequest, most_subjects: int = ON_ITS_PAGE) -> PageData:
    filters, form = request.filters()
    if not filters:
        return form
    found = profile.profile(request.db, filters)
    sections = wording.sections(found.rows)
    return form | {
        "sections": sections,
        "styles": [f"series{get_args(Cause).index(section.cause) + 1}" for section in sections],
        "jumps": found.jumps,
        "session_id": filters.session_id,
        "most_subjects": most_subjects,
        "profile_wording": wording,
    }


def fragment(request: PageRequest) -> PageData:
    return page(request, ON_THE_OVERVIEW)


def active_fragment(request: PageRequest) -> PageData:
    filters, _ = request.filters()
    return active_time(request.db, filters) if filters else {}


def active_time(db: sqlite3.Connection, filters: Filters) -> PageData:
    return {"active_seconds": hours.Hours(db, filters).in_all(), "active_time_sql": hours.spans(filters)}
