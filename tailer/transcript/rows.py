"""Everything that the tables learn from one stretch of one file, as plain tuples in column order."""

import re
from collections.abc import Iterable
from hashlib import blake2b
from itertools import repeat
from typing import Any, NamedTuple

from tailer.transcript.content import Content, content_of, describe, has_error
from tailer.transcript.entries import HistoryEntry
from tailer.transcript.events import ApiError, CompactMetadata, SystemEvent
from tailer.transcript.extra import extra_json
from tailer.transcript.facts import Fact, Facts, Thread
from tailer.transcript.fields import Json, count, flag, json_text, mapping, storable, utc_text
from tailer.transcript.recovery import Damage, Item
from tailer.transcript.requests import Keyed, Requests, Standing

Row = tuple[Any, ...]

_CONTEXT_KEYS = ("sessionId", "agentId", "cwd", "gitBranch", "version", "entrypoint", "userType", "slug")
_TITLES = {"custom-title": "custom_title", "ai-title": "ai_title"}
_STATUS_IN_REPLY = re.compile(r"API Error\W+(\d{3})\b")


class Context(NamedTuple):
    """The fields that stay the same over long runs of records, and so are stored once."""

    thread: Thread
    cwd: str | None
    git_branch: str | None
    version: str | None
    entrypoint: str | None
    extra: str


class Rows(NamedTuple):
    """Tool blocks, boundaries and errors each begin with the index of their record in `records`."""

    records: list[Row]
    contexts: list[Context]  # One for each record.
    tool_blocks: list[Row]
    boundaries: list[Row]
    errors: list[Row]
    damage: list[Row]
    facts: list[Fact]
    requests: list[Keyed]


