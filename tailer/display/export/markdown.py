"""Write an export as Markdown. In any renderer, nothing from a transcript becomes HTML, an image or a script."""

import re
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from tailer.display.export.sections import LONGEST_MARKDOWN, Document, Section, Text
from tailer.display.text import for_markdown

_UNSAFE_SCHEME = re.compile(r"(?!https?:|mailto:)[a-z][a-z0-9+-]*:", re.IGNORECASE)


class _PermissiveParser(MarkdownIt):
    """A parser that accepts any address as a link, as the most careless renderer would."""

    def validateLink(self, url: str) -> bool:
        return True


_PARSERS = (_PermissiveParser("commonmark"), _PermissiveParser("commonmark").enable("table"))
_DEEPEST_PARSED = _PARSERS[0].options["maxNesting"] - 1  # The parser skips anything that is nested deeper.


def write(document: Document) -> Iterator[str]:
    yield f"# {for_markdown(document.title)}\n"
    for subtitle in document.subtitles:
        yield f"{for_markdown(subtitle)}\n"
    for section in document.sections:
        yield from _section(section, depth=0)


def _section(section: Section, depth: int) -> Iterator[str]:
    level = 2 * depth + (2 if section.role == "person" else 3)
    yield f"{'#' * min(level, 6)} {for_markdown(section.heading)}\n"
    for part in section.parts:
        if isinstance(part, Section):
            yield from _section(part, depth + 1)
        else:
            yield from _text(part)
    if section.role == "subagent":
        yield "*End of the subagent.*\n"


def _text(part: Text) -> Iterator[str]:
    if part.label:
        yield f"{for_markdown(part.label)}:\n"
    # In a quote, a reply cannot leave a code block open, and its headings cannot be mistaken for ours.
    quoted = "\n".join(f"> {line}".rstrip() for line in part.text.split("\n")) if part.is_markdown else None
    yield f"{quoted if quoted and _is_harmless(quoted) else _fenced(part)}\n"


def _is_harmless(markdown: str) -> bool:
    if len(markdown) > LONGEST_MARKDOWN:
        return False
    for parser in _PARSERS:  # A table splits code at a `|`, so what is code depends on the renderer.
        found: dict[str, Any] = {}
        tokens = [token for block in parser.parse(markdown, found) for token in (block, *(block.children or ()))]
        if any(map(_is_risky, tokens)) or found.get("references"):  # A link definition would affect other replies.
            return False
    return True


def _is_risky(token: Token) -> bool:
    if token.type == "link_open":
        return bool(_UNSAFE_SCHEME.match(str(token.attrs["href"])))
    return token.type in ("html_block", "html_inline", "image") or token.level >= _DEEPEST_PARSED


def _fenced(part: Text) -> str:
    longest_run = max(map(len, re.findall("`+", part.text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    language = "diff" if part.is_diff else ""
    return "\n".join([fence + language, part.text.removesuffix("\n"), fence])
