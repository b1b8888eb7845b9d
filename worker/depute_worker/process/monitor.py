"""The small detached process that owns one run: standard library only, no Redis, a session of its own.

Run as a script, this file is a spawner. It keeps one monitor forked ahead, which takes the next command from
a socket. A new interpreter would cost twenty milliseconds. The spawner ends with its worker; monitors do not.

A monitor holds the run's lock until it has written the exit file, which is its last. Then it ends, unless
its agent stands by for another run.
"""

import ctypes
import errno
import fcntl
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

if __name__ == "__main__":  # It is started with nothing but the standard library on its path.
    sys.path.append(os.path.normpath(f"{__file__}/../../.."))

from depute_worker.process import landlock
from depute_worker.process.output import FileOutput, PipeOutput, open_output
from depute_worker.process.standby import family
from depute_worker.process.standby.keeper import Keeper

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The files of a run folder that a monitor writes...
STARTED, STDOUT, STDERR, CLOCK, EXIT = "started", "stdout", "stderr", "clock", "exit"
# ...and those that a worker writes for it.
LOCK, STDIN, STDIN_END, STOP, EXCUSED = "lock", "stdin", "stdin.end", "stop", "excused"
# If the agent may stand by: that its conversation is open, and that it is fit for another turn.
OPEN, FIT = "open", "fit"

LENGTH_BYTES = 8
TICK_SECONDS = 0.05
TWO_WAY_TICK_SECONDS = 0.01
MARK_SECONDS = 0.2
GRACE_SECONDS = 3.0
SWEEP_SECONDS = 10
PR_SET_CHILD_SUBREAPER = 36

_libc = ctypes.CDLL(None)


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    os.fsync(descriptor)
    if hasattr(fcntl, "F_FULLFSYNC"):  # As in `depute.formats.files.sync`, which a monitor cannot import.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    os.close(descriptor)


def _read(name: str) -> "Any":
    try:
        with open(name) as file:
            return json.loads(file.read() or "{}")
    except FileNotFoundError:
        return None


def _enter_sandbox(ruleset: int, outside: str) -> None:
    """In the child, before it becomes the command. Nothing runs unless a write to `outside` is refused."""
    landlock.enter(ruleset)
    with suppress(PermissionError), open(outside, "ab"):
        raise RuntimeError


def _receive(line: socket.socket) -> "tuple[dict[str, Any], int] | None":
    """A command, and the lock of its run. `None` if the worker has gone."""
    length, locks, _, _ = socket.recv_fds(line, LENGTH_BYTES, 1)
    data = line.recv(int.from_bytes(length), socket.MSG_WAITALL) if length else b""
    return (json.loads(data), locks[0]) if data and len(data) == int.from_bytes(length) else None


