"""A worker as the supervisor starts it. The arguments are its queues."""

import gc
import sys

if __name__ == "__main__":
    # structlog loads rich if it can. A worker draws nothing, and restarts sooner without it.
    sys.modules["rich"] = None  # type: ignore[assignment]

    gc.disable()  # Imports make little garbage, and looking for it would delay the first job.
    from depute_worker.stack.worker.broker import serve

    gc.freeze()
    gc.enable()
    serve(sys.argv[1:], echo=False)
