"""Read-only questions, answered as plain data."""

from typing import Any

Record = dict[str, Any]
