"""The process that runs one detached workflow. The supervisor starts it again while its order stands.

A run's last act is to leave another order, for sending the news of its end. So no notifier holds up a run.
"""

import asyncio
import json
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from io import TextIOWrapper
from pathlib import Path
from typing import cast

from depute.aio import AsyncClient
from depute.client import Client
from depute.config.home import Home
from depute.config.settings import Notify, load_settings
from depute.errors import BadInput, NotFound, Unreachable, Unreadable
from depute.flow.api import FlowFailed
from depute.flow.folder import FlowFolder, Terms
from depute.flow.loop import FlowLoop
from depute.flow.runner import WATCH_SECONDS, carry_out
from depute.flow.runs import Order
from depute.formats.files import write_whole
from depute.formats.locks import wait_for_lock
from depute.operations.environments import UMASK_VARIABLE
from depute.operations.stack import detached_runs
from depute_worker.job.masking import Mask
from depute_worker.stack.notify.channels import channels_of
from depute_worker.stack.notify.notices import Notice, notice_of_run
from depute_worker.stack.notify.notifier import send

#: A workflow may itself be what kills its process.
MAX_RESTARTS = 20
#: How long a cancelled workflow has to end by itself.
CANCEL_SECONDS = 5
#: How the name of an order ends that is only for sending a notice.
NOTICE = ".notice"


def run(run_id: str) -> None:
    client = Client(source="flow")
    file = detached_runs(client.home) / run_id
    if not file.exists():  # It has ended, and the supervisor has yet to notice.
        return
    if file.suffix == NOTICE:
        _send_notice(client.home, file)
        return
    try:
        folder, order = FlowFolder.find(client.home, run_id), Order(**json.loads(file.read_bytes()))
        with wait_for_lock(folder.lock):
            if _live_once(client, folder, order):
                _order_notice(client.home, folder, order)
                file.unlink()
    except (NotFound, Unreadable):
        file.unlink()


def _notifiers(home: Home) -> Notify:
    with suppress(BadInput):  # A broken config must not keep a run from ending.
        return load_settings(home).notify
    return Notify()


def _order_notice(home: Home, folder: FlowFolder, order: Order) -> None:
    if channels_of(_notifiers(home)):
        run = folder.read()
        notice = notice_of_run(run, Mask(order.env or {}, os.environ, project=run.workspace)(run.error or ""))
        write_whole(
            detached_runs(home) / f"{run.id}.{run.lives}{NOTICE}", json.dumps(asdict(notice)).encode()
        )


def _send_notice(home: Home, file: Path) -> None:
    notice, notify = Notice(**json.loads(file.read_bytes())), _notifiers(home)
    with ThreadPoolExecutor() as threads:
        threads.map(partial(send, [notice], notify), channels_of(notify))
    file.unlink()


def _live_once(client: Client, folder: FlowFolder, order: Order) -> bool:
    """Whether the run is over."""
    before = folder.read()
    restarts = before.lives - order.lives
    if restarts and before.state != "running":  # It had ended, and was killed before it could say so.
        return True
    refusal = None
    if restarts > MAX_RESTARTS:
        refusal = FlowFailed(
            f"Its process died {restarts} times. See {folder.output}.",
            code="flow_died",
            count=restarts,
            file=folder.output,
        )
    _take_on(order, Path(before.workspace))
    _print_to(folder.output)
    if not folder.cancelled.exists():
        threading.Thread(target=_die_once_cancelled, args=[folder], daemon=True).start()

    async def live() -> bool:
        async with AsyncClient(client) as waiter:
            run, error = await carry_out(
                waiter,
                folder,
                Terms.model_validate(order.terms),
                show=lambda _: None,
                retry_failed=order.retry_failed and not restarts,
                refusal=refusal,
            )
        if isinstance(error, Unreachable) and restarts < MAX_RESTARTS:
            folder.save(run.model_copy(update={"state": "running", "error": None, "error_cause": None}))
            return False
        return True

    with asyncio.Runner(loop_factory=FlowLoop) as runner:
        return runner.run(live())


def _die_once_cancelled(folder: FlowFolder) -> None:
    """A workflow that blocks hears no cancel. The next life runs none of its code, and stops its jobs."""
    while not folder.cancelled.exists():
        time.sleep(WATCH_SECONDS)
    time.sleep(CANCEL_SECONDS)
    os._exit(1)


def _print_to(output: Path) -> None:
    """By descriptor, for the sake of the workflow's children and of a crash's last words."""
    with output.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    cast(TextIOWrapper, sys.stdout).reconfigure(line_buffering=True, errors="backslashreplace")


def _take_on(order: Order, workspace: Path) -> None:
    """The surroundings of whoever started it, which its jobs and commands then get."""
    with suppress(OSError):  # Its first call will say what has become of the workspace.
        os.chdir(workspace)
    if order.env:
        own = {name: os.environ[name] for name in ("DEPUTE_HOME", "DEPUTE_REDIS_URL") if name in os.environ}
        os.environ.clear()
        os.environ.update(order.env | own)
        os.umask(int(os.environ.pop(UMASK_VARIABLE)))


if __name__ == "__main__":
    run(sys.argv[1])
