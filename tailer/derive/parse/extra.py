"""Make the `extra` column: a record's other fields, without the bulky payloads that only the archive holds."""

import orjson

from tailer.transcript.fields import Json, mapping
from tailer.transcript.json_text import json_text

_PAYLOADS = frozenset({"toolUseResult", "snapshot", "tool_use", "tool_result", "progress"})
_PAYLOADS_BY_TYPE: dict[str | None, frozenset[str]] = {
    "progress": _PAYLOADS | {"data"},
    "system": _PAYLOADS | {"content"},
}
_LEFT_OUT_OF_MESSAGE = frozenset({"content", "usage", "role", "type"})
_LONGEST_SHORT_VALUE = 256


def extra_json(rest: Json, record_type: str | None) -> str:
    """Return the column's JSON. `rest` is the record without the fields that have columns, and is changed in place."""
    for key in _PAYLOADS_BY_TYPE.get(record_type, _PAYLOADS).intersection(rest):
        del rest[key]
    message = rest.pop("message", None)
    if type(message) is dict:
        message = {
            key: value for key, value in message.items() if value is not None and key not in _LEFT_OUT_OF_MESSAGE
        }
    if message:
        rest["message"] = message
    if record_type and record_type.startswith("api-request"):  # These hold whole prompts, under any key.
        rest = _short_values(rest)
    elif record_type == "attachment" and mapping(rest.get("attachment")).get("type") == "prompt_snapshot":
        rest = _short_values(rest) | {"attachment": _short_values(rest["attachment"])}
    text = json_text(rest)
    return json_text(_without_base64(orjson.loads(text))) if '"base64"' in text else text


def _short_values(fields: Json) -> Json:
    scalars = {key: value for key, value in fields.items() if type(value) not in (dict, list)}
    return {key: value for key, value in scalars.items() if len(str(value)) <= _LONGEST_SHORT_VALUE}


def _without_base64(value: object) -> object:
    if isinstance(value, list):
        return [_without_base64(item) for item in value]
    if isinstance(value, dict):
        payload = "data" if value.get("type") == "base64" else "base64"
        return {key: _without_base64(item) for key, item in value.items() if key != payload}
    return value
