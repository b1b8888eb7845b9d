"""What a monitoring system asks: whether the server lives, whether jobs would run, and figures."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from depute.client import Client
from depute.errors import Unreachable
from depute_worker.faces.web.routes.common import Sync

#: The fields of a day's usage, each with what it counts.
COUNTERS = {
    "attempts": "Attempts",
    "succeeded": "Attempts that succeeded",
    "input_tokens": "Input tokens",
    "output_tokens": "Output tokens",
    "cost_usd": "Reported cost in US dollars",
}

router = APIRouter()


@router.get("/healthz")
def health(client: Sync) -> dict[str, bool]:
    client.paused()  # Any answer shows that Redis is there.
    return {"ok": True}


@router.get("/readyz")
def readiness(client: Sync) -> dict[str, bool]:
    if not client.workers():
        raise Unreachable("No worker is running. Start one with: depute up")
    return {"ok": True}


@router.get("/metrics")
def metrics(client: Sync) -> Response:
    return Response(generate_latest(_Figures(client)), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass(eq=False)
class _Figures(Collector):
    client: Client

    def collect(self) -> Iterator[Metric]:
        yield from self._queue()
        yield from self._usage()

    def _queue(self) -> Iterator[Metric]:
        status, now = self.client.status(), datetime.now(UTC)
        jobs = GaugeMetricFamily("depute_jobs", "Jobs that are kept, by state.", labels=["state"])
        for state, count in status.counts.items():
            jobs.add_metric([state], count)
        yield jobs
        due = [max(job.created_at, job.at or job.created_at) for job in status.queued]
        waited = (now - min([now, *due])).total_seconds()
        for name, about, value in (
            ("workers", "Live workers.", len(status.workers)),
            ("paused", "1 while the queue is paused.", status.paused),
            ("stalled_jobs", "Running jobs that are silent.", sum(job.stalled for job in status.running)),
            ("open_questions", "Requests that await a reply.", sum(len(j.questions) for j in status.running)),
            ("queue_wait_seconds", "The longest wait at the front of the queue.", waited),
        ):
            yield GaugeMetricFamily(f"depute_{name}", about, value)
        cooling = GaugeMetricFamily(
            "depute_cooldown_seconds", "Time until a target is tried again.", labels=["target", "machine"]
        )
        for cooldown in status.cooldowns:
            cooling.add_metric([cooldown.target, cooldown.machine], (cooldown.until - now).total_seconds())
        yield cooling

    def _usage(self) -> Iterator[Metric]:
        """They start again each midnight, which Prometheus takes for a counter's reset."""
        rows = self.client.usage(days=1)
        for name, about in COUNTERS.items():
            counter = CounterMetricFamily(f"depute_{name}", f"{about}, today.", labels=["target"])
            for row in rows:
                if getattr(row, name) is not None:
                    counter.add_metric([row.target], getattr(row, name))
            yield counter
