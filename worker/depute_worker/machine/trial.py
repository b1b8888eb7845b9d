"""Running a check outside any job, in a checkout such as a job would get."""

import asyncio
import secrets
import shlex
from collections.abc import Mapping
from pathlib import Path

from depute.config.home import Home
from depute.config.settings import Settings, Worktree
from depute.flow.shell import run_shell
from depute_worker.job.environment import for_check, for_setup, unattended
from depute_worker.job.sandbox.reach import Reach, remove_temporary_folder
from depute_worker.job.worktree.checkout import TRIAL, setup_failed
from depute_worker.workspace import Pool
from depute_worker.workspace.checkout import build
from depute_worker.workspace.checkout.dependencies.environment import relocated_command, relocated_env
from depute_worker.workspace.checkout.dependencies.setup import SetupFailed
from depute_worker.workspace.checkout.pool import Checkout


def try_check(
    home: Home, settings: Settings, workspace: Path, env: Mapping[str, str], check: str, worktree: Worktree
) -> str | None:
    """What went wrong, or `None` if the check passed. The checkout is removed afterwards."""
    pool = Pool(home.data)
    checkout = pool.checkout(f"{TRIAL}{secrets.token_hex(4)}")
    reach = Reach.in_checkout(home, settings, workspace, checkout, env)
    spec = build.CheckoutSpec(
        workspace=workspace,
        env=unattended(env),
        copy=worktree.copy_,
        setup=worktree.setup,
        check=check,
        confine=reach.confine if settings.sandbox.enabled else list,
    )
    try:
        with checkout.locked():
            return _set_up_and_check(checkout, spec, check, settings.limits.time_limit or None)
    except SetupFailed as error:
        return str(error)
    finally:
        remove_temporary_folder(reach.name)
        pool.forget(checkout.conversation, lambda name: None, save=False)


def _set_up_and_check(
    checkout: Checkout, spec: build.CheckoutSpec, check: str, seconds: float | None
) -> str | None:
    state = build.fill(checkout, spec, lambda name: None)
    folder = checkout.folder / state.subfolder

    def failure_of(command: str, env: Mapping[str, str]) -> str | None:
        confined = shlex.join(spec.confine(["/bin/sh", "-c", command]))
        done = asyncio.run(run_shell(confined, folder, seconds, {**env, "PWD": str(folder)}))
        if done.exit_code is None:
            return f"{done.output.strip()}\nIt ran out of time.".strip()
        return None if done.ok else done.output.strip()

    if spec.setup:
        failure = failure_of(spec.setup, for_setup(relocated_env(spec.env, state.moves, None)))
        if failure is not None:
            raise setup_failed(failure)
    state = build.finish(checkout, state, spec, runs_code=True)
    return failure_of(
        relocated_command(check, state.moves), for_check(relocated_env(spec.env, state.moves, state.activate))
    )
