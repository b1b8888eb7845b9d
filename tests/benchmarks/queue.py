"""The queue beside pueue and stock Dramatiq: `python -m tests.benchmarks.queue`."""

import statistics
import time

import psutil

from depute_worker.process.run import Run
from tests.benchmarks import peers
from tests.benchmarks.rig import RESULT, medians, rig, show, show_ratio, show_seconds, timed
from tests.stack import until

QUEUED = 200
DELTA = '{"type":"stream_event","event":{"type":"content_block_delta","delta":{"text":"%s"}}}' % ("x" * 120)
TEXT = '{"type":"assistant","message":{"content":[{"type":"text","text":"%s"}]}}' % ("word " * 200)
#: As a CLI prints it: many small deltas, then the whole block.
CHATTER = "\n".join([DELTA] * 20 + [TEXT])


def pickup(stack):
    with peers.stock_dramatiq(stack) as send:
        stack.to_start(send)
        # Stock Dramatiq's pickup is spread over a whole second, so its median needs many rounds.
        ours, theirs = medians(
            41, lambda: stack.to_start(stack.submit), lambda: stack.to_start(send), pause=1
        )
    show_ratio("Idle Client.submit to the agent's start", ours, "stock Dramatiq", theirs, 0.1)


def per_job(stack, release):
    before = len(stack.starts())
    release()
    while len(starts := stack.starts()[before:]) < QUEUED:
        time.sleep(0.5)
    return (starts[-1] - starts[0]) / (QUEUED - 1)


def throughput(stack):
    with peers.pueue(stack) as pueue:
        ours, theirs = medians(
            15,
            lambda: stack.to_start(lambda: stack.call("depute", "submit", "x")),
            lambda: stack.to_start(lambda: pueue("add", stack.program)),
            pause=0.5,
        )
        show_ratio("Idle `depute submit` to the agent's start", ours, "pueue", theirs, 0.5)
        pueue("wait"), pueue("pause"), stack.client.pause()
        for _ in range(QUEUED):
            pueue("add", stack.program), stack.submit(chain=["claude"])
        ours, theirs = per_job(stack, stack.client.resume), per_job(stack, lambda: pueue("start"))
    show_ratio(f"Time per job over {QUEUED} queued", ours, "pueue", theirs, 0.1)


def re_attach(stack):
    stack.script("sleeper", "sleep 600")
    job, delays = stack.until_job(stack.submit(chain=["sleeper"]), lambda job: job.attempts), []
    for count in range(5):
        time.sleep(2)
        killed = time.time()
        stack.kill()
        delays.append(until(lambda: stack.events(job, "reattached")[count:])[0].at.timestamp() - killed)  # noqa: B023
    stack.cli("cancel", job.id)
    show_seconds("SIGKILL of the worker to re-attached, the worst of 5", max(delays), 1)


def fail_over(stack):
    notice = '{"type":"system","subtype":"api_retry","error_status":429}'
    stack.script("limited", f"trap '' TERM; echo '{notice}'; sleep 600")
    delays = []
    for _ in range(5):
        stack.client.clear_cooldowns()
        stack.run(chain=["limited", "claude"])
        delays.append(stack.starts()[-1] - stack.starts()[-2])
    show_seconds(
        "A 429 from a CLI that ignores SIGTERM to the next target's start, the worst of 5", max(delays), 1
    )


def peak_megabytes(stack, job):
    worker, samples = psutil.Process(stack.pid()), []
    while not stack.store.jobs.ended([job.id])[job.id]:
        samples.append(worker.memory_info().rss / 1e6)
        time.sleep(0.02)
    assert stack.wait(job).state == "succeeded"
    return statistics.median(samples[: len(samples) // 4 + 1]), max(samples)


def flood(stack):
    for name, lines in (("JSON", CHATTER), ("plain", "y")):
        stack.script("flood", f"yes '{lines}' | head -c 300000000; echo; echo '{RESULT}'")
        if name == "plain":
            stack.config["backends"]["flood"]["driver"] = "command"
            stack.configure()
        early, peak = peak_megabytes(stack, stack.submit(chain=["flood"]))
        figure = f"{early:.0f} MB in the first quarter, {peak:.0f} MB at the peak"
        show(
            f"Worker memory while an agent prints 300 MB of {name} lines",
            figure,
            "flat, under 80 MB",
            peak < 80,
        )


def catch_up(stack):
    waits = f"until [ -e {stack.gate()} ]; do sleep 0.05; done"
    stack.script("flood", f"{waits}; yes '{CHATTER}' | head -c 100000000; echo; echo '{RESULT}'")
    job = stack.submit(chain=["flood"])
    stack.monitor_pid(job)
    stack.cli("down")
    stack.gate().touch()
    until(lambda: Run(stack.client.home.run_folder(job.id, 1)).ending)
    seconds = timed(stack.wait, job)
    show_seconds("Restarting the stack and catching up on 100 MB of output", seconds, 3)


if __name__ == "__main__":
    for benchmark in (pickup, throughput, re_attach, fail_over, flood, catch_up):
        with rig() as stack:
            stack.warm_up()
            benchmark(stack)
