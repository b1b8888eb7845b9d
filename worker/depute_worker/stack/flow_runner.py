"""The process that runs one detached workflow. The supervisor starts it again while its order stands."""

import asyncio
import json
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from depute.aio import AsyncClient
from depute.client import Client
from depute.errors import NotFound, Unreachable, Unreadable
from depute.flow.folder import FlowFolder, Terms
from depute.flow.loop import FlowLoop
from depute.flow.runner import carry_out
from depute.flow.runs import Order
from depute.formats.locks import wait_for_lock
from depute.operations.environments import UMASK_VARIABLE
from depute.operations.stack import detached_runs

#: A workflow may itself be what kills its process.
MAX_RESTARTS = 20


def run(run_id: str) -> None:
    client = Client(source="flow")
    file = detached_runs(client.home) / run_id
    if not file.exists():  # It has ended, and the supervisor has yet to notice.
        return
    try:
        folder = FlowFolder.find(client.home, run_id)
        with wait_for_lock(folder.lock):
            if _live_once(client, folder, Order(**json.loads(file.read_bytes()))):
                file.unlink()
    except (NotFound, Unreadable):
        file.unlink()


def _live_once(client: Client, folder: FlowFolder, order: Order) -> bool:
    """Whether the run is over."""
    before = folder.read()
    restarts = before.lives - order.lives
    if restarts > MAX_RESTARTS:
        error = f"Its process died {restarts} times. See {folder.output}."
        folder.save(before.model_copy(update={"state": "failed", "error": error}))
        return True
    _take_on(order, Path(before.workspace))

    async def live() -> bool:
        async with AsyncClient(client) as waiter:
            _, error = await carry_out(
                waiter,
                folder,
                Terms.model_validate(order.terms),
                show=lambda _: None,
                retry_failed=order.retry_failed and not restarts,
            )
        return not isinstance(error, Unreachable)

    with (
        folder.output.open("a", buffering=1, errors="backslashreplace") as output,
        redirect_stdout(output),
        redirect_stderr(output),
        asyncio.Runner(loop_factory=FlowLoop) as runner,
    ):
        return runner.run(live())


def _take_on(order: Order, workspace: Path) -> None:
    """The surroundings of whoever started it, which its jobs and commands then get."""
    if workspace.is_dir():
        os.chdir(workspace)
    if order.env:
        own = {name: os.environ[name] for name in ("DEPUTE_HOME", "DEPUTE_REDIS_URL") if name in os.environ}
        os.environ.clear()
        os.environ.update(order.env | own)
        os.umask(int(os.environ.pop(UMASK_VARIABLE)))


if __name__ == "__main__":
    run(sys.argv[1])
