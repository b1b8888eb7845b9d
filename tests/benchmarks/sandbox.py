"""What the sandbox adds to a job: `python -m tests.benchmarks.sandbox`."""

import statistics
import tempfile

from tests.benchmarks.rig import rig, samples, timed
from tests.benchmarks.verdicts import conclude, judge
from tests.stack import folder_outside_tmp

ROUNDS = 200
LIMIT_SECONDS = 0.005


def added(where, folder):
    with rig(folder) as stack:
        stack.warm_up()
        on, off = samples(
            ROUNDS,
            lambda: timed(lambda: stack.run(sandbox=True)),
            lambda: timed(lambda: stack.run(sandbox=False)),
        )
        jobs = stack.client.list(limit=2)
        assert [(job.state, job.sandboxed) for job in jobs] == [("succeeded", False), ("succeeded", True)]
    more = statistics.median(inside - outside for inside, outside in zip(on, off, strict=True))
    figure = f"{more * 1000:.1f} ms on {statistics.median(off) * 1000:.1f} ms, median of {ROUNDS} pairs"
    judge(f"The sandbox adds to a job, {where}", figure, "under 5 ms", more < LIMIT_SECONDS)


if __name__ == "__main__":
    added("with depute's data in a home folder", folder_outside_tmp)
    added("with depute's data under /tmp, which is granted entry by entry", tempfile.TemporaryDirectory)
    conclude()
