"""Show one node in full, with the original lines that it came from."""

from tailer.reports.sessions.archived import original_line, saved_output
from tailer.web.request import PageData, PageRequest


def page(request: PageRequest) -> PageData:
    shown = lines_fragment(request)
    for call in shown["node"]["tool_calls"]:
        call["saved_output"] = saved_output(request.db, call["result"] or "")
    return shown


def lines_fragment(request: PageRequest) -> PageData:
    """Return the node's original line, and the lines of the results of its tool calls."""
    node = request.node(request.number("node"))
    result_ids = dict.fromkeys(filter(None, (call["result_node_id"] for call in node["tool_calls"])))
    nodes = [node, *(request.node(result_id) for result_id in result_ids)]
    return {"node": node, "lines": [{**each, "line": original_line(request.db, each["id"])} for each in nodes]}
