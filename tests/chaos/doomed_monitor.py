"""Stands in for the spawner's script, so that a job's first monitor dies after its Nth durable step."""

import itertools
import json
import os
import runpy
import signal
import subprocess

SCRIPT, LAST_STEP = json.loads(os.environ["CHAOS_MONITOR"])
steps = itertools.count(1)


def watch(owner, name):
    original = getattr(owner, name)

    def step(*args, **options):
        result = original(*args, **options)
        if next(steps) == LAST_STEP and os.path.basename(os.getcwd()) == "1" and not os.path.exists("killed"):
            open("killed", "w").close()  # In the run's folder, where the test looks for it.
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    setattr(owner, name, step)


watch(os, "fsync")
watch(os, "link")
watch(os, "replace")
watch(subprocess.Popen, "__init__")
runpy.run_path(SCRIPT, run_name="__main__")
