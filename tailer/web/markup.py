"""Render transcript text as HTML. The text cannot add elements or images, and can link only to the web or to mail."""

import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import orjson
import pygments
from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from tailer.display import text
from tailer.display.export.outline import LONGEST_MARKDOWN
from tailer.reports import ResultRow

LONGEST_COLOURED = 10_000  # Characters of code. Colouring is slow.
MOST_LINES_COMPARED = 500  # Comparing takes quadratic time. A longer edit is shown as all removed, then all added.

_SAFE_ADDRESS = re.compile(r"(https?://|mailto:)", re.IGNORECASE)
_FORMATTER = HtmlFormatter(nowrap=True)


class DiffLine(NamedTuple):
    change: str  # removed, added or kept
    text: str


class Diff(NamedTuple):
    lines: list[DiffLine]
    length: int  # The length of the longer text before it was cut.


class Input(NamedTuple):
    """The input of a tool call, ready to be shown."""

    fields: dict[str, str]
    diffs: list[Diff]


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_SAFE_ADDRESS.match(url))


def markdown(said: str) -> Markup:
    if len(said) > LONGEST_MARKDOWN:
        return Markup("<pre>{}</pre>").format(text.sanitize(said))
    return Markup(_MARKDOWN.render(text.sanitize(said)))


def code(source: str, language: str) -> Markup:
    lexer = _lexer(language) if len(source) <= LONGEST_COLOURED else None
    return Markup(pygments.highlight(source, lexer, _FORMATTER)) if lexer else escape(source)


def marked(snippet: str, spans: Iterable[tuple[int, int]]) -> Markup:
    """Return the snippet with each span in a `mark` element."""
    pieces = text.split_at(snippet, spans)
    return Markup().join(Markup("<mark>{}</mark>").format(piece) if is_in else piece for piece, is_in in pieces)


def with_code_spans(message: str) -> Markup:
    """Render one of our own messages, in which commands are between backticks."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(message))))


def input_of(call: ResultRow, longest: int) -> Input:
    """Return a call's input. An edit becomes a diff, and a written file becomes a diff that only adds lines."""
    arguments = dict(call["input"]) if isinstance(call["input"], dict) else {"input": call["input"]}
    edits = []
    if call["name"] == "Edit" and _is_edit(arguments):
        edits = [(arguments.pop("old_string"), arguments.pop("new_string"))]
    elif (
        call["name"] == "MultiEdit" and type(arguments.get("edits")) is list and all(map(_is_edit, arguments["edits"]))
    ):
        edits = [(edit["old_string"], edit["new_string"]) for edit in arguments.pop("edits")]
    elif call["name"] == "Write" and type(arguments.get("content")) is str:
        edits = [("", arguments.pop("content"))]
    diffs = [_diff(old, new, longest) for old, new in edits]
    return Input({name: text.of_value(value) for name, value in arguments.items()}, diffs)


def indented(line: bytes, longest: int) -> str:
    """Return the start of an original line, indented if it is JSON."""
    laid_out = line
    with suppress(orjson.JSONDecodeError, orjson.JSONEncodeError):
        laid_out = orjson.dumps(orjson.loads(line), option=orjson.OPT_INDENT_2)
    return laid_out[:longest].decode(errors="replace") + "…" * (len(laid_out) > longest)


def _is_edit(edit: object) -> bool:
    return type(edit) is dict and type(edit.get("old_string")) is str and type(edit.get("new_string")) is str


def _diff(old: str, new: str, longest: int) -> Diff:
    old_lines, new_lines = (text.sanitize(side[:longest]).splitlines() for side in (old, new))
    return Diff(list(_changes(old_lines, new_lines)), max(len(old), len(new)))


def _changes(old: list[str], new: list[str]) -> Iterator[DiffLine]:
    steps: list[tuple[str, int, int, int, int]] = [("replace", 0, len(old), 0, len(new))]
    if max(len(old), len(new)) <= MOST_LINES_COMPARED:
        steps = list(difflib.SequenceMatcher(None, old, new).get_opcodes())
    for step, old_start, old_end, new_start, new_end in steps:
        if step == "equal":
            yield from (DiffLine("kept", line) for line in old[old_start:old_end])
        else:
            yield from (DiffLine("removed", line) for line in old[old_start:old_end])
            yield from (DiffLine("added", line) for line in new[new_start:new_end])


@lru_cache
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


_MARKDOWN = _Markdown("js-default", {"highlight": lambda source, language, _: str(code(source, language))})
_MARKDOWN.disable("image")
