"""A shell with job control on a real pseudo-terminal, and what a person would see on it."""

import fcntl
import os
import pty
import re
import select
import signal
import subprocess
import termios
import time

import psutil
import pyte

from tests.stack import PATIENCE_SECONDS

PROMPT = "ready$"


class Terminal:
    """The shell is `sh`, which unlike bash does not mend the modes that a command leaves behind."""

    def __init__(self, stack, columns=80, lines=24, env=None):
        self._ours, self._theirs = pty.openpty()
        self._screen = pyte.Screen(columns, lines)
        self._stream = pyte.ByteStream(self._screen)
        self.resize(columns, lines)
        self._modes = termios.tcgetattr(self._theirs)
        #: Every byte that has been written to it.
        self.raw = b""
        self._shell = subprocess.Popen(
            ["sh", "-i"],
            env=stack.env | {"TERM": "xterm-256color", "PS1": f"{PROMPT} "} | (env or {}),
            cwd=stack.workspace,
            **dict.fromkeys(("stdin", "stdout", "stderr"), self._theirs),
            start_new_session=True,
            preexec_fn=self._take_control,
        )
        self.see(PROMPT)

    @staticmethod
    def _take_control():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        for number in (signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP):  # A test runner may ignore them.
            signal.signal(number, signal.SIG_DFL)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in [*psutil.Process(self._shell.pid).children(), self._shell]:
            process.kill()
        self._shell.wait()
        os.close(self._ours)
        os.close(self._theirs)

    def resize(self, columns, lines):
        self._screen.resize(lines, columns)
        termios.tcsetwinsize(self._theirs, (lines, columns))

    def type(self, text):
        os.write(self._ours, text.encode())

    def read(self, seconds):
        """Take in what is written for that long."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if select.select([self._ours], [], [], left)[0]:
                data = os.read(self._ours, 65536)
                self.raw += data
                self._stream.feed(data)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self._screen.display).rstrip()

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (value := condition()):
            assert time.monotonic() < deadline, f"{condition} is still false of:\n{self.text}"
            self.read(0.03)
        return value

    def see(self, text):
        self.until(lambda: text in self.text)

    def exit_code(self):
        """Of the last command, once the prompt is back."""
        self.until(lambda: self.text.endswith(PROMPT))
        self.type("echo code $?.\n")
        return int(self.until(lambda: re.search(rf"code (\d+)\.\n{re.escape(PROMPT)}$", self.text))[1])

    def signal_command(self, number):
        os.killpg(os.tcgetpgrp(self._ours), number)

    def is_as_it_was(self):
        """Its modes, its cursor, its ordinary screen, and how it sends pasted text."""
        last = dict(re.findall(rb"\x1b\[\?(\d+)([hl])", self.raw))
        usual = {b"25": b"h", b"1049": b"l", b"2004": b"l", b"7": b"h"}
        return termios.tcgetattr(self._theirs) == self._modes and all(
            last.get(mode, state) == state for mode, state in usual.items()
        )
