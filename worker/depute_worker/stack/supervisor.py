"""Keeps the local stack's processes running.

They do not depend on it: when it is killed they go on, and the next supervisor watches over them.
"""

import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, NoReturn

from depute.config.home import REDIS_SOCKET, Home
from depute.errors import DeputeError
from depute.formats.files import write_whole
from depute.formats.locks import is_held, is_still_at, wait_for_lock
from depute.operations.origin import Origin, why_outdated
from depute.operations.stack import (
    control_pipe,
    detached_runs,
    redis_identity,
    redis_record,
    redis_trouble,
    supervisor_command,
    supervisor_log,
)
from depute_worker.stack.append_log import Damaged, mend_tail
from depute_worker.stack.crew import get_crew, working_marker
from depute_worker.stack.services import (
    FLOW_PREFIX,
    Service,
    find_server,
    module_command,
    redis_command,
    stop_holders,
    stop_services,
)

#: A service that dies younger than this is restarted ever more slowly, up to the longest pause.
HEALTHY_SECONDS = 2.0
FREE_RESTARTS = 5
LONGEST_PAUSE_SECONDS = 5.0
#: The first job has the processor first.
WARM_DELAY_SECONDS = 1.0
#: How often it looks whether its files are still there, and whether its code has changed.
FILES_SECONDS, CODE_SECONDS = 2, 60
MAX_LOG_BYTES = 5 * 2**20


