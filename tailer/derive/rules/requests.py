"""Find the usage observations that describe the same API request, and decide which of them counts.

Claude Code writes a response once for each content block, again inside `progress`, and again in each fork.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import orjson

from tailer.transcript.usage import Charge


class Observation(NamedTuple):
    """A stored `UsageObservation`, with its file and session. These sort in the order of discovery."""

    file_id: int
    generation_id: int
    byte_offset: int
    id: int
    thread_id: int
    session_id: str | None
    priority: int
    message_id: str
    request_id: str | None
    prompt_size: str
    owner: str | None
    git_branch: str | None
    timestamp: str | None
    charges: str
    skill: str | None
    mcp_server: str | None
    effort: str | None
    parent_uuid: str | None = None
    estimate_uuid: str | None = None
    is_copy: bool = False  # Its node is in `copies`.


def group_by_request(observations: Sequence[Observation]) -> list[list[Observation]]:
    """Return the observations of each request, in the order given.

    Two are of the same request if they share a message id, and either a request id or the size of the prompt.
    An estimate is of the request that its child describes.
    """
    real_counts_of = _real_counts_of_estimates(observations)
    merged_into: dict[tuple[str, str], tuple[str, str]] = {}

    def key_of(observation: Observation) -> tuple[str, str]:
        key = observation.message_id, observation.prompt_size
        while key in merged_into:
            key = merged_into[key]
        return key

    first_with_id: dict[tuple[str, str], Observation] = {}
    for observation in observations:
        if observation.request_id:
            first = first_with_id.setdefault((observation.message_id, observation.request_id), observation)
            if first.prompt_size != observation.prompt_size and key_of(first) != key_of(observation):
                merged_into[key_of(observation)] = key_of(first)
    groups = defaultdict(list)
    for observation in observations:
        groups[key_of(real_counts_of.get(observation, observation))].append(observation)
    return list(groups.values())


def credited(group: Sequence[Observation], main_thread_of: Callable[[str], int | None]) -> Observation:
    """Return the observation whose thread made the request.

    It is in the session that has the original line, where the best priority wins. If even that line is a fork's, the
    request goes to the session that it names, provided that `main_thread_of` knows that session.
    """
    # A line that a mirror repeats has no node of its own, so the whole thread is judged.
    with_copies = {each.thread_id for each in group if each.is_copy}
    original = min(group, key=lambda each: (each.owner is not None, each.thread_id in with_copies))
    if original.owner and (thread_id := main_thread_of(original.owner)):
        return original._replace(thread_id=thread_id)  # Its file lost the line, or is not read that far.
    in_session = (each for each in group if each.session_id == original.session_id)
    return min(in_session, key=lambda each: (each.priority, each.thread_id in with_copies))


def most_complete(group: Sequence[Observation]) -> tuple[Observation, list[Charge]]:
    """Return the observation with the most output, and its charges. An estimate never counts.

    A tie goes to the most tokens, to the best priority, to the earliest file, and then to the last line in that file.
    """
    if len(group) == 1:
        return group[0], _decode(group[0].charges)
    decoded = {text: _decode(text) for text in {each.charges for each in group}}
    estimates = _real_counts_of_estimates(group)

    def rank(observation: Observation) -> tuple[int, ...]:
        charges = decoded[observation.charges]
        return (
            observation not in estimates,
            sum(charge.output_tokens for charge in charges),
            sum(charge.tokens for charge in charges),
            -observation.priority,
            -observation.file_id,
            observation.generation_id,
            observation.byte_offset,
        )

    best = max(group, key=rank)
    return best, decoded[best.charges]


def _real_counts_of_estimates(observations: Sequence[Observation]) -> dict[Observation, Observation]:
    """Map each estimate to the nearest line below it that is not one.

    A proxy can open a stream with estimated counts. So a line with no output and no request id is only an estimate,
    if its child has the same message id.
    """
    possible = [each for each in observations if each.estimate_uuid]
    if not possible:
        return {}
    children: dict[tuple[str, str | None], Observation] = {
        (each.message_id, each.parent_uuid): each for each in observations if each.parent_uuid
    }
    found: dict[Observation, Observation] = {}
    for line in possible:
        run: set[Observation] = set()  # Parents can form a loop.
        while line not in found and line not in run and (child := children.get((line.message_id, line.estimate_uuid))):
            run.add(line)
            line = child
        found |= dict.fromkeys(run - {line}, found.get(line, line))
    return found


def _decode(charges: str) -> list[Charge]:
    return [Charge(*fields) for fields in orjson.loads(charges)]
