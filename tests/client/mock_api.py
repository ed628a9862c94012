"""Enough of the Messages API for Claude Code, on loopback, with a ledger of all that it billed.

A prompt `PLAY:name` starts a script. Each later request of that turn gets the script's next step, and then "Done."
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.records import text, tokens


class Billed(NamedTuple):
    request_id: str
    session_id: str
    usage: dict
    asked: dict


class MockApi(ThreadingHTTPServer):
    def __init__(self, scripts):
        """A script is a list of tool calls, each a name and its input."""
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scripts, self.ledger, self.more_usage = scripts, [], {}
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def bill(self, asked):
        """No two requests have the same counts, or the same mix of them."""
        with self._lock:
            n = len(self.ledger) + 1
            usage = tokens(10 + n, 100 + 7 * n, 1000 + n * n, 20_000 - 300 * n, **self.more_usage)
            session_id = json.loads(asked["metadata"]["user_id"])["session_id"]
            self.ledger.append(Billed(f"req_{n:04}", session_id, usage, asked))
            return self.ledger[-1]

    def answer(self, billed):
        steps_taken = 0
        for message in reversed(billed.asked["messages"]):
            said = json.dumps(message["content"])
            if message["role"] == "assistant" and '"tool_use"' not in said:
                break
            steps_taken += message["role"] == "assistant"
            is_prompt = message["role"] == "user" and '"tool_result"' not in said  # A result may quote one.
            if is_prompt and (names := re.findall(r"PLAY:(\w+)", said)):
                for name, arguments in self.scripts.get(names[-1], [])[steps_taken:]:
                    return {"type": "tool_use", "id": f"toolu_{billed.request_id}", "name": name, "input": arguments}
                break
        return text("Done.")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path.partition("?")[0] != "/v1/messages" or not asked.get("stream"):
            self.send_error(404)
            return
        billed = self.server.bill(asked)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("request-id", billed.request_id)
        self.end_headers()
        for name, fields in events(billed, self.server.answer(billed)):
            self.wfile.write(f"event: {name}\ndata: {json.dumps({'type': name, **fields})}\n\n".encode())

    def log_message(self, *_):
        pass


def events(billed, block):
    message = {"id": f"msg_{billed.request_id}", "type": "message", "role": "assistant", "content": []}
    if block["type"] == "tool_use":
        empty, stop_reason = block | {"input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    else:
        empty, stop_reason = text(""), "end_turn"
        delta = {"type": "text_delta", "text": block["text"]}
    opening_usage = billed.usage | {"output_tokens": 1}
    return [
        ("message_start", {"message": message | {"model": billed.asked["model"], "usage": opening_usage}}),
        ("content_block_start", {"index": 0, "content_block": empty}),
        ("content_block_delta", {"index": 0, "delta": delta}),
        ("content_block_stop", {"index": 0}),
        ("message_delta", {"delta": {"stop_reason": stop_reason}, "usage": billed.usage}),
        ("message_stop", {}),
    ]
