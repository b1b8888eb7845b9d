import itertools
import json
import os
import signal
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest import mock

import pytest

from tests.stack import Stack

# A shell starts background jobs with SIGINT ignored, and `nohup` ignores SIGHUP. Children inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


def _environment(stack):
    """A submitter's environment reaches its agent, so the tests' own process gets the clean one too."""
    return mock.patch.dict(os.environ, stack.env | {"PYTEST_CURRENT_TEST": ""}, clear=True)


@pytest.fixture(scope="session")
def shared_stack(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("stack"))
    yield stack
    stack.close()


@pytest.fixture
def stack(shared_stack, tmp_path):
    """A one-worker stack with no jobs. Its processes serve many tests, and may be killed."""
    shared_stack.begin(tmp_path)
    with _environment(shared_stack):
        yield shared_stack
        shared_stack.clear()


@pytest.fixture
def new_stack(tmp_path):
    """Makes stacks that have never run, for a test that changes their workers or needs several."""
    stacks, numbers = [], itertools.count(1)

    def make(redis=None, name="s"):
        stacks.append(Stack(tmp_path / f"{name}{next(numbers)}", redis))
        return stacks[-1]

    clean = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PYTEST_CURRENT_TEST": ""}
    with mock.patch.dict(os.environ, clean, clear=True):
        yield make
        for stack in reversed(stacks):
            stack.close()


@pytest.fixture
def hook():
    """A web hook on loopback that keeps what it is posted. A GET succeeds, as at the end of a redirect."""

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(server.reply)

        def do_GET(self):
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.bodies, server.status, server.reply = [], 200, b"ok"
        server.url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()
