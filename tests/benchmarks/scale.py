"""Many jobs and many workers: `python -m tests.benchmarks.scale`."""

import json
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil

from tests.benchmarks.copies import copy_finished_job
from tests.benchmarks.queue import peaks
from tests.benchmarks.rig import RESULT, medians, rig, run_group, samples, timed
from tests.benchmarks.verdicts import (
    judge,
    judge_flat,
    judge_megabytes,
    judge_no_slower,
    judge_ratio,
    judge_seconds,
)

SLEEPERS, SLEEP_SECONDS = 16, 3
IDLE_SECONDS = 60
#: Growth is counted from the end of the first jobs, by which time caches have filled.
FIRST_JOBS, MANY_JOBS = 500, 10_000
#: The bound on Redis's memory: so much, and more for each finished job and each of the largest batch.
REDIS_MEGABYTES, JOB_KILOBYTES, BATCH_KILOBYTES = 25, 2, 1


def requests(stack, count, **options):
    return [{"task": f"Task {n}", "workspace": stack.workspace, **options} for n in range(count)]


def batch(stack):
    stack.client.pause()
    lines = "".join(json.dumps({"task": f"Task {n}"}) + "\n" for n in range(10_000))
    seconds = timed(lambda: stack.cli("submit", "--batch", "-", input=lines))
    judge_seconds("A batch of 10,000 jobs", [seconds], 2)


def judge_redis(when, resident, jobs, largest_batch=0):
    bound = REDIS_MEGABYTES + (jobs * JOB_KILOBYTES + largest_batch * BATCH_KILOBYTES) // 1000
    judge_megabytes(f"Redis {when}, with {jobs:,} finished jobs", resident, bound)


def history(small):
    with rig() as large:
        large.warm_up()
        copy_finished_job(small, 100), copy_finished_job(large, 100_000)
        for command in (["list"], ["status"], ["status", "c000000050"]):
            measures = [partial(timed, stack.call, "depute", *command) for stack in (large, small)]
            many, few = medians(21, *measures, pause=0.1)
            judge_ratio(f"`{' '.join(command)}` with 100,000 finished jobs", many, "with 100", few, 1.2)
        searches = [timed(lambda: large.client.list(search="nowhere")) for _ in range(5)]
        judge_seconds("A search that reads the tasks of them all", searches, 0.5)
        judge_redis("at its peak", peaks(large)[1], 100_000)


def crew(stack):
    stack.script("sleeper", f"sleep {SLEEP_SECONDS}; echo '{RESULT}'")

    def finish_all():
        jobs = stack.client.submit_batch(requests(stack, SLEEPERS, chain=["sleeper"], mode="ask"))
        stack.client.wait_many([job.id for job in jobs])

    one = timed(finish_all)
    stack.cli("up", "--workers", "8")
    finish_all()  # A worker's first job also loads its driver.
    speedup = one / timed(finish_all)
    judge(
        f"8 workers on {SLEEPERS} jobs of {SLEEP_SECONDS} s",
        f"{speedup:.2f} times as fast as one",
        "at least 7.5",
        speedup >= 7.5,
    )


def blocked(free):
    with rig() as crowded:
        for stack, count in ((free, 0), (crowded, 10_000)):
            stack.script("sleeper", "sleep 600")
            stack.cli("up", "--workers", "2")
            stack.to_start(partial(stack.submit, chain=["sleeper"]))
            stack.client.submit_batch(requests(stack, count))
        compare_starts("10,000 jobs blocked on one workspace", crowded, free)


def blocked_apart(free):
    """The hardest case: each waits in a folder of its own, for one exclusive backend."""
    with rig() as crowded:
        for stack, count in ((free, 0), (crowded, 2000)):
            stack.script("solo", "sleep 600")
            stack.config["backends"]["solo"]["exclusive"] = True
            stack.configure()
            stack.cli("up", "--workers", "2")
            stack.to_start(partial(stack.submit, chain=["solo"], mode="ask"))
            folders = [stack.workspace / f"folder{number}" for number in range(2000)]
            for folder in folders:  # On both sides, since they also make the snapshot slower.
                folder.mkdir()
            stack.client.submit_batch(
                {"task": "x", "workspace": f, "chain": ["solo"]} for f in folders[:count]
            )
            stack.client.trust(aside := tempfile.mkdtemp(dir=stack.folder))
            stack.client.wait(stack.submit(chain=["claude"], workspace=aside).id)
        compare_starts("2,000 jobs in as many folders, blocked on one backend", crowded, free)


def compare_starts(what, crowded, free):
    measures = [partial(s.to_start, partial(s.submit, chain=["claude"], mode="ask")) for s in (crowded, free)]
    many, none = samples(41, *measures, pause=0.1)
    judge_no_slower(f"Submit to start past {what}", many, "past none", none)


def processes_of(stack):
    """Found by their home, since one that has outlived its parent is nobody's child."""
    everyone = psutil.process_iter(["environ"])
    found = {p for p in everyone if (p.info["environ"] or {}).get("DEPUTE_HOME") == str(stack.home)}
    return found | {psutil.Process(stack.pid("redis"))}  # Redis writes its title over its environment.


def megabytes(processes):
    """Proportional set size, which counts a shared page once."""
    return sum(process.memory_full_info().pss for process in processes) / 1e6


def processor_seconds(processes):
    threads = [
        f"/proc/{process.pid}/task/{thread.id}" for process in processes for thread in process.threads()
    ]
    return sum(int(Path(thread, "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def idle(stack):
    time.sleep(1)
    processes = processes_of(stack)
    before = processor_seconds(processes)
    time.sleep(IDLE_SECONDS)
    share = (processor_seconds(processes) - before) / IDLE_SECONDS * 100
    judge("The idle stack's processor time", f"{share:.3f}% of a core", "under 0.1%", share < 0.1)
    judge_megabytes("The idle stack's memory, with Redis", megabytes(processes), 150)


def growth(stack):
    def size_after(count):
        stack.client.wait(stack.client.submit_batch(requests(stack, count))[-1].id)
        time.sleep(1)
        redis = psutil.Process(stack.pid("redis"))
        return megabytes(processes_of(stack) - {redis}), megabytes([redis])

    (before, _), (after, redis_after) = size_after(FIRST_JOBS), size_after(MANY_JOBS)
    judge_flat(f"The stack's memory over {MANY_JOBS:,} jobs, without Redis", before, after)
    judge_redis(
        "after them",
        psutil.Process(stack.pid("redis")).memory_info().rss / 1e6,
        FIRST_JOBS + MANY_JOBS,
        MANY_JOBS,
    )
    judge_megabytes("The idle stack's memory after them, with Redis", after + redis_after, 150)


def patches(stack):
    stack.script("bulky", f"yes $DEPUTE_JOB{'x' * 989} | head -c 10000000 > big.txt; echo '{RESULT}'")
    for _ in range(20):
        stack.run(chain=["bulky"], worktree=True)
    judge_redis("at its peak through twenty patches of 10 MB", peaks(stack)[1], 20)


if __name__ == "__main__":
    run_group(batch, history, crew, blocked, blocked_apart, idle, growth, patches)
