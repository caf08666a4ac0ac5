"""An OpenAI-compatible server on loopback whose replies are scripted."""

import base64
import io
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from PIL import Image


class Raw(NamedTuple):
    """An answer that is sent as it is. With a `length` beyond its body's, the connection then breaks."""

    status: int
    body: str
    content_type: str = "application/json"
    length: int | None = None


class ScriptedServer(ThreadingHTTPServer):
    """`script` gets a request's text and returns a reply, one with its token count, an HTTP status or a `Raw`.

    `rejects` names options for which the server answers 400. A script finds its whole request in `current.request`.
    """

    request_queue_size = 64
    block_on_close = False

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests, self.headers = script, [], set()
        self.rejects, self.retry_after, self.current = (), "0.01", threading.local()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def texts(self):
        return [text_of(request) for request in self.requests]

    def model_args(self, key="unused"):
        return f"model=scripted,base_url={self.url},api_key={key},max_retries=1,num_concurrent=4"


def text_of(request):
    return "".join(part.get("text", "") for part in request["messages"][-1]["content"])


def images_of(request):
    urls = [part["image_url"]["url"] for part in request["messages"][-1]["content"] if part["type"] == "image_url"]
    return [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).tobytes() for url in urls]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # connections stay open, as they do with real servers
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.headers |= set(self.headers.values())
        self.server.current.request = request
        rejected = [option for option in self.server.rejects if option in request]
        outcome = None if rejected else self.server.script(text_of(request))
        if isinstance(outcome, Raw):
            return self.answer(outcome)
        if rejected:
            status, body = 400, {"error": {"message": f"Unsupported parameter: '{rejected[0]}'"}}
        elif isinstance(outcome, dict):
            status, body = 200, outcome
        elif isinstance(outcome, int):  # real servers quote the key back
            status, body = outcome, {"error": {"message": f"refused {self.headers['Authorization'].split()[-1]}"}}
        else:
            text, tokens = outcome if isinstance(outcome, tuple) else (outcome, 2)
            choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
            status, body = 200, {"choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": tokens}}
        self.answer(Raw(status, json.dumps(body)))

    def answer(self, raw):
        payload = raw.body.encode()
        self.close_connection |= bool(raw.length)
        self.send_response(raw.status)
        self.send_header("Retry-After", self.server.retry_after)
        self.send_header("Content-Type", raw.content_type)
        self.send_header("Content-Length", str(raw.length or len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_):
        pass


@contextmanager
def serving(script):
    with ScriptedServer(script) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
