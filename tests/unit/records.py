"""Jobs and attempts for tests of pure decisions."""

from datetime import UTC, datetime

from depute.job import Attempt
from depute.outcome import Failure
from depute.store.record import JobRecord

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def job(**fields):
    return JobRecord(
        **{"id": "job1", "task": "Do it", "title": "Do it", "created_at": NOW, "workspace": "/w", **fields}
    )


def attempt(target, kind=None, *, resets_at=None, **fields):
    failure = kind and Failure(kind=kind, message=f"It was {kind}.", resets_at=resets_at)
    ended = {"number": 1, "started_at": NOW, "ended_at": NOW, "judged": True, "seconds": 1}
    return Attempt(target=target, failure=failure, **ended | fields)
