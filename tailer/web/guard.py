"""Only the file's owner may read it, so only the owner may see the page. Every request passes through here."""

import re
from secrets import compare_digest

from datasette import Response

from tailer.web.asgi import App, Message, Receive, Scope, Send

# Any port, for a tunnel. Another name could be a site's own, pointed at this machine.
_OWN_HOST = re.compile(rb"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    b"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    b"content-security-policy": _POLICY,
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"no-referrer",  # The address holds the token.
    b"cache-control": b"no-store",  # What `forget` erases must not live on in the browser's files.
}


def guarded(app: App, prefix: str) -> App:
    """`prefix` is the secret start of every path."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                others = [(name, value) for name, value in message["headers"] if name.lower() not in _HEADERS]
                message = message | {"headers": [*others, *_HEADERS.items()]}
            await send(message)

        if scope["type"] == "lifespan":
            await app(scope, receive, send)
        elif refusal := _refusal(scope, prefix.encode()):
            await refusal.asgi_send(send_with_headers)
        else:
            await app(scope, receive, send_with_headers)

    return guard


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
