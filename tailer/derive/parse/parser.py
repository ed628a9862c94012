"""Turn a transcript's entries into parsed rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from hashlib import sha256
from itertools import repeat
from operator import attrgetter
from typing import Any, NamedTuple

from tailer.derive.parse import copies, events, hooks, sessions, tools, turns, usage
from tailer.derive.parse.extra import extra_json
from tailer.derive.parse.line import Line, candidate
from tailer.derive.rows import (
    Candidate,
    Context,
    LongText,
    NodeRow,
    OpenerCopy,
    Origin,
    Priority,
    ProblemRow,
    QuotaReadingRow,
    Route,
    Row,
    SlugRow,
    Thread,
    UsageObservation,
)
from tailer.sources import kinds
from tailer.sources.projects import may_be_folder_of
from tailer.system.times import utc_text
from tailer.transcript import quota
from tailer.transcript.content import OPENS_A_BRANCH, Content, command_line, content_of, describe, has_error
from tailer.transcript.entries import InvalidLine, from_line
from tailer.transcript.fields import Json, flag, mapping, storable
from tailer.transcript.json_text import digest_of, json_text
from tailer.transcript.recovery import Item, Problem, parser_failure

SHORTEST_LONG_TEXT = 1024  # Characters. Sharing shorter ones saves little. The index tool_blocks_short has it too.

_SHARED_KEYS = ("sessionId", "agentId", "cwd", "gitBranch", "version", "entrypoint", "userType", "slug")
_NO_CONTENT = Content(None)
_TITLES = {"custom-title": "custom_title", "ai-title": "ai_title"}
_ATTRIBUTES_IN_DOCUMENTS = {
    kinds.SIDECAR: {
        "agentType": "agent_type",
        "description": "description",
        "toolUseId": "tool_use_id",
        "parentAgentId": "parent_agent_id",
    },
    kinds.TITLE: {"customTitle": "custom_title"},
}
_content_of_observation = attrgetter(
    *("thread", "priority", "message_id", "request_id", "estimate_uuid", "owner", "git_branch", "charges"),
    *("skill", "mcp_server", "effort"),
)


class SharedFields(NamedTuple):
    """The fields that consecutive records have in common. They are computed once for all of them."""

    values: list[str | None]  # Of `_SHARED_KEYS`.
    is_marked_sidechain: bool
    thread: Thread
    context: Context
    slug: str | None

    @property
    def is_sidechain(self) -> bool:
        return self.is_marked_sidechain or self.thread.agent_id is not None


class Parser:
    """Collects the rows of one byte range of a generation."""

    def __init__(
        self,
        generation_id: int,
        thread: Thread,
        *,
        is_thin: bool = False,
        workflow_run_id: str | None = None,
        account: str | None = None,
        transcript_folder: str = "",
    ) -> None:
        self.thread = thread  # The file's, for records that name none.
        self._generation_id = generation_id
        self._is_thin = is_thin
        self._workflow_run_id = workflow_run_id
        self._account = account
        self._gives_folder_its_name = cache(lambda cwd: may_be_folder_of(cwd, transcript_folder))
        self._shared: SharedFields | None = None
        self._rows: defaultdict[type[Row], list[Any]] = defaultdict(list)

    def read_lines(self, kind: kinds.Kind, items: Iterable[Item]) -> None:
        """Read the records of a transcript, or of the quota file."""
        read_record = self._read_quota if kind.is_of_account else self._read_record
        for offset, item in items:
            if isinstance(item, Problem):
                self._keep_problem(offset, item)
                continue
            try:
                read_record(offset, item.raw)
            except Exception as error:
                self._keep_problem(offset, parser_failure(error, checksum=offset))

    def read_document(self, kind: kinds.Kind, data: bytes) -> None:
        """Read a subagent's `.meta.json`, or a session's `custom-title.json`."""
        origin = Origin(self._generation_id, 0, self.thread)
        try:
            document = from_line(data)
            for key, name in _ATTRIBUTES_IN_DOCUMENTS[kind].items():
                self._keep(candidate(origin, name, storable(document.field(key))))
            teammate_id = tools.teammate_id(document.field("name"), document.field("teamName"))
            self._keep(candidate(origin, "spawn_id", teammate_id))
        except InvalidLine:
            pass  # It is half written, and says nothing yet.
        except Exception as error:
            self._keep_problem(0, parser_failure(error, checksum=0))

    def finish(self) -> dict[type[Row], list[Row]]:
        self._rows[Candidate] += _times(self._rows[NodeRow])
        self._rows[UsageObservation] = list(_without_repeats(self._rows[UsageObservation]))
        self._rows[NodeRow] = list(map(_with_long_text_apart, self._rows[NodeRow]))
        return dict(self._rows)

    def _keep(self, rows: list[Row]) -> None:
        for row in rows:
            self._rows[type(row)].append(row)

    def _keep_problem(self, offset: int, problem: Problem) -> None:
        self._keep([ProblemRow(self._generation_id, offset, problem.reason, problem.checksum)])

    def _read_quota(self, offset: int, record: Json) -> None:
        if reading := quota.in_record(record):
            self._keep([QuotaReadingRow(self._generation_id, offset, *reading)])

    def _read_record(self, offset: int, record: Json) -> None:
        """Make a record's rows. None is kept until all are made, so an exception leaves no half record behind."""
        rest = record.copy()
        values = list(map(rest.pop, _SHARED_KEYS, repeat(None)))
        is_marked_sidechain = record.get("isSidechain") is True
        shared, rows = self._shared, []
        if not shared or values != shared.values or is_marked_sidechain != shared.is_marked_sidechain:
            shared = _shared_fields(values, is_marked_sidechain, self.thread)
            origin = Origin(self._generation_id, offset, shared.thread)
            rows = _about_the_session(origin, shared) + candidate(origin, "spawn_id", self._workflow_run_id)
            if shared.context.cwd and not shared.is_sidechain and self._gives_folder_its_name(shared.context.cwd):
                rows += candidate(origin, "filed_cwd", shared.context.cwd)
        rows += _rows_of(Origin(self._generation_id, offset, shared.thread), record, rest, shared)
        if "quotaLimits" in record and (reading := quota.in_refusal(record, self._account)):
            rows.append(QuotaReadingRow(self._generation_id, offset, *reading, is_refusal=True))
        if self._is_thin:
            rows = tools.thinned(rows, record)

        self._keep(rows)
        self._shared = shared
        if not self.thread.session_id:  # The path of a 2.0 subagent names no session.
            self.thread = Thread(shared.thread.session_id, self.thread.agent_id)


