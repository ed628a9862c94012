"""Register `tailer mcp` with Claude Code. Only `claude mcp` writes that file, since each running client does too."""

import os
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from tailer import config
from tailer.errors import TailerError
from tailer.setup import Change, State, Target, Unavailable, commands, json_edits, missing, text_file
from tailer.system.programs import failure_of, on_path
from tailer.system.shell import users_shell
from tailer.transcript.fields import mapping

NAME, LABEL = "mcp_server", "MCP server"

_SERVER = "tailer"
_REMOVE = ["mcp", "remove", "--scope", "user", _SERVER]


def state(target: Target) -> State:
    if not find_spec("mcp"):
        return State(False, "needs the mcp extra, so install tailer again with [all]", "uv tool install '.[all]'")
    servers = _servers()
    ours = {
        name: commands.state_of(words, target) for name, words in servers.items() if commands.is_command(words, "mcp")
    }
    if working := [each for each in ours.values() if each.is_in_place]:  # The user may have chosen another name.
        return working[0]
    if _SERVER in servers:
        return ours.get(_SERVER, State(False, f"a server named {_SERVER} runs another command, and stays"))
    return missing("not added")


def addition(target: Target) -> Change:
    if not on_path("claude"):
        raise Unavailable("there is no `claude` on the PATH")
    former = _servers().get(_SERVER, ())  # If there is one, it names a program that is gone.
    add = ["mcp", "add", "--scope", "user", _SERVER, "--", *commands.command_for(target, "mcp", former)]
    question = "Let Claude search the history of the project that it works in?"
    return _running(question, [_REMOVE, add] if former else [add])


def removal(target: Target) -> Change | None:
    is_ours = commands.is_command(_servers().get(_SERVER, ()), "mcp")
    return _running("Remove the MCP server?", [_REMOVE]) if is_ours else None


def _running(question: str, steps: list[list[str]]) -> Change:
    def run() -> Iterator[str]:
        for step in steps:
            claude = on_path("claude")
            if failure := failure_of([claude, *step]) if claude else "there is no `claude` on the PATH":
                raise TailerError(f"`claude mcp {step[1]}` failed: {failure}")
        yield "Done. This applies to the sessions that you start from now on."

    return Change(question, ["Run:", *(f"  {users_shell().command(['claude', *step])}" for step in steps)], run)


def _servers() -> dict[str, list[str]]:
    """Return the command of each server that the user has in all projects."""
    path = (config.claude_folder() if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
    servers = mapping(json_edits.parse(text_file.read(path), path).get("mcpServers"))
    return {name: _words(mapping(server)) for name, server in servers.items()}


def _words(server: dict[str, object]) -> list[str]:
    arguments = server.get("args")
    return list(map(str, [server.get("command"), *(arguments if isinstance(arguments, list) else ())]))
