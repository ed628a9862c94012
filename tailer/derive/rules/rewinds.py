"""Decide which nodes of a thread were rewound, and number the others.

A *branch* is a prompt or a command, its *opener*, with all that descends from it, across compactions. Its *branch
point* is the nearest node above it that is not bookkeeping. It was rewound if a later *sibling* has the same point,
and one version of a file holds both. Copies of a session that went on separately do not rewind each other.

Hiding real conversation is worse than showing a dead branch, so there are exceptions:

- A local command that led to no conversation neither replaces a branch nor is replaced.
- A branch that got a prompt after its sibling began is in use, in a second terminal or in another copy.
- Old clients hang unrelated commands on one parent, and a second root can be a fresh start. So a command, or a first
  prompt, is rewound only if the client has named a node of the later branch as its live leaf.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, islice, pairwise, takewhile
from typing import NamedTuple

from tailer.derive.rows import Location
from tailer.transcript.content import OPENS_A_BRANCH

CONVERSATION = ("prompt", "reply", "thinking", "tool_call")
BOOKKEEPING = ("attachment", "system", "progress", "meta")
ROOT = ""  # The branch point of a branch that has no node above it.
MOST_BOOKKEEPING = 200  # Nodes between a branch and its point.


class Node(NamedTuple):
    location: Location
    uuid: str | None
    parent_uuid: str | None  # For a compaction, its logical parent.
    kind: str
    leaf_uuid: str | None = None  # The node that this one names as the live leaf.
    is_live_leaf: bool = False  # Some node of the thread names this one.
    starts_afresh: bool = False  # It is an accepted plan or a `/clear`.
    was_rewound: bool = False  # Before the lines that are being added.


FindNode = Callable[[str | None], Node | None]  # By uuid.
Places = Callable[[Node], Mapping[int, int]]  # An opener's byte offset in each generation that holds it.


def branch_points(nodes: Iterable[Node], find: FindNode) -> dict[Location, str]:
    """Return the branch point of each node that opens a branch."""
    return {node.location: branch_point(node, find) for node in nodes if node.kind in OPENS_A_BRANCH}


def branch_point(opener: Node, find: FindNode) -> str:
    """Return the uuid of the nearest node above the opener that is not bookkeeping. That node may be missing."""
    point = opener.parent_uuid
    for ancestor in islice(_ancestors(opener, find), MOST_BOOKKEEPING):
        if ancestor.kind == "tool_call":  # A prompt never follows a call, though `progress` can make it look so.
            return opener.parent_uuid or ROOT
        if ancestor.kind not in BOOKKEEPING:
            break
        point = ancestor.parent_uuid
    return point or ROOT


def rewound(nodes: Sequence[Node], points: Mapping[Location, str], find: FindNode, places: Places) -> set[Location]:
    """Return the locations of the nodes that were rewound. The nodes are in order of location.

    They can be a part of the thread, if each branch among them is whole and comes with all its later siblings.
    A node whose parent is not among them is then rewound if that parent was.
    """
    uuids = {node.uuid for node in nodes}
    parents_outside = ((node, find(node.parent_uuid)) for node in nodes if node.parent_uuid not in uuids)
    tops = [node for node, parent in parents_outside if parent and parent.was_rewound]
    has_siblings = len(set(points.values())) < len(points)
    if not (tops or has_siblings):  # This is so in most threads.
        return set()
    children: defaultdict[str | None, list[Node]] = defaultdict(list)
    for node in nodes:
        children[node.parent_uuid].append(node)
    for old, (generation_id, offset) in _replacements(nodes, points, places):
        prompts = (node for node in branches([old], children.__getitem__) if node.kind == "prompt")
        is_still_in_use = any(places(prompt).get(generation_id, sys.maxsize) > offset for prompt in prompts)
        if not is_still_in_use:
            tops.append(old)
    return {node.location for node in branches(tops, children.__getitem__)}


def _replacements(
    nodes: Sequence[Node], points: Mapping[Location, str], places: Places
) -> Iterator[tuple[Node, Location]]:
    """Yield each opener that the next sibling in some file replaces, with that sibling's place in the file."""
    find = {node.uuid: node for node in nodes if node.uuid}.get
    has_conversation = _with_any_below([node for node in nodes if node.kind in CONVERSATION], find)
    has_live_leaf = _with_any_below([node for node in nodes if node.is_live_leaf], find)
    uses = Counter(points.values())

    siblings: defaultdict[tuple[str, int], list[tuple[int, Node]]] = defaultdict(list)
    for node in nodes:
        if node.location in points and node.location in has_conversation and uses[points[node.location]] > 1:
            for generation_id, offset in places(node).items():
                siblings[points[node.location], generation_id].append((offset, node))

    for (point, generation_id), openers in siblings.items():
        for (_, old), (offset, new) in pairwise(sorted(openers)):
            share_a_node = point != ROOT or (old.parent_uuid is not None and old.parent_uuid == new.parent_uuid)
            is_named_live = new.location in has_live_leaf and not new.starts_afresh
            if (share_a_node and old.kind == "prompt") or is_named_live:
                yield old, (generation_id, offset)


def positions(is_rewound: Iterable[bool], nodes_before: int = 0) -> Iterator[int]:
    """Yield for each node how many nodes up to and including it were not rewound."""
    return (nodes_before + count for count in accumulate(int(not flag) for flag in is_rewound))


def affected_openers(added: Sequence[Node], find: FindNode) -> set[Node]:
    """Return the openers whose branches the added nodes change in a way that matters to `rewound`.

    A branch changes when it gets its first conversation, its first live leaf, or a prompt while it is rewound.
    """
    named = [leaf for node in added if node.leaf_uuid and (leaf := find(node.leaf_uuid))]
    added_locations = {node.location for node in added}

    def may_be_revived(node: Node) -> bool:
        # An added node can hang below a rewound one. The walk ends at an added prompt, which starts its own.
        return node.was_rewound or (node.location in added_locations and node.kind != "prompt")

    changed: list[Node] = []
    for node in [*added, *named]:
        if node.kind in CONVERSATION:
            changed += [node, *takewhile(lambda above: above.kind not in CONVERSATION, _ancestors(node, find))]
        if node.is_live_leaf:
            changed += [node, *takewhile(lambda above: not above.is_live_leaf, _ancestors(node, find))]
        if node.kind == "prompt":
            changed += takewhile(may_be_revived, _ancestors(node, find))
    return {node for node in changed if node.kind in OPENS_A_BRANCH}


def branches(openers: Iterable[Node], children_of: Callable[[str], Iterable[Node]]) -> set[Node]:
    """Return the openers with all that descends from them."""
    found: set[Node] = set()
    pending = list(openers)
    while pending:
        node = pending.pop()
        if node not in found:
            found.add(node)
            pending += children_of(node.uuid) if node.uuid else ()
    return found


def _ancestors(node: Node, find: FindNode) -> Iterator[Node]:
    """Yield the node's parent, then that one's parent, and so on. Parents can form a loop, so each comes only once."""
    seen = {node.uuid}
    while node.parent_uuid not in seen and (parent := find(node.parent_uuid)):
        seen.add(parent.uuid)
        yield parent
        node = parent


def _with_any_below(targets: Iterable[Node], find: Callable[[str], Node | None]) -> set[Location]:
    """Return the locations of the targets, and of all nodes that have one in their branch."""
    found: set[Location] = set()
    for target in targets:
        node: Node | None = target
        while node and node.location not in found:
            found.add(node.location)
            node = find(node.parent_uuid) if node.parent_uuid else None
    return found
