"""`run --once`: however the command ends, its job ends too, and so does a stack that it started."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from depute.client import Client
from depute.errors import DeputeError
from depute.job import Job
from depute_worker.faces.cli.common import say
from depute_worker.process.run import stop_all
from depute_worker.stack.temporary import temporary_stack

CANCEL_SECONDS = 15
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)

Submit = Callable[[], Job]


@contextmanager
def leaving_nothing(client: Client, submit: Submit) -> Iterator[Submit]:
    """Yields `submit`, made to remember its job."""
    jobs: list[Job] = []

    def remembered() -> Job:
        """A signal waits until the job's id is known, or the job could not be cancelled."""
        signals = []
        _on_signals(lambda number, _: signals.append(number))
        try:
            jobs.append(submit())
        finally:
            _on_signals(signal.default_int_handler)
            if signals:
                raise KeyboardInterrupt
        return jobs[-1]

    _on_signals(signal.default_int_handler)
    with temporary_stack(client, say):
        try:
            yield remembered
        finally:
            _on_signals(lambda *_: None)  # A child would inherit `SIG_IGN`.
            for job in jobs:
                _end(client, job)


def _on_signals(handler: Callable[[int, Any], object]) -> None:
    for number in _ENDING_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # As `nohup` asks.
            signal.signal(number, handler)


def _end(client: Client, job: Job) -> None:
    with suppress(DeputeError):  # With no worker or no Redis to do it, its processes are stopped from here.
        if not client.get(job.id).ended:
            client.cancel(job.id)
            client.wait(job.id, CANCEL_SECONDS)
    stop_all(client.home.job_folder(job.id))