class Monitor:
    """Works inside the run folder. All its times leave out the machine's sleep, as `monotonic` does."""

    def __init__(self, command: "dict[str, Any]", lock: int) -> None:
        self.outputs: list[FileOutput | PipeOutput] = []
        self.status: int | None = None
        self.signalled = False
        self.keeper = Keeper(marker=command["folder"])
        self.take_on(command, lock)

    def take_on(self, command: "dict[str, Any]", lock: int) -> None:
        os.chdir(command["folder"])
        self.command, self.lock = command, lock
        self.began = self.ticked = time.monotonic()
        self.excused = 0.0
        self.marked = (-MARK_SECONDS, 0, 0)
        self.fed = 0
        self.input_ended = float("inf")
        #: Why the agent was signalled, if it was, and when it gets SIGKILL.
        self.stopped: str | None = None
        self.kill_at = float("inf")

    def run(self) -> None:
        self.listen_for_signals()
        self.record_start()
        try:
            self.spawn()
        except (OSError, ValueError) as error:
            self.record_exit({"error": str(error)})
            return
        except subprocess.SubprocessError:
            self.record_exit({"error": "the sandbox did not hold. See `depute doctor`."})
            return
        try:
            self.watch()
            while self.keeper.is_standing_by:
                self.record_exit({})
                if not self.stand_by():
                    return
                self.watch()
        finally:
            self.sweep()
            self.keeper.leave_pool()
        code = None if self.status is None else os.waitstatus_to_exitcode(self.status)
        self.record_exit({"signal": -code} if code and code < 0 else {"code": code})

    def listen_for_signals(self) -> None:
        self.wakeup, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: setattr(self, "signalled", True))
        if sys.platform == "linux":
            _libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def record_start(self) -> None:
        """Exclusive and durable before anything is spawned: this is what makes a second launch impossible."""
        while True:
            self.began = self.ticked = time.monotonic()
            try:
                with open(f"{STARTED}.new", "w") as file:
                    json.dump({"monotonic": self.began, "monitor": os.getpid()}, file)
                _sync(f"{STARTED}.new")
                os.link(f"{STARTED}.new", STARTED)  # Whole or absent, and it fails if there is one.
                break
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                    raise
                time.sleep(0.5)
        os.unlink(f"{STARTED}.new")
        for path in (".", "..", "../.."):
            _sync(path)

    def spawn(self) -> None:
        enter = None
        if "landlock" in self.command:
            ruleset = landlock.make_ruleset(*self.command["landlock"])
            enter = partial(_enter_sandbox, ruleset, os.path.abspath(STARTED))
        self.outputs = [open_output(STDOUT, piped=self.command["piped"]), open_output(STDERR, piped=True)]
        with open(STDIN, "rb") as prompt:
            self.agent = subprocess.Popen(
                self.command["argv"],
                cwd=self.command["cwd"],
                env=self.command["env"],
                umask=self.command["umask"],
                stdin=subprocess.PIPE if self.command["two_way"] else prompt,
                stdout=self.outputs[0].writer,
                stderr=self.outputs[1].writer,
                start_new_session=True,
                preexec_fn=enter,
            )
        if self.agent.stdin:
            os.set_blocking(self.agent.stdin.fileno(), False)

    def watch(self) -> None:
        tick = TWO_WAY_TICK_SECONDS if self.command["two_way"] else TICK_SECONDS
        while self.reap() and self.status is None and time.monotonic() < self.kill_at:
            self.feed()
            if self.keeper.is_standing_by:
                return
            for output in self.outputs:
                with suppress(OSError):  # A full disk must not end the watch.
                    output.tend()
            self.stop_if_due(printed=self.mark())
            pipes = [pipe for output in self.outputs for pipe in output.awaited]
            if self.wakeup in select.select([self.wakeup, *pipes], [], [], tick)[0]:
                os.read(self.wakeup, 4096)

    def reap(self) -> bool:
        """Collect the dead. Returns whether any child is left."""
        try:
            while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
                if reaped[0] == self.agent.pid:
                    self.status = reaped[1]
        except ChildProcessError:
            return False
        return True

    def feed(self) -> None:
        """Pass on what the worker has appended to the input file."""
        pipe = self.agent.stdin
        if pipe is None or pipe.closed:
            return
        ending = os.path.exists(STDIN_END)  # Looked at first: nothing is appended after it.
        with open(STDIN, "rb") as source, suppress(BlockingIOError, BrokenPipeError):
            while data := os.pread(source.fileno(), 65536, self.fed):
                if os.path.exists(OPEN):
                    self.keeper.note_own_processes()
                self.fed += os.write(pipe.fileno(), data)
            if ending and not self.keeps_agent():
                pipe.close()

    def keeps_agent(self) -> bool:
        """At the end of its input, which an agent that stands by must not see."""
        fit, now = _read(FIT), time.monotonic()
        self.input_ended = min(self.input_ended, now)
        if not fit or self.stopped:
            return False
        entry = self.command["standby_terms"] | fit
        return self.keeper.try_to_stand_by(entry, now - self.input_ended)

    def stand_by(self) -> bool:
        """Returns whether the agent has been given another run, which has then started."""
        os.chdir("/")
        line = self.keeper.await_worker(lambda: self.signalled)
        order = line and _receive(line)
        if not (order and self.keeper.claim_for(order[0]["folder"])):
            return False
        self.take_on(*order)
        self.record_start()
        for output, name in zip(self.outputs, (STDOUT, STDERR), strict=True):
            assert isinstance(output, PipeOutput)
            output.redirect(name)
        self.keeper.thaw()
        return True

    def mark(self, *, last: bool = False) -> int:
        """Raw output has no times. Note how much there was when, for a worker that comes later."""
        now, sizes = time.monotonic() - self.began, (os.path.getsize(STDOUT), os.path.getsize(STDERR))
        if sizes != self.marked[1:] and (last or now - self.marked[0] >= MARK_SECONDS):
            self.marked = (now, *sizes)
            with suppress(OSError), open(CLOCK, "a") as clock:  # A full disk must not end the watch.
                clock.write(f"{now} {time.time()} {sizes[0]} {sizes[1]}\n")
        return sum(sizes)

    def stop_if_due(self, printed: int) -> None:
        now = time.monotonic()
        self.excused += max(0, min(now, self.began + (_read(EXCUSED) or 0)) - self.ticked)
        self.ticked = now
        if self.stopped:
            return
        request = _read(STOP)
        reasons = {
            "asked": request is not None,
            "shutdown": self.signalled,
            "timeout": 0 < self.command["time_limit"] <= now - self.began - self.excused,
            "output_limit": 0 < self.command["max_output"] < printed,
        }
        self.stopped = next((reason for reason, due in reasons.items() if due), None)
        if self.stopped:
            usual_grace = 0 if self.stopped == "output_limit" else GRACE_SECONDS
            grace = request["grace"] if request else usual_grace
            self.kill_at = now + grace
            with suppress(PermissionError):
                os.kill(self.agent.pid, signal.SIGTERM)

    def sweep(self) -> None:
        """Kill every descendant. Orphans become our children, and a child's id is not reused until reaped."""
        deadline = time.monotonic() + SWEEP_SECONDS  # A child run by sudo cannot be killed.
        while self.reap() and time.monotonic() < deadline:
            for child in family.children() if sys.platform == "linux" else [-self.agent.pid]:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(child, signal.SIGKILL)
            time.sleep(0.002)
        if sys.platform != "linux":  # Elsewhere, no process can adopt orphans.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.agent.pid, signal.SIGKILL)
            subprocess.run(
                [sys.executable, "-P", "-m", "depute_worker.process.strays", self.command["folder"]]
            )

    def record_exit(self, how: "dict[str, Any]") -> None:
        """Last, and by rename, so that its presence proves the output whole."""
        # A shutdown signals everything at once, and the agent may be gone before this process has looked.
        stopped = self.stopped or ("shutdown" if self.signalled and how.get("code") != 0 else None)
        how |= {"stopped": stopped, "seconds": time.monotonic() - self.began, "at": time.time()}
        while os.path.exists(STARTED):
            try:
                for output in self.outputs:
                    output.tend()
                how["damage"] = self.outputs[0].damage if self.outputs else None
                self.mark(last=True)
                with open(f"{EXIT}.new", "w") as file:
                    json.dump(how, file)
                for path in (STDOUT, STDERR, f"{EXIT}.new"):
                    if os.path.getsize(path):
                        _sync(path)
                os.replace(f"{EXIT}.new", EXIT)
                break
            except OSError:  # The disk is full. The outcome is worth waiting for space.
                time.sleep(0.5)
        os.close(self.lock)  # At an exit, the system would do so only after freeing this process's memory.


def _become_monitor(commands: socket.socket, taken: int) -> None:
    """Wait for the next command, and tell the spawner when it has come."""
    if order := _receive(commands):
        commands.close()
        os.setsid()
        with suppress(BrokenPipeError), open(taken, "wb") as spawner:
            spawner.write(b".")
        Monitor(*order).run()


def serve(commands: socket.socket) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        news, taken = os.pipe()
        if os.fork() == 0:
            try:
                os.close(news)
                _become_monitor(commands, taken)
            except BaseException:
                sys.excepthook(*sys.exc_info())
            finally:
                os._exit(0)
        os.close(taken)
        with open(news, "rb") as monitor:
            if not monitor.read():  # The worker has gone, or that monitor was killed in mid-command.
                return


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
