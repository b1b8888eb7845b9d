"""A worker for Dramatiq's own command: `dramatiq depute_worker.tasks --processes 1`."""

import dramatiq

from depute_worker.stack.worker.broker import WorkerBroker
from depute_worker.stack.worker.process import WorkerProcess

broker = WorkerBroker(WorkerProcess(echo=True))
dramatiq.set_broker(broker)
