"""Tell from its form whether a string could be part of the structure of a line that is not yet written. No I/O.

A mask is applied to bytes, and cannot know where in a line it is. So such a string cannot be redacted.
"""

import re
from string import digits

# The names and values that the parser looks for. Those under 8 characters are too short to be redacted anyway.
_FORMAT_WORDS = """
    parentUuid logicalParentUuid leafUuid sessionId requestSessionId parentAgentId parentToolUseID requestId timestamp
    gitBranch entrypoint userType isSidechain isCompactSummary isApiErrorMessage promptSource commandMode relocatedCwd
    assistant attachment progress file-history-snapshot custom-title customTitle ai-title agentType description
    redacted_thinking document tool_use_id toolUseId tool_result toolUseResult tool_reference tool_name is_error
    toolDenialKind interrupted cancelled structuredPatch gitOperation subagent_type file_path notebook_path
    MultiEdit NotebookEdit queued_command local_command model_call microcompact_boundary microcompactMetadata
    preTokens postTokens tokensSaved durationMs api_error apiErrorStatus retryAttempt connection
    stop_hook_summary hookInfos hookEvent SubagentStop exitCode blockingError hook_success hook_non_blocking_error
    hook_blocking_error hook_error_during_execution hook_cancelled attributionSkill attributionMcpServer
    token_usage output_tokens cache_creation_input_tokens cache_read_input_tokens ephemeral_1h_input_tokens
    ephemeral_5m_input_tokens server_tool_use web_search_requests service_tier stop_reason end_turn inference_geo
    standard iterations advisor_message fallback_message compaction
    last-prompt cost-state startTime modelUsage hasUnknownModelCost outputTokens inputTokens cacheCreationInputTokens
    cacheReadInputTokens cacheCreationEphemeral1hInputTokens webSearchRequests
    <synthetic> </command-name> <command-name> <command-message> </command-args> <command-args> <local-command-
    <bash-input> <bash-stdout> <bash-stderr> <task-notification> <bash-notification> <agent-notification>
    <teammate-message <system-reminder> </system-reminder> <tool_use_error> <persisted-output>
    forkedFrom planContent continued-in continuedInSessionId prNumber prRepository permissionDecision
    toolDenialByPerson permission-rule teamName team_name advisor_tool_result teammate_id AskUserQuestion ExitPlanMode
    <agent-message <cross-session-message <system_instruction> </system_instruction>
    used_percentage resets_at five_hour seven_day spend_limit pendingBackgroundAgentCount
"""

# All or part of what can lie between two strings of JSON. A number or a keyword may be cut at either end.
_BETWEEN_STRINGS = re.compile(r" *+:?(?:[ ,\[\]{}]|(?:[-+.0-9eE]++|[aeflnrstu]{1,5}+)(?= *+(?:[,\]}]|$)))*+")
_PUNCTUATION = re.compile(r"[:,\[\]{}]")
_NUMBER_WITH_EXPONENT = re.compile(r"[-.0-9]*e[-+]?[0-9]{0,3}")  # Any other number is masked as a number.

_ZEROS = str.maketrans(digits, "0" * len(digits))
_TIME_WITH_ZEROS = ("0000-00-00T00:00:00.000Z", "0000-00-00T00:00:00Z", "0000-00-00T00:00:00.000+00:00")
_YEAR_BEFORE_CLAUDE_CODE = re.compile(r"(?:19\d\d|20[01]\d)-")

# The rest of an id is random, so a later id is unlikely to hold a given string.
_API_ID = re.compile(r"(?:msg|req|toolu|srvtoolu)_\w+")

_MODEL_FAMILIES = frozenset(
    {"anthropic", "claude", "opus", "sonnet", "haiku", "fable", "mythos"}
    | {"deepseek", "gemini", "glm", "gpt", "grok", "kimi", "llama", "minimax", "mistral", "qwen"}
)
_MODEL_VARIANTS = """
    us eu apac global latest default preview
    air chat coder codex fast flash instruct large max medium mini plus pro reasoner small thinking turbo
"""
_MODEL_VERSION = re.compile(r"[a-z]?\d{1,8}[a-z]?")
_MODEL_DATE = re.compile(r"[-@]?(?:\d-){0,2}20[2-9]\d[01]\d[0-3]\d(?:-v\d(?::\d)?)?")
_NEW_MODEL_FAMILY = re.compile(r"(?<=claude-)[a-z]+(?=-\d)")


def possible_part(string: str) -> str | None:
    """Return the part of a line that the string could be, such as "a time", or None if it can only be text."""
    text = string.replace("\\", "")  # A mask ignores backslashes too.
    value = text.strip('"')
    if _could_be_syntax(text):
        return "JSON's own syntax"
    if any(value in word for word in _FORMAT_WORDS.split()):
        return "a field's name or a record's type"
    if _could_be_time(value):
        return "a time"
    if _API_ID.fullmatch(value):
        return "an id"
    if _could_be_model(value):
        return "a model's name"
    return None


def _could_be_syntax(text: str) -> bool:
    """Return whether a part of the text, before, between or after its quotes, could be outside any JSON string."""
    if _NUMBER_WITH_EXPONENT.fullmatch(text):
        return True
    return any(_PUNCTUATION.search(part) and _BETWEEN_STRINGS.fullmatch(part) for part in text.split('"'))


def _could_be_time(value: str) -> bool:
    has_the_form = any(value.translate(_ZEROS) in time for time in _TIME_WITH_ZEROS)
    return has_the_form and not _YEAR_BEFORE_CLAUDE_CODE.match(value)


def _could_be_model(value: str) -> bool:
    if _MODEL_DATE.fullmatch(value):
        return True
    words = re.split(r"[-.:/@\[\]]", _NEW_MODEL_FAMILY.sub("", value.lower()))
    if len(words) == 1:  # Such as the password `Gemini1987`.
        return any(value in family for family in _MODEL_FAMILIES)
    names = {word.rstrip(digits) for word in words if not _MODEL_VERSION.fullmatch(word)}
    known = " ".join([*_MODEL_FAMILIES, _MODEL_VARIANTS])
    has_a_family = any(len(name) > 2 and name in family for name in names for family in _MODEL_FAMILIES)
    return has_a_family and all(name in known for name in names)
