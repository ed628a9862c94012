"""Report what filled the bill. This collects each thread's requests, and `derive/rules/profile.py` decides."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple, TypedDict, TypeVar

from tailer.derive.pricing.tally import LONG_CACHE_SECONDS, SHORT_CACHE_SECONDS
from tailer.derive.rules.profile import MAKING, Cut, Growth, Item, Piece, Profile, Request
from tailer.reports.filters import Filters
from tailer.reports.statement import statement
from tailer.reports.usage import totals
from tailer.reports.usage.rows import ProfileRow, Sums
from tailer.reports.usage.subjects import Subjects
from tailer.system import progress
from tailer.transcript.content import OPENS_A_BRANCH

MOST_JUMPS = 5
SMALLEST_JUMP = 5000  # Tokens.

_ITEMS = {
    **dict.fromkeys(OPENS_A_BRANCH, Item("prompt")),
    "compact_summary": Item("summary"),
    "meta": Item("other", "skills, commands and reminders"),
    "attachment": Item("other", "attachments and hooks"),
    **dict.fromkeys(("command_output", "shell_output"), Item("other", "output of your commands")),
    **dict.fromkeys(("notification", "delegation"), Item("other", "messages of agents and tasks")),
}
_CUTS: dict[str, Cut] = {"compact_boundary": "compaction", "microcompact_boundary": "clearing"}
_THREAD = """
    SELECT t.id, CASE
        WHEN t.agent_id NOT NULL THEN 'subagent ' || coalesce(
            (SELECT agent_type FROM subagents WHERE session_id = t.session_id AND agent_id = t.agent_id), '(unknown)')
        WHEN (SELECT forked_from FROM sessions WHERE session_id = t.session_id) NOT NULL THEN 'fork, with its history'
        ELSE 'main thread' END
    FROM threads AS t WHERE session_id IS ? AND agent_id IS ?
"""
_REQUEST_COLUMNS = """
    coalesce(generation_id, 0), coalesce(byte_offset, 0), purpose, model, time_ms, context_tokens, output_tokens,
    cache_read_input_tokens, cache_creation_input_tokens, cache_creation_1h_input_tokens,
    coalesce(cost_usd, 0), coalesce(output_cost_usd, 0), coalesce(web_search_cost_usd, 0),
    coalesce(price_factor * (SELECT cache_read FROM prices WHERE id = price_id) / 1e6, 0),
    (SELECT is_rewound FROM positions AS p
     WHERE (p.thread_id, p.generation_id, p.byte_offset) = (q.thread_id, q.generation_id, q.byte_offset))
"""
# What Claude saw of an attachment. Newer clients write that down. Much of the rest is only the client's own record.
_LENGTH_OF_ATTACHMENT = """coalesce(
    length(json_extract(r.extra, '$.rendered')), length(json_extract(r.extra, '$.attachment.content')),
    iif(json_extract(r.extra, '$.attachment.type') IN ('prompt_snapshot', 'deferred_tools_record'), 0, length(r.extra)))
"""
_NODES = f"""
    SELECT
        p.generation_id, p.byte_offset, p.is_rewound, r.is_sidechain, r.id, r.kind, r.subtype, c.name, c.subject,
        CASE r.kind WHEN 'attachment' THEN {_LENGTH_OF_ATTACHMENT} ELSE max(1, coalesce( -- An image has no text.
            result.characters, length(r.text), (SELECT size FROM long_texts WHERE id = r.long_text_id), 0)) END
    FROM positions AS p CROSS JOIN node_rows AS r USING (generation_id, byte_offset)
    LEFT JOIN tool_blocks AS result ON r.kind = 'tool_result'
        AND (result.generation_id, result.byte_offset) = (p.generation_id, p.byte_offset)
    LEFT JOIN tool_blocks AS c
        ON c.id = (SELECT id FROM tool_blocks WHERE tool_use_id = result.tool_use_id AND caller NOT NULL)
    WHERE p.thread_id = ? AND r.kind IN {(*_ITEMS, "tool_result", "compaction")}
    ORDER BY p.generation_id DESC, p.byte_offset DESC
"""
# Claude Code 1 wrote its subagents into the main thread.
_IN_SIDECHAINS = "SELECT generation_id, byte_offset FROM node_rows WHERE thread_id = ? AND is_sidechain"
_TURN = """
    SELECT timestamp, coalesce(
        (SELECT command FROM turn_starts WHERE generation_id = r.generation_id AND byte_offset = r.byte_offset),
        (SELECT text FROM searchable WHERE id = r.id))
    FROM node_rows AS r WHERE id = ?
