"""Asking the installed CLIs about themselves: side by side, with time limits, and never a model call."""

import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from pydantic import TypeAdapter

from depute.client import Client
from depute.config.caller import is_shut_out
from depute.config.home import Home
from depute.config.settings import load_settings
from depute.errors import BadInput
from depute.formats.files import write_whole
from depute.outcome import Record
from depute.request import Mode
from depute_worker.drivers.driver import Probe
from depute_worker.job.choosing.targets import Target
from depute_worker.job.environment import without_parent_markers

T = TypeVar("T")

PROBE_SECONDS = 20
CACHE_SECONDS = 300
MAX_PROBE_BYTES = 8 * 2**20


class BackendInfo(Record):
    name: str
    driver: str
    #: `None` if it is not installed.
    path: str | None
    version: str | None = None
    #: `None` where the CLI cannot tell without a model call.
    signed_in: bool | None = None
    #: What to do about it, if something is wrong.
    fix: str | None = None
    #: The command in that advice, if it has one.
    fix_command: str | None = None
    modes: list[Mode]
    options: list[str]
    exclusive: bool


def _ask(target: Target, probe: Probe[T] | None) -> T | None:
    env = without_parent_markers(os.environ) | target.backend.env
    if probe is None or not (program := target.program(env)):
        return None
    argv = [program, *target.backend.command[1:], *probe.args]
    # Files rather than pipes, which a CLI's lingering child would hold open. The folder is empty, so
    # that no project's config or hooks are loaded.
    with (
        suppress(OSError, subprocess.TimeoutExpired),
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
        subprocess.Popen(
            argv,
            env=env | {"PWD": folder},
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            start_new_session=True,
        ) as process,
    ):
        try:
            code = process.wait(PROBE_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
        stdout, stderr = (
            os.pread(file.fileno(), MAX_PROBE_BYTES, 0).decode(errors="replace") for file in (out, err)
        )
        return probe.read(code, stdout, stderr)
    return None


def _cached(home: Home, kind: str, target: Target, refresh: bool, shape: type[T], find: Callable[[], T]) -> T:
    adapter, file = TypeAdapter(shape), home.data / "cache" / f"{kind}-{target.backend_name}.json"
    with suppress(OSError, ValueError):
        age = time.time() - file.stat().st_mtime
        config_is_older = (
            not home.config_file.exists() or home.config_file.stat().st_mtime < file.stat().st_mtime
        )
        if not refresh and 0 <= age < CACHE_SECONDS and config_is_older:
            return adapter.validate_json(file.read_bytes())
    found = find()
    if not is_shut_out(home):
        write_whole(file, adapter.dump_json(found), durable=False)
    return found


def _for_each(targets: Sequence[Target], work: Callable[[Target], T]) -> list[T]:
    with ThreadPoolExecutor(max(len(targets), 1)) as pool:
        return list(pool.map(work, targets))


def _targets(home: Home, names: Sequence[str] = ()) -> list[Target]:
    settings = load_settings(home)
    if problem := settings.chain_problem(list(names)):
        raise BadInput(problem)
    return [Target.named(name, settings) for name in names or settings.backend_names]


def _inspect(target: Target) -> BackendInfo:
    driver, path = target.driver, target.program(os.environ)
    with ThreadPoolExecutor(1) as pool:
        version = pool.submit(_ask, target, driver.version_probe)
        needs_sign_in = driver.needs_sign_in({**os.environ, **target.backend.env})
        signed_in = _ask(target, driver.sign_in_probe) if needs_sign_in else None
    fix, fix_command = (None, None) if path else (target.install_hint, target.install_command)
    if signed_in is False and driver.sign_in_args is not None:
        command = target.settings.typed_command(target.backend_name, target.backend.command)
        fix_command = shlex.join([*command, *driver.sign_in_args])
        fix = f"Sign in with: {fix_command}"
    return BackendInfo(
        name=target.backend_name,
        driver=target.backend.driver,
        path=path,
        version=version.result(),
        signed_in=signed_in,
        fix=fix,
        fix_command=fix_command,
        modes=[mode for mode in Mode if mode in target.modes(sandboxed=target.settings.sandbox.enabled)],
        options=sorted(driver.options),
        exclusive=target.backend.exclusive,
    )


def inspect_backends(home: Home, refresh: bool = False) -> list[BackendInfo]:
    return _for_each(
        _targets(home), lambda t: _cached(home, "backend", t, refresh, BackendInfo, lambda: _inspect(t))
    )


def list_models(home: Home, names: Sequence[str] = (), refresh: bool = False) -> dict[str, list[str] | None]:
    """By installed backend. `None` where the CLI lists none."""

    def models(target: Target) -> list[str] | None:
        found = _cached(
            home, "models", target, refresh, list[str], lambda: _ask(target, target.driver.models_probe) or []
        )
        return found or None

    targets = [target for target in _targets(home, names) if names or target.program(os.environ)]
    return dict(zip((target.backend_name for target in targets), _for_each(targets, models), strict=True))


def installed_elsewhere(client: Client) -> dict[str, str]:
    """The backends that the live workers of other machines have, each with a phrase that says where."""
    hosts: dict[str, set[str]] = {}
    for worker in client.workers() if client.outside_redis else ():
        for name in worker.installed if worker.machine != client.home.machine else ():
            hosts.setdefault(name, set()).add(worker.host)
    return {name: f"on the workers of {', '.join(sorted(where))}" for name, where in hosts.items()}
