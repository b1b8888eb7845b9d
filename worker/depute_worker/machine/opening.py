"""A folder in which a person can look at a result."""

import os
from collections.abc import Mapping
from pathlib import Path

from depute.client import Client
from depute.config.settings import load_settings
from depute.errors import BadInput, Conflict
from depute.operations.authority import require_reviewer
from depute.operations.connection import connection_of
from depute_worker.job.evidence.result import turns_in
from depute_worker.job.sandbox.reach import Reach
from depute_worker.job.worktree.checkout import released
from depute_worker.job.worktree.layers import conversation_layers, laying
from depute_worker.job.worktree.sent import at_hand
from depute_worker.workspace import Pool
from depute_worker.workspace.checkout import build
from depute_worker.workspace.checkout.dependencies.python import OUTSIDE_VENV, is_venv
from depute_worker.workspace.git.command import Confine
from depute_worker.workspace.git.repository import top_of


def open_result(client: Client, job_id: str) -> Path:
    """The conversation's checkout, made again if need be. From now on, no other conversation gets it."""
    home, jobs = connection_of(client).home, connection_of(client).jobs
    job = jobs.record(client.get(job_id).id)
    if job.started_at and job.machine != home.machine:
        raise BadInput(f"Job {job.id} ran on another machine. Do this there, or see: depute diff {job.id}")
    if not (job.worktree or job.checkout):
        return Path(job.workspace)
    require_reviewer(connection_of(client), [job.id], "open")
    checkout = Pool(home.data).checkout(job.conversation)
    turns = turns_in(client.turns(job.id))
    if not turns and job.ended:
        raise Conflict(f"Job {job.id} ended before it had a worktree. See why: depute status {job.id}")
    if not turns:
        raise Conflict(f"Job {job.id} has no worktree yet. Try again once its agent has started.")
    with checkout.locked(), at_hand(connection_of(client), job) as workspace:
        state = checkout.state
        if checkout.is_ready:
            if state:
                checkout.save(state, reserved=True)
            return Path(turns[-1].checkout or "")
        if busy := [turn.id for turn in client.turns(job.id) if turn.started_at and not turn.ended]:
            raise Conflict(f"Job {busy[0]} is making this worktree ready. Try again in a moment.")
        layers = conversation_layers(client, turns, state)
        lay = laying(client, job.workspace, layers, state.without if state else [])
        settings = load_settings(home)
        scope = Reach.in_checkout(home, settings, workspace, checkout, os.environ)
        confine: Confine = scope.confine if job.sandboxed else list
        spec = build.CheckoutSpec(
            workspace=workspace,
            env=os.environ,
            copy=settings.worktree.overridden(job.setup, job.copy_).copy_,
            check=turns[-1].check,
            again=True,
            packages_of=[job.conversation],
            lay=lay,
            confine=confine,
        )
        return build.open_anew(checkout, spec, released(client))


def activation_script(folder: Path, env: Mapping[str, str]) -> str | None:
    """Of the folder's copy of the active virtual environment, if it has one."""
    active, top = env.get("VIRTUAL_ENV"), top_of(folder)
    if not active or Path(active).is_relative_to(top):
        return None
    copies = [place / name for place in (folder, top) for name in (Path(active).name, OUTSIDE_VENV)]
    return next((f"{copy}/bin/activate" for copy in copies if is_venv(copy)), None)
