"""The rules for a job that submits jobs of its own."""

import os

from depute.config.caller import calling_job, is_shut_out
from depute.config.settings import Settings
from depute.errors import Forbidden, Unreachable
from depute.job import Job
from depute.operations.connection import Connection
from depute.operations.environments import DEPTH_VARIABLE

MAX_DEPTH = 3


def checked_depth(connection: Connection, settings: Settings) -> int:
    """How many jobs stand between a person and this caller. Raises if the caller may not submit here."""
    text = os.environ.get(DEPTH_VARIABLE, "")
    depth = int(text) if text.isdecimal() else 0
    if depth >= MAX_DEPTH:
        raise Forbidden(f"Jobs have delegated to each other {depth} deep. Do this task yourself.")
    caller = _caller_on_this_stack(connection)
    if caller:
        _require_nesting_allowed(connection, caller, settings)
    elif not connection.outside_redis and is_shut_out(connection.home) and not connection.fleet.workers():
        raise Unreachable("That stack has no worker, and a job cannot start one. Ask the user for: depute up")
    return depth


def _caller_on_this_stack(connection: Connection) -> Job | None:
    jobs, job_id = connection.jobs, calling_job()
    if job_id:
        ids = [job_id]
    elif is_shut_out(connection.home):  # A job that has dropped its variables may be any that is running.
        ids = jobs.running()[:1]
    else:
        return None
    return next(iter(jobs.read(ids, brief=True)), None)


def _require_nesting_allowed(connection: Connection, caller: Job, settings: Settings) -> None:
    # A standby keeps the id of the job for which it was started, so a later turn may be the caller.
    turns = connection.jobs.turns(caller.conversation, brief=True)
    running = next((turn for turn in turns if not turn.ended), None)
    if running and not settings.allow_nested:
        raise Forbidden(
            f"Job {running.id} is submitting to its own stack, and with one worker would wait for ever."
            " Do the task yourself, or have the user set allow_nested = true and start more workers."
        )
