"""Export a session: first build its outline, then write that as Markdown or HTML."""

from collections.abc import Iterator

from tailer.display.export import html, markdown
from tailer.display.export.sections import outline
from tailer.reports import ResultRow


def document(session: ResultRow, file_format: str) -> Iterator[str]:
    """Yield the document in pieces. `session` comes from `whole_session`, and the format is `md` or `html`."""
    write = html.write if file_format == "html" else markdown.write
    return (f"{piece}\n" for piece in write(outline(session)))
