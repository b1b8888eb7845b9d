"""depute for Dramatiq's users: `delegate.send("Add CSV export", workspace="/home/user/app")`."""

from typing import Unpack

import dramatiq

from depute.broker import DeputeBroker
from depute.formats.units import MAX_SECONDS
from depute.operations.messages import ACTOR, QUEUE, JobJSON
from depute.options import Options

__all__ = ["DeputeBroker", "broker", "delegate"]

broker = DeputeBroker()


@dramatiq.actor(broker=broker, actor_name=ACTOR, queue_name=QUEUE, store_results=True)
def delegate(task: str, **options: Unpack[Options]) -> JobJSON:
    """Have an agent do the task, and return the job's JSON. A worker runs it even when it is called."""
    return delegate.send(task, **options).get_result(block=True, timeout=MAX_SECONDS * 1000)
