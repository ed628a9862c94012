"""One session or subagent: its totals, its turns, and an excerpt of the conversation."""

from tailer.reports import ResultRow, excerpts, subagents, usage
from tailer.reports.conversation import compaction_times, turns
from tailer.reports.resume import resume_command
from tailer.reports.selection import Selection
from tailer.web import turn_charts
from tailer.web.pages import conversation
from tailer.web.pages.totals import totals
from tailer.web.visit import NotFound, Visit

MOST_REQUESTS_AT_ONCE = 300  # The turns of a longer session take a while to add up, and follow the page.


def page(visit: Visit) -> ResultRow:
    shown = conversation.part(visit)
    reading = shown["reading"]
    shown |= _head(visit, reading.agent_id)
    if not reading.agent_id and shown["total"]["requests"] <= MOST_REQUESTS_AT_ONCE:
        shown |= turns_part(visit)
    return shown | {"earlier_ids": excerpts.ids_before(visit.db, reading, shown["first"], excerpts.LENGTH)}


def head_part(visit: Visit) -> ResultRow:
    return _head(visit, visit.text("agent"))


def turns_part(visit: Visit) -> ResultRow:
    session_id = visit.session()["session_id"]
    statement = turns(session_id)
    compactions = compaction_times(visit.db, session_id)
    return {
        "turns": turn_charts.of(statement.rows(visit.db), compactions, session_id, visit.links),
        "turns_sql": statement,
        "turns_address": visit.links.session(session_id, "/turns"),
    }


def _head(visit: Visit, agent_id: str | None) -> ResultRow:
    session = visit.session()
    session_id = session["session_id"]
    selection = Selection(session_id=session_id, agent_id=agent_id)
    if agent_id and not excerpts.has_thread(visit.db, session_id, agent_id):
        raise NotFound(f"This session has no subagent {agent_id}.")
    figures = totals(visit.db, selection, usage.CLASS_COSTS)
    return {
        "session": session,
        "agent_id": agent_id,
        "agent": subagents.named(visit.db, session_id, agent_id) if agent_id else None,
        "resume": resume_command(visit.db, session, visit.settings),
        "class_costs": [figures["total"][name] or 0 for name in usage.CLASS_COSTS],
        **figures,
    }
