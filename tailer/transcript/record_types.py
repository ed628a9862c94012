"""The record types that this release knows. `tailer status` lists any others, so that a format change is noticed."""

KNOWN_TYPES = frozenset(
    {
        # Nodes of the conversation:
        "user",
        "assistant",
        "system",
        "attachment",
        "progress",
        # These describe the session:
        "custom-title",
        "ai-title",
        "summary",
        "last-prompt",
        "relocated",
        "cost-state",
        # These hold nothing that we count:
        "agent-name",
        "api-request",
        "api-request-blob",
        "api-request-route",
        "api-request-shape",
        "atis-latch",
        "call-started",
        "file-history-snapshot",
        "mode",
        "permission-mode",
        "queue-operation",
        "tools-used",
        "worktree-state",
    }
)
