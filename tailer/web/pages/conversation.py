"""An excerpt of a session's or a subagent's conversation."""

from tailer.display import wording
from tailer.parse.rows import FIRST_LOCATION, LAST_LOCATION, Location
from tailer.reports import ResultRow, excerpts, subagents
from tailer.reports.excerpts import Reading
from tailer.web.visit import Visit

NODES_BEFORE = 3  # The one that the page opens at.
LATEST_NODES = 20


def part(visit: Visit) -> ResultRow:
    """`node` opens it at that node, in whichever thread. `first` names its first node, and `at=end` gives the last."""
    session_id = visit.session()["session_id"]
    reading = Reading(session_id, visit.text("agent"), bool(visit.text("bookkeeping")), also=visit.number("also"))
    shows_rewound = bool(visit.text("rewound"))
    first_id = visit.number("first")
    if wanted := visit.number("node"):
        target = visit.node(excerpts.shown_with(visit.db, wanted), session_id)
        reading = reading._replace(agent_id=target["agent_id"], also=target["id"])
        shows_rewound = shows_rewound or target["is_rewound"]
        before = excerpts.ids_before(visit.db, reading, _place(target), NODES_BEFORE)
        first_id = before[-1] if before else target["id"]
    elif visit.text("at") == "end":
        latest = excerpts.ids_before(visit.db, reading, LAST_LOCATION, LATEST_NODES)
        first_id = latest[-1] if latest else None
    return _excerpt(visit, reading, first_id, shows_rewound=shows_rewound)


def _excerpt(visit: Visit, reading: Reading, first_id: int | None, *, shows_rewound: bool) -> ResultRow:
    first = _place(visit.node(first_id, reading.session_id)) if first_id else FIRST_LOCATION
    excerpt = excerpts.excerpt(visit.db, reading, first)
    started = subagents.started_by(visit.db, reading.session_id, reading.agent_id, excerpt.nodes)
    is_end_of_main_thread = not excerpt.next_id and not reading.agent_id
    return {
        "reading": reading,
        "first": first,
        "first_id": first_id,
        "excerpt": excerpt,
        "subagents": wording.by_starting_call(started),
        "other_subagents": subagents.without_call(visit.db, reading.session_id) if is_end_of_main_thread else [],
        "view": {  # The arguments that links within the conversation keep.
            "agent": reading.agent_id,
            "rewound": int(shows_rewound),
            "bookkeeping": int(reading.with_bookkeeping),
        },
    }


def _place(node: ResultRow) -> Location:
    return node["generation_id"], node["byte_offset"]
