"""A model provider on loopback that follows a script, so that real CLIs can run with no account.

    with ModelServer() as server:
        server.script("first", Refuse(429))
        server.script("second", Write(workspace / "a.txt", "a\\n"), Say("Done."))
        ...
        server.requests("second")[-1].mentions("a.txt")

A CLI is given `server.url/NAME` as its endpoint, from which the server knows whose tools to call.
"""

import json
import sys
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.real_cli.clis import CLIS
from tests.real_cli.script import Call, Hang, Refuse, Say
from tests.real_cli.wire import wire_for


@dataclass(frozen=True)
class Request:
    #: By `time.time()`.
    at: float
    cli: str
    model: str
    tools: list
    body: dict

    def mentions(self, text):
        return json.dumps(text)[1:-1] in json.dumps(self.body)


class ModelServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.closing = threading.Event()
        self._lock = threading.Lock()
        self._scripts = {}
        self._requests = []
        #: CLIs ask for titles and summaries on the side. Those are not turns.
        self.side_requests = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def script(self, model, *steps):
        """Replace the model's script. Its last step repeats. A step may be a function of the request."""
        with self._lock:
            self._scripts[model] = list(steps)

    def requests(self, model=None):
        with self._lock:
            return [request for request in self._requests if model in (None, request.model)]

    def next_step(self, request):
        if not request.tools:
            self.side_requests.append(request)
            return Say("A title")
        with self._lock:
            self._requests.append(request)
            steps = self._scripts.get(request.model) or [Refuse(404, "The model does not exist.")]
            step = steps.pop(0) if len(steps) > 1 else steps[0]
        return step(request) if callable(step) else step

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # Tests kill CLIs in mid-request.
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        path = self.path.partition("?")[0]
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if (wire := wire_for(path)) is None:
            self.send_error(404)
            return
        request = Request(time.time(), path.split("/")[1], wire.model(path, body), wire.tools(body), body)
        match step := self.server.next_step(request):
            case Hang():
                self.server.closing.wait()
            case Refuse():
                self.send(step.status, "application/json", json.dumps(wire.error(step)), step.retry_after)
            case Say():
                self.stream(wire, step, request)
            case Call():
                self.stream(wire, wire.addressed(step, body), request)
            case _:
                self.stream(wire, CLIS[request.cli].call(step), request)

    def stream(self, wire, reply, request):
        self.send(200, "text/event-stream", "".join(wire.stream(reply, request.model, time.monotonic_ns())))

    def send(self, status, content_type, text, retry_after=None):
        content = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(content)))
        if retry_after is not None:
            self.send_header("Retry-After", str(retry_after))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
