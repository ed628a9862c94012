"""Facts about sessions and subagents, such as the first `cwd` or the last title.

Each is offered with a rank, and the lowest rank wins, here and in the store. So the order of reading
does not matter.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from tailer.transcript.entries import InvalidLine, from_line
from tailer.transcript.fields import milliseconds, storable

Thread = tuple[str | None, str | None]  # A session, and a subagent or None for the main thread.
Fact = tuple[Thread, str, int, str]  # Then its name, rank and value.

_SIDECAR = {"agentType": "agent_type", "description": "description", "toolUseId": "tool_use_id"}
_WORKTREE = re.compile(r"[/\\]\.claude[/\\]worktrees[/\\].*")
_OFFSET_BITS = 36  # A rank is (tier, version, offset), packed into one of SQLite's integers.
_VERSION_BITS = 26


class Facts:
    def __init__(self, version_id: int) -> None:
        self._version_id = version_id
        self._base = version_id << _OFFSET_BITS
        self._best: dict[tuple[Thread, str], tuple[int, str]] = {}
        self.times: defaultdict[str | None, list[str]] = defaultdict(list)
        self._observed: set[tuple[object, ...]] = set()

    def first(self, thread: Thread, name: str, value: str | None, offset: int, *, fallback: bool = False) -> None:
        """Offer a value that loses to any earlier one. A `fallback` also loses to every other kind."""
        self._offer(thread, name, value, (fallback << _VERSION_BITS + _OFFSET_BITS) + self._base + offset)

    def last(self, thread: Thread, name: str, value: str | None, offset: int) -> None:
        """Offer a value that loses only to a later one."""
        self._offer(thread, name, value, -self._base - offset)

    def observe(
        self, session_id: str | None, offset: int, sidechain: bool, cwd: str | None, branch: str | None
    ) -> None:
        """Note what any record says about its session."""
        if (session_id, sidechain, cwd, branch) not in self._observed:
            self._observed.add((session_id, sidechain, cwd, branch))
            said = {"version_id": str(self._version_id), "cwd": cwd, "git_branch": branch}
            for name, value in (*said.items(), ("project", cwd and _WORKTREE.sub("", cwd))):
                self.first((session_id, None), name, value, offset, fallback=sidechain)

    def read_sidecar(self, thread: Thread, data: bytes) -> None:
        """Take in a subagent's `.meta.json`. One that is half written says nothing yet."""
        with suppress(InvalidLine):
            sidecar = from_line(data)
            for key, name in _SIDECAR.items():
                self.last(thread, name, storable(sidecar.field(key)), 0)

    def __iter__(self) -> Iterator[Fact]:
        for (thread, name), (rank, value) in self._best.items():
            yield thread, name, rank, value
        for session_id, times in self.times.items():
            for name, sign, time in ("started_at", 1, min(times)), ("ended_at", -1, max(times)):
                yield (session_id, None), name, sign * (milliseconds(time) or 0), time

    def _offer(self, thread: Thread, name: str, value: str | None, rank: int) -> None:
        if value and ((best := self._best.get((thread, name))) is None or rank < best[0]):
            self._best[thread, name] = rank, value
