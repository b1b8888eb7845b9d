"""A target as the config and its driver define it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from depute.causes import coded
from depute.config.backends import BUILT_IN
from depute.config.settings import Backend, Limits, Settings
from depute.errors import BadInput
from depute.job import Attempt
from depute.outcome import Failure, FailureKind
from depute.request import Mode, split_target
from depute.store.needs import backend_need
from depute.store.record import JobRecord
from depute_worker.drivers import load_driver
from depute_worker.drivers.driver import Driver, ProposedTurn

#: Defaults where a CLI prints nothing while its model thinks, or while a tool runs.
UNSEEN_THINKING_SECONDS = 600
UNSEEN_TOOL_IDLE_SECONDS = 1200


@dataclass(frozen=True)
class Target:
    backend_name: str
    backend: Backend
    model: str | None
    driver: type[Driver]
    settings: Settings

    @classmethod
    def named(cls, name: str, settings: Settings) -> "Target":
        if problem := settings.chain_problem([name]):
            raise BadInput(
                f"The worker has an {problem}", code="worker_lacks_target", target=name, problem=problem
            )
        backend_name, model = split_target(name)
        backend = settings.backend(backend_name)
        return cls(backend_name, backend, model or backend.model, load_driver(backend.driver), settings)

    def modes(self, *, sandboxed: bool) -> frozenset[Mode]:
        """The sandbox holds any CLI to reading."""
        if self.backend.modes is not None:
            return frozenset(self.backend.modes)
        return self.driver.modes | {Mode.ASK, Mode.PLAN} if sandboxed else self.driver.modes

    def needs(self, host: str) -> list[str]:
        program = os.path.basename(self.backend.command[0])
        return [backend_need(program, host)] if self.backend.exclusive else []

    @property
    def install_command(self) -> str | None:
        known = BUILT_IN.get(self.backend_name) or BUILT_IN.get(self.backend.driver)
        return known.install if known else None

    @property
    def install_hint(self) -> str:
        if self.install_command:
            return coded("Install it with: {command}", code="install_with", command=self.install_command)
        return coded(
            "Check backends.{backend}.command in the config.", code="check_command", backend=self.backend_name
        )

    def program(self, env: Mapping[str, str]) -> str | None:
        return self.settings.program(self.backend_name, env)

    def limit_layers(self) -> dict[str, dict[str, float]]:
        """The limits that each source sets. A later source wins over an earlier one."""
        driver: dict[str, float] = {}
        if not self.driver.shows_thinking:
            driver["first_output"] = UNSEEN_THINKING_SECONDS
        if not self.driver.shows_running_tools:
            driver["idle"] = UNSEEN_TOOL_IDLE_SECONDS
        return {"driver": driver, "limits": self.settings.limits.chosen(), "backend": self.backend.chosen()}

    def limits(self, job: JobRecord | None) -> Limits:
        """The job's own over the backend's, over the config's, over the driver's defaults."""
        values = {name: value for layer in self.limit_layers().values() for name, value in layer.items()}
        values |= {
            name: value for name in ("time_limit", "park") if (value := getattr(job, name, None)) is not None
        }
        limits = Limits.model_validate(values)
        if "chain_wait" in values:
            return limits
        # Left to its default, the chain's wait must not undercut the wait for one target.
        chain_wait = limits.first_output and max(limits.chain_wait, limits.first_output)
        return limits.model_copy(update={"chain_wait": chain_wait})

    def continues(self, attempt: Attempt) -> bool:
        """Whether it can take up the attempt's conversation. Its model goes by either of its names."""
        backend_name, asked_for = split_target(attempt.target)
        names = [asked_for or self.backend.model, *filter(None, [attempt.model])]
        same = backend_name == self.backend_name and any(self.driver.same_model(self.model, n) for n in names)
        return same and self.driver.can_resume and attempt.conversation_id is not None


def why_unusable(
    name: str, job: JobRecord, workspace: Path, settings: Settings, env: Mapping[str, str]
) -> Failure | None:
    try:
        target = Target.named(name, settings)
    except BadInput as error:
        return Failure(kind=FailureKind.NOT_INSTALLED, message=str(error))
    if not target.program(env):
        message = coded(
            "Found no `{program}`. {hint}",
            code="program_missing",
            program=target.backend.command[0],
            hint=target.install_hint,
        )
        return Failure(kind=FailureKind.NOT_INSTALLED, message=message)
    why = _why_unsupported(target, job, workspace, env)
    return Failure(kind=FailureKind.UNSUPPORTED, message=why) if why else None


def _why_unsupported(target: Target, job: JobRecord, workspace: Path, env: Mapping[str, str]) -> str | None:
    if job.imports and not target.driver.can_import:
        return coded("Only an ACP backend can import a conversation.", code="cannot_import")
    if job.approvals and "approvals" not in target.driver.options:
        return coded(
            "{backend} would act without asking. --approvals needs an ACP backend.",
            code="cannot_ask",
            backend=target.backend_name,
        )
    if job.image and "images" not in target.driver.options:
        return coded(
            "{backend} takes no images. Drop --image, or name a backend that takes them.",
            code="backend_takes_no_images",
            backend=target.backend_name,
        )
    modes = target.modes(sandboxed=job.sandboxed)
    if job.mode not in modes and not job.imports:
        able = ", ".join(mode for mode in Mode if mode in modes)
        return coded(
            "{backend} cannot be held to mode {mode}, only to: {modes}.",
            code="mode_unsupported",
            backend=target.backend_name,
            mode=job.mode,
            modes=able,
        )
    proposed = ProposedTurn(
        command=target.backend.command,
        mode=job.mode,
        sandboxed=job.sandboxed,
        workspace=workspace,
        extra_args=target.backend.extra_args,
        env={**env, **target.backend.env},
    )
    return target.driver.objection(proposed)
