"""Keeps the local stack's processes running.

They do not depend on it: when it is killed they go on, and the next supervisor watches over them.
"""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

from depute.config.home import Home
from depute.formats.files import write_whole
from depute.operations.stack import control_pipe, redis_identity, redis_record
from depute_worker.process.locks import is_held, try_lock, wait_for_lock
from depute_worker.stack.services import Service, module_command, redis_command, stop_services

#: A service that dies younger than this is restarted ever more slowly, up to the longest pause.
HEALTHY_SECONDS = 2.0
FREE_RESTARTS = 5
LONGEST_PAUSE_SECONDS = 5.0
#: The first job has the processor first.
WARM_DELAY_SECONDS = 1.0
MAX_LOG_BYTES = 5 * 2**20


def set_crew(home: Home, workers: int, queues: Sequence[str]) -> None:
    """How many workers to run, on which queues. It outlasts a crash of the supervisor."""
    write_whole(home.folder("stack") / "crew.json", json.dumps([workers, list(queues)]).encode())


def get_crew(home: Home) -> tuple[int, list[str]]:
    with suppress(FileNotFoundError):
        workers, queues = json.loads((home.folder("stack") / "crew.json").read_bytes())
        return workers, queues
    return 1, []


class Supervisor:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._changing = threading.RLock()
        #: What should run, and how to start it.
        self._wanted: dict[str, Callable[[], Sequence[str]]] = {}
        self._kept: set[str] = set()
        self._closing = False
        self._crew: tuple[int, list[str]] | None = None

    def take_over(self) -> bool:
        """False if this home has a supervisor."""
        lock = try_lock(Service(self._home, "supervisor").lock)
        if lock is None:
            return False
        self._lock = lock
        lock.truncate(0)
        identity, record = redis_identity(os.environ.get("DEPUTE_REDIS_URL")), redis_record(self._home)
        if not record.exists() or record.read_bytes() != identity:
            write_whole(record, identity, durable=False)
        with suppress(FileExistsError):
            os.mkfifo(control_pipe(self._home), 0o600)
        self._wishes = open(os.open(control_pipe(self._home), os.O_RDWR), "rb")  # noqa: SIM115  (For life.)
        return True

    def serve(self, wish: str = "serve") -> NoReturn:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._shut_down())
        os.write(self._lock.fileno(), str(os.getpid()).encode())
        if not os.environ.get("DEPUTE_REDIS_URL"):
            self._want("redis", lambda: redis_command(self._home))
        warm = threading.Timer(WARM_DELAY_SECONDS, self._want, ["warm", lambda: module_command("faces.warm")])
        warm.start()
        while True:
            if wish == "resize" or (wish == "work" and not self._crew and not self._has_other_worker()):
                self._resize()
            wish = self._wishes.readline().decode().strip()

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

    def _want(self, name: str, command: Callable[[], Sequence[str]]) -> None:
        with self._changing:
            self._wanted[name] = command
            if name not in self._kept:
                self._kept.add(name)
                threading.Thread(target=self._keep, args=[Service(self._home, name)], daemon=True).start()

    def _keep(self, service: Service) -> None:
        early_deaths = 0
        while True:
            began, process = time.monotonic(), None
            # The wait is for a process that an earlier supervisor started.
            with wait_for_lock(service.lock) as lock, self._changing:
                if self._closing or service.name not in self._wanted:
                    self._kept.remove(service.name)
                    return
                try:
                    process = service.spawn(self._wanted[service.name](), lock)
                except Exception as error:
                    self._say(f"{service.name} cannot start: {error}")
            if process:
                self._say(f"{service.name} ended with status {process.wait()}")
            early_deaths = early_deaths + 1 if time.monotonic() - began < HEALTHY_SECONDS else 0
            if early_deaths > FREE_RESTARTS:
                time.sleep(min(0.1 * (early_deaths - FREE_RESTARTS) ** 2, LONGEST_PAUSE_SECONDS))

    def _say(self, news: str) -> None:
        with suppress(OSError):
            if os.fstat(sys.stderr.fileno()).st_size > MAX_LOG_BYTES:
                os.ftruncate(sys.stderr.fileno(), 0)
            print(time.strftime("%Y-%m-%d %H:%M:%S"), news, file=sys.stderr, flush=True)

    def _shut_down(self) -> NoReturn:
        with self._changing:
            self._closing = True
        stop_services(self._home)
        os._exit(0)


if __name__ == "__main__":
    supervisor = Supervisor(Home.find())
    # The parent returns to the client, which then knows that someone listens.
    if supervisor.take_over() and os.fork() == 0:
        supervisor.serve()