class Supervisor:
    def __init__(self, home: Home, *, managed: bool = False) -> None:
        """A `managed` one is the main process of a service or a container."""
        self._home, self._service = home, Service(home, "supervisor")
        self._origin = Origin.here(managed=managed)
        self._changing = threading.RLock()
        #: What should run, and how to start it.
        self._wanted: dict[str, Callable[[], Sequence[str]]] = {}
        #: What is being kept running, with its lock file. An open file still serves once it is deleted.
        self._kept: dict[str, BinaryIO] = {}
        self._closing = False
        self._crew: tuple[int, list[str]] | None = None

    # Starting.

    def take_over(self, *, renew: bool = False) -> bool:
        """False if this home has a supervisor that is to stay. With `renew`, an outdated one makes way."""
        with wait_for_lock(self._home.folder("stack") / "starting"):
            while self._service.running:
                if not self._outranks_other(renew):
                    return False
                self._service.kill()
            self._lock = self._service.take()
            identity, record = redis_identity(os.environ.get("DEPUTE_REDIS_URL")), redis_record(self._home)
            if (
                not record.exists()
                or record.read_bytes() != identity
                or Origin.read(self._home) != self._origin
            ):
                stop_services(self._home)
                write_whole(record, identity, durable=False)
                self._origin.write(self._home)
            redis_trouble(self._home).unlink(missing_ok=True)
            self._listen()
        return True

    def _outranks_other(self, renew: bool) -> bool:
        if self._origin.managed:
            other = Origin.read(self._home)
            return not (other and other.managed)
        return renew and bool(why_outdated(self._home))

    def _listen(self) -> None:
        with suppress(FileExistsError):
            os.mkfifo(control_pipe(self._home), 0o600)
        self._wishes = open(os.open(control_pipe(self._home), os.O_RDWR), "rb", 0)  # noqa: SIM115  (For life.)

    def serve(self) -> NoReturn:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._shut_down())
        self._service.note_pid(os.getpid())
        if not os.environ.get("DEPUTE_REDIS_URL"):
            self._want("redis", lambda: redis_command(self._home))
        warm = threading.Timer(WARM_DELAY_SECONDS, self._want, ["warm", lambda: module_command("faces.warm")])
        warm.start()
        wishes = {b"resize"} if self._origin.managed else set()
        code_checked = time.monotonic()
        while True:
            self._check_files()
            # It was cut short, as by a reboot. The last worker may still pass for somebody else's at first.
            if not self._crew and working_marker(self._home).exists():
                wishes.add(b"work")
            if b"renew" in wishes or time.monotonic() - code_checked > CODE_SECONDS:
                self._check_code()
                code_checked = time.monotonic()
            if b"resize" in wishes or (b"work" in wishes and not self._crew and not self._has_other_worker()):
                self._resize()
            self._follow_orders()
            heard = select.select([self._wishes], [], [], FILES_SECONDS)[0]
            wishes = set(self._wishes.read(2**16).split()) if heard else set()

    # Healing.

    @property
    def _has_lost_its_home(self) -> bool:
        return not is_still_at(self._lock.fileno(), Path(self._lock.name))

    def _check_files(self) -> None:
        if self._has_lost_its_home:  # Nobody could find or stop these processes any more.
            self._shut_down()
        if not is_still_at(self._wishes.fileno(), control_pipe(self._home)):
            self._listen()
        if "redis" in self._wanted and not (self._home.folder("redis") / REDIS_SOCKET).exists():
            redis = Service(self._home, "redis")
            pid = redis.pid
            if pid and time.time() - redis.lock.stat().st_mtime > HEALTHY_SECONDS:
                self._say("redis has lost its socket")
                with suppress(ProcessLookupError):  # Only this one. Its successor is started at once.
                    os.kill(pid, signal.SIGTERM)

    def _check_code(self) -> None:
        """After an upgrade, become a supervisor on the new code, once all of that is in place."""
        if self._origin.removed or not self._origin.upgraded:
            return
        trial = subprocess.run([sys.executable, "-P", "-c", "import depute_worker.stack.worker.broker"])
        if trial.returncode == 0:
            self._say("depute has been upgraded")
            with self._changing:
                argv = supervisor_command("managed" if self._origin.managed else "renew")
                os.execv(argv[0], argv)

    def _mend_redis(self) -> str:
        """After it has failed. Returns what to tell those who cannot reach it."""
        try:
            if copy := mend_tail(self._home.folder("redis"), find_server()[0]):
                self._say(f"the end of Redis's log was torn, and has been cut. A copy is in {copy}")
        except (Damaged, OSError) as error:
            return str(error)
        return f"It has failed. See that its disk has space, and {supervisor_log(self._home)}."

    # Keeping services.

    def _has_other_worker(self) -> bool:
        """One that somebody runs in the foreground. A second would break one-at-a-time unasked."""
        ours = any(service.running for service in Service.workers(self._home))
        return not ours and any(map(is_held, self._home.folder("workers").iterdir()))

    def _resize(self) -> None:
        before, self._crew = self._crew, get_crew(self._home)
        count, queues = self._crew
        names = [f"worker-{number}" for number in range(1, count + 1)]
        for service in Service.workers(self._home):
            if service.name not in names or (before and before[1] != queues):
                with self._changing:
                    self._wanted.pop(service.name, None)
                service.stop()
        for name in names:
            self._want(name, lambda: module_command("stack", *queues))
        with suppress(OSError):
            working_marker(self._home).touch()

    def _follow_orders(self) -> None:
        """Keep a runner for each detached workflow run, and for no other."""
        with suppress(OSError, DeputeError), self._changing:
            runs = {
                f"{FLOW_PREFIX}{file.name}": file.name for file in detached_runs(self._home).glob("[!.]*")
            }
            for name in [name for name in self._wanted if name.startswith(FLOW_PREFIX) and name not in runs]:
                del self._wanted[name]
            for name, run_id in runs.items():
                self._want(name, partial(module_command, "stack.flow_runner", run_id))

    def _want(self, name: str, command: Callable[[], Sequence[str]]) -> None:
        with self._changing:
            self._wanted[name] = command
            if name not in self._kept:
                service = Service(self._home, name)
                self._kept[name] = service.lock.open("a+b")
                threading.Thread(target=self._keep, args=[service], daemon=True).start()

    def _keep(self, service: Service) -> None:
        early_deaths = 0
        while not self._has_lost_its_home:
            began, process = time.monotonic(), None
            # The wait is for a process that an earlier supervisor started.
            with service.take() as lock, self._changing:
                if self._closing or service.name not in self._wanted:
                    if not self._closing:
                        self._kept.pop(service.name).close()
                        if service.name.startswith(FLOW_PREFIX):
                            service.lock.unlink()
                    return
                try:
                    process = service.spawn(self._wanted[service.name](), lock)
                except Exception as error:
                    self._say(f"{service.name} cannot start: {error}")
                    self._note_trouble(service, str(error))
            if process:
                self._say(f"{service.name} ended with status {process.wait()}")
                if service.name == "redis" and process.returncode > 0:
                    self._note_trouble(service, self._mend_redis())
            early_deaths = early_deaths + 1 if time.monotonic() - began < HEALTHY_SECONDS else 0
            if early_deaths > FREE_RESTARTS:
                time.sleep(min(0.1 * (early_deaths - FREE_RESTARTS) ** 2, LONGEST_PAUSE_SECONDS))

    def _note_trouble(self, service: Service, trouble: str) -> None:
        if service.name == "redis":
            with suppress(OSError):
                write_whole(redis_trouble(self._home), os.fsencode(trouble), durable=False)

    def _say(self, news: str) -> None:
        with suppress(OSError):
            if os.fstat(sys.stderr.fileno()).st_size > MAX_LOG_BYTES:
                os.ftruncate(sys.stderr.fileno(), 0)
            print(time.strftime("%Y-%m-%d %H:%M:%S"), news, file=sys.stderr, flush=True)

    def _shut_down(self) -> NoReturn:
        with self._changing:
            self._closing = True
        # Redis goes last, so that nothing is left to bring it back.
        stop_holders([file for name, file in self._kept.items() if name != "redis"])
        stop_holders([file for name, file in self._kept.items() if name == "redis"])
        os._exit(0)


if __name__ == "__main__":
    supervisor = Supervisor(Home.find(), managed="managed" in sys.argv)
    # Unless it is managed, the parent returns to the client, which then knows that someone listens.
    if supervisor.take_over(renew="renew" in sys.argv) and ("managed" in sys.argv or os.fork() == 0):
        supervisor.serve()
