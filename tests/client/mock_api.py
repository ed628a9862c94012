"""Enough of the Messages API for Claude Code, on loopback, with a ledger of all that it billed and sent.

The last `PLAY:name` in a conversation is its cue, and starts the script of that name. Each request gets the script's
next step, and then "Done with name."
"""

import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.records import text, tokens, use

OPENING_OUTPUT_TOKENS = 1  # The real count comes at the end of the stream.


class Billed(NamedTuple):
    request_id: str
    session_id: str
    usage: dict
    asked: dict
    cue: str | None
    reply: dict

    @property
    def is_call(self):
        return self.reply["type"] == "tool_use"


class MockApi(ThreadingHTTPServer):
    def __init__(self, scripts):
        """A script is a list of tool calls, each a name and its input. An input may be a function of the request."""
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scripts, self.ledger, self.more_usage = scripts, [], {}
        self.limits = {}  # A subscriber's, by the ending of the header's name.
        self.bills_by_size = False  # With this, a token is four characters of the request.
        self._lock, self._releases = threading.Lock(), {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def requests(self, cue):
        return [entry for entry in self.ledger if entry.cue == cue]

    @contextmanager
    def holding(self, cue):
        """Until the block ends, a reply to this cue stops after its content, with its stream still open."""
        self._releases[cue] = threading.Event()
        try:
            yield
        finally:
            self._releases[cue].set()

    def wait_for_release(self, cue):
        if cue in self._releases:
            self._releases[cue].wait()

    def bill(self, asked):
        """No two requests have the same counts, or the same mix of them."""
        with self._lock:
            n = len(self.ledger) + 1
            request_id = f"req_{n:04}"
            usage = tokens(10 + n, 100 + 7 * n, 1000 + n * n, 20_000 - 300 * n, **self.more_usage)
            if self.bills_by_size:
                usage = tokens(
                    0, 1, len(json.dumps([asked.get(part) for part in ("tools", "system", "messages")])) // 4
                )
            session_id = json.loads(asked["metadata"]["user_id"])["session_id"]
            cue, steps_taken = place_in_script(asked)
            reply = text(f"Done with {cue}.\n" if cue else "Done.")  # An open stream is drawn in whole lines.
            if steps := self.scripts.get(cue, [])[steps_taken:]:
                name, arguments = steps[0]
                arguments = arguments(asked) if callable(arguments) else arguments
                reply = use(f"toolu_{request_id}", name) | {"input": arguments}
            self.ledger.append(Billed(request_id, session_id, usage, asked, cue, reply))
            return self.ledger[-1]


def cue_in(words):
    cues = re.findall(r"PLAY:(\w+)", words)
    return cues[-1] if cues else None


def place_in_script(asked):
    """The request's cue, and the number of replies since it."""
    if not asked.get("tools"):  # A request for a title quotes the conversation, but is no part of it.
        return None, 0
    replies = 0
    for message in reversed(asked["messages"]):
        content = message["content"]
        blocks = [text(content)] if isinstance(content, str) else content
        if message["role"] == "assistant":
            replies += 1
        elif cue := cue_in(" ".join(block.get("text", "") for block in blocks)):  # Not a result, which may quote one.
            return cue, replies
    return None, 0


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path.partition("?")[0] != "/v1/messages" or not asked.get("stream"):
            self.send_error(404)
            return
        if self.server.limits.get("status") == "rejected":
            self.begin(429, "application/json", "req_refused")
            error = {"type": "rate_limit_error", "message": "The limit is used up."}
            self.wfile.write(json.dumps({"type": "error", "error": error}).encode())
            return
        billed = self.server.bill(asked)
        self.begin(200, "text/event-stream", billed.request_id)
        with suppress(ConnectionError):  # Esc closes the connection.
            for name, fields in events(billed):
                if name == "content_block_stop":
                    self.server.wait_for_release(billed.cue)
                self.wfile.write(f"event: {name}\ndata: {json.dumps({'type': name, **fields})}\n\n".encode())

    def begin(self, status, content_type, request_id):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("request-id", request_id)
        for name, value in self.server.limits.items():
            self.send_header(f"anthropic-ratelimit-unified-{name}", str(value))
        self.end_headers()

    def log_message(self, *_):
        pass


def events(billed):
    block = billed.reply
    message = {"id": f"msg_{billed.request_id}", "type": "message", "role": "assistant", "content": []}
    if billed.is_call:
        empty, stop_reason = block | {"input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    else:
        empty, stop_reason = text(""), "end_turn"
        delta = {"type": "text_delta", "text": block["text"]}
    opening_usage = billed.usage | {"output_tokens": OPENING_OUTPUT_TOKENS}
    return [
        ("message_start", {"message": message | {"model": billed.asked["model"], "usage": opening_usage}}),
        ("content_block_start", {"index": 0, "content_block": empty}),
        ("content_block_delta", {"index": 0, "delta": delta}),
        ("content_block_stop", {"index": 0}),
        ("message_delta", {"delta": {"stop_reason": stop_reason}, "usage": billed.usage}),
        ("message_stop", {}),
    ]
