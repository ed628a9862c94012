"""Write an export as one HTML file that runs no script and loads nothing."""

from collections.abc import Iterator
from html import escape
from pathlib import Path

from markdown_it import MarkdownIt

from tailer.display.export.sections import LONGEST_MARKDOWN, SIGNS, Document, Section, Text

_HEAD = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<h1>{title}</h1>"""

# HTML, links and images are not rendered: they stay plain text.
_MARKDOWN = MarkdownIt("js-default").disable(["link", "image", "autolink", "reference"])


def write(document: Document) -> Iterator[str]:
    style = Path(__file__).with_name("style.css").read_text(encoding="utf-8")
    yield _HEAD.format(title=escape(document.title), style=style)
    for subtitle in document.subtitles:
        yield f'<p class="subtitle">{escape(subtitle)}</p>'
    for section in document.sections:
        yield from _section(section)
    yield "</body>\n</html>"


def _section(section: Section) -> Iterator[str]:
    """Yield a section. What the user, Claude and other agents said is open, and all else is folded."""
    is_folded = section.parts and section.role not in ("person", "claude", "other_agent")
    outer, heading = ("details", "summary") if is_folded else ("section", "h2")
    yield f'<{outer} class="{section.role}"><{heading}>{escape(section.heading)}</{heading}>'
    for part in section.parts:
        if isinstance(part, Section):
            yield from _section(part)
        else:
            yield _text(part)
    yield f"</{outer}>"


def _text(part: Text) -> str:
    if part.is_markdown and len(part.text) <= LONGEST_MARKDOWN:
        return f'<div class="markdown">{_MARKDOWN.render(part.text)}</div>'
    label = part.label and f'<p class="label">{escape(part.label)}</p>'
    content = "\n".join(map(_diff_line, part.text.split("\n"))) if part.is_diff else escape(part.text)
    return f"{label}<pre>\n{content}</pre>"


def _diff_line(line: str) -> str:
    element = {SIGNS["added"]: "ins", SIGNS["removed"]: "del"}.get(line[:1])
    return f"<{element}>{escape(line)}</{element}>" if element else escape(line)
