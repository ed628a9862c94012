"""Say which parts of the setup are in place. `status` and `setup` both end with this."""

from collections.abc import Sequence

import click

from tailer.cli.output import style
from tailer.display import text
from tailer.errors import TailerError
from tailer.setup import State, Target
from tailer.setup.parts import PARTS, Part


def states_of(target: Target, parts: Sequence[Part] = PARTS) -> dict[Part, State]:
    return {part: _state_of(part, target) for part in parts}


def as_json(states: dict[Part, State]) -> dict[str, object]:
    return {
        part.NAME: {"is_in_place": state.is_in_place, "summary": state.summary, "fix": state.fix}
        for part, state in states.items()
    }


def print_states(states: dict[Part, State]) -> None:
    width = max(len(part.LABEL) for part in PARTS)
    for part, state in states.items():
        line = text.one_line(f"{state.summary}: run `{state.fix}`" if state.fix else state.summary)
        colour = None if state.is_in_place else "yellow"
        click.echo(f"{style(part.LABEL.ljust(width), bold=True)} {style(line, fg=colour)}")


def _state_of(part: Part, target: Target) -> State:
    try:
        return part.state(target)
    except TailerError as error:
        return State(False, f"unknown, since {error}")
