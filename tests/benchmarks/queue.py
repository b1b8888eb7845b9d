"""The queue beside pueue and stock Dramatiq: `python -m tests.benchmarks.queue`."""

import re
import time
from pathlib import Path

from depute_worker.process.run import Run
from tests.benchmarks import peers
from tests.benchmarks.rig import RESULT, medians, rig, run_group, timed
from tests.benchmarks.verdicts import compared, judge_flat, judge_megabytes, judge_ratio, judge_seconds, note
from tests.stack import until

QUEUED = 200
FLOOD_MEGABYTES, BACKLOG_MEGABYTES = 300, 100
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
    judge_ratio("Idle Client.submit to the agent's start", ours, "stock Dramatiq", theirs, 0.1)


def per_job(stack, release):
    before = len(stack.starts())
    release()
    while len(starts := stack.starts()[before:]) < QUEUED:
        time.sleep(0.5)
    return (starts[-1] - starts[0]) / (QUEUED - 1)


def throughput(stack):
    with peers.pueue(stack) as pueue:
        warm, cold, theirs = medians(
            15,
            lambda: stack.to_start(lambda: stack.call("depute", "submit", "x")),
            lambda: stack.to_start(lambda: stack.call("depute", "submit", "x", warm=False)),
            lambda: stack.to_start(lambda: pueue("add", stack.program)),
            pause=0.5,
        )
        what = "Idle `depute submit` to the agent's start"
        judge_ratio(f"{what}, with the warm process", warm, "pueue", theirs, 0.5)
        note(f"{what}, without it", compared(cold, "pueue", theirs))
        pueue("wait"), pueue("pause"), stack.client.pause()
        for _ in range(QUEUED):
            pueue("add", stack.program), stack.submit(chain=["claude"])
        ours, theirs = per_job(stack, stack.client.resume), per_job(stack, lambda: pueue("start"))
    judge_ratio(f"Time per job over {QUEUED} queued", ours, "pueue", theirs, 0.1)


def re_attach(stack):
    stack.script("sleeper", "sleep 600")
    job, delays = stack.until_job(stack.submit(chain=["sleeper"]), lambda job: job.attempts), []
    for count in range(5):
        time.sleep(2)
        killed = time.time()
        stack.kill()
        delays.append(until(lambda: stack.events(job, "reattached")[count:])[0].at.timestamp() - killed)  # noqa: B023
    stack.cli("cancel", job.id)
    judge_seconds("SIGKILL of the worker to re-attached", delays, 1)


def fail_over(stack):
    notice = '{"type":"system","subtype":"api_retry","error_status":429}'
    stack.script("limited", f"trap '' TERM; echo '{notice}'; sleep 600")
    delays = []
    for _ in range(5):
        stack.client.clear_cooldowns()
        stack.run(chain=["limited", "claude"])
        delays.append(stack.starts()[-1] - stack.starts()[-2])
    judge_seconds("A 429 from a CLI that ignores SIGTERM to the next target's start", delays, 1)


def peaks(stack):
    """The most that the worker and Redis have each held, in MB. The kernel notes every spike."""
    statuses = [Path(f"/proc/{stack.pid(name)}/status").read_text() for name in ("worker-1", "redis")]
    return [int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024 / 1e6 for status in statuses]


def printing(lines, megabytes):
    return f"yes '{lines}' | head -c {megabytes * 10**6}; echo; echo '{RESULT}'"


def peaks_in_a_flood(driver, lines, megabytes):
    with rig() as stack:
        stack.script("flood", printing(lines, megabytes))
        stack.config["backends"]["flood"]["driver"] = driver
        stack.configure()
        assert stack.client.wait(stack.submit(chain=["flood"]).id).state == "succeeded"
        return peaks(stack)


def flood(_):
    """Flat means that all of the output takes no more memory than a quarter of it, on a fresh stack each."""
    for name, driver, lines in (("JSON", "claude", CHATTER), ("plain", "command", "y")):
        sizes = FLOOD_MEGABYTES // 4, FLOOD_MEGABYTES
        quarter, whole = (peaks_in_a_flood(driver, lines, megabytes) for megabytes in sizes)
        for who, less, more in (
            ("The worker", quarter[0], whole[0]),
            ("With Redis", sum(quarter), sum(whole)),
        ):
            judge_megabytes(f"{who}, at the peak of {sizes[1]} MB of {name} lines", more, 80)
            judge_flat(f"{who}, at the peak of {sizes[0]} and of {sizes[1]} MB of them", less, more)


def caught_up(stack, megabytes):
    """The seconds that it took, and the peak memory of the worker and Redis together."""
    stack.script("flood", f"until [ -e {stack.gate()} ]; do sleep 0.05; done; {printing(CHATTER, megabytes)}")
    job = stack.submit(chain=["flood"])
    stack.monitor_pid(job)
    stack.cli("down")
    stack.gate().touch()
    until(lambda: Run(stack.client.home.run_folder(job.id, 1)).ending)
    seconds = timed(stack.wait, job)
    assert stack.client.get(job.id).state == "succeeded"
    return seconds, sum(peaks(stack))


def catch_up(stack):
    seconds, whole = caught_up(stack, BACKLOG_MEGABYTES)
    judge_seconds(f"Restarting the stack and catching up on {BACKLOG_MEGABYTES} MB of output", [seconds], 3)
    with rig() as other:
        other.warm_up()
        _, quarter = caught_up(other, BACKLOG_MEGABYTES // 4)
    judge_flat("The worker and Redis, catching up on a quarter of that and on all", quarter, whole)


if __name__ == "__main__":
    run_group(pickup, throughput, re_attach, fail_over, flood, catch_up)
