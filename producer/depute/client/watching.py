"""`Client`'s ways to wait for jobs and their events."""

from collections.abc import Collection, Iterator, Sequence

from depute.client.connected import Connected
from depute.events import START, Event, EventType
from depute.job import Job, Waited
from depute.operations.waiting import ended_job, read_alerts, read_events, wait_for_jobs


class Watching(Connected):
    def wait(self, job_id: str, timeout: float | None = None) -> Job:
        """The job, once it has ended. Running out of time raises `WaitTimeout`, and never cancels."""
        return ended_job(self.wait_many([job_id], timeout=timeout))

    def wait_many(
        self,
        job_ids: Sequence[str],
        *,
        first: bool = False,
        alerts: Collection[EventType] = (),
        timeout: float | None = None,
    ) -> Waited:
        """Until all have ended (or the `first`), one raises an alert of these kinds, or time is up."""
        steps = wait_for_jobs(self._connection, job_ids, first=first, alerts=alerts, timeout=timeout)
        return next(self._connection.block(steps))

    def events(
        self, job_id: str, *, after: str = START, follow: bool = False, tick: float | None = None
    ) -> Iterator[Event]:
        """The timeline past the cursor `after`; with `follow`, until the job ends.

        With `tick`, each quiet spell of that many seconds (at most 20) yields a `tick` event.
        """
        return self._connection.block(read_events(self._connection, job_id, after, follow=follow, tick=tick))

    def alerts(self, *, after: str | None = None, tick: float | None = None) -> Iterator[Event]:
        """Every job's alerts and its end, for ever: from the first reading, or from past the cursor `after`.

        With `tick`, a `tick` event with the cursor comes first, and after each such quiet spell.
        """
        return self._connection.block(read_alerts(self._connection.streams, after, tick))
