import pytest

from tailer.derive.rules import rewinds
from tailer.derive.rules.rewinds import Node


def thread(*lines, live=(), afresh=()):
    """Each line is a uuid, its parent and its kind."""
    return [
        Node((1, offset), uuid, parent, kind, is_live_leaf=uuid in live, starts_afresh=uuid in afresh)
        for offset, (uuid, parent, kind) in enumerate(lines)
    ]


def turn(name, parent, kind="prompt"):
    return (name, parent, kind), (name.upper(), name, "reply")


def finder(nodes):
    return {node.uuid: node for node in nodes}.get


def in_one_file(node):
    return dict([node.location])


def rewound(nodes):
    locations = rewinds.rewound(nodes, rewinds.branch_points(nodes, finder(nodes)), finder(nodes), in_one_file)
    return "".join(node.uuid for node in nodes if node.location in locations)


FIRST = turn("a", None)
CASES = {
    "a straight line": (thread(*FIRST, *turn("b", "A")), ""),
    "a later sibling": (thread(*FIRST, *turn("b", "A"), *turn("c", "B"), *turn("d", "A")), "bBcC"),
    "three siblings": (thread(*FIRST, *turn("b", "A"), *turn("c", "A"), *turn("d", "A")), "bBcC"),
    "bookkeeping in between": (thread(*FIRST, ("x", "A", "system"), *turn("b", "x"), *turn("c", "A")), "bB"),
    "across a compaction": (thread(*FIRST, *turn("b", "A"), ("k", "B", "compaction"), *turn("c", "A")), "bBk"),
    "a missing parent": (thread(*turn("b", "gone"), *turn("c", "gone")), "bB"),
    "a second terminal": (thread(*FIRST, *turn("b", "A"), *turn("c", "A"), *turn("d", "B")), ""),
    "a local command": (thread(*FIRST, *turn("b", "A"), ("m", "A", "command"), live="m"), ""),
    "a command that no leaf replaces": (thread(*FIRST, *turn("b", "A", "command"), *turn("c", "A")), ""),
    "a command that a leaf replaces": (thread(*FIRST, *turn("b", "A", "command"), *turn("c", "A"), live="C"), "bB"),
    "a second root": (thread(*FIRST, *turn("b", None)), ""),
    "a second root that is live": (thread(*FIRST, *turn("b", None), live="B"), "aA"),
    "a fresh start": (thread(*FIRST, *turn("b", None), live="B", afresh="b"), ""),
    "a loop": (thread(("x", "y", "system"), ("y", "x", "system"), *turn("a", "x"), *turn("b", "x")), "aA"),
}


@pytest.mark.parametrize(("nodes", "expected"), CASES.values(), ids=CASES)
def test_what_is_rewound(nodes, expected):
    assert rewound(nodes) == expected


def test_a_prompt_below_a_calls_progress_branches_at_its_own_parent():
    nodes = thread(("t", None, "tool_call"), ("p", "t", "progress"), ("a", "p", "prompt"))
    assert rewinds.branch_points(nodes, finder(nodes)) == {(1, 2): "p"}


def test_a_branch_deeper_than_pythons_stack_is_rewound_whole():
    deep = [(f"n{n}", f"n{n - 1}" if n else "b", "reply") for n in range(5000)]
    nodes = thread(*FIRST, ("b", "A", "prompt"), *deep, *turn("c", "A"))
    assert len(rewinds.rewound(nodes, rewinds.branch_points(nodes, finder(nodes)), finder(nodes), in_one_file)) == 5001


def test_a_node_below_a_rewound_parent_is_rewound_without_the_rest_of_the_thread():
    parent, node = Node((1, 0), "B", "b", "reply", was_rewound=True), Node((1, 9), "z", "B", "reply")
    assert rewinds.rewound([node], {}, finder([parent]), in_one_file) == {node.location}


def test_positions_count_the_nodes_that_stay():
    assert list(rewinds.positions([False, True, True, False], nodes_before=7)) == [8, 8, 8, 9]


@pytest.mark.parametrize(
    ("added", "expected"),
    [
        (Node((1, 9), "z", "B", "reply"), ""),
        (Node((1, 9), "z", "B", "prompt"), "z"),
        (Node((1, 9), "z", "m", "reply"), "m"),
        (Node((1, 9), "z", "m", "attachment"), ""),
        (Node((1, 9), None, None, "other", leaf_uuid="B"), "b"),
    ],
)
def test_an_added_node_affects_only_the_branches_that_it_is_the_first_to_change(added, expected):
    stored = thread(*FIRST, *turn("b", "A"), ("m", "B", "command"), live="AB")
    assert "".join(node.uuid for node in rewinds.affected_openers([added], finder(stored))) == expected
