"""Make the rows that say where a turn begins, and when a subagent begins or is resumed."""

from tailer.derive.parse import sessions
from tailer.derive.parse.line import Line, candidate
from tailer.derive.rows import Resumption, Row, TurnStart
from tailer.system.times import milliseconds
from tailer.transcript.content import command_line, shell_line
from tailer.transcript.fields import mapping
from tailer.transcript.notifications import first_message, notifications_in

_ASK_AND_PRINT = ("/compact", "/recap", "/btw", "/goal")  # These print an output, as a local command does.
_LEAD = "team-lead"


def in_main_thread(line: Line, kind: str, text: str) -> list[Row]:
    origin = line.origin
    if kind == "prompt":
        return [TurnStart(*origin, line.timestamp, command=None), *sessions.accepted_plan(line, text)]
    if kind == "command":
        command = command_line(text)
        return [TurnStart(*origin, line.timestamp, command, may_be_local=not _asks_and_prints(command or ""))]
    if kind == "shell_input":
        command = shell_line(text)
        start = TurnStart(*origin, line.timestamp, command, needs_reply=True)
        return [start, *candidate(origin, "first_command", command)]
    if kind == "notification":
        return candidate(origin, "first_message", first_message(text))
    return []


def in_sidechain(line: Line, kind: str, text: str) -> list[Row]:
    if not line.origin.thread.agent_id or not line.timestamp:
        return []
    if line.opens_a_subagent:
        return candidate(line.origin, "spawned_at", str(milliseconds(line.timestamp)))
    if _brings_new_work(line, kind, text):
        return [Resumption(*line.origin, line.timestamp, milliseconds(line.timestamp))]
    return []


def _asks_and_prints(command: str) -> bool:
    return command.partition(" ")[0] in _ASK_AND_PRINT and command not in ("/goal", "/goal clear")


def _brings_new_work(line: Line, kind: str, text: str) -> bool:
    if kind not in ("delegation", "meta", "notification"):
        return False
    message = mapping(line.record.get("attachment")) or line.record  # A busy subagent gets it as an attachment.
    is_from_its_caller = kind == "delegation" or mapping(message.get("origin")).get("kind") == "coordinator"
    return is_from_its_caller or any(each.sender == _LEAD for each in notifications_in(text))
