"""What every part of `Client` stands on: a broker, and through it Redis and the stack."""

from pathlib import Path
from typing import Self

from depute.broker import DeputeBroker
from depute.job import Source
from depute.operations.submission import Submission


class Connected:
    def __init__(
        self, *, home: str | Path | None = None, redis: str | None = None, source: Source = "python"
    ) -> None:
        """`home` and `redis` stand in for `DEPUTE_HOME` and `DEPUTE_REDIS_URL`."""
        #: Every job is enqueued through it, so middleware that is added here sees them all.
        self.broker = DeputeBroker(home=home, redis=redis, source=source)
        self._connection, self.source = self.broker._connection, source
        self._jobs, self._fleet = self._connection.jobs, self._connection.fleet
        self.home, self.outside_redis = self._connection.home, self._connection.outside_redis

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.broker.close()

    def ensure_worker(self) -> None:
        """Start the local stack if it is needed and not running."""
        self._connection.ensure_worker()

    def _submission(self) -> Submission:
        return Submission(self._connection, self.source)
