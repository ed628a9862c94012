"""Export a session: first build its sections, then write those as Markdown or HTML."""

from collections.abc import Iterator

from tailer.display.export import html, markdown
from tailer.display.export.sections import document_of
from tailer.reports.sessions.rows import Conversation


def document(session: Conversation, masked_secrets: int, file_format: str) -> Iterator[str]:
    """Yield the document in pieces. `session` comes from `whole_session`, and the format is `md` or `html`."""
    write = html.write if file_format == "html" else markdown.write
    return (f"{piece}\n" for piece in write(document_of(session, masked_secrets)))
