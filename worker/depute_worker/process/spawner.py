"""A worker's line to the process that forks its monitors."""

import json
import socket
import subprocess
import sys
from collections.abc import Mapping
from typing import BinaryIO

from depute_worker.process import monitor


def send_command(line: socket.socket, command: Mapping[str, object], lock: BinaryIO) -> None:
    """The lock travels with the command, so it is never free in between. A command can still be lost."""
    data = json.dumps(command).encode()
    socket.send_fds(line, [len(data).to_bytes(monitor.LENGTH_BYTES)], [lock.fileno()])
    line.sendall(data)


class Spawner:
    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        self._commands, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", monitor.__file__, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )

    def spawn(self, command: Mapping[str, object], lock: BinaryIO) -> None:
        try:
            send_command(self._commands, command, lock)
        except ConnectionError:
            self.close()
            self._start()

    def close(self) -> None:
        self._commands.close()
        self._process.wait()
