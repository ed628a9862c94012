"""Read-only questions, answered as plain data."""

from typing import Any

ResultRow = dict[str, Any]
