"""Choose each attribute of a thread from its candidates, such as the first `cwd` or the last title.

No rule depends on the order in which the files were read.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from tailer.derive.rows import Candidate, Thread
from tailer.sources.projects import inner_path


class _Files(NamedTuple):
    """The files that a thread's candidates are in."""

    of_generation: Mapping[int, int]
    ended_at: Mapping[int, str]
    imported: Collection[int]

    def of(self, candidate: Candidate) -> int:
        return self.of_generation[candidate.generation_id]

    def end_of(self, candidate: Candidate) -> str:
        return self.ended_at.get(self.of(candidate), "")


def _first(candidates: Sequence[Candidate]) -> Candidate:
    return min(candidates, key=lambda each: (each.is_fallback, each.generation_id, each.byte_offset))


def _last(candidates: Sequence[Candidate]) -> Candidate:
    return max(candidates, key=lambda each: (each.generation_id, each.byte_offset))


def _last_else_first_fallback(candidates: Sequence[Candidate]) -> Candidate:
    preferred = [each for each in candidates if not each.is_fallback]
    return _last(preferred) if preferred else _first(candidates)


def _lowest(candidates: Sequence[Candidate]) -> Candidate:
    return min(candidates, key=lambda each: each.value)


def _highest(candidates: Sequence[Candidate]) -> Candidate:
    return max(candidates, key=lambda each: each.value)


RULES: dict[str, Callable[[Sequence[Candidate]], Candidate]] = {
    # Of a session:
    "generation_id": _first,  # Every generation that has a line of the session gives its own id.
    "cwd": _first,
    "filed_cwd": _first,  # One that gives the transcript's folder its name.
    "relocated_cwd": _last,
    "worktree_path": _last,
    "worktree_origin": _last,  # The folder from which that worktree was entered.
    "git_branch": _first,
    "forked_from": _last,  # The copies in a fork of a fork name the grandparent first.
    "renamed_until": _highest,  # The time of a fork's last copy that has a new uuid.
    "first_prompt": _first,
    "first_message": _first,  # From another agent. It sets a teammate to work.
    "first_command": _first,  # A slash or shell command.
    "custom_title": _last,
    "ai_title": _last,
    "started_at": _lowest,
    "ended_at": _highest,
    # Of a subagent:
    "tool_use_id": _last_else_first_fallback,  # The sidecar's, else what the transcript says first.
    "spawn_id": _last,  # The teammate that it is, or the workflow run that it belongs to.
    "spawned_at": _first,  # In milliseconds since the epoch.
    "agent_type": _last,
    "description": _last,
    "parent_agent_id": _last,
}
# These depend on how far each file has got, so a candidate that has lost can win later.
DECIDED_BY_FURTHEST_FILE = tuple(name for name, rule in RULES.items() if rule is _last)


def best_of_each_generation(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Return the best candidate of each generation for each attribute. No other can win, so no other is stored."""
    groups: defaultdict[tuple[int, Thread, str], list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        groups[candidate.generation_id, candidate.thread, candidate.name].append(candidate)
    return [RULES.get(name, _first)(group) for (_, _, name), group in groups.items()]


def decide(
    candidates: Sequence[Candidate], file_of_generation: Mapping[int, int], imported_files: Collection[int] = ()
) -> dict[str, Candidate]:
    """Return one thread's attributes by name, each as the candidate that won."""
    by_name: defaultdict[str, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        by_name[candidate.name].append(candidate)
    ended_at: defaultdict[int, str] = defaultdict(str)  # By file.
    for time in by_name.get("ended_at", []):
        file_id = file_of_generation[time.generation_id]
        ended_at[file_id] = max(ended_at[file_id], time.value)
    files = _Files(file_of_generation, ended_at, imported_files)

    winners = {}
    for name, group in by_name.items():
        if name in DECIDED_BY_FURTHEST_FILE:
            winners[name] = _last_of_furthest_file(group, files)
        else:
            winners[name] = RULES.get(name, _first)(group)  # An earlier parser may have left a name with no rule.
    winners.pop("filed_cwd", None)
    winners.pop("relocated_cwd", None)
    first = winners.get("cwd")
    latest = _latest_folder(by_name.get("filed_cwd", []), by_name.get("relocated_cwd", []), files)
    if latest and not (first and _is_same_place(first, latest)):
        winners["cwd"] = latest
        if first:
            winners["first_cwd"] = first
        if first and latest.name == "filed_cwd":
            winners["moved_from"] = first
    return winners


def _is_same_place(first: Candidate, latest: Candidate) -> bool:
    """Return whether a session has stayed. Its first line may be from below the folder that it is filed under."""
    if latest.name == "filed_cwd" and latest.generation_id == first.generation_id:
        return inner_path(first.value, latest.value) is not None
    return first.value == latest.value


def _last_of_furthest_file(candidates: Sequence[Candidate], files: _Files) -> Candidate:
    """Return the last candidate in the file with the latest time. A mirror that lags may have been found later."""
    by_file: defaultdict[int, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        by_file[files.of(candidate)].append(candidate)
    return max(
        map(_last, by_file.values()),
        key=lambda each: (files.end_of(each), each.byte_offset, each.generation_id),
    )


def _latest_folder(filed: Sequence[Candidate], relocated: Sequence[Candidate], files: _Files) -> Candidate | None:
    """Return where a session is now. `/cd` writes a record, but someone who moves the transcript by hand does not."""
    by_record = _last_of_furthest_file(relocated, files) if relocated else None
    by_folder = max(
        best_of_each_generation(filed),
        key=lambda each: (files.end_of(each), files.of(each) not in files.imported, each.generation_id),
        default=None,
    )
    if by_record and by_folder and files.end_of(by_folder) > files.end_of(by_record):
        return by_folder
    return by_record or by_folder
