"""mypy cannot see into SQL. So these tests check that real rows have the keys and types that their classes declare."""

from datetime import UTC, datetime
from types import UnionType
from typing import Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

import pytest

from tailer import database
from tailer.reports import status
from tailer.reports.files import edits
from tailer.reports.filters import Filters
from tailer.reports.live import events, now
from tailer.reports.live.rows import NodeEvent, Overview
from tailer.reports.search import archive
from tailer.reports.sessions import conversation, listing, threads
from tailer.reports.sessions.rows import (
    Conversation,
    FoundNode,
    ListedSession,
    PlacedCompaction,
    Request,
    Session,
    Turn,
)
from tests.support import everything, newer, typed, workday
from tests.support.live import at_work, client, readings
from tests.support.records import SESSION, minutes_ago


def mismatches(value, declared, where=""):
    """Yield each place at which the value is not of the declared type. It may have more keys."""
    origin, arguments = get_origin(declared), get_args(declared)
    if origin in (Union, UnionType):
        yield from min((list(mismatches(value, option, where)) for option in arguments), key=len)
    elif is_typeddict(declared) and type(value) is dict:
        yield from (f"{where}.{key} is missing" for key in declared.__required_keys__ - value.keys())
        for key, of_key in get_type_hints(declared).items():
            yield from mismatches(value[key], of_key, f"{where}.{key}") if key in value else ()
    elif origin in (list, dict) and type(value) is origin:
        for item in value if origin is list else value.values():
            yield from mismatches(item, arguments[-1], f"{where}[]")
    elif not (value in arguments if origin is Literal else declared in (object, type(value))):
        yield f"{where} is {value!r}"


def test_the_check_finds_a_missing_key_and_a_wrong_type():
    row = {"kind": "compact", "trigger": 7, "pre_tokens": None, "post_tokens": 1, "node_id": 1}
    assert list(mismatches([row], list[PlacedCompaction])) == ["[].timestamp is missing", "[].trigger is 7"]


@pytest.fixture
def db(world):
    for sample in everything, newer, typed, workday:
        sample.grow(world)
    at_work(world, "at-work")
    client(world, "waiting", "at-work")
    readings(world, "five_hour", minutes_ago(-60), (minutes_ago(50), 10), (minutes_ago(1), 40))
    world.sync()
    with database.reading(world.db) as db:
        yield db


def test_the_rows_of_each_report(world, db):
    session_ids = world.column("SELECT session_id FROM sessions")
    agents = world.rows("SELECT session_id, agent_id FROM subagents")
    node_ids = range(1, status.last_node_id(db) + 1)
    found = {
        ListedSession: listing.list_sessions(db, Filters()),
        Session: [listing.find(db, each) for each in session_ids],
        Conversation: [conversation.whole_session(db, each) for each in session_ids]
        + [conversation.conversation(db, *agent) for agent in agents],
        Turn: [turn for each in session_ids for turn in conversation.turns(each).rows(db)],
        Request: conversation.requests(SESSION, None).rows(db),
        PlacedCompaction: [row for each in session_ids for row in conversation.compactions(db, each, None)],
        FoundNode: [threads.node(db, each) for each in world.column("SELECT id FROM nodes")],
        NodeEvent: events.node_events(db, node_ids, Filters(), kinds=()),
        Overview: [now.overview(db, datetime.now(UTC))],
        edits.ListedEdit: edits.list_edits(db, edits.find_file(db, "yield.py")),
        archive.FileWithText: archive.search_archive(db, "Round the yield", Filters(), pytest.fail),
        status.Status: [status.status(db, world.settings())],
    }
    assert found[Overview][0]["quota"] and found[Overview][0]["window"]
    for declared, rows in found.items():
        assert rows and set(mismatches(rows, list[declared], declared.__name__)) == set()
