"""List the parts."""

from typing import Protocol

from tailer.setup import Change, State, Target, alert, backup, mcp_server, service, status_line


class Part(Protocol):
    NAME: str
    LABEL: str

    def state(self, target: Target) -> State: ...
    def addition(self, target: Target) -> Change: ...
    def removal(self, target: Target) -> Change | None: ...


# The service comes last, because what it runs depends on the config file.
PARTS: tuple[Part, ...] = (status_line, mcp_server, alert, backup, service)
