"""A row type for each parsed table. Its fields are the table's columns, which `store/schema/parsed.sql` explains.

`derive/write.py` stores a `thread`, a `context` or a `long_text` once, and puts its id in the column.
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
        """Return the same location in another thread of the session. None is the main thread."""
        return Origin(self.generation_id, self.byte_offset, Thread(self.thread.session_id, agent_id))


class NodeRow(NamedTuple):
    generation_id: int
    byte_offset: int
    thread: Thread
    context: Context
    uuid: str | None
    digest: str | None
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
    long_text: LongText | None = None

    @property
    def whole_text(self) -> str | None:
        return self.long_text.utf8.decode() if self.long_text else self.text


class CopyMark(NamedTuple):
    generation_id: int
    byte_offset: int
    thread: Thread
    alias: str
    is_copy: bool


class Summary(NamedTuple):
    generation_id: int
    byte_offset: int
    thread: Thread
    leaf_uuid: str


class ToolBlock(NamedTuple):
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
    lines_added: int | None = None
    lines_removed: int | None = None
    outcome: str | None = None
    may_commit: bool = False
    characters: int = 0
    is_thinned: bool = False
    was_asked: bool | None = None
    spawn_id: str | None = None


class ShellEdit(NamedTuple):
    generation_id: int
    byte_offset: int
    thread: Thread
    tool_use_id: str
    file_path: str
    lines_added: int | None
    lines_removed: int | None


class TurnStart(NamedTuple):
    generation_id: int
    byte_offset: int
    thread: Thread
    timestamp: str | None
    command: str | None
    needs_reply: bool = False
    may_be_local: bool = False


class Resumption(NamedTuple):
    generation_id: int
    byte_offset: int
    thread: Thread
    timestamp: str
    time_ms: int | None


class OpenerCopy(NamedTuple):
    generation_id: int
    byte_offset: int
    thread: Thread
    uuid: str


class CommitRow(NamedTuple):
    generation_id: int
    byte_offset: int
    thread: Thread
    tool_use_id: str
    sha: str
    branch: str | None
    subject: str | None
    is_certain: bool = False
    log_position: int | None = None
    clean_reports: int = 0


class CommitSubject(NamedTuple):
    generation_id: int
    byte_offset: int
    thread: Thread
    tool_use_id: str
    subject: str
    status_runs: int


class PullRequestRow(NamedTuple):
    generation_id: int
    byte_offset: int
    thread: Thread
    repository: str | None
    number: int | None
    url: str | None
    timestamp: str | None


class Continuation(NamedTuple):
    generation_id: int
    byte_offset: int
    thread: Thread
    earlier_id: str
    later_id: str


class SlugRow(NamedTuple):
    generation_id: int
    byte_offset: int
    thread: Thread
    slug: str


class HookRunRow(NamedTuple):
    generation_id: int
    byte_offset: int
    thread: Thread
    identity: str
    occurrence: int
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
    status: int | None
    error_type: str | None
    message: str | None
    retry_attempt: int | None


class Priority(IntEnum):
    """Within a session, the usage observation with the lowest number gets the credit for a request."""

    MAIN = 0
    SIDECHAIN = 1
    NESTED_IN_PROGRESS = 2
    SIDE_CALL = 3


class UsageObservation(NamedTuple):
    generation_id: int
    byte_offset: int
    thread: Thread
    priority: int
    message_id: str
    request_id: str | None
    prompt_size: str
    owner: str | None
    git_branch: str | None
    timestamp: str | None
    charges: str
    skill: str | None
    mcp_server: str | None
    effort: str | None
    parent_uuid: str | None
    estimate_uuid: str | None


class Route(NamedTuple):
    generation_id: int
    byte_offset: int
    thread: Thread
    credential: str | None


class CostSnapshot(NamedTuple):
    generation_id: int
    byte_offset: int
    thread: Thread
    start_ms: int | None
    model: str
    cost_usd: float | None
    input_tokens: int
    output_tokens: int
    cache_creation_input_tokens: int
    cache_read_input_tokens: int
    cache_creation_1h_input_tokens: int
    web_search_requests: int
    has_cache_split: bool


class Candidate(NamedTuple):
    generation_id: int
    byte_offset: int
    thread: Thread
    name: str
    value: str
    is_fallback: bool = False


class QuotaReadingRow(NamedTuple):
    generation_id: int
    byte_offset: int
    timestamp: str
    name: str
    used_percentage: float
    resets_at: str | None
    account: str | None
    is_refusal: bool = False


class ProblemRow(NamedTuple):
    generation_id: int
    byte_offset: int
    reason: str
    checksum: int


Row = (
    NodeRow
    | CopyMark
    | Summary
    | ToolBlock
    | ShellEdit
    | TurnStart
    | Resumption
    | OpenerCopy
    | CommitRow
    | CommitSubject
    | PullRequestRow
    | Continuation
    | SlugRow
    | HookRunRow
    | CompactBoundaryRow
    | ApiErrorRow
    | UsageObservation
    | Route
    | CostSnapshot
    | Candidate
    | QuotaReadingRow
    | ProblemRow
)


class Copies(Enum):
    """Which copies of a record get rows in a table, if a thread holds the record more than once."""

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
    Table("copy_marks", CopyMark, Copies.FIRST),
    Table("summaries", Summary, Copies.FIRST),
    Table("tool_blocks", ToolBlock, Copies.FIRST),
    Table("shell_edits", ShellEdit, Copies.FIRST),
    Table("turn_starts", TurnStart, Copies.FIRST),
    Table("resumptions", Resumption, Copies.FIRST),
    Table("commit_rows", CommitRow, Copies.FIRST),
    Table("commit_subjects", CommitSubject, Copies.FIRST),
    Table("pull_request_rows", PullRequestRow, Copies.FIRST),
    Table("continuations", Continuation, Copies.FIRST),
    Table("hook_run_rows", HookRunRow, Copies.FIRST),
    Table("compact_boundary_rows", CompactBoundaryRow, Copies.FIRST),
    Table("api_error_rows", ApiErrorRow, Copies.FIRST),
    Table("cost_snapshots", CostSnapshot, Copies.FIRST),
    Table("usage_observations", UsageObservation, Copies.ALL),
    Table("routes", Route, Copies.ALL),
    Table("candidates", Candidate, Copies.ALL),
    Table("opener_copies", OpenerCopy, Copies.ALL),
    Table("slug_rows", SlugRow, Copies.ALL),
    Table("quota_reading_rows", QuotaReadingRow, Copies.ALL),
    Table("problem_rows", ProblemRow, Copies.ALL),
)


Location = tuple[int, int]  # A generation, and a byte offset in it.
FIRST_LOCATION: Location = (0, 0)
LAST_LOCATION: Location = (sys.maxsize, 0)


class ByteRange(NamedTuple):
    """The lines of a generation that begin at `start` or later, and before `stop`."""

    generation_id: int
    start: int
    stop: int


IN_BYTE_RANGE = "generation_id = :generation_id AND byte_offset >= :start AND byte_offset < :stop"  # SQL.


class Rows(NamedTuple):
    """All the rows that come from one byte range."""

    byte_range: ByteRange
    by_type: dict[type[Row], list[Row]]
