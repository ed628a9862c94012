"""Find out which filters left a search without hits."""

from collections.abc import Callable
from typing import Any, NamedTuple

from tailer.reports.search.matches import Scope

_FIELD_OF_FILTER = {"since": "start_ms", "until": "stop_ms", "project": "projects", "session": "session_id"}


class Hidden(NamedTuple):
    """The hits that a search would have without some of its filters."""

    filters: list[str]  # Each is since, until, project, session or kind.
    hits: int
    is_exact: bool


def hidden_hits(scope: Scope, count_in: Callable[[Scope], int], *, is_exact: bool) -> list[Hidden]:
    """Return each filter that alone hides all hits. If none does, but they do so together, return them as one."""
    names = [name for name, field in _FIELD_OF_FILTER.items() if getattr(scope.filters, field) is not None]
    names += ["kind"] if scope.kinds else []
    unfiltered = count_in(scope.widest) if names else 0
    if not unfiltered:
        return []
    each = [Hidden([name], count_in(_without(scope, name)), is_exact) for name in names] if len(names) > 1 else []
    return [hidden for hidden in each if hidden.hits] or [Hidden(names, unfiltered, is_exact)]


def _without(scope: Scope, name: str) -> Scope:
    if name == "kind":
        return Scope(scope.filters)
    unset: dict[str, Any] = {_FIELD_OF_FILTER[name]: None}
    return Scope(scope.filters._replace(**unset), scope.kinds)
