"""Which offer wins each fact about a thread, such as the first `cwd` or the last title.

No rule depends on the order in which files were read.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from tailer.derive.tables import Offer, Thread
from tailer.transcript.projects import ProjectFolder, project_of

PLACES = ("project", "cwd", "first_cwd")  # The facts that say where a session worked.


def _first(offers: Sequence[Offer]) -> Offer:
    return min(offers, key=lambda offer: (offer.is_fallback, offer.version_id, offer.byte_offset))


def _last(offers: Sequence[Offer]) -> Offer:
    return max(offers, key=lambda offer: (offer.version_id, offer.byte_offset))


def _last_else_first_fallback(offers: Sequence[Offer]) -> Offer:
    preferred = [offer for offer in offers if not offer.is_fallback]
    return _last(preferred) if preferred else _first(offers)


def _lowest(offers: Sequence[Offer]) -> Offer:
    return min(offers, key=lambda offer: offer.value)


def _highest(offers: Sequence[Offer]) -> Offer:
    return max(offers, key=lambda offer: offer.value)


RULES: dict[str, Callable[[Sequence[Offer]], Offer]] = {
    # Of a session:
    "version_id": _first,  # Every version that has a line of the session offers its own id.
    "cwd": _first,
    "relocated_cwd": _last,
    "git_branch": _first,
    "forked_from": _last,  # The copies in a fork of a fork name the grandparent first.
    "first_prompt": _first,
    "first_command": _first,
    "custom_title": _last,
    "ai_title": _last,
    "started_at": _lowest,
    "ended_at": _highest,
    # Of a subagent:
    "tool_use_id": _last_else_first_fallback,  # The sidecar's, else what the transcript says first.
    "agent_type": _last,
    "description": _last,
    "parent_agent_id": _last,
}


def best_of_each_version(offers: Iterable[Offer]) -> list[Offer]:
    """The others can never win."""
    rivals: defaultdict[tuple[int, Thread, str], list[Offer]] = defaultdict(list)
    for offer in offers:
        rivals[offer.version_id, offer.thread, offer.name].append(offer)
    return [RULES.get(name, _first)(group) for (_, _, name), group in rivals.items()]


def decide(
    offers: Sequence[Offer], file_of_version: Mapping[int, int], folders: Sequence[ProjectFolder]
) -> dict[str, str]:
    """The facts of one thread."""
    by_name: defaultdict[str, list[Offer]] = defaultdict(list)
    for offer in offers:
        by_name[offer.name].append(offer)
    facts = {}
    for name, rivals in by_name.items():
        rule = RULES.get(name, _first)  # An earlier parser may have left a name that has no rule.
        winner = _last_of_all_files(rivals, offers, file_of_version) if rule is _last else rule(rivals)
        facts[name] = winner.value
    if "relocated_cwd" in facts:
        if "cwd" in facts:
            facts["first_cwd"] = facts["cwd"]
        facts["cwd"] = facts.pop("relocated_cwd")
    if "cwd" in facts and (project := project_of(facts["cwd"], folders)):
        facts["project"] = project
    return facts


def _last_of_all_files(rivals: Sequence[Offer], offers: Sequence[Offer], file_of_version: Mapping[int, int]) -> Offer:
    """The last word of the file that got furthest. A mirror that lags behind may well have been found later."""
    ended_at: defaultdict[int, str] = defaultdict(str)
    for offer in offers:
        if offer.name == "ended_at":
            file_id = file_of_version[offer.version_id]
            ended_at[file_id] = max(ended_at[file_id], offer.value)
    by_file: defaultdict[int, list[Offer]] = defaultdict(list)
    for offer in rivals:
        by_file[file_of_version[offer.version_id]].append(offer)
    return max(
        map(_last, by_file.values()),
        key=lambda offer: (ended_at[file_of_version[offer.version_id]], offer.byte_offset, offer.version_id),
    )
