"""Choose each attribute of a thread from its candidates, such as the first `cwd` or the last title.

No rule depends on the order in which the files were read.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from tailer.derive.rows import Candidate, Thread
from tailer.sources.projects import ProjectFolder, project_of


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
    "relocated_cwd": _last,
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
    candidates: Sequence[Candidate], file_of_generation: Mapping[int, int], folders: Sequence[ProjectFolder]
) -> dict[str, Candidate]:
    """Return one thread's attributes by name, each as the candidate that won."""
    by_name: defaultdict[str, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        by_name[candidate.name].append(candidate)
    times = by_name.get("ended_at", [])

    winners = {}
    for name, group in by_name.items():
        if name in DECIDED_BY_FURTHEST_FILE:
            winners[name] = _last_of_furthest_file(group, times, file_of_generation)
        else:
            winners[name] = RULES.get(name, _first)(group)  # An earlier parser may have left a name with no rule.
    if "relocated_cwd" in winners:
        if "cwd" in winners:
            winners["first_cwd"] = winners["cwd"]
        winners["cwd"] = winners.pop("relocated_cwd")
    if "cwd" in winners and (project := project_of(winners["cwd"].value, folders)):
        winners["project"] = winners["cwd"]._replace(value=project)
    return winners


def _last_of_furthest_file(
    candidates: Sequence[Candidate], times: Sequence[Candidate], file_of_generation: Mapping[int, int]
) -> Candidate:
    """Return the last candidate in the file with the latest time. A mirror that lags may have been found later."""
    ended_at: defaultdict[int, str] = defaultdict(str)
    for time in times:
        file_id = file_of_generation[time.generation_id]
        ended_at[file_id] = max(ended_at[file_id], time.value)
    by_file: defaultdict[int, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        by_file[file_of_generation[candidate.generation_id]].append(candidate)
    return max(
        map(_last, by_file.values()),
        key=lambda each: (ended_at[file_of_generation[each.generation_id]], each.byte_offset, each.generation_id),
    )
