"""One node with nothing cut short, and the lines that it came from."""

from tailer.reports import ResultRow
from tailer.reports.saved_outputs import saved_output
from tailer.reports.threads import original_line
from tailer.web.visit import Visit


def page(visit: Visit) -> ResultRow:
    shown = lines_part(visit)
    for call in shown["node"]["tool_calls"]:
        call["saved_output"] = saved_output(visit.db, call["result"] or "")
    return shown


def lines_part(visit: Visit) -> ResultRow:
    """A call's result has a line of its own."""
    node = visit.node(visit.number("node"))
    result_ids = dict.fromkeys(filter(None, (call["result_node_id"] for call in node["tool_calls"])))
    nodes = [node, *(visit.node(result_id) for result_id in result_ids)]
    return {"node": node, "lines": [each | {"line": original_line(visit.db, each["id"])} for each in nodes]}
