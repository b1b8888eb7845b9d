"""Workers that come to grief at a chosen step. The product has no hooks: its calls are wrapped from here.

Each line on stdin is a fate, for which a worker is forked that serves until it finds the queue empty:

    {}                          none
    {"die": [STEP, N]}          SIGKILL once STEP has been taken for the Nth time
    {"monitor": N}              each job's first monitor dies at its Nth step
    {"stutter": true}           every Redis write is sent twice, as when a reply is lost
    {"amnesia": true}           it launches an attempt again instead of re-attaching
    {"fatalist": true}          it does not go on after a lost attempt
    {"careless": true}          it goes on without clearing the lost attempt's processes away
    {"trusting": true}          it lands a commit without running the check
    {"client": [ARGS, ENV]}     it is no worker, but this `depute` command

The answer is a line with the worker's exit code and the steps that it took.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import redis

from depute.store.slot import Slot
from depute_worker.faces.cli.main import execute, preload
from depute_worker.job.landing.checkout import LandingCheckout
from depute_worker.policy import failover
from depute_worker.process import monitor
from depute_worker.process.replay import Replay
from depute_worker.process.run import Run
from depute_worker.process.spawner import Spawner
from depute_worker.stack.worker import broker
from depute_worker.workspace import swapping

READS = {"GET", "HGET", "HMGET", "HGETALL", "ZRANGE", "read", "ended", "workers", "leftovers"}
#: Where a step is taken is told by the nearest function that is in none of these files.
PLUMBING = {"disk.py", "command.py", "records.py"}


def place():
    """The worker's function that is at work, or `None` on a thread that serves no job."""
    frame, names = sys._getframe(), []
    while frame:
        file = Path(frame.f_code.co_filename)
        if "depute_worker" in file.parts and file.name not in PLUMBING:
            names.append(f"{file.stem}.{frame.f_code.co_name}")
        frame = frame.f_back
    return names[0] if {"consumer.__next__", "broker._delegate", "main.execute"} & {*names} else None


def redis_write(server, command, *args, **_):
    name = args[2] if command.startswith("EVAL") else command
    return name not in READS and f"redis {name}"


def arm(fate, trace):
    taken = Counter()

    def watch(owner, name, describe):
        original = getattr(owner, name)

        def step(*args, **options):
            result = original(*args, **options)
            if (what := describe(*args, **options)) and (where := place()):
                if fate.get("stutter") and what.startswith("redis"):
                    result = original(*args, **options)
                taken[label := f"{what} in {where}"] += 1
                print(json.dumps([label, taken[label]]), file=trace, flush=True)
                if fate.get("die") == [label, taken[label]]:
                    os.kill(os.getpid(), signal.SIGKILL)
            return result

        setattr(owner, name, step)

    watch(redis.Redis, "execute_command", redis_write)
    watch(redis.client.Pipeline, "execute", lambda *_: "redis transaction")
    watch(os, "fsync", lambda *_: "fsync")
    watch(os, "replace", lambda *_, **__: "rename")
    watch(os, "rename", lambda *_, **__: "rename")
    watch(swapping, "_rename", lambda *_: "rename")
    # Just after its start, so that git goes on writing while the next worker takes over.
    watch(subprocess.Popen, "__init__", lambda _, argv, **__: argv[0] == "git" and "git")
    watch(Replay, "_write", lambda *_: "journal")
    watch(Spawner, "spawn", lambda *_: "launch")
    watch(Run, "feed", feeding())


def feeding():
    fed = set()

    def describe(run, everything, *, end):
        news = (run.folder, len(everything), end) not in fed
        fed.add((run.folder, len(everything), end))
        return news and "input"

    return describe


def forget_launches():
    follow = Run.follow

    def launch_again(run, *args):
        if run.started and not run.alive:
            (run.folder / monitor.STARTED).unlink()
        return follow(run, *args)

    Run.follow = launch_again


def live(fate, trace):
    arm(fate, trace)
    if fate.get("trusting"):
        LandingCheckout.check = lambda *_: None
    if "client" in fate:
        args, env = fate["client"]
        os.environ.update(env)
        os.dup2(2, 1)  # Stdout is for the answers.
        os._exit(execute(args))
    if "monitor" in fate:
        os.environ["CHAOS_MONITOR"] = json.dumps([monitor.__file__, fate["monitor"]])
        monitor.__file__ = str(Path(__file__).with_name("doomed_monitor.py"))
    if fate.get("amnesia"):
        forget_launches()
    if fate.get("fatalist"):
        failover.MAX_RECOVERIES = 0
    if fate.get("careless"):
        Run.sweep, Run.is_gone = lambda run: None, True
    claim = Slot.claim
    Slot.claim = lambda *args: claim(*args) or os._exit(0)
    broker.serve([], echo=False)


if __name__ == "__main__":
    preload([])
    for line in sys.stdin:
        with tempfile.TemporaryFile("w+") as trace:
            if not (pid := os.fork()):
                live(json.loads(line), trace)
            code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            trace.seek(0)
            print(json.dumps([code, [*map(json.loads, trace)]]), flush=True)
