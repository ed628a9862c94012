"""The owned tables, each declared once. The fields of a row are the columns of its table.

`insert.py` stores a `thread`, a `context` or a `long_text` once, and puts its id in the column.
"""

import sys
from enum import Enum, IntEnum, auto
from typing import NamedTuple


class Thread(NamedTuple):
    session_id: str | None
    agent_id: str | None  # None for the main thread.


class Context(NamedTuple):
    """The fields that stay the same over long runs of records."""

    cwd: str | None
    git_branch: str | None
    version: str | None
    entrypoint: str | None
    extra: str


class LongText(NamedTuple):
    digest: bytes
    utf8: bytes  # Not decoded, since the writer needs only the digest of one that it has.


class Origin(NamedTuple):
    """The first fields of every row that belongs to a thread."""

    generation_id: int
    byte_offset: int
    thread: Thread

    def in_thread(self, agent_id: str | None) -> "Origin":
        """The same line, speaking of another thread of its session. None is the main thread."""
        return Origin(self.generation_id, self.byte_offset, Thread(self.thread.session_id, agent_id))


class NodeRow(NamedTuple):
    generation_id: int
    byte_offset: int
    thread: Thread
    context: Context
    uuid: str | None
    digest: str | None  # The identity of a record that has no uuid.
    parent_uuid: str | None
    leaf_uuid: str | None
    type: str | None
    subtype: str | None
    kind: str
    timestamp: str | None
    is_sidechain: bool | None
    is_meta: bool | None
    prompt_source: str | None
    has_error: int
    extra: str
    text: str | None
    long_text: LongText | None = None  # In place of `text`.


class ToolBlock(NamedTuple):
    """A call, which has a `caller`, or a result."""

    generation_id: int
    byte_offset: int
    thread: Thread
    tool_use_id: str
    time_ms: int | None
    caller: str | None = None
    name: str | None = None
    subject: str | None = None
    description: str | None = None
    is_error: bool | None = None
    body: str | None = None
    is_copy: bool = False  # It names another session as its owner.
    lines_added: int | None = None  # By the edit that this is the result of.
    lines_removed: int | None = None
    outcome: str | None = None  # Of a result.
    may_commit: bool = False  # The call runs `git commit` or the like.
    characters: int = 0  # In its input or output.
    is_thinned: bool = False  # Those are neither here nor in its record's text, but only in the archive.


class TurnStart(NamedTuple):
    """A prompt or command of a main thread."""

    generation_id: int
    byte_offset: int
    thread: Thread
    timestamp: str | None
    command: str | None  # As it was typed.


class CommitRow(NamedTuple):
    """A commit that a tool result tells of."""

    generation_id: int
    byte_offset: int
    thread: Thread
    tool_use_id: str
    sha: str
    branch: str | None
    subject: str | None
    is_certain: bool  # The client itself says so. Otherwise the output may only be quoting one.


class HookRunRow(NamedTuple):
    generation_id: int
    byte_offset: int
    thread: Thread
    identity: str  # Of the stop, else of the line. With the next and the command, it names one run.
    occurrence: int  # From 1: one stop can run a command twice.
    timestamp: str | None
    event: str | None
    command: str | None
    duration_ms: int | None
    exit_code: int | None


class CompactBoundaryRow(NamedTuple):
    generation_id: int
    byte_offset: int
    thread: Thread
    kind: str
    logical_parent_uuid: str | None
    trigger: str | None
    pre_tokens: int | None
    post_tokens: int | None
    tokens_saved: int | None
    duration_ms: int | None


class ApiErrorRow(NamedTuple):
    generation_id: int
    byte_offset: int
    thread: Thread
    identity: str
    status: int | None
    error_type: str | None
    message: str | None
    retry_attempt: int | None


class Priority(IntEnum):
    """Within a session, the observation with the lowest gets the credit for a request."""

    MAIN = 0
    SIDECHAIN = 1
    NESTED_IN_PROGRESS = 2
    SIDE_CALL = 3


class UsageObservation(NamedTuple):
    """What one line says of an API request."""

    generation_id: int
    byte_offset: int
    thread: Thread
    priority: int
    message_id: str
    request_id: str | None
    prompt_size: str
    owner: str | None  # In a fork's copy, the session that made the request.
    git_branch: str | None
    timestamp: str | None
    charges: str  # JSON: the fields of each `Charge`.
    skill: str | None
    mcp_server: str | None
    effort: str | None


class CostSnapshot(NamedTuple):
    """The client's running total for one model."""

    generation_id: int
    byte_offset: int
    thread: Thread
    start_ms: int | None  # When it began to run.
    model: str
    cost_usd: float | None  # None if the client had to guess a price.
    input_tokens: int
    output_tokens: int
    cache_creation_input_tokens: int
    cache_read_input_tokens: int
    cache_creation_1h_input_tokens: int
    web_search_requests: int


class Candidate(NamedTuple):
    """A value that one line puts forward for a attribute about a thread. `attributes.py` says which wins."""

    generation_id: int
    byte_offset: int
    thread: Thread
    name: str
    value: str
    is_fallback: bool = False


class ProblemRow(NamedTuple):
    generation_id: int
    byte_offset: int
    reason: str
    checksum: int


Row = (
    NodeRow
    | ToolBlock
    | TurnStart
    | CommitRow
    | HookRunRow
    | CompactBoundaryRow
    | ApiErrorRow
    | UsageObservation
    | CostSnapshot
    | Candidate
    | ProblemRow
)


class Copies(Enum):
    """A thread can hold the same record more than once. Whose rows are stored?"""

    FIRST = auto()
    ALL = auto()


_STORED_ONCE = ("thread", "context", "long_text")


class Table(NamedTuple):
    name: str
    row: type[Row]
    copies: Copies

    @property
    def columns(self) -> list[str]:
        return [f"{field}_id" if field in _STORED_ONCE else field for field in self.row._fields]

    @property
    def has_thread(self) -> bool:
        return "thread" in self.row._fields


NODES = Table("node_rows", NodeRow, Copies.FIRST)
TABLES = (
    NODES,
    Table("tool_blocks", ToolBlock, Copies.FIRST),
    Table("turn_starts", TurnStart, Copies.FIRST),
    Table("commit_rows", CommitRow, Copies.FIRST),
    Table("hook_run_rows", HookRunRow, Copies.FIRST),
    Table("compact_boundary_rows", CompactBoundaryRow, Copies.FIRST),
    Table("api_error_rows", ApiErrorRow, Copies.FIRST),
    Table("cost_snapshots", CostSnapshot, Copies.FIRST),
    Table("usage_observations", UsageObservation, Copies.ALL),
    Table("candidates", Candidate, Copies.ALL),
    Table("problem_rows", ProblemRow, Copies.ALL),
)


Location = tuple[int, int]  # A version, and an offset in it.
FIRST_LOCATION: Location = (0, 0)
LAST_LOCATION: Location = (sys.maxsize, 0)


class ByteRange(NamedTuple):
    """The lines of a version that begin at `start` or later, and before `stop`."""

    generation_id: int
    start: int
    stop: int


IN_BYTE_RANGE = "generation_id = :generation_id AND byte_offset >= :start AND byte_offset < :stop"  # SQL.


class Rows(NamedTuple):
    """All that one byte_range owns."""

    byte_range: ByteRange
    by_type: dict[type[Row], list[Row]]
