"""Say in a few words what a tool call is about, so that like calls can be added up."""

import re
from itertools import takewhile

from tailer.transcript.edits import EDIT_TOOLS
from tailer.transcript.fields import Json, storable

FILE_TOOLS = ("Read", "NotebookRead", *EDIT_TOOLS)
AGENT_TOOLS = ("Agent", "Task")

# How many words name a command, by its first words. Any other has one.
_WORDS = {
    **dict.fromkeys(("git", "npm", "pnpm", "yarn", "bun", "npx", "bunx", "uv", "uvx", "pip", "poetry", "cargo"), 2),
    **dict.fromkeys(("go", "make", "just", "docker", "kubectl", "terraform", "dotnet", "mix", "brew", "swift"), 2),
    **dict.fromkeys(("gh", "aws", "npm run", "pnpm run", "yarn run", "bun run", "uv run", "poetry run"), 3),
    **dict.fromkeys(("docker compose", "python -m", "python3 -m", "bundle exec", "pnpm exec"), 3),
}
# A value may be a secret. So whatever this cannot read to its end leaves the command without a name.
_VALUE = r"""(?: \\. | \$\([^()]*\) | \$\{[^{}]*\} | `[^`]*` | '[^']*' | "(?: \\. | \$\([^()]*\) | (?!\$\()[^"] )*+"
    | [^\s;&"'`({] )*+"""
_BEFORE_THE_COMMAND = re.compile(
    rf"""(?:[\s\\]+ | \( | \#[^\n]*\n
        | (?:cd|source|export|set)(?:\ {_VALUE})++(?:&&|;|\n)
        | (?:sudo|time|env|timeout\ +\d\w*)\s
        | \w+={_VALUE}(?:\s*(?:&&|;)|\s))*+""",
    re.VERBOSE | re.DOTALL,
)
_FOLDER_OF_GIT = re.compile(r"""^git(?: +-C +(?:"[^"]*"|\S+)| +--no-pager)+""")
_END_OF_COMMAND = re.compile(r"[;&|\n)]")
_HOST = re.compile(r"\w+://(?:[^/@]*@)?([\w.-]+)")
_is_plain_word = re.compile(r"-m|[\w./~@][\w./:@+-]{0,79}").fullmatch
_LONGEST_START = 1000  # Characters of a command that are looked at.


def short_subject(tool: str | None, arguments: Json) -> str | None:
    if tool in FILE_TOOLS:
        return storable(arguments.get("file_path") or arguments.get("notebook_path"))
    if tool in AGENT_TOOLS:
        return storable(arguments.get("subagent_type"))
    if tool in ("Bash", "PowerShell"):
        return first_words(storable(arguments.get("command")) or "")
    if tool == "WebFetch":
        host = _HOST.match(storable(arguments.get("url")) or "")
        return host[1] if host else None
    return storable(arguments.get("skill")) if tool == "Skill" else None


def first_words(command: str) -> str | None:
    """Return the program and its subcommand, such as `git diff`, as a permission rule names them."""
    start = _BEFORE_THE_COMMAND.sub("", command[:_LONGEST_START], count=1)
    words = _FOLDER_OF_GIT.sub("git", _END_OF_COMMAND.split(start, maxsplit=1)[0]).split()
    count = _WORDS.get(" ".join(words[:2])) or _WORDS.get(" ".join(words[:1]), 1)
    return " ".join(takewhile(_is_plain_word, words[:count])) or None