"""


class Jump(TypedDict):
    """A turn in which a main thread's context grew much."""

    node_id: int
    started_at: str | None
    prompt: str | None
    tokens: int
    largest: str  # What brought the most at once.


class Report(NamedTuple):
    rows: list[ProfileRow]  # The most expensive comes first.
    total: Sums
    jumps: list[Jump]  # Only for one session.


class _Billed(NamedTuple):
    """A request, as `_REQUEST_COLUMNS` has it."""

    generation_id: int  # 0 if no line of the thread has it.
    byte_offset: int
    purpose: str
    model: str | None
    time_ms: int | None
    context_tokens: int
    output_tokens: int
    read_tokens: int
    written_tokens: int
    written_for_an_hour: int
    cost_usd: float
    output_cost_usd: float
    web_search_cost_usd: float
    read_rate: float
    is_rewound: bool
    is_counted: bool


class _Node(NamedTuple):
    generation_id: int
    byte_offset: int
    is_rewound: bool
    is_sidechain: bool
    id: int
    kind: str
    subtype: str | None
    tool: str | None
    subject: str | None
    length: int


class _Step(NamedTuple):
    request: Request
    turn: int | None  # The id of the node that opened it.


_Line = TypeVar("_Line", _Billed, _Node)
_location_of = attrgetter("generation_id", "byte_offset")


def profile(db: sqlite3.Connection, filters: Filters) -> Report:
    found, subjects, jumps = Profile(), Subjects(db), []
    requests_of = _reader_of_requests(db, filters)
    where = ["requests", *filters.conditions_on_usage()]
    threads = statement(["session_id, agent_id"], "usage_sums", where, "GROUP BY 1, 2", parameters=filters.parameters())
    for session_id, agent_id in progress.each("Following the contexts", db.execute(*threads).fetchall()):
        thread_id, kind = db.execute(_THREAD, [session_id, agent_id]).fetchone()
        rows = [row for row in requests_of(thread_id) if _add_beside_context(found, row)]
        nodes = list(map(_Node._make, db.execute(_NODES, [thread_id])))
        if agent_id is None and any(node.is_sidechain for node in nodes):
            aside = set(map(tuple, db.execute(_IN_SIDECHAINS, [thread_id])))
            their_rows, rows = _split(rows, aside)
            their_nodes, nodes = _split(nodes, aside)
            their_steps = _steps(their_rows, their_nodes, session_id, subjects)
            found.follow(Item("start", "subagent (unknown)"), [step.request for step in their_steps])
        steps = list(_steps(rows, nodes, session_id, subjects))
        growths = found.follow(Item("start", kind), [step.request for step in steps])
        if filters.session_id and agent_id is None:
            jumps = _jumps(db, steps[1:], growths[1:])
    total = totals.spent(db, filters)
    if total["unlogged_tokens"] or total["unlogged_cost_usd"]:
        found.add(Item("unlogged"), total["unlogged_tokens"], total["unlogged_cost_usd"] or 0, times=0)
    return Report(_rows_of(found), total, jumps)


def _split(lines: list[_Line], locations: set[tuple[int, ...]]) -> tuple[list[_Line], list[_Line]]:
    """Return those at the locations, and the others."""
    there = [line for line in lines if _location_of(line) in locations]
    return there, [line for line in lines if _location_of(line) not in locations]


def _reader_of_requests(db: sqlite3.Connection, filters: Filters) -> Callable[[int], list[_Billed]]:
    """Return a function that gives all of a thread's requests. Those that do not count have shaped the context too."""
    within_a_thread = Filters(start_ms=filters.start_ms, stop_ms=filters.stop_ms, labels=filters.labels)
    is_counted = " AND ".join(within_a_thread.conditions_on_usage("timestamp")) or "TRUE"
    query = f"""
        SELECT {_REQUEST_COLUMNS}, coalesce({is_counted}, FALSE) FROM requests_with_project AS q
        WHERE thread_id IS :thread ORDER BY timestamp, id, part
    """
    parameters = within_a_thread.parameters()
    return lambda thread: _in_order(list(map(_Billed._make, db.execute(query, parameters | {"thread": thread}))))


