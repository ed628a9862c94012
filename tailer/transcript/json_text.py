"""Format a JSON value as text for a column."""

import re
from hashlib import blake2b

import orjson

MAX_DEPTH = 200  # orjson writes 254 levels, though it reads 1,024.

_NUL_ESCAPE = re.compile(r"(?<!\\)((?:\\\\)*)\\u0000")


def json_text(value: object) -> str:
    """Return JSON that SQLite can read: no string has a NUL, and very deep nesting is cut off."""
    try:
        text = orjson.dumps(value).decode()
    except orjson.JSONEncodeError:
        text = orjson.dumps(_shallow(value, MAX_DEPTH)).decode()
    return _NUL_ESCAPE.sub("\\1\ufffd", text) if "\\u0000" in text else text


def _shallow(value: object, depth: int) -> object:
    if isinstance(value, dict):
        return {key: _shallow(item, depth - 1) for key, item in value.items()} if depth else None
    if isinstance(value, list):
        return [_shallow(item, depth - 1) for item in value] if depth else None
    return value


def digest_of(record: object) -> str:
    """Return the identity of a record that has no uuid."""
    return blake2b(json_text(record).encode(), digest_size=16).hexdigest()
