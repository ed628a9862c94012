"""Build the sections of an export, which are the same in each format. Their text is sanitized, but not escaped."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from tailer.display import dialogue, diff, formatting, outline, text, wording
from tailer.reports.sessions.rows import Call, Conversation, Node, Subagent

DEEPEST_SUBAGENT = 10  # Subagents that are nested deeper come at the end of the document.
LONGEST_MARKDOWN = 200_000  # Characters. Longer text is shown as it is, since parsing is slow.

Role = Literal["person", "claude", "other_agent", "aside", "call", "failure", "subagent"]
SIGNS = {"removed": "-", "added": "+", "kept": " "}


class Text(NamedTuple):
    """A block of text. It is shown exactly as it is, unless `is_markdown` is set."""

    text: str
    label: str = ""
    is_markdown: bool = False
    is_diff: bool = False  # Each line then begins with one of the `SIGNS`.


class Section(NamedTuple):
    role: Role
    heading: str
    parts: Sequence["Text | Section"] = ()


class Document(NamedTuple):
    title: str
    subtitles: list[str]
    sections: list[Section]


def document_of(session: Conversation, masked_secrets: int) -> Document:
    """Return the export of a session that comes from `whole_session`."""
    unplaced = outline.by_starting_call(session["subagents"])
    sections = list(_thread(session["turns"], unplaced, depth=0))
    while unplaced:
        sections += [_subagent(agent, unplaced, depth=1) for agent in unplaced.pop(next(iter(unplaced)))]
    subtitles = wording.subtitles(session)
    if masked_secrets:
        subtitles.append(f"{formatting.counted(masked_secrets, 'likely secret')} masked")
    return Document(text.one_line(wording.title(session)), list(map(text.one_line, subtitles)), sections)


def _thread(nodes: Sequence[Node], unplaced: dict[str | None, list[Subagent]], depth: int) -> Iterator[Section]:
    """Yield the sections of a thread. Each subagent moves from `unplaced` to the call that started it."""
    for node in nodes:
        yield from filter(None, (_message(message, node) for message in outline.messages(node)))
        for call in node["tool_calls"]:
            yield _call(call)
            yield from _exchange(call)
            if depth < DEEPEST_SUBAGENT:
                for agent in unplaced.pop(call["tool_use_id"], ()):
                    yield _subagent(agent, unplaced, depth + 1)


def _message(message: outline.Message, node: Node) -> Section | None:
    if message.role == "person":
        time, cost = formatting.local_time(node["timestamp"]), wording.cost_of_turn(node.get("turn"))
        return _section("person", text.dotted(message.heading, time, cost), [_text(message.text)])
    if message.role == "other_agent":
        return _section("other_agent", message.heading, _markdown(message.text))
    if message.role in ("failure", "compaction"):
        return _section("failure" if message.role == "failure" else "aside", message.heading)
    if not message.text.strip():
        return None
    if message.role == "claude":
        return _section("claude", message.heading, _markdown(message.text))
    return _section("aside", message.heading.capitalize(), [_text(message.text)])


def _exchange(call: Call) -> list[Section]:
    """Return the sections of what Claude and the person said to each other in a call. Most calls have none."""
    sections = []
    for question in dialogue.questions(call):
        sections.append(_section("claude", "Claude asks", _markdown(question.text)))
        sections.append(_section("person", "You answer", [_text(question.answer)]))
    if plan := dialogue.plan(call):
        sections.append(_section("claude", "Claude's plan", _markdown(plan)))
    if reason := dialogue.reason(call):
        sections.append(_section("person", "You refuse", [_text(reason)]))
    return sections


def _call(call: Call) -> Section:
    given = diff.input_of(call)
    plan = dialogue.plan(call)  # It gets a section of its own.
    parts = [_text(value, name) for name, value in given.fields.items() if not plan or value != plan]
    parts += [_diff(diff.diff(edit), "diff") for edit in given.edits]
    for file in call.get("changed_files", ()):
        parts.append(_diff(diff.of_patch(file["patch"] or [wording.NO_PATCH]), f"changed {file['file_path']}"))
    if call["outcome"]:
        parts.append(_text(call["result"] or "(empty)", "result"))
    if saved_output := call.get("saved_output"):
        parts.append(_text(saved_output, "all of the output"))
    heading = text.dotted(call["name"] or "?", wording.subject(call), dialogue.ending(call))
    return _section("failure" if call["outcome"] == "error" else "call", heading, parts)


def _diff(lines: Iterable[diff.DiffLine], label: str) -> Text:
    return Text("\n".join(SIGNS[line.change] + line.text for line in lines), text.one_line(label), is_diff=True)


def _subagent(agent: Subagent, unplaced: dict[str | None, list[Subagent]], depth: int) -> Section:
    parts = list(_thread(agent["nodes"], unplaced, depth))
    return _section("subagent", wording.subagent(agent), parts or [Text(wording.ONLY_IN_PROGRESS, is_markdown=True)])


def _section(role: Role, heading: str, parts: Sequence[Text | Section] = ()) -> Section:
    return Section(role, text.one_line(heading), parts)


def _markdown(said: str) -> list[Text]:
    return [Text(text.sanitize(said), is_markdown=True)] if said else []


def _text(said: str, label: str = "") -> Text:
    return Text(text.sanitize(said), text.one_line(label))