def _in_order(in_time: list[_Billed]) -> list[_Billed]:
    has_places = all(row.generation_id for row in in_time)  # Unlike times, those cannot be set back.
    return sorted(in_time, key=_location_of) if has_places else in_time


def _add_beside_context(found: Profile, row: _Billed) -> bool:
    """Add what a request cost apart from its thread's context. Return False if it has a context of its own."""
    is_turn = row.purpose == "turn"
    if row.is_counted and is_turn:
        found.add(MAKING, row.output_tokens, row.output_cost_usd)
        if row.web_search_cost_usd:
            found.add(Item("other", "fees for web searches"), 0, row.web_search_cost_usd)
    elif row.is_counted:
        item = Item("summary", "making it") if row.purpose == "compact" else Item("other", f"{row.purpose} calls")
        found.add(item, row.context_tokens + row.output_tokens, row.cost_usd)
    return is_turn


def _steps(
    rows: Sequence[_Billed], nodes_from_the_end: list[_Node], session_id: str | None, subjects: Subjects
) -> Iterator[_Step]:
    """Yield each request with what came before it."""
    turn, was_rewound, cache_seconds = None, False, SHORT_CACHE_SECONDS
    for row in rows:
        cut: Cut | None = "rewind" if was_rewound and not row.is_rewound else None
        pieces: list[Piece] = []
        while nodes_from_the_end and _location_of(nodes_from_the_end[-1]) < _location_of(row):
            node = nodes_from_the_end.pop()
            if node.is_rewound and not row.is_rewound:
                continue
            if node.kind == "compaction":
                cut = "compaction" if cut == "compaction" else _CUTS.get(node.subtype or "")
                pieces = [] if node.subtype == "compact_boundary" else pieces
            else:
                item = _ITEMS.get(node.kind) or Item("tool", subjects.name(session_id, node.tool, node.subject))
                pieces.append(Piece(item, node.length))
                turn = node.id if node.kind in OPENS_A_BRANCH else turn
        if row.written_tokens:
            cache_seconds = LONG_CACHE_SECONDS if row.written_for_an_hour else SHORT_CACHE_SECONDS
        was_rewound = row.is_rewound
        yield _Step(_request(row, pieces, cut, cache_seconds), turn)


def _request(row: _Billed, pieces: list[Piece], cut: Cut | None, cache_seconds: int) -> Request:
    is_counted = row.is_counted
    return Request(
        pieces=pieces,
        cut=cut,
        model=row.model,
        time_ms=row.time_ms,
        context_tokens=row.context_tokens,
        read_tokens=row.read_tokens,
        written_tokens=row.written_tokens,
        output_tokens=row.output_tokens,
        cache_seconds=cache_seconds,
        is_counted=is_counted,
        context_cost=row.cost_usd - row.output_cost_usd - row.web_search_cost_usd if is_counted else 0,
        read_rate=row.read_rate if is_counted else 0,
    )


def _jumps(db: sqlite3.Connection, steps: Sequence[_Step], growths: Sequence[Growth]) -> list[Jump]:
    by_turn: defaultdict[int, list[Growth]] = defaultdict(list)
    for (request, turn), growth in zip(steps, growths, strict=True):
        if turn and request.is_counted:
            by_turn[turn].append(growth)
    tokens = {turn: sum(growth.tokens for growth in each) for turn, each in by_turn.items()}
    jumps = []
    for turn in sorted(tokens, key=tokens.__getitem__, reverse=True)[:MOST_JUMPS]:
        largest = max(by_turn[turn], key=lambda growth: growth.tokens).largest
        if largest and tokens[turn] >= SMALLEST_JUMP:
            started_at, prompt = db.execute(_TURN, [turn]).fetchone()
            name = largest.subject if largest.subject and largest.cause != "output" else largest.cause
            jumps.append(Jump(node_id=turn, started_at=started_at, prompt=prompt, tokens=tokens[turn], largest=name))
    return jumps


def _rows_of(found: Profile) -> list[ProfileRow]:
    rows = [
        ProfileRow(
            cause=item.cause,
            subject=item.subject,
            tokens=round(spent.tokens),
            cost_usd=spent.cost_usd,
            times=spent.times,
            is_estimate=item.cause != "unlogged" and item.subject != MAKING.subject,
        )
        for item, spent in found.spent.items()
        if spent.cost_usd or spent.tokens
    ]
    return sorted(rows, key=lambda row: (-row["cost_usd"], -row["tokens"], row["cause"], row["subject"] or ""))
