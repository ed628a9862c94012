"""The record types that this release knows. `tailer status` lists any others, so that a format change is noticed."""

_KNOWN_TYPES = frozenset(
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
        "api-request-route",
        "cost-state",
        "continued-in",
        "pr-link",
        # These hold nothing that we count:
        "agent-color",
        "agent-name",
        "agent-setting",
        "api-request",
        "api-request-blob",
        "api-request-shape",
        "atis-latch",
        "attribution-snapshot",
        "bridge-session",
        "call-started",
        "content-replacement",
        "declined-call",
        "ended-by-model",
        "file-history-delta",
        "file-history-snapshot",
        "fork-context-ref",
        "frame-link",
        "history-suppression",
        "isolation-latch",
        "memory-mode",
        "mode",
        "permission-mode",
        "queue-operation",
        "tag",
        "tools-used",
        "worktree-state",
    }
)


def is_known(record_type: str) -> bool:
    return record_type in _KNOWN_TYPES or record_type.startswith("artifact-")
