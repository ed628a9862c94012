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
_FLAGS = {"TAILER_DB": "--db", "TAILER_CONFIG": "--config"}
_REMOVE = ["mcp", "remove", "--scope", "user", _SERVER]


def state(target: Target) -> State:
    if not find_spec("mcp"):
        return State(False, "needs the mcp extra, so install tailer again with [all]", "uv tool install '.[all]'")
    servers = _servers(target)
    ours = {
        name: commands.state_of(words, target) for name, words in servers.items() if commands.is_command(words, "mcp")
    }
    if working := [each for each in ours.values() if each.is_in_place]:  # The user may have chosen another name.
        return working[0]
    if _SERVER in servers:
        return ours.get(_SERVER, State(False, f"a server named {_SERVER} runs another command, and stays"))
    return missing("not added")


def addition(target: Target) -> Change:
    former = _servers(target).get(_SERVER, ())  # If there is one, it names a program that is gone.
    add = ["mcp", "add", "--scope", "user", _SERVER, "--", *commands.command_for(target, "mcp", former)]
    question = "Let Claude search the history of the project that it works in?"
    return _running(question, [_REMOVE, add] if former else [add])


def removal(target: Target) -> Change | None:
    words = _servers(target).get(_SERVER, ())
    if not commands.is_command(words, "mcp"):
        return None
    commands.require_same_database(words, target)
    if not on_path("claude"):  # It would stay, so this is a failure.
        raise TailerError("there is no `claude` on the PATH to remove the MCP server")
    return _running("Remove the MCP server?", [_REMOVE])


def _running(question: str, steps: list[list[str]]) -> Change:
    if not (claude := on_path("claude")):
        raise Unavailable("there is no `claude` on the PATH")

    def run() -> Iterator[str]:
        for step in steps:
            if failure := failure_of([claude, *step]):
                raise TailerError(f"`claude mcp {step[1]}` failed: {failure}")
        yield "Done. This applies to the sessions that you start from now on."

    return Change(question, ["Run:", *(f"  {users_shell().command(['claude', *step])}" for step in steps)], run)


def _servers(target: Target) -> dict[str, list[str]]:
    """Return the command of each server that the user has in all projects."""
    path = _file_of_servers(target)
    servers = mapping(json_edits.parse(text_file.read(path), path).get("mcpServers"))
    return {name: _words(mapping(server)) for name, server in servers.items()}


def _file_of_servers(target: Target) -> Path:
    """It is in the folder that `CLAUDE_CONFIG_DIR` names. Without that variable, it is in the home folder."""
    if target.other_account:
        is_default = target.other_account == Path.home() / ".claude"
        return (Path.home() if is_default else target.other_account) / ".claude.json"
    return (config.claude_folder() if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"


def _words(server: dict[str, object]) -> list[str]:
    """Return its command line. Our variables become flags, and with any other it is a command of the user's own."""
    arguments, variables = server.get("args"), mapping(server.get("env"))
    words = [server.get("command"), *(arguments if isinstance(arguments, list) else ())]
    if variables.keys() - _FLAGS.keys():
        return ["env", *map(str, words)]
    return [*map(str, words), *(f"{_FLAGS[name]}={value}" for name, value in variables.items())]
