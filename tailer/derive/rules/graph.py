"""Find what links join, however indirectly."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item", bound=Hashable)


def components(links: Iterable[tuple[Item, Item]]) -> Iterator[set[Item]]:
    """Yield each set of items that are connected. A link has no direction."""
    neighbours: defaultdict[Item, set[Item]] = defaultdict(set)
    for one, other in links:
        neighbours[one].add(other)
        neighbours[other].add(one)
    while neighbours:
        first, to_visit = neighbours.popitem()
        component = {first}
        while to_visit:
            item = to_visit.pop()
            component.add(item)
            to_visit.update(neighbours.pop(item, ()))
        yield component