class RowBuilder:
    def __init__(self, file_id: int, version_id: int, thread: Thread) -> None:
        self.thread = thread  # For records that name none.
        self.facts = Facts(version_id)
        self._version_id = version_id
        self._requests = Requests(file_id, version_id)
        self._rows = Rows([], [], [], [], [], [], [], [])

    def finish(self) -> Rows:
        return self._rows._replace(facts=list(self.facts), requests=self._requests.keyed())

    def extend(self, items: Iterable[Item]) -> None:
        last: list[object] = []
        for offset, item in items:
            if isinstance(item, Damage):
                self._rows.damage.append((self._version_id, offset, *item))
                continue
            rest = item.raw.copy()
            try:
                named = [*map(rest.pop, _CONTEXT_KEYS, repeat(None)), rest.get("isSidechain") is True]
                if named != last:
                    last, (context, sidechain) = named, self._enter(offset, *named)
                self._add(offset, item, rest, context, sidechain)
            except RecursionError:
                self._rows.damage.append((self._version_id, offset, "nested too deep to store", offset))

    def _enter(self, offset: int, *named: object) -> tuple[Context, bool]:
        session_id, agent_id, *columns, user_type, slug, _ = map(storable, named)
        extra = json_text({key: value for key, value in (("userType", user_type), ("slug", slug)) if value is not None})
        if session_id and not self.thread[0]:  # The path of a 2.0 subagent names no session.
            self.thread = session_id, self.thread[1]
        context = Context._make([(session_id or self.thread[0], agent_id or self.thread[1]), *columns, extra])
        sidechain = named[-1] is True or context.thread[1] is not None
        self.facts.observe(context.thread[0], offset, sidechain, context.cwd, context.git_branch)
        return context, sidechain

    def _add(self, offset: int, entry: HistoryEntry, rest: Json, context: Context, sidechain: bool) -> None:
        record, take = entry.raw, rest.pop
        record_type, uuid = storable(take("type", None)), storable(take("uuid", None)) or None
        identity = uuid or blake2b(json_text(record).encode(), digest_size=16).hexdigest()
        if timestamp := utc_text(take("timestamp", None)):
            self.facts.times[context.thread[0]].append(timestamp)

        if record_type == "progress":  # Nearly half of all records, and they say nothing themselves.
            kind, text, failed = "progress", None, False
            if "message" in (data := mapping(record.get("data"))):
                self._add_progress(data, record, offset, context, identity, timestamp)
        else:
            content = content_of(record)
            kind, text = describe(record, record_type, content, sidechain)
            failed = has_error(record, content)
            if content.calls or content.results:
                self._add_tool_blocks(content, record, identity, text, offset, context)
            if kind == "prompt":
                self.facts.first(context.thread, "first_prompt", text, offset)
            elif kind == "compaction":
                self._add_boundary(SystemEvent.from_entry(entry))
            elif kind == "api_error":
                self._add_error(record, identity, text)
            elif record_type in _TITLES:
                self.facts.last((context.thread[0], None), _TITLES[record_type], text, offset)
            standing = Standing.SIDECHAIN if sidechain else Standing.MAIN
            self._requests.add(record, identity, timestamp, offset, (standing, *context.thread, context.git_branch))

        self._rows.contexts.append(context)
        self._rows.records.append(
            (
                self._version_id,
                offset,
                uuid,
                None if uuid else identity,
                storable(take("parentUuid", None)),
                record_type,
                storable(take("subtype", None)),
                kind,
                timestamp,
                flag(take("isSidechain", None)),
                flag(take("isMeta", None)),
                storable(take("promptSource", None)),
                failed,
                extra_json(rest, record_type),
                text,
            )
        )

    def _add_tool_blocks(
        self, content: Content, record: Json, identity: str, text: str | None, offset: int, context: Context
    ) -> None:
        index, outcome = len(self._rows.records), mapping(record.get("toolUseResult"))
        for call in content.calls:
            if call_id := storable(call.get("id")):
                name, arguments = storable(call.get("name")), json_text(call["input"]) if "input" in call else None
                subject = _subject(name, mapping(call.get("input")))
                self._rows.tool_blocks.append((index, call_id, identity, name, *subject, None, arguments))
        for call_id, own_text, failed in content.results:
            if call_id:
                failed = failed or (len(content.results) == 1 and outcome.get("is_error") is True)
                body = None if own_text == text else own_text or ""
                self._rows.tool_blocks.append((index, call_id, None, None, None, None, failed, body))
                if agent_id := storable(outcome.get("agentId")):
                    self.facts.first((context.thread[0], agent_id), "tool_use_id", call_id, offset)

    def _add_progress(
        self, data: Json, record: Json, offset: int, context: Context, identity: str, timestamp: str | None
    ) -> None:
        """A subagent's lines are repeated in its parent's file, and may survive only there."""
        inner = mapping(data["message"])
        thread = context.thread[0], storable(data.get("agentId")) or context.thread[1]
        if thread != context.thread:
            self.facts.first(thread, "tool_use_id", storable(record.get("parentToolUseID")), offset)
        identity, timestamp = storable(inner.get("uuid")) or identity, utc_text(inner.get("timestamp")) or timestamp
        self._requests.add(
            inner, identity, timestamp, offset, (Standing.NESTED_IN_PROGRESS, *thread, context.git_branch)
        )

    def _add_boundary(self, event: SystemEvent) -> None:
        sizes = event.compact_metadata or CompactMetadata.from_json({})
        kind = "compact" if event.is_compact_boundary() else "microcompact"
        names = kind, storable(event.logical_parent_uuid), storable(sizes.trigger)
        numbers = sizes.pre_tokens, sizes.post_tokens, sizes.tokens_saved, sizes.duration_ms
        self._rows.boundaries.append((len(self._rows.records), *names, *numbers))

    def _add_error(self, record: Json, identity: str, text: str | None) -> None:
        if type(record.get("error")) is dict:
            error = ApiError.from_json(record["error"])
        else:  # The reply that reports the last failure has a bare name, and often a status only in its text.
            error = ApiError(storable(record.get("error")), None, {"status": record.get("apiErrorStatus")})
        status = count(error.extra.get("status"))
        if status is None and (match := _STATUS_IN_REPLY.match(text or "")):
            status = int(match[1])
        words = storable(error.error_type), storable(error.message) or text
        self._rows.errors.append((len(self._rows.records), identity, status, *words, count(record.get("retryAttempt"))))


def _subject(tool: str | None, arguments: Json) -> tuple[str | None, str | None]:
    """The file that a call edits, or the type and description of the subagent that it starts."""
    if tool in ("Agent", "Task"):
        return storable(arguments.get("subagent_type")), storable(arguments.get("description"))
    if tool in ("Edit", "MultiEdit", "Write", "NotebookEdit"):
        return storable(arguments.get("file_path") or arguments.get("notebook_path")), None
    return None, None
