"""Render transcript text as HTML. The text cannot add elements or images, and can link only to the web or to mail."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

import orjson
import pygments
from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from tailer.display import text
from tailer.display.export.sections import LONGEST_MARKDOWN

LONGEST_COLOURED = 10_000  # Characters of code. Colouring is slow.

_SAFE_ADDRESS = re.compile(r"(https?://|mailto:)", re.IGNORECASE)
_FORMATTER = HtmlFormatter(nowrap=True)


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


def indented(line: bytes, longest: int) -> str:
    """Return the start of an original line, indented if it is JSON."""
    laid_out = line
    with suppress(orjson.JSONDecodeError, orjson.JSONEncodeError):
        laid_out = orjson.dumps(orjson.loads(line), option=orjson.OPT_INDENT_2)
    return laid_out[:longest].decode(errors="replace") + "…" * (len(laid_out) > longest)


@lru_cache
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


_MARKDOWN = _Markdown("js-default", {"highlight": lambda source, language, _: str(code(source, language))})
_MARKDOWN.disable("image")
