"""List the tool calls or the API errors that a count on the Tools page or in the profile stands for."""

from tailer.reports.sessions import listing, threads
from tailer.reports.statement import AnyRow
from tailer.reports.usage import outcomes
from tailer.reports.usage.subjects import Subjects
from tailer.web.request import ON_A_PAGE, PageData, PageRequest


def calls_page(request: PageRequest) -> PageData:
    filters, form = request.filters()
    tool = request.text("tool") or ""
    outcome = request.choice("outcome", ["", *outcomes.OUTCOMES])
    form |= {"tool": tool, "outcome": outcome, "about": request.text("about")}
    if not filters:
        return form
    if form["about"]:
        ids = Subjects(request.db).calls_named(form["about"], filters)
        count = len(ids)
        paging = request.paging(count)
        sql = outcomes.calls_with_ids(ids[paging.offset :][:ON_A_PAGE])
    else:
        sums = outcomes.by_tool(filters, "name").rows(request.db)
        count = sum(row[outcome or "calls"] for row in sums if (row["name"] or "") == tool)
        paging = request.paging(count)
        sql = outcomes.calls(tool, outcome, filters, limit=ON_A_PAGE, offset=paging.offset)
    calls = [_with_title(request, _with_text(request, call)) for call in sql.rows(request.db)]
    return form | {"calls": calls, "count": count, "paging": paging, "sql": sql.for_all_pages()}


def errors_page(request: PageRequest) -> PageData:
    filters, form = request.filters()
    if not filters:
        return form
    sql = outcomes.each_api_error(request.text("error"), filters, only_gave_up=bool(request.text("gave_up")))
    errors = sql.rows(request.db)
    paging = request.paging(len(errors))
    shown = [_with_title(request, error) for error in errors[paging.offset : paging.offset + ON_A_PAGE]]
    return form | {"errors": shown, "count": len(errors), "paging": paging, "sql": sql}


def _with_text(request: PageRequest, call: AnyRow) -> AnyRow:
    """Add what the call's node knows of it. That has the input and the result also if only the archive has them."""
    node = threads.node(request.db, call["node_id"] or 0)
    for in_node in node["tool_calls"] if node else []:
        if in_node["tool_use_id"] == call["tool_use_id"]:
            return {**call, **in_node, "result": call["result"] or in_node["result"], "outcome": call["outcome"]}
    return call


def _with_title(request: PageRequest, row: AnyRow) -> AnyRow:
    session = listing.find(request.db, row["session_id"])
    return row | {"title": session and session["title"], "project": session and session["project"]}
