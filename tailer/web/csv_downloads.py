"""Send Datasette's CSV as a file, and keep its cells from becoming formulas, as the commands do for theirs."""

import asyncio
import csv
import io
import re

from tailer.display.text import sanitize_cell
from tailer.web.middleware import App, Message, Receive, Scope, Send, with_headers

_NUMBER = re.compile(r"-[\d.]+(e[-+]\d+)?")  # Only a negative number looks like a formula.


def with_csv_downloads(app: App) -> App:
    csv.field_size_limit(2**31 - 1)  # The most that Windows takes.

    async def wrapper(scope: Scope, receive: Receive, send: Send) -> None:
        is_csv = False

        async def send_as_download(message: Message) -> None:
            nonlocal is_csv
            if message["type"] == "http.response.start":
                is_csv = message["status"] == 200 and scope["path"].endswith(".csv")
                if is_csv:
                    message = with_headers(message, _download_headers(scope))
            elif is_csv and message.get("body"):  # Datasette sends each row whole.
                message = message | {"body": _sanitized_rows(message["body"].decode()).encode()}
                await asyncio.sleep(0)  # Sending does not wait, so a long file would hold up all other requests.
            await send(message)

        await app(scope, receive, send_as_download if scope["type"] == "http" else send)

    return wrapper


def _download_headers(scope: Scope) -> dict[bytes, bytes]:
    name = scope["raw_path"].rpartition(b"/")[2]
    return {b"content-type": b"text/csv; charset=utf-8", b"content-disposition": b'attachment; filename="%s"' % name}


def _sanitized_rows(rows: str) -> str:
    written = io.StringIO()
    for row in csv.reader(io.StringIO(rows, newline="")):
        csv.writer(written).writerow(cell if _NUMBER.fullmatch(cell) else sanitize_cell(cell) for cell in row)
    return written.getvalue()
