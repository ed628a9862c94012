"""Wrap the application: check who may see it, and add the security headers."""

import re
from collections.abc import Awaitable, Callable
from secrets import compare_digest
from typing import Any

from datasette import Response

Message = dict[str, Any]
Scope = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]

# Any port is allowed, for a tunnel. Any other name is refused: a website could point its own name at this machine.
_OWN_HOST = re.compile(rb"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    b"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    b"content-security-policy": _POLICY,
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"no-referrer",  # The address holds the token.
    b"cache-control": b"no-store",  # What `forget` erases must not stay in the browser's cache.
}
# Styles and scripts hold no data. Each start has a new token, so an upgrade never meets an old copy.
_STATIC_HEADERS = _HEADERS | {b"cache-control": b"private, max-age=86400"}


def guarded(app: App, prefix: str) -> App:
    """Refuse each request that does not come from the owner of the database, and add the security headers.

    Only the owner may read the file, so only the owner may see the page. `prefix` is the secret start of every path.
    """

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                is_static = scope["path"].startswith(f"{prefix}static/")
                message = with_headers(message, _STATIC_HEADERS if is_static else _HEADERS)
            await send(message)

        if scope["type"] == "lifespan":
            await app(scope, receive, send)
        elif refusal := _refusal(scope, prefix.encode()):
            await refusal.asgi_send(send_with_headers)
        else:
            await app(scope, receive, send_with_headers)

    return guard


def with_headers(start: Message, headers: dict[bytes, bytes]) -> Message:
    """Return the start of a response with these headers in place of any of the same name."""
    others = [(name, value) for name, value in start["headers"] if name.lower() not in headers]
    return start | {"headers": [*others, *headers.items()]}


def _refusal(scope: Scope, prefix: bytes) -> Response | None:
    if not _OWN_HOST.fullmatch(dict(scope["headers"]).get(b"host", b"")):
        return Response.text("This page answers only as 127.0.0.1 or localhost.\n", status=403)
    if compare_digest(scope["raw_path"] + b"/", prefix):
        return Response.redirect(prefix.decode())
    if not compare_digest(scope["raw_path"][: len(prefix)], prefix):
        return Response.text("Open the address that `tailer serve` printed. It is new at each start.\n", status=403)
    if scope["method"] not in ("GET", "HEAD"):
        return Response.text("This page only reads.\n", status=405, headers={"allow": "GET, HEAD"})
    return None
