"""The `extra` column: a record's other fields, less the bulky payloads that only the archive holds."""

import orjson

from tailer.transcript.fields import Json, json_text

_COLUMNS = frozenset(
    {"type", "subtype", "uuid", "parentUuid", "sessionId", "agentId", "timestamp", "isSidechain", "isMeta"}
    | {"cwd", "gitBranch", "version", "promptSource", "entrypoint"}
)
_LEFT_OUT = _COLUMNS | {"toolUseResult", "snapshot", "tool_use", "tool_result", "progress"}
_LEFT_OUT_BY_TYPE: dict[str | None, frozenset[str]] = {
    "progress": _LEFT_OUT | {"data"},
    "system": _LEFT_OUT | {"content"},
}
_LEFT_OUT_OF_MESSAGE = frozenset({"content", "usage", "role", "type"})
_LONGEST_REQUEST_FIELD = 256


def extra_json(record: Json, record_type: str | None) -> str:
    left_out = _LEFT_OUT_BY_TYPE.get(record_type, _LEFT_OUT)
    extra = {key: value for key, value in record.items() if key not in left_out}
    if type(message := extra.get("message")) is dict:
        message = {key: value for key, value in message.items() if key not in _LEFT_OUT_OF_MESSAGE}
        if message:
            extra["message"] = message
        else:
            del extra["message"]
    if record_type and record_type.startswith("api-request"):  # These hold whole prompts, under any key.
        extra = {
            key: value
            for key, value in extra.items()
            if type(value) not in (dict, list) and len(str(value)) <= _LONGEST_REQUEST_FIELD
        }
    text = json_text(extra)
    return json_text(_without_base64(orjson.loads(text))) if '"base64"' in text else text


def _without_base64(value: object) -> object:
    if isinstance(value, list):
        return [_without_base64(item) for item in value]
    if isinstance(value, dict):
        payload = "data" if value.get("type") == "base64" else "base64"
        return {key: _without_base64(item) for key, item in value.items() if key != payload}
    return value
