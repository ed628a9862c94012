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
SIDE_CALLS = f"{FOLDER}/{SESSION}/subagents/model-calls/calls.jsonl.record"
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


def copied(*records, **changes):
    """The same records, as a fork of 2.1.358 holds them: each reply names the session that asked for it."""
    owned = [
        {"requestSessionId": each["sessionId"]} | each if each["type"] == "assistant" else each for each in records
    ]
    return replayed(*owned, **changes)


def command(uuid, name, arguments="", **fields):
    """One that asks the model."""
    tags = f"<command-message>{name}</command-message>\n<command-name>/{name}</command-name>"
    return user(uuid, f"{tags}\n<command-args>{arguments}</command-args>", **fields)


def attached(uuid, kind, parent=None, t=0, **fields):
    return record("attachment", uuid, parent, t, attachment={"type": kind, **fields})


def tool(name, tool_name="Bash", output="fine", failed=False, t=0, arguments=None, **fields):
    """A call in a request of its own, and its result a second later."""
    call = assistant(f"{name}-call", use(name, tool_name, **arguments or {}), t=t)
    return [call, answer(f"{name}-result", name, output, failed, parent=f"{name}-call", t=t + 1, **fields)]


def hook(uuid, event, command, milliseconds, t=0, kind="hook_success", **fields):
    return attached(uuid, kind, t=t, hookEvent=event, command=command, durationMs=milliseconds, **fields)


def stop_summary(uuid, *hooks, t=0, **fields):
    return record("system", uuid, t=t, subtype="stop_hook_summary", hookInfos=list(hooks), **fields)


def minutes_ago(minutes):
    """A value for `t`."""
    return round((datetime.now(UTC) - START).total_seconds() - 60 * minutes)


def live_leaf(uuid):
    return {"type": "last-prompt", "leafUuid": uuid, "sessionId": SESSION}


def side_call(name, usage, t=0, model="claude-opus-4-7", source="compact"):
    """The three lines that it leaves in `SIDE_CALLS`."""
    came = {"requestId": f"req-{name}", "stop_reason": "end_turn", "usage": usage}
    lines = [
        attached(f"{name}-sent", "model_call", t=t, source=source, sent={"model": model}),
        user(f"{name}-prompt", parent=f"{name}-sent", t=t, isMeta=True),
        attached(name, "model_call", parent=f"{name}-prompt", t=t, source=source, came=came),
    ]
    return [line | {"agentId": "model-calls", "isSidechain": True} for line in lines]


def used(fresh=0, output=0, written=0, read=0, usd=0, **more):
    names = ["inputTokens", "outputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "costUSD"]
    return dict(zip(names, [fresh, output, written, read, usd], strict=True), **more)


def cost_snapshot(usage, model="claude-opus-4-7", started=0, **fields):
    """What the client writes when it exits."""
    start_ms = int(1000 * (START.timestamp() + started))
    return {"type": "cost-state", "sessionId": SESSION, "startTime": start_ms, "modelUsage": {model: usage}, **fields}


def renamed(*records, session=OTHER):
    """The same records, as the Agent SDK's fork holds them: each has a new uuid, and names the old one."""
    return [
        each
        | {
            "sessionId": session,
            "uuid": f"{each['uuid']}'",
            "parentUuid": each["parentUuid"] and f"{each['parentUuid']}'",
        }
        | {"forkedFrom": {"sessionId": each["sessionId"], "messageUuid": each["uuid"]}}
        for each in records
    ]


def summary(title, leaf):
    return {"type": "summary", "summary": title, "leafUuid": leaf}


def route(credential):
    return {"type": "api-request-route", "provider": "firstParty", "credential": credential, "sessionId": SESSION}


def local_command(uuid, name, t=0, **fields):
    """One that asks the model nothing, and its output."""
    output = user(f"{uuid}-out", "<local-command-stdout>done</local-command-stdout>", parent=uuid, t=t)
    return [command(uuid, name, t=t, **fields), output]


def shell_edit(name, path, *lines, t=0, more=()):
    """A command that changed a file, and its result. The files in `more` are only named."""
    old, new = (sum(not line.startswith(sign) for line in lines) for sign in "+-")
    hunk = {"oldStart": 4, "oldLines": old, "newStart": 4, "newLines": new, "lines": list(lines)}
    files = [{"filePath": path, "hunks": [hunk]}]
    details = {"stdout": "", "bashEditDiff": {"files": files, "changedFiles": [path, *more], "moreFiles": len(more)}}
    return tool(name, t=t, arguments={"command": "make tidy"}, toolUseResult=details)


def refusal(uuid, resets, t=0, **fields):
    """The line with which a limit ends a turn. `resets` is a time like `t`."""
    limit = {"status": "rejected", "resetsAt": int(START.timestamp()) + resets, "rateLimitType": "five_hour"}
    failed = {"isApiErrorMessage": True, "error": "rate_limit", "quotaLimits": limit}
    return assistant(uuid, "The limit is used up", t=t, usage=tokens(), model="<synthetic>", **failed, **fields)


def queued(content, t=0):
    operation = {"type": "queue-operation", "operation": "enqueue", "content": content}
    return operation | {"timestamp": at(t), "sessionId": SESSION}
