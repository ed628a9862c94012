"""`tailer mcp`: the reports, for Claude. It needs the extra `mcp`."""
