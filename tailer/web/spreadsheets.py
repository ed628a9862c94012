"""Datasette's CSV, with the same care for spreadsheets as the commands' has."""

import csv
import io
import re
import sys

from tailer.display.text import sanitize_cell
from tailer.web.asgi import App, Message, Receive, Scope, Send

_NUMBER = re.compile(r"-[\d.]+(e[-+]\d+)?")  # Only a negative one looks like a formula.


def with_sanitized_csv(app: App) -> App:
    csv.field_size_limit(sys.maxsize)

    async def wrapper(scope: Scope, receive: Receive, send: Send) -> None:
        is_csv = False

        async def send_sanitized(message: Message) -> None:
            nonlocal is_csv
            if message["type"] == "http.response.start":
                is_csv = message["status"] == 200 and scope["path"].endswith(".csv")
            elif is_csv and message.get("body"):  # Datasette sends each row whole.
                message = message | {"body": _sanitized_rows(message["body"].decode()).encode()}
            await send(message)

        await app(scope, receive, send_sanitized if scope["type"] == "http" else send)

    return wrapper


def _sanitized_rows(rows: str) -> str:
    written = io.StringIO()
    for row in csv.reader(io.StringIO(rows, newline="")):
        csv.writer(written).writerow(cell if _NUMBER.fullmatch(cell) else sanitize_cell(cell) for cell in row)
    return written.getvalue()
