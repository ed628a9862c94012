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

    version_id: int
    byte_offset: int
    thread: Thread

    def in_thread(self, agent_id: str | None) -> "Origin":
        """The same line, speaking of another thread of its session. None is the main thread."""
        return Origin(self.version_id, self.byte_offset, Thread(self.thread.session_id, agent_id))


class Record(NamedTuple):
    version_id: int
    byte_offset: int
    thread: Thread
    context: Context
    uuid: str | None
    digest: str | None  # The identity of a record that has no uuid.
    parent_uuid: str | None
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
    long_text: LongText | None = None  # In the place of `text`.


class ToolBlock(NamedTuple):
    """A call, which has a `caller`, or a result."""

    version_id: int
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

    version_id: int
    byte_offset: int
    thread: Thread
    timestamp: str | None
    command: str | None  # As it was typed.


class CommitReport(NamedTuple):
    """A commit that a tool result tells of."""

    version_id: int
    byte_offset: int
    thread: Thread
    tool_use_id: str
    sha: str
    branch: str | None
    subject: str | None
    is_certain: bool  # The client itself says so. Otherwise the output may only be quoting one.


class HookReport(NamedTuple):
    version_id: int
    byte_offset: int
    thread: Thread
    identity: str  # Of the stop, else of the line. With the next and the command, it names one run.
    occurrence: int  # From 1: one stop can run a command twice.
    timestamp: str | None
    event: str | None
    command: str | None
    duration_ms: int | None
    exit_code: int | None


class Boundary(NamedTuple):
    version_id: int
    byte_offset: int
    thread: Thread
    kind: str
    logical_parent_uuid: str | None
    trigger: str | None
    pre_tokens: int | None
    post_tokens: int | None
    tokens_saved: int | None
    duration_ms: int | None


class FailedRequest(NamedTuple):
    version_id: int
    byte_offset: int
    thread: Thread
    identity: str
    status: int | None
    error_type: str | None
    message: str | None
    retry_attempt: int | None


class Standing(IntEnum):
    """Within a session, the sighting with the lowest gets the credit for a request."""

    MAIN = 0
    SIDECHAIN = 1
    NESTED_IN_PROGRESS = 2
    SIDE_CALL = 3


class Sighting(NamedTuple):
    """What one line says of an API request."""

    version_id: int
    byte_offset: int
    thread: Thread
    standing: int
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


class Total(NamedTuple):
    """The client's running total for one model."""

    version_id: int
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


class Offer(NamedTuple):
    """A value that one line puts forward for a fact about a thread. `facts.py` says which wins."""

    version_id: int
    byte_offset: int
    thread: Thread
    name: str
    value: str
    is_fallback: bool = False


class Problem(NamedTuple):
    version_id: int
    byte_offset: int
    reason: str
    checksum: int


Row = (
    Record
    | ToolBlock
    | TurnStart
    | CommitReport
    | HookReport
    | Boundary
    | FailedRequest
    | Sighting
    | Total
    | Offer
    | Problem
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


RECORDS = Table("records", Record, Copies.FIRST)
TABLES = (
    RECORDS,
    Table("tool_blocks", ToolBlock, Copies.FIRST),
    Table("turn_starts", TurnStart, Copies.FIRST),
    Table("commit_reports", CommitReport, Copies.FIRST),
    Table("hook_reports", HookReport, Copies.FIRST),
    Table("boundaries", Boundary, Copies.FIRST),
    Table("errors", FailedRequest, Copies.FIRST),
    Table("totals", Total, Copies.FIRST),
    Table("sightings", Sighting, Copies.ALL),
    Table("offers", Offer, Copies.ALL),
    Table("damage", Problem, Copies.ALL),
)


Place = tuple[int, int]  # A version, and an offset in it.
FIRST_PLACE: Place = (0, 0)
LAST_PLACE: Place = (sys.maxsize, 0)


class Stretch(NamedTuple):
    """The lines of a version that begin at `start` or later, and before `stop`."""

    version_id: int
    start: int
    stop: int


IN_STRETCH = "version_id = ? AND byte_offset >= ? AND byte_offset < ?"  # Takes a `Stretch` as its parameters.


class Rows(NamedTuple):
    """All that one stretch owns."""

    stretch: Stretch
    by_type: dict[type[Row], list[Row]]
