"""Show one session or subagent: its totals, and a page of its conversation."""

from contextlib import suppress

from tailer.derive.rows import FIRST_LOCATION, LAST_LOCATION, Location
from tailer.display.outline import by_starting_call
from tailer.errors import TailerError
from tailer.reports.filters import Filters
from tailer.reports.search.query import parse_query
from tailer.reports.sessions import listing, subagents, threads
from tailer.reports.sessions.chains import lineages, whole_chain
from tailer.reports.sessions.resume import resume_command
from tailer.reports.sessions.rows import PlacedNode
from tailer.reports.sessions.threads import NodeFilter
from tailer.web.pages import outline
from tailer.web.pages.overview import top_figures
from tailer.web.pages.profile import active_time
from tailer.web.request import NotFound, PageData, PageRequest
from tailer.web.runs import runs

MOST_REQUESTS_AT_ONCE = 300  # The turns of a longer session are slow to add up, so they are loaded later.
NODES_BEFORE = 20  # A page starts this many nodes before the place at which it opens.


def page(request: PageRequest) -> PageData:
    shown = nodes_fragment(request)
    node_filter = shown["node_filter"]
    shown |= _head(request, node_filter.agent_id)
    if shown["total"]["requests"] <= MOST_REQUESTS_AT_ONCE:
        shown |= outline.of_thread(request, node_filter.session_id, node_filter.agent_id)
    return shown | {"earlier_ids": threads.ids_before(request.db, node_filter, shown["first"], threads.PAGE_LENGTH)}


def head_fragment(request: PageRequest) -> PageData:
    return _head(request, request.text("agent"))


def _head(request: PageRequest, agent_id: str | None) -> PageData:
    session = request.session()
    session_id = session["session_id"]
    lineage = lineages(request.db, [session_id])[session_id]
    if agent_id and not threads.has_thread(request.db, session_id, agent_id):
        raise NotFound(f"This session has no subagent {agent_id}.")
    return {
        "session": {**session, **lineage, "chain": whole_chain(request.db, lineage["chain_id"])},
        "is_active": listing.is_active(request.db, session_id),
        "agent_id": agent_id,
        "agent": subagents.find(request.db, session_id, agent_id) if agent_id else None,
        "resume": resume_command(session["session_id"], request.settings),
        **top_figures(request.db, Filters(session_id=session_id, agent_id=agent_id)),
        **active_time(request.db, Filters(session_id=session_id, agent_id=agent_id)),
    }


def nodes_fragment(request: PageRequest) -> PageData:
    """Return one page of the conversation. These arguments say which:

    - `node` opens the page at that node, in whichever thread it is, and makes it the target.
    - `near` opens the page at that node, and `at=end` at the end. `first` names the first node of the page.
    - `also` names the target. It is unfolded and outlined, and the words of the search `q` are marked in it.
    """
    session_id = request.session()["session_id"]
    with_bookkeeping = bool(request.text("bookkeeping"))
    node_filter = NodeFilter(session_id, request.text("agent"), with_bookkeeping, also=request.number("also"))
    shows_rewound = bool(request.text("rewound"))
    first_id = request.number("first")
    if wanted := request.number("node"):
        target = request.node(threads.shown_with(request.db, wanted), session_id)
        node_filter = node_filter._replace(agent_id=target["agent_id"], also=target["id"])
        shows_rewound = shows_rewound or bool(target["is_rewound"])
        first_id = _some_nodes_before(request, node_filter, _location(target))
    elif near := request.number("near"):
        first_id = _some_nodes_before(request, node_filter, _location(request.node(near, session_id)))
    elif request.text("at") == "end":
        first_id = _some_nodes_before(request, node_filter, LAST_LOCATION)
    return _page_of_nodes(request, node_filter, first_id, shows_rewound=shows_rewound)


def _some_nodes_before(request: PageRequest, node_filter: NodeFilter, location: Location) -> int | None:
    """Return the first node of a page that opens at this location. None stands for the start of the thread."""
    before = threads.ids_before(request.db, node_filter, location, NODES_BEFORE)
    return before[-1] if len(before) == NODES_BEFORE else None


def _page_of_nodes(
    request: PageRequest, node_filter: NodeFilter, first_id: int | None, *, shows_rewound: bool
) -> PageData:
    first = _location(request.node(first_id, node_filter.session_id)) if first_id else FIRST_LOCATION
    node_page = threads.page(request.db, node_filter, first)
    started = subagents.started_by(request.db, node_filter.session_id, node_filter.agent_id, node_page.nodes)
    subagents_by_call = by_starting_call(started)
    is_end_of_main_thread = not node_page.next_id and not node_filter.agent_id
    terms_of = {}
    with suppress(TailerError):  # If the search is not valid, nothing is marked.
        terms_of[node_filter.also] = parse_query(request.text("q") or "").terms_to_mark
    return {
        "node_filter": node_filter,
        "terms_of": terms_of,
        "first": first,
        "first_id": first_id,
        "next_id": node_page.next_id,
        "runs": runs(node_page.nodes, subagents_by_call, shows_rewound=shows_rewound),
        "subagents": subagents_by_call,
        "other_subagents": subagents.without_call(request.db, node_filter.session_id) if is_end_of_main_thread else [],
        "view": {  # Links within the conversation keep these arguments.
            "agent": node_filter.agent_id,
            "rewound": int(shows_rewound),
            "bookkeeping": int(node_filter.with_bookkeeping),
        },
    }


def _location(node: PlacedNode) -> Location:
    return node["generation_id"], node["byte_offset"]