def _shared_fields(written: list[Any], is_marked_sidechain: bool, file_thread: Thread) -> SharedFields:
    values = list(map(storable, written))
    session_id, agent_id, cwd, git_branch, version, entrypoint, user_type, slug = values
    extra = {key: value for key, value in (("userType", user_type), ("slug", slug)) if value is not None}
    thread = Thread(session_id or file_thread.session_id, agent_id or file_thread.agent_id)
    context = Context(cwd, git_branch, version, entrypoint, json_text(extra))
    return SharedFields(values, is_marked_sidechain, thread, context, slug)


def _about_the_session(origin: Origin, shared: SharedFields) -> list[Row]:
    """Return the slug, and candidates for the session's attributes. A subagent's are fallbacks: it may be elsewhere."""
    values = {
        "generation_id": str(origin.generation_id),
        "cwd": shared.context.cwd,
        "git_branch": shared.context.git_branch,
    }
    rows: list[Row] = [SlugRow(*origin, shared.slug)] if shared.slug else []
    for name, value in values.items():
        rows += candidate(origin.in_thread(None), name, value, is_fallback=shared.is_sidechain)
    return rows


def _rows_of(origin: Origin, record: Json, rest: Json, shared: SharedFields) -> list[Row]:
    """Return a record's node and its other rows. `rest` has the fields that no column has taken yet."""
    record_type = storable(rest.pop("type", None))
    uuid = storable(rest.pop("uuid", None)) or None
    identity = uuid or digest_of(record)
    timestamp = utc_text(rest.pop("timestamp", None))
    line = Line(origin, record, identity, timestamp, shared.context.git_branch)

    if record_type == "progress":  # Nearly half of all records, and they say nothing themselves.
        content, kind, text, failed = _NO_CONTENT, "progress", None, False
        rows = usage.nested_in_progress(line) if "message" in mapping(record.get("data")) else []
    else:
        is_message = record_type in ("user", "assistant")  # Others, such as `api-request-blob`, only repeat one.
        content = content_of(record) if is_message else _NO_CONTENT
        kind, text = describe(record, record_type, content, shared.is_sidechain)
        failed = is_message and has_error(record, content)
        rows = usage.response(line, Priority.SIDECHAIN if shared.is_sidechain else Priority.MAIN)
        if content.calls:
            rows += tools.calls(line, content)
        if content.results:
            rows += tools.results(line, content, text)
        if shared.is_sidechain:
            rows += turns.in_sidechain(line, kind, text or "")
        else:
            rows += turns.in_main_thread(line, kind, text or "") + sessions.forked_from(line)
        rows += _rows_of_special_kinds(line, record_type, kind, text)
        if uuid and kind in OPENS_A_BRANCH:
            rows.append(OpenerCopy(*origin, uuid))
        if kind == "api_error":
            error = events.api_error(line, text)
            rows.append(error)
            text = text or events.error_text(error)

    node = NodeRow(
        *origin,
        context=shared.context,
        uuid=uuid,
        digest=None if uuid else identity,
        parent_uuid=storable(rest.pop("parentUuid", None)),
        leaf_uuid=storable(record.get("leafUuid")) if record_type == "last-prompt" else None,
        type=record_type,
        subtype=storable(rest.pop("subtype", None)),
        kind=kind,
        timestamp=timestamp,
        is_sidechain=flag(rest.pop("isSidechain", None)),
        is_meta=flag(rest.pop("isMeta", None)),
        prompt_source=storable(rest.pop("promptSource", None)),
        has_error=int(failed),
        extra=extra_json(rest, record_type),
        text=text,
    )
    return [node, *rows, *copies.mark(line, content)]


