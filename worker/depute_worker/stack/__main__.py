"""A worker as the supervisor starts it. The arguments are its queues."""

import gc
import sys

if __name__ == "__main__":
    # structlog and redis load these if they can. A worker uses none, and is smaller and sooner up without.
    unused = ("rich", "greenlet", "opentelemetry")
    sys.modules.update(dict.fromkeys(unused))  # type: ignore[arg-type]

    gc.disable()  # Imports make little garbage, and looking for it would delay the first job.
    from depute_worker.stack.worker.broker import serve

    for name in unused:  # The user's middleware may want them.
        del sys.modules[name]
    gc.freeze()
    gc.enable()
    serve(sys.argv[1:], echo=False)
