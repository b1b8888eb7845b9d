"""A job's progress on stderr: a line for each event and, on a terminal, a live line below them."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from depute.client import Client
from depute.errors import Unreachable
from depute.events import START, Event, EventType
from depute.formats.text import printable
from depute.formats.units import spoken
from depute.job import Job, State
from depute.report import describe_event, silence
from depute.waits import Waiting
from depute_worker.faces.cli.common import say

TICK_SECONDS = 1
NO_WORKER_SECONDS = 60
NOTABLE_SILENCE_SECONDS = 5


class ProgressView:
    def __init__(self, client: Client, job: Job, *, quiet: bool) -> None:
        self._client, self._job, self._quiet = client, job, quiet
        self._began = self._served = time.monotonic()
        self._cursor = START
        self._write: Callable[[str], None] = say
        self._told_waiting: Waiting | None = None

    def follow(self) -> None:
        """Until the job ends. After an interruption it goes on from where it was."""
        with self._live_line():
            for event in self._client.events(
                self._job.id, after=self._cursor, follow=True, tick=TICK_SECONDS
            ):
                self._cursor = event.cursor or self._cursor
                if event.type == EventType.TICK:
                    self._look_up()
                else:
                    self._show(event)

    def _show(self, event: Event) -> None:
        self._served = time.monotonic()
        self._job = self._job.model_copy(
            update={"state": State.RUNNING, "last_output_at": event.at, "waiting": None}
        )
        if event.type != EventType.FINISHED and (line := describe_event(event)):
            self._print(line)

    def _print(self, line: str) -> None:
        if not self._quiet:
            minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
            self._write(f"{minutes:3}:{seconds:02} {line}")

    def _look_up(self) -> None:
        job = self._job = self._client.get(self._job.id)
        if not (job.waiting and job.waiting.lacks_worker):
            self._served = time.monotonic()
        elif time.monotonic() - self._served > NO_WORKER_SECONDS:
            raise Unreachable(f"Job {job.id} stays {job.state}. It has waited a minute for {job.waiting_for}")
        elif time.monotonic() - self._served < NOTABLE_SILENCE_SECONDS:
            return  # One is most likely starting.
        if job.waiting and job.waiting != self._told_waiting and not job.questions:
            self._print(f"waiting for {job.waiting_for}")
        self._told_waiting = job.waiting

    def _summary(self) -> str:
        job, quiet = self._job, silence(self._job) or 0
        state = f"waiting for {job.waiting_for}" if job.waiting_for else job.state
        if quiet >= NOTABLE_SILENCE_SECONDS and not job.waiting_for:
            state = f"silent for {spoken(round(quiet))}"
        return printable(
            f"{job.id} · {spoken(round(time.monotonic() - self._began))} · {state} · Ctrl-C cancels"
        )

    @contextmanager
    def _live_line(self) -> Iterator[None]:
        if self._quiet or not sys.stderr.isatty():
            yield
            return
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        spinner = Spinner("dots")

        def render() -> Spinner:
            spinner.update(text=Text(self._summary(), style="red" if self._job.stalled else "dim"))
            return spinner

        console = Console(stderr=True)
        # Only what goes through the console is put above the live line.
        self._write = lambda line: console.print(Text(printable(line)), soft_wrap=True)
        with Live(console=console, get_renderable=render, transient=True, refresh_per_second=8):
            yield
