"""Read the database and return plain data. The command line, the web page and the MCP server all use these reports."""

from typing import Any

ResultRow = dict[str, Any]
