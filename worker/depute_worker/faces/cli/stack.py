"""`up`, `down`, `worker` and `gc`."""

import time
from collections.abc import Sequence
from contextlib import suppress

import click
from pydantic import ByteSize

from depute.client import Client
from depute.config.caller import require_person
from depute.config.settings import load_settings
from depute.errors import Conflict, Unreachable
from depute.formats.text import counted, printable
from depute.operations.stack import ensure_stack, renew_stack, stop_marker
from depute_worker.faces.cli.common import Duration, JobId, columns, connect, json_option, show
from depute_worker.faces.listing import status_text
from depute_worker.stack.crew import forget_crew, get_crew, set_crew
from depute_worker.stack.services import Service, stop_stack
from depute_worker.stack.supervisor import Supervisor

START_SECONDS = 30

queue_option = click.option(
    "--queue",
    "queues",
    metavar="NAME",
    multiple=True,
    help='Serve this queue in place of "default". Repeatable.',
)


@click.command()
@click.option(
    "--workers", type=click.IntRange(1, 64), help="How many. It is 1 until you say, and again after down."
)
@queue_option
@click.option("--foreground", is_flag=True, help="Stay and supervise, for a service manager or a container.")
@json_option
def up(workers: int | None, queues: tuple[str, ...], foreground: bool, as_json: bool) -> None:
    """Start Redis and the workers, and keep them running. With DEPUTE_REDIS_URL, only the workers.

    `run` and `submit` do this by themselves, for one worker. A stack on outdated code is started afresh.
    """
    client = connect()
    require_person(client.home, "start the stack")
    load_settings(client.home)
    count, served = get_crew(client.home)
    set_crew(client.home, count := workers or count, queues or served)
    if foreground:
        supervisor = Supervisor(client.home, managed=True)
        if not supervisor.take_over():
            raise Conflict("The stack is running already, as a service. Stop it first: depute down")
        supervisor.serve()
    renew_stack(client.home, client.outside_redis)
    client.workers()  # An outside Redis that cannot be reached is an error here, not in a log.
    ensure_stack(client.home, "resize", client.outside_redis)
    deadline = time.monotonic() + START_SECONDS
    while not _has_crew(client, count, queues or served):
        if time.monotonic() > deadline:
            raise Unreachable(f"The workers have not started. See the logs in {client.home.folder('logs')}.")
        time.sleep(0.02)
    status = client.status()
    show(status, as_json, lambda: status_text(status, columns()))


def _has_crew(client: Client, count: int, queues: Sequence[str]) -> bool:
    pids = {service.pid for service in Service.workers(client.home)}
    ours = [w for w in client.workers() if w.machine == client.home.machine and w.pid in pids]
    return len(ours) == count and all(set(queues) <= set(worker.queues) for worker in ours)


@click.command()
@json_option
def down(as_json: bool) -> None:
    """Stop the workers and Redis. Running agents go on, and queued jobs stay queued."""
    from depute_worker.process.run import live_jobs

    home = connect().home
    require_person(home, "stop the stack")
    with suppress(OSError):  # A full disk must not keep it from stopping.
        stop_marker(home).touch()
    stopped = stop_stack(home)
    forget_crew(home)
    alive = live_jobs(home.folder("runs"))
    lines = ["Stopped." if stopped else "The stack was not running."]
    lines += [
        f"The agent of job {job_id} is left running. The next worker re-attaches to it." for job_id in alive
    ]
    show({"stopped": stopped, "running": alive}, as_json, lambda: "\n".join(lines))


@click.command()
@queue_option
def worker(queues: tuple[str, ...]) -> None:
    """Run one worker here, logging to stderr. Stopping it leaves its agent running."""
    from depute_worker.stack.worker.broker import serve

    client = connect()
    require_person(client.home, "start a worker")
    client.workers()
    serve(queues, echo=True)


@click.command()
@click.argument("job_ids", metavar="[ID]...", type=JobId(), nargs=-1)
@click.option("--older-than", type=Duration(), help="In place of retention.age of the config. It may be 0.")
@json_option
def gc(job_ids: tuple[str, ...], older_than: float | None, as_json: bool) -> int:
    """Remove finished jobs that are past the config's [retention], as workers do every hour.

    A pending result stays, with what it builds on. With IDs, remove just their conversations, pending too.
    """
    from depute_worker.stack.retention import collect

    client = connect()
    require_person(client.home, "remove jobs")
    done = collect(client, load_settings(client.home).retention, older_than=older_than, named=job_ids)
    runs = f" and {counted(done.removed_runs, 'workflow run')}," if done.removed_runs else ""
    freed = ByteSize(done.freed_bytes).human_readable()
    lines = [
        f"Removed {counted(done.removed, 'job')}{runs} and freed {freed}.",
        *(f"Saved work that is in no result in {path}" for path in done.saved),
        *(f"! Not removed: {problem}" for problem in done.problems),
    ]
    show(done, as_json, lambda: printable("\n".join(lines)))
    return int(bool(done.problems))
