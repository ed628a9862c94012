"""Builders for made-up transcripts."""

import json
from datetime import UTC, datetime, timedelta

SESSION = "5e551011-0000-4000-8000-00000000000a"
OTHER = "f02c0000-0000-4000-8000-00000000000b"
CWD = "/home/ada/garden"
FOLDER = "-home-ada-garden"
MAIN = f"{FOLDER}/{SESSION}.jsonl"
FORK = f"{FOLDER}/{OTHER}.jsonl"
AGENT = f"{FOLDER}/{SESSION}/subagents/agent-scout.jsonl"
SIDECAR = f"{FOLDER}/{SESSION}/subagents/agent-scout.meta.json"
START = datetime(2026, 3, 20, 9, tzinfo=UTC)


def at(seconds):
    return (START + timedelta(seconds=seconds)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def encode(record):
    return record if isinstance(record, bytes) else json.dumps(record, ensure_ascii=False).encode()


def jsonl(*records):
    return b"".join(encode(record) + b"\n" for record in records)


def record(kind, uuid, parent=None, t=0, **fields):
    common = {"sessionId": SESSION, "cwd": CWD, "gitBranch": "trunk", "isSidechain": "agentId" in fields}
    return {"parentUuid": parent, "type": kind, "uuid": uuid, "timestamp": at(t), **common, **fields}


def user(uuid, content="plant the beans", parent=None, t=0, **fields):
    return record("user", uuid, parent, t, message={"role": "user", "content": content}, **fields)


def tokens(fresh=0, output=0, written=0, read=0, **more):
    names = ["input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"]
    return dict(zip(names, [fresh, output, written, read], strict=True), **more)


def assistant(uuid, *blocks, parent=None, t=1, usage=None, id=None, model="claude-opus-4-7", **fields):
    """Its own request, unless it is given another's `id`."""
    id = id or f"msg-{uuid}"
    content = [text(block) if isinstance(block, str) else block for block in blocks or ["planted"]]
    message = {"role": "assistant", "id": id, "model": model, "content": content, "usage": usage or tokens(10, 5)}
    return record("assistant", uuid, parent, t, **{"message": message, "requestId": f"req-{id}", **fields})


def text(words):
    return {"type": "text", "text": words}


def use(call_id, name="Bash", **arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def answer(uuid, call_id, output="fine", failed=False, **fields):
    return user(
        uuid, [{"type": "tool_result", "tool_use_id": call_id, "content": output, "is_error": failed}], **fields
    )


def nested(uuid, inner, **fields):
    """A subagent's line, as its parent's file repeats it."""
    message = {key: inner[key] for key in ("type", "uuid", "timestamp", "requestId", "message")}
    return record("progress", uuid, data={"type": "agent_progress", "agentId": "scout", "message": message}, **fields)


def compaction(uuid, after=None, t=0, **sizes):
    return record("system", uuid, t=t, subtype="compact_boundary", logicalParentUuid=after, compactMetadata=sizes)


def titled(kind, title):
    return {"type": f"{kind}-title", f"{kind}Title": title, "sessionId": SESSION}


def replayed(*records, **changes):
    """The same records, as a fork holds them."""
    return [{**each, "sessionId": OTHER, **changes} for each in records]
