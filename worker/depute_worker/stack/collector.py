"""A worker's regular collection, in a process of its own. Python would keep the memory that it takes."""

import os
import subprocess
import sys
import tempfile
import threading

from depute.client import Client
from depute.config.settings import Retention
from depute_worker.stack.retention import Collected, collect
from depute_worker.stack.services import module_command


def collect_apart(retention: Retention) -> Collected:
    command = module_command("stack.collector", retention.model_dump_json())
    env = os.environ | {"TMPDIR": tempfile.gettempdir()}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, start_new_session=True) as child:
        printed = child.stdout.read() if child.stdout else b""
    if not printed:
        raise subprocess.CalledProcessError(child.returncode, command)
    return Collected.model_validate_json(printed)


def _end_with_the_worker() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_worker, daemon=True).start()
    print(collect(Client(), Retention.model_validate_json(sys.argv[1])).model_dump_json())
