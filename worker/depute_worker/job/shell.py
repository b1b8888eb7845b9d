"""A check or a set-up command, under a monitor, so that it too runs once and outlives a crash.

One that dies with its machine is run again, once all its processes are gone.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from depute.config.settings import Limits
from depute.formats.text import ending
from depute.job import COULD_NOT_START_CODES
from depute.outcome import Failure
from depute_worker.job.assignment import Assignment, Follower
from depute_worker.job.sandbox.reach import enclosed
from depute_worker.policy.failover import MAX_RECOVERIES
from depute_worker.policy.verdict import CANCELLED, LOST, interruption
from depute_worker.process import monitor
from depute_worker.process.run import Command, Run, Stop

OUTPUT_LENGTH = 6000


@dataclass(frozen=True)
class ShellOutcome:
    exit_code: int | None
    output: str
    interruption: Failure | None

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and self.interruption is None

    @property
    def could_not_start(self) -> bool:
        return self.exit_code in COULD_NOT_START_CODES


def run_shell(
    work: Assignment,
    run: Run,
    command: str,
    folder: str,
    limits: Limits,
    env: Mapping[str, str],
    *,
    writes: bool,
) -> ShellOutcome:
    launch = shell_command(command, folder, limits, env)
    return run_to_end(run, lambda: enclosed(work, launch, writes=writes), limits, work.follower)


def shell_command(command: str, folder: str, limits: Limits, env: Mapping[str, str]) -> Command:
    return Command(
        # One stream keeps errors in their place among the other lines.
        argv=["/bin/sh", "-c", f"exec 2>&1; {command}"],
        cwd=folder,
        env={**env, "PWD": folder},
        time_limit=limits.time_limit,
        max_output=limits.max_output,
    )


def run_to_end(
    run: Run, prepare: Callable[[], Command], limits: Limits, follower: Follower, *, repeatable: bool = True
) -> ShellOutcome:
    for each in _with_reruns(run) if repeatable else [run]:
        outcome = _follow(follower, each, prepare, limits)
        if outcome.interruption != LOST or follower.is_cancelled() or not each.is_gone:
            break
    return outcome


def _with_reruns(run: Run) -> list[Run]:
    """It, and those that take its place if it is lost."""
    reruns = [Run(run.folder.with_name(f"{run.folder.name}.{n + 2}")) for n in range(MAX_RECOVERIES)]
    return [run, *reruns]


def _follow(follower: Follower, run: Run, prepare: Callable[[], Command], limits: Limits) -> ShellOutcome:
    for alive in run.follow(follower.spawner, prepare, follower.wake):
        if follower.is_cancelled() and alive:
            run.stop(Stop(failure=CANCELLED))
    printed = "".join(run.tail(stream, 8 * OUTPUT_LENGTH) for stream in (monitor.STDOUT, monitor.STDERR))
    end = run.ending
    return ShellOutcome(
        exit_code=end.code if end else None,
        output=ending(printed.strip(), OUTPUT_LENGTH),
        interruption=interruption(end, run.stopped_for, limits),
    )
