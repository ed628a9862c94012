"""Decide which nodes are the same record, and which of them is the original.

A fork begins with copies of its parent's records. Most keep their uuid and their time. The others have an alias.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tailer.derive.rules.graph import components


class Node(NamedTuple):
    id: int
    uuid: str
    timestamp: str | None
    alias: str | None
    is_marked: bool  # Its line says that it is a copy.
    session_id: str | None
    is_in_subagent: bool
    file_id: int
    generation_id: int
    byte_offset: int


class Copy(NamedTuple):
    node_id: int
    original_id: int


def copies_among(
    nodes: Sequence[Node], twins: Sequence[tuple[str, str]], parent_of: Mapping[str | None, str]
) -> Iterator[Copy]:
    """Yield each node that is not its record's original.

    `twins` has more pairs of uuids that mean one record. `parent_of` has the session that each fork came from.
    """

    def rank(node: Node) -> tuple[int, ...]:
        # A fork marks only some of its copies. The order of discovery decides only where nothing else does.
        depth = _count_ancestors(node.session_id, parent_of)
        return node.is_marked, depth, node.is_in_subagent, node.file_id, node.generation_id, node.byte_offset

    for component in components(_links(nodes, twins)):
        original, *others = sorted((each for each in component if isinstance(each, Node)), key=rank)
        yield from (Copy(other.id, original.id) for other in others)


def _links(nodes: Sequence[Node], twins: Sequence[tuple[str, str]]) -> Iterator[tuple[Hashable, Hashable]]:
    """Link each node with the names that its record goes by."""
    aliases = {node.alias for node in nodes}.union(*twins)
    yield from twins
    for node in nodes:
        yield node, node.uuid if node.uuid in aliases else (node.uuid, node.timestamp)
        if node.alias:
            yield node, node.alias


def _count_ancestors(session_id: str | None, parent_of: Mapping[str | None, str]) -> int:
    forks = set()
    while session_id in parent_of and session_id not in forks:  # Edited files can form a loop.
        forks.add(session_id)
        session_id = parent_of[session_id]
    return len(forks)
