"""The peers, each with its own defaults. Run as a module, this is a stock Dramatiq worker."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import dramatiq
from dramatiq.brokers.redis import RedisBroker

from tests.benchmarks.rig import TOOLS
from tests.network import outside_redis
from tests.stack import until

AWAITLESS, DELEGATE = TOOLS / "peers/bin/awaitless", TOOLS / "peers/bin/delegate"
PUEUE = TOOLS / "pueue/bin/pueue"


@contextmanager
def running(argv, **options):
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield
        finally:
            process.terminate()


@contextmanager
def pueue(rig):
    with running([PUEUE.with_name("pueued")], env=rig.env):
        until(lambda: subprocess.run([PUEUE, "status"], env=rig.env, capture_output=True).returncode == 0)
        yield lambda *args: rig.call(PUEUE, *args)


def _actor(url):
    broker = RedisBroker(url=url)
    return dramatiq.actor(
        lambda program: subprocess.call([program]) and None, actor_name="run", broker=broker
    )


@contextmanager
def stock_dramatiq(rig):
    with outside_redis(rig.folder) as port:
        url = f"redis://:dummy-password@127.0.0.1:{port}/0"
        with running([sys.executable, "-m", __name__, url], cwd=TOOLS.parent):
            actor = _actor(url)
            yield lambda: actor.send(str(rig.program))


if __name__ == "__main__":
    dramatiq.Worker(_actor(sys.argv[1]).broker, worker_threads=1).start()
    signal.pause()
