"""A real `depute serve` over a test's stack."""

import json
import signal
import tempfile
from urllib.parse import urlsplit

import httpx
import pytest

from depute.config.backends import BUILT_IN
from depute_worker.faces.web.credentials import Credentials
from tests.stack import PATIENCE_SECONDS


class Served:
    def __init__(self, stack, *options):
        self.stack, self._options, self.port = stack, options, 0
        self.credentials = Credentials(stack.client.home)
        self.start()
        self.url = f"http://127.0.0.1:{self.port}"
        self.headers = {"Authorization": f"Bearer {self.credentials.token}"}
        options = {"base_url": self.url, "timeout": PATIENCE_SECONDS, "trust_env": False}
        self.api = httpx.Client(headers=self.headers, **options)
        self.stranger = httpx.Client(**options)

    def start(self):
        """On the same port as before, if it has run before."""
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115  (Closed by `stop`.)
        self.process = self.stack.spawn("serve", "--port", self.port, *self._options, stderr=self._log)
        self.link = self.process.stdout.readline().strip()
        assert self.link, self.stop()
        self.port = urlsplit(self.link).port

    def stop(self, number=signal.SIGTERM):
        """All that it printed after the link."""
        self.process.send_signal(number)
        try:
            printed, _ = self.process.communicate(timeout=PATIENCE_SECONDS)
        finally:
            self.process.kill()
        with self._log:
            self._log.seek(0)
            return printed + self._log.read()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.api.close()
        self.stranger.close()
        if self.process.returncode is None:
            printed = self.stop()
            assert "Traceback" not in printed, printed
            assert "Warning" not in printed, printed

    def new_link(self):
        return self.credentials.sign_in_link("127.0.0.1", self.port)

    def call(self, method, path, body=None, /, *, status=200, **query):
        """The JSON of a reply that has this status."""
        reply = self.api.request(method, f"/api{path}", json=body, params=query)
        assert reply.status_code == status, reply.text
        return reply.json()

    def get(self, path, /, **options):
        return self.call("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.call("POST", path, body, **options)

    def submit(self, task="Do it", *, status=201, **options):
        body = {"task": task, "workspace": str(self.stack.workspace), **options}
        return self.post("/jobs", {"chain": list(self.stack.config["backends"])} | body, status=status)


@pytest.fixture(scope="session")
def shared_server(shared_stack):
    with Served(shared_stack) as served:
        yield served


def sse_events(reply):
    """Each event of a stream as it comes, with the id that it was sent under."""
    frame = {}
    for line in reply.iter_lines():
        if line:
            name, _, value = line.partition(": ")
            frame[name] = value
        elif "data" in frame:
            yield frame["id"], json.loads(frame.pop("data"))


def hide_real_clis(stack):
    """The backends route runs every CLI that it finds, and a developer's machine has real ones."""
    stack.configure(backends={name: {"command": [str(stack.scratch / "absent")]} for name in BUILT_IN})
