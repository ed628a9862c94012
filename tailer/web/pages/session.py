"""One session or subagent: its totals, its turns, and an excerpt of the conversation."""

from tailer.display import wording
from tailer.errors import TailerError
from tailer.reports import Record, conversation, excerpts, subagents, usage
from tailer.reports.excerpts import BEGINNING, END, Reading
from tailer.reports.names import find_session_id
from tailer.reports.resume import resume_command
from tailer.reports.selection import Selection
from tailer.web import turn_charts
from tailer.web.visit import NotFound, Visit

NODES_BEFORE = 3  # The one that the page opens at.
LATEST_NODES = 20
MOST_REQUESTS_AT_ONCE = 300  # The turns of a longer session take a while to add up, and follow the page.


def page(visit: Visit) -> Record:
    """`node` opens it at that node, in whichever thread. `first` opens it at an excerpt, and `at=end` at its last."""
    session_id = _session_id(visit)
    reading = _reading(visit, session_id)
    shows_rewound = bool(visit.text("rewound"))
    if wanted := visit.number("node"):
        target = node_of(visit, excerpts.shown_with(visit.db, wanted), session_id)
        reading = reading._replace(agent_id=target["agent_id"], also=target["id"])
        shows_rewound = shows_rewound or target["is_rewound"]
        first_id = [target["id"], *excerpts.ids_before(visit.db, reading, _place(target), NODES_BEFORE)][-1]
    elif visit.text("at") == "end":
        first_id = [None, *excerpts.ids_before(visit.db, reading, END, LATEST_NODES)][-1]
    else:
        first_id = visit.number("first")

    head = _head(visit, session_id, reading.agent_id)
    first = _place(node_of(visit, first_id, session_id)) if first_id else BEGINNING
    is_short = head["total"]["requests"] <= MOST_REQUESTS_AT_ONCE
    return {
        **head,
        **(_turns(visit, session_id) if is_short and not reading.agent_id else {}),
        **_nodes(visit, reading, first_id, shows_rewound=shows_rewound),
        "earlier_ids": excerpts.ids_before(visit.db, reading, first, excerpts.LENGTH),
    }


def head_part(visit: Visit) -> Record:
    return _head(visit, _session_id(visit), visit.text("agent"))


def turns_part(visit: Visit) -> Record:
    return _turns(visit, _session_id(visit))


def nodes_part(visit: Visit) -> Record:
    reading = _reading(visit, _session_id(visit))
    return _nodes(visit, reading, visit.number("first"), shows_rewound=bool(visit.text("rewound")))


def node_of(visit: Visit, node_id: int | None, session_id: str | None = None) -> Record:
    found = excerpts.node(visit.db, node_id or 0)
    if not found or session_id not in (None, found["session_id"]):
        raise NotFound(f"There is no node {node_id} here.")
    return found


def session_of(visit: Visit) -> Record:
    """Its row of `sessions`."""
    session_id = _session_id(visit)
    row = visit.db.execute("SELECT * FROM sessions WHERE session_id = ?", [session_id]).fetchone()
    if not row:
        raise NotFound(f"Session {session_id} has no records.")
    return dict(row)


def _session_id(visit: Visit) -> str:
    try:
        return find_session_id(visit.db, visit.text("session") or "")
    except TailerError as error:
        raise NotFound(str(error)) from None


def _reading(visit: Visit, session_id: str) -> Reading:
    return Reading(session_id, visit.text("agent"), bool(visit.text("bookkeeping")), also=visit.number("also"))


def _place(node: Record) -> tuple[int, int]:
    return node["version_id"], node["byte_offset"]


def _head(visit: Visit, session_id: str, agent_id: str | None) -> Record:
    session = session_of(visit)
    selection = Selection(session_id=session_id, agent_id=agent_id)
    if agent_id and not excerpts.has_thread(visit.db, session_id, agent_id):
        raise NotFound(f"This session has no subagent {agent_id}.")
    totals = usage.in_all(selection, (*usage.SUMS, *usage.CLASS_COSTS, "cache_hit_rate"))
    sums = totals.row(visit.db)
    return {
        "session": session,
        "agent_id": agent_id,
        "agent": subagents.named(visit.db, session_id, agent_id) if agent_id else None,
        "resume": resume_command(visit.db, session, visit.settings),
        "total": sums | usage.total([sums]),
        "class_costs": [sums[name] or 0 for name in usage.CLASS_COSTS],
        "total_sql": totals,
        "gaps": usage.idle_gaps(selection).row(visit.db),
        "gaps_sql": usage.idle_gaps(selection),
    }


def _turns(visit: Visit, session_id: str) -> Record:
    statement = conversation.turns(session_id)
    turns = statement.rows(visit.db)
    compactions = conversation.compaction_times(visit.db, session_id)
    return {
        "turns": turn_charts.of(turns, compactions, session_id, visit.links),
        "turns_sql": statement,
        "turns_address": visit.links.session(session_id, "/turns"),
    }


def _nodes(visit: Visit, reading: Reading, first_id: int | None, *, shows_rewound: bool) -> Record:
    first = _place(node_of(visit, first_id, reading.session_id)) if first_id else BEGINNING
    excerpt = excerpts.excerpt(visit.db, reading, first)
    started = subagents.started_by(visit.db, reading.session_id, reading.agent_id, excerpt.nodes)
    is_end_of_main_thread = not excerpt.next_id and not reading.agent_id
    return {
        "reading": reading,
        "first_id": first_id,
        "excerpt": excerpt,
        "shows_rewound": shows_rewound,
        "subagents": wording.by_starting_call(started),
        "other_subagents": subagents.without_call(visit.db, reading.session_id) if is_end_of_main_thread else [],
        "view": {
            "agent": reading.agent_id,
            "rewound": int(shows_rewound),
            "bookkeeping": int(reading.with_bookkeeping),
        },
    }
