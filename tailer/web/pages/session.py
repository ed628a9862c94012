"""Show one session or subagent: its totals, its turns, and a page of its conversation."""

from tailer.display import wording
from tailer.parse.rows import FIRST_LOCATION, LAST_LOCATION, Location
from tailer.reports import ResultRow, subagents, threads, usage
from tailer.reports.chains import with_chain
from tailer.reports.conversation import compaction_times, turns
from tailer.reports.filters import Filters
from tailer.reports.resume import resume_command
from tailer.reports.threads import NodeFilter
from tailer.web.pages.overview import totals
from tailer.web.request import NotFound, PageRequest
from tailer.web.turn_charts import turn_charts

MOST_REQUESTS_AT_ONCE = 300  # The turns of a longer session are slow to add up, so they are loaded later.
NODES_BEFORE = 3  # A page starts this many nodes before the one that `node` names.
LATEST_NODES = 20


def page(request: PageRequest) -> ResultRow:
    shown = nodes_fragment(request)
    node_filter = shown["node_filter"]
    shown |= _head(request, node_filter.agent_id)
    if not node_filter.agent_id and shown["total"]["requests"] <= MOST_REQUESTS_AT_ONCE:
        shown |= turns_fragment(request)
    return shown | {"earlier_ids": threads.ids_before(request.db, node_filter, shown["first"], threads.PAGE_LENGTH)}


def head_fragment(request: PageRequest) -> ResultRow:
    return _head(request, request.text("agent"))


def turns_fragment(request: PageRequest) -> ResultRow:
    session_id = request.session()["session_id"]
    statement = turns(session_id)
    compactions = compaction_times(request.db, session_id)
    return {
        "turns": turn_charts(statement.rows(request.db), compactions, session_id, request.links),
        "turns_sql": statement,
        "turns_address": request.links.session(session_id, "/turns"),
    }


def _head(request: PageRequest, agent_id: str | None) -> ResultRow:
    session = with_chain(request.db, request.session())
    session_id = session["session_id"]
    filters = Filters(session_id=session_id, agent_id=agent_id)
    if agent_id and not threads.has_thread(request.db, session_id, agent_id):
        raise NotFound(f"This session has no subagent {agent_id}.")
    figures = totals(request.db, filters, usage.CLASS_COSTS)
    return {
        "session": session,
        "agent_id": agent_id,
        "agent": subagents.find(request.db, session_id, agent_id) if agent_id else None,
        "resume": resume_command(request.db, session, request.settings),
        "class_costs": [figures["total"][name] or 0 for name in usage.CLASS_COSTS],
        **figures,
    }


def nodes_fragment(request: PageRequest) -> ResultRow:
    """Return one page of the conversation.

    The argument `node` opens the page at that node, in whichever thread it is. `first` names the first node of the
    page, and `at=end` asks for the last page.
    """
    session_id = request.session()["session_id"]
    with_bookkeeping = bool(request.text("bookkeeping"))
    node_filter = NodeFilter(session_id, request.text("agent"), with_bookkeeping, also=request.number("also"))
    shows_rewound = bool(request.text("rewound"))
    first_id = request.number("first")
    if wanted := request.number("node"):
        target = request.node(threads.shown_with(request.db, wanted), session_id)
        node_filter = node_filter._replace(agent_id=target["agent_id"], also=target["id"])
        shows_rewound = shows_rewound or target["is_rewound"]
        before = threads.ids_before(request.db, node_filter, _location(target), NODES_BEFORE)
        first_id = before[-1] if before else target["id"]
    elif request.text("at") == "end":
        latest = threads.ids_before(request.db, node_filter, LAST_LOCATION, LATEST_NODES)
        first_id = latest[-1] if latest else None
    return _page_of_nodes(request, node_filter, first_id, shows_rewound=shows_rewound)


def _page_of_nodes(
    request: PageRequest, node_filter: NodeFilter, first_id: int | None, *, shows_rewound: bool
) -> ResultRow:
    first = _location(request.node(first_id, node_filter.session_id)) if first_id else FIRST_LOCATION
    node_page = threads.page(request.db, node_filter, first)
    started = subagents.started_by(request.db, node_filter.session_id, node_filter.agent_id, node_page.nodes)
    is_end_of_main_thread = not node_page.next_id and not node_filter.agent_id
    return {
        "node_filter": node_filter,
        "first": first,
        "first_id": first_id,
        "node_page": node_page,
        "subagents": wording.by_starting_call(started),
        "other_subagents": subagents.without_call(request.db, node_filter.session_id) if is_end_of_main_thread else [],
        "view": {  # Links within the conversation keep these arguments.
            "agent": node_filter.agent_id,
            "rewound": int(shows_rewound),
            "bookkeeping": int(node_filter.with_bookkeeping),
        },
    }


def _location(node: ResultRow) -> Location:
    return node["generation_id"], node["byte_offset"]
