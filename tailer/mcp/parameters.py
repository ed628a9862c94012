"""Describe the parameters that several tools take."""

from typing import Annotated

from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from tailer.reports.filters import DATE_FORMATS

Date = Annotated[str | None, Field(description=f"A local date, inclusive: {DATE_FORMATS}")]
Project = Annotated[str | None, Field(description="A project's path, or its last part")]
Model = Annotated[str | None, Field(description="A model, or a family such as opus")]
Source = Annotated[str | None, Field(description="The label of a folder of transcripts")]
Branch = Annotated[str | None, Field(description="A git branch")]
Start = Annotated[int, Field(ge=0, description="The `next_start` of the previous page")]
SESSION = Field(description="A session's id, the start of one, or its title")


def one_of(choices: tuple[str, ...]) -> object:
    return Field(description=f"Each one of: {', '.join(choices)}")


def check_choices(names: list[str], choices: tuple[str, ...]) -> None:
    if not set(names) <= set(choices):
        raise ToolError(f"choose from {', '.join(choices)}")
