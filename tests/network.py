"""An outside Redis on loopback, and a cable to it that can be cut."""

import math
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress

from depute_worker.stack.services import find_server
from tests.stack import until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def outside_redis(folder, *options, port=None):
    """It ends by SIGKILL."""
    port = port or free_port()
    settings = [
        "--bind",
        "127.0.0.1",
        "--port",
        port,
        "--dir",
        folder,
        "--save",
        "",
        "--requirepass",
        "dummy-password",
    ]
    with subprocess.Popen(
        [find_server()[0], *map(str, [*settings, *options])], stdout=subprocess.DEVNULL
    ) as server:
        try:
            until(lambda: _answers(port))
            yield port
        finally:
            server.kill()


class Cable:
    """Relays its own port to another. While it is cut, every connection is dropped."""

    def __init__(self, target):
        self._target, self._ends, self._whole = target, [], True
        self._room, self._flowing, self.is_jammed = math.inf, threading.Event(), False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._ends.append(self._listener)
        self.cut()
        self.unjam()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                if not (self._whole and _answers(self._target)):
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self._target))
                self._ends += [near, far]
                for pair in ((near, far), (far, near)):
                    threading.Thread(target=self._relay, args=pair, daemon=True).start()

    def _relay(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                self._room -= len(data)
                if self._room < 0:
                    self._room, self.is_jammed = math.inf, True
                    self._flowing.wait()
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def jam_after(self, size):
        """The connection that carries the last of so many more bytes stands still, until `unjam`."""
        self._flowing.clear()
        self._room = size

    def unjam(self):
        self.is_jammed = False
        self._flowing.set()

    def cut(self):
        self._whole = False
        while self._ends:
            with suppress(OSError), self._ends.pop() as end:
                end.shutdown(socket.SHUT_RDWR)

    def mend(self):
        self._whole = True


def url_of(port):
    return f"redis://:dummy-password@127.0.0.1:{port}/0"
