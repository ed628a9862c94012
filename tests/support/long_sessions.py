"""Shapes of a long session. Each is a function from a turn's number to the lines that it adds, by file."""

from tests.support.records import (
    FOLDER,
    FORK,
    MAIN,
    SESSION,
    answer,
    assistant,
    command,
    copied,
    cost_snapshot,
    jsonl,
    live_leaf,
    route,
    tokens,
    use,
    used,
    user,
)

SECONDS_PER_TURN = 20


def turn(number, parent, name=""):
    """A prompt and its reply. The reply's uuid is `name`, then "reply", then the number."""
    prompt, t = f"{name}prompt{number}", SECONDS_PER_TURN * number
    return [user(prompt, parent=parent, t=t), assistant(f"{name}reply{number}", parent=prompt, t=t)]


def after(number):
    return f"reply{number}" if number >= 0 else None


def plain(number):
    return {MAIN: turn(number, after(number - 1))}


def a_route_in_each_turn(number):
    prompt, reply = turn(number, after(number - 1))
    return {MAIN: [prompt, route("key"), reply]}


def live_leaves(number):
    return {MAIN: [*turn(number, after(number - 1)), live_leaf(after(number))]}


def rewound_prompts(number):
    return {MAIN: turn(number, after(number - 1), "first-") + live_leaves(number)[MAIN]}


def commands_that_no_leaf_rewinds(number):
    t, name = SECONDS_PER_TURN * number, f"command{number}"
    first_try = [command(name, "review", parent=after(number - 1), t=t), assistant(f"to-{name}", parent=name, t=t)]
    return {MAIN: (first_try if number % 20 == 5 else []) + plain(number)[MAIN] + [live_leaf(after(0))]}


def second_root(number):
    return {MAIN: [*turn(number, None if number == 1 else after(number - 1)), live_leaf(after(0))]}


def two_terminals(number):
    return {MAIN: [*turn(number, after(max(0, number - 2) if number else -1)), live_leaf(after(number))]}


def a_rewound_branch_that_gets_replies(number):
    first_try = turn(number, after(0), "first-")[:1] if number == 1 else []
    parent = "first-prompt1" if number == 1 else f"late{number - 1}"
    reply = assistant(f"late{number}", parent=parent, t=SECONDS_PER_TURN * number)
    return {MAIN: first_try + plain(number)[MAIN] + ([reply] if number else [])}


def local_commands_with_no_parent(number):
    local = user(f"local{number}", "<command-name>/cost</command-name>")
    return {MAIN: [local, live_leaf(f"local{number}"), *plain(number)[MAIN]]}


def children_before_their_parents(number):
    early = user(f"early{number}", parent=after(number + 1), isMeta=True)
    return {MAIN: [*plain(number)[MAIN], early]}


def prompts_with_no_parent(number):
    return {MAIN: turn(number, None)}


def resumed(number):
    """It exits twice early on. An exit itself has the whole session's unlogged usage computed again."""
    exits = [cost_snapshot(used(12 * (number + 1), 5 * (number + 1)))] if number in (0, 30) else []
    return {MAIN: plain(number)[MAIN] + exits}


def resumed_and_forked(number):
    fork = {FORK: copied(*resumed(0)[MAIN])} if number == 1 else {}
    return resumed(number) | fork


def subagents(number):
    t, agent, call = SECONDS_PER_TURN * number, f"agent{number}", f"call{number}"
    main = [
        user(f"prompt{number}", parent=after(number - 1), t=t),
        assistant(f"asks{number}", use(call, "Agent"), parent=f"prompt{number}", t=t),
        answer(after(number), call, parent=f"asks{number}", t=t, toolUseResult={"agentId": agent}),
    ]
    return {f"{FOLDER}/{SESSION}/subagents/agent-{agent}.jsonl": [assistant(agent, agentId=agent, t=t)], MAIN: main}


def workflows(number):
    t, agent, call = SECONDS_PER_TURN * number, f"agent{number}", f"call{number}"
    main = [
        user(f"prompt{number}", parent=after(number - 1), t=t),
        assistant(f"asks{number}", use(call, "Workflow"), parent=f"prompt{number}", t=t),
        answer(after(number), call, parent=f"asks{number}", t=t, toolUseResult={"runId": f"wf_{number}"}),
    ]
    name = f"{FOLDER}/{SESSION}/subagents/workflows/wf_{number}/agent-{agent}.jsonl"
    return {name: [assistant(agent, agentId=agent, t=t)], MAIN: main}


def estimates_of_a_proxy_with_one_message_id(number):
    t, proxied = SECONDS_PER_TURN * number, {"id": "same", "requestId": None}
    prompt = user(f"prompt{number}", parent=after(number - 1), t=t)
    estimate = assistant(f"estimate{number}", parent=prompt["uuid"], t=t, usage=tokens(9000 + number), **proxied)
    real = assistant(after(number), parent=estimate["uuid"], t=t, usage=tokens(1 + number, 5), **proxied)
    return {MAIN: [prompt, estimate, real]}


SHAPES = [
    plain,
    a_route_in_each_turn,
    live_leaves,
    rewound_prompts,
    commands_that_no_leaf_rewinds,
    second_root,
    two_terminals,
    a_rewound_branch_that_gets_replies,
    local_commands_with_no_parent,
    children_before_their_parents,
    prompts_with_no_parent,
    resumed,
    resumed_and_forked,
    subagents,
    workflows,
    estimates_of_a_proxy_with_one_message_id,
]


def append_turns(root, shape, numbers):
    """Append the turns, and return the paths of the files that grew."""
    paths = {}
    for number in numbers:
        for name, lines in shape(number).items():
            path = paths.setdefault(name, root / name)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as stream:
                stream.write(jsonl(*lines))
    return list(map(str, paths.values()))