def _rows_of_special_kinds(line: Line, record_type: str | None, kind: str, text: str | None) -> list[Row]:
    origin = line.origin
    if kind == "prompt":
        return candidate(origin, "first_prompt", text)
    if kind == "command" and text:
        return candidate(origin, "first_command", command_line(text))
    if kind == "compaction":
        return [events.compact_boundary(line)]
    if kind == "attachment":
        return usage.side_call(line) + hooks.in_attachment(line)
    if kind == "system":
        return hooks.in_summary(line)
    if record_type == "cost-state":
        return usage.cost_snapshots(line)
    if record_type == "api-request-route":
        return [Route(*origin, storable(line.record.get("credential")) or None)]
    if record_type == "summary":
        return sessions.summary(line, text)
    if record_type == "continued-in":
        return sessions.continued_in(line)
    if record_type == "pr-link":
        return sessions.pull_request(line)
    if record_type == "relocated":
        return candidate(origin.in_thread(None), "relocated_cwd", storable(line.record.get("relocatedCwd")))
    if record_type == "worktree-state":
        return sessions.worktree(line)
    if record_type in _TITLES:
        return candidate(origin.in_thread(None), _TITLES[record_type], text)
    return []


def _times(nodes: Sequence[NodeRow]) -> Iterator[Candidate]:
    """Yield each session's earliest and latest time as candidates."""
    by_session: defaultdict[str | None, list[NodeRow]] = defaultdict(list)
    for node in nodes:
        if node.timestamp:
            by_session[node.thread.session_id].append(node)
    for session_id, timed in by_session.items():
        for name, pick in ("started_at", min), ("ended_at", max):
            node = pick(timed, key=attrgetter("timestamp"))
            yield Candidate(node.generation_id, node.byte_offset, Thread(session_id, None), name, str(node.timestamp))


def _without_repeats(observations: Sequence[UsageObservation]) -> Iterator[UsageObservation]:
    """Drop each observation that adds nothing to the one before it. A response has a line for each of its blocks."""
    last = None
    for observation in observations:
        is_no_earlier = last and last.timestamp and last.timestamp <= (observation.timestamp or "")
        if not (is_no_earlier and _content_of_observation(observation) == _content_of_observation(last)):
            last = observation
            yield observation


def _with_long_text_apart(node: NodeRow) -> NodeRow:
    """Move a long text to `long_text`, so that it is stored once. Claude reads the same files again and again."""
    if node.text is None or len(node.text) < SHORTEST_LONG_TEXT:
        return node
    utf8 = node.text.encode()
    return node._replace(text=None, long_text=LongText(sha256(utf8).digest(), utf8))
