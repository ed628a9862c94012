"""Give Claude the reports through `tailer mcp`. This needs the extra `mcp`."""
