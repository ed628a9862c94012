"""Everything that the tables learn from one stretch of one file, as plain tuples in column order."""

import re
from collections.abc import Iterable
from dataclasses import astuple
from hashlib import blake2b
from typing import Any, NamedTuple

from tailer.transcript import content
from tailer.transcript.entries import HistoryEntry
from tailer.transcript.events import ApiError, CompactMetadata, SystemEvent
from tailer.transcript.extra import extra_json
from tailer.transcript.facts import Facts, Thread
from tailer.transcript.fields import Json, count, flag, json_text, mapping, storable, utc_text
from tailer.transcript.recovery import Damage, Item
from tailer.transcript.requests import Claim, Request, Standing
from tailer.transcript.usage import charges, usage_of

Row = tuple[Any, ...]

_CONTEXT_KEYS = ("sessionId", "agentId", "cwd", "gitBranch", "version", "entrypoint")
_TITLES = {"custom-title": "custom_title", "ai-title": "ai_title"}
_STATUS_IN_REPLY = re.compile(r"API Error\W+(\d{3})\b")


class Context(NamedTuple):
    """The fields that stay the same over long runs of records, and so are stored once."""

    thread: Thread
    cwd: str | None
    git_branch: str | None
    version: str | None
    entrypoint: str | None


class Rows:
    """Tool blocks, boundaries and errors each begin with the index of their record in `records`."""

    def __init__(self, file_id: int, version_id: int, thread: Thread) -> None:
        self.file_id = file_id
        self.version_id = version_id
        self.thread = thread  # For records that name none.
        self.records: list[tuple[Context, Row]] = []
        self.tool_blocks: list[Row] = []
        self.boundaries: list[Row] = []
        self.errors: list[Row] = []
        self.damage: list[tuple[int, Damage]] = []
        self.requests: dict[tuple[bytes, ...], Request] = {}
        self.facts = Facts(version_id)

    def extend(self, items: Iterable[Item]) -> None:
        named: list[object] = []
        context = None
        for offset, item in items:
            if isinstance(item, Damage):
                self.damage.append((offset, item))
                continue
            try:
                previous, named = named, list(map(item.raw.get, _CONTEXT_KEYS))
                if context is None or named != previous:
                    context = self._context(named)
                self._add(offset, item, context)
            except RecursionError:
                self.damage.append((offset, Damage("nested too deep to store", offset)))
                named = []

    def _context(self, named: list[object]) -> Context:
        session_id, agent_id, *others = map(storable, named)
        if session_id and not self.thread[0]:  # The path of a 2.0 subagent names no session.
            self.thread = session_id, self.thread[1]
        return Context((session_id or self.thread[0], agent_id or self.thread[1]), *others)

    def _add(self, offset: int, entry: HistoryEntry, context: Context) -> None:
        record: Json = entry.raw
        get = record.get
        record_type, uuid, timestamp = (storable(get("type")), storable(get("uuid")), utc_text(get("timestamp")))
        identity = uuid or blake2b(json_text(record).encode(), digest_size=16).hexdigest()
        sidechain = get("isSidechain") is True or context.thread[1] is not None
        kind, text = content.describe(record, record_type, sidechain=sidechain)
        failed = kind != "progress" and content.has_error(record)
        row = (
            offset,
            uuid or None,
            None if uuid else identity,
            storable(get("parentUuid")),
            record_type,
            storable(get("subtype")),
            kind,
            timestamp,
            flag(get("isSidechain")),
            flag(get("isMeta")),
            storable(get("promptSource")),
            int(failed),
            extra_json(record, record_type),
            text,
        )
        self.records.append((context, row))
        self.facts.observe(context.thread, offset, sidechain, timestamp, context.cwd, context.git_branch)

        if record_type == "assistant":
            self._add_calls(record, identity)
        elif kind == "tool_result":
            self._add_results(record, text, offset, context)
        elif kind == "progress":
            self._add_progress(mapping(get("data")), record, offset, context, identity, timestamp)
        elif kind == "compaction":
            self._add_boundary(SystemEvent.from_entry(entry))
        elif kind == "prompt":
            self.facts.first(context.thread, "first_prompt", text, offset)
        elif record_type in _TITLES:
            self.facts.last((context.thread[0], None), _TITLES[record_type], text, offset)
        if kind == "api_error":
            self._add_error(entry, identity, text)
        if usage := usage_of(record):
            standing = Standing.SIDECHAIN if sidechain else Standing.MAIN
            claim = Claim(self.file_id, self.version_id, offset, standing, *context.thread, context.git_branch)
            self._add_request(record, usage, identity, timestamp, claim)

    def _add_calls(self, record: Json, identity: str) -> None:
        for call in content.tool_blocks(record, "tool_use"):
            if call_id := storable(call.get("id")):
                arguments = json_text(call["input"]) if "input" in call else None
                name = storable(call.get("name"))
                self.tool_blocks.append((len(self.records) - 1, call_id, identity, name, None, arguments))

    def _add_results(self, record: Json, text: str | None, offset: int, context: Context) -> None:
        results, outcome = content.tool_blocks(record, "tool_result"), mapping(record.get("toolUseResult"))
        for result in results:
            if call_id := storable(result.get("tool_use_id")):
                failed = content.is_failure(result) or (len(results) == 1 and outcome.get("is_error") is True)
                own_text = content.result_text(result)
                body = None if own_text == text else own_text or ""
                self.tool_blocks.append((len(self.records) - 1, call_id, None, None, int(failed), body))
                if agent_id := storable(outcome.get("agentId")):
                    self.facts.first((context.thread[0], agent_id), "tool_use_id", call_id, offset)

    def _add_progress(
        self, data: Json, record: Json, offset: int, context: Context, identity: str, timestamp: str | None
    ) -> None:
        """A subagent's lines are repeated in its parent's file, and may survive only there."""
        if not (inner := mapping(data.get("message"))):
            return
        thread = context.thread[0], storable(data.get("agentId")) or context.thread[1]
        if thread != context.thread:
            self.facts.first(thread, "tool_use_id", storable(record.get("parentToolUseID")), offset)
        if usage := usage_of(inner):
            standing = Standing.NESTED_IN_PROGRESS
            claim = Claim(self.file_id, self.version_id, offset, standing, *thread, context.git_branch)
            identity = storable(inner.get("uuid")) or identity
            self._add_request(inner, usage, identity, utc_text(inner.get("timestamp")) or timestamp, claim)

    def _add_request(self, record: Json, usage: Json, identity: str, timestamp: str | None, claim: Claim) -> None:
        message = mapping(record.get("message"))
        message_id, request_id = storable(message.get("id")) or identity, storable(record.get("requestId"))
        if request := Request.of_line(message_id, request_id, timestamp, claim, charges(usage, message)):
            known = self.requests.setdefault(request.keys(), request)
            if known is not request:
                known.merge(request)

    def _add_boundary(self, event: SystemEvent) -> None:
        trigger, *sizes = astuple(event.compact_metadata or CompactMetadata.from_json({}))
        kind = "compact" if event.is_compact_boundary() else "microcompact"
        parent = storable(event.logical_parent_uuid)
        self.boundaries.append((len(self.records) - 1, kind, parent, storable(trigger), *sizes))

    def _add_error(self, entry: HistoryEntry, identity: str, text: str | None) -> None:
        get = entry.raw.get
        if type(get("error")) is dict:
            error = ApiError.from_json(get("error"))
        else:  # The reply that reports the last failure has a bare name, and a status only in its text.
            error = ApiError(storable(get("error")), None, {"status": get("apiErrorStatus")})
        status = count(error.extra.get("status"))
        if status is None and (match := _STATUS_IN_REPLY.match(text or "")):
            status = int(match[1])
        details = (status, storable(error.error_type), storable(error.message) or text, count(get("retryAttempt")))
        self.errors.append((len(self.records) - 1, identity, *details))
