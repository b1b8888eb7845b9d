"""Drawing the boundary for each process of a job."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from depute.causes import coded, reworded
from depute.config.caller import SANDBOX_VARIABLE
from depute.config.home import Home, private_temporary_folder
from depute.config.repository import up_to_top
from depute.config.settings import Backend, Settings
from depute.config.trust import Trust
from depute.errors import DeputeError
from depute.operations.environments import HANDOVER, handover_folders
from depute.outcome import FailureKind
from depute_worker.drivers.state import CliState
from depute_worker.drivers.state import home as named_home
from depute_worker.job.assignment import Assignment, JobFailed
from depute_worker.job.sandbox import shared_places
from depute_worker.job.worktree.sent import source_of
from depute_worker.process.boundary import Boundary
from depute_worker.process.run import Command
from depute_worker.process.sandbox import NoSandbox, confined, prove, weakness
from depute_worker.workspace import Pool
from depute_worker.workspace.checkout.pool import Checkout
from depute_worker.workspace.disk import remove_tree
from depute_worker.workspace.git.command import ANY_EXIT_CODE
from depute_worker.workspace.git.repository import Repository


@dataclass(frozen=True, kw_only=True)
class Reach:
    """Whose processes they are, and so what they may write."""

    home: Home
    #: Names its own temporary folder.
    name: str
    workspace: Path
    #: The top of its private checkout, if it has one.
    checkout: Path | None
    writes: bool
    #: What a person has allowed besides.
    added: tuple[Path, ...]
    env: Mapping[str, str]
    #: The repository around its folder is not trusted, or is closed to the job that submitted it.
    keeps_to_folder: bool = False

    @classmethod
    def of(cls, work: Assignment, *, writes: bool) -> Self:
        job, workspace = work.job, source_of(work.home, work.job)
        private = job.checkout or job.worktree or job.displaced
        trusted = Trust(work.home, work.settings).covers(up_to_top(workspace)[-1])
        return cls(
            home=work.home,
            name=job.id,
            workspace=workspace,
            checkout=Pool(work.home.data).checkout(job.conversation).folder if private else None,
            writes=writes,
            added=added_places(work.settings, job.add_dir),
            env=work.submitted_env,
            keeps_to_folder=bool(job.sandboxed) and (job.keeps_to_folder or not trusted),
        )

    @classmethod
    def in_checkout(
        cls, home: Home, settings: Settings, workspace: Path, checkout: Checkout, env: Mapping[str, str]
    ) -> Self:
        """For a project's programs that depute runs outside any job."""
        return cls(
            home=home,
            name=checkout.conversation,
            workspace=workspace,
            checkout=checkout.folder,
            writes=True,
            added=added_places(settings),
            env=env,
        )

    def confine(self, argv: Sequence[str]) -> list[str]:
        """A command that runs `argv` in the sandbox, where no monitor does so."""
        prove()
        boundary, variables = self.enclose(self.env)
        return confined(["env", *(f"{name}={value}" for name, value in variables.items()), *argv], boundary)

    @cached_property
    def _own_files(self) -> tuple[Path, ...]:
        return deputes_own(self.home)

    @cached_property
    def _repository(self) -> Repository | None:
        return Repository.around(self.workspace)

    def boundary(self) -> Boundary:
        """Without what every job may write."""
        own_files, repository = Boundary(protected=self._own_files), self._repository
        added = [path for path in self.added if not own_files.protects(path)]
        git_data = _real([repository.git_dir, repository.common_dir] if repository else [])
        whole = _real([self.workspace, *git_data, *([repository.top] if repository else [])])
        if self.checkout or not self.writes:
            # The user's folder is writable only if a person has added it by name, and the job writes.
            closed = [path for path in whole if not (self.writes and _opened(path, whole, added))]
            own = _real([self.checkout] if self.checkout and self.writes else [])
            return own_files.protecting(closed).granting([*own, *added])
        # With its data but only part of its working tree, git would stop halfway through a checkout or a
        # stash, and later commits would be wrong. So a job gets all of a repository, or none of its data.
        if self.project():
            return own_files.granting([*whole, *added])
        closed = [path for path in git_data if path.is_relative_to(self.workspace) and path not in added]
        return own_files.protecting(closed).granting([*_real([self.workspace]), *added])

    def project(self) -> Repository | None:
        """The repository that its folder is part of. One of dotfiles is not that of every folder under it."""
        repository = None if self.keeps_to_folder else self._repository
        if not repository or any(own.is_relative_to(repository.top) for own in self._own_files):
            return None
        if repository.top == self.workspace:
            return repository
        if users_home(self.env).is_relative_to(repository.top):
            return None
        git = repository.git.as_user(self.env)
        ignored = git.run("check-ignore", "--quiet", self.workspace, accept=ANY_EXIT_CODE).returncode == 0
        return None if ignored else repository

    def enclose(self, env: Mapping[str, str], state: Iterable[Path] = ()) -> tuple[Boundary, dict[str, str]]:
        """The whole boundary, and the variables to set behind it. This makes the folders that it needs."""
        boundary = self.boundary()
        self.home.folder(HANDOVER)
        boundary = boundary.granting([*_shared(boundary, env), *state, *_real(handover_folders(self.home))])
        variables = {SANDBOX_VARIABLE: "1"}
        if shims := shared_places.lockless_gpg(env, users_home(env), self.home.data / "shims"):
            variables["PATH"] = f"{shims}{os.pathsep}{env.get('PATH', os.defpath)}"
        temporary = Path(os.path.realpath(env.get("TMPDIR") or "/tmp"))
        # The temporary folder of a job that submitted this one goes when that job ends.
        borrowed = temporary.parent == _temporary_folder(self.name).parent
        if borrowed or not boundary.allows(temporary) or boundary.protected_in(temporary):
            own = _temporary_folder(self.name)
            own.mkdir(mode=0o700, exist_ok=True)
            return boundary.granting([own]), variables | {"TMPDIR": str(own)}
        return boundary, variables


def _opened(path: Path, users_folders: Iterable[Path], added: list[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in users_folders if folder in added)


def _real(paths: Iterable[Path | str]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(Path(os.path.realpath(path)) for path in dict.fromkeys(paths)))


def deputes_own(home: Home) -> tuple[Path, ...]:
    """The config may be a link to a file elsewhere."""
    return _real([home.data, home.config, home.config_file])


def users_home(env: Mapping[str, str]) -> Path:
    return Path(os.path.realpath(named_home(env)))


def _shared(boundary: Boundary, env: Mapping[str, str]) -> list[Path]:
    """A variable that names the home folder, or a place in a protected project, opens nothing."""
    home = users_home(env)
    closed = Boundary(protected=tuple(path for path in boundary.protected if not home.is_relative_to(path)))
    named = [home / env["TMPDIR"]] if env.get("TMPDIR") else []
    for program, folder in shared_places.caches(env, home):
        if not closed.protects(folder):
            shared_places.make_for(program, folder, env)
        named.append(folder)
    usable = [path for path in _real(filter(os.path.exists, named)) if not home.is_relative_to(path)]
    return [path for path in (*shared_places.system_places(), *usable) if not closed.protects(path)]


def added_places(settings: Settings, more: Iterable[str] = ()) -> tuple[Path, ...]:
    return _real(os.path.expanduser(path) for path in (*settings.sandbox.writable, *more))


def state_places(
    work: Assignment, state: CliState, backend: Backend, env: Mapping[str, str]
) -> Iterator[Path]:
    """A CLI's own. One that has been pointed at the home folder, or at depute's, does not get it."""
    own_files = Boundary(_real([work.home.data / "backends"]), deputes_own(work.home))
    home = users_home(env)

    def usable(paths: Iterable[Path]) -> list[Path]:
        return [
            path
            for path in _real(work.job.folder / path for path in paths)
            if not home.is_relative_to(path) and (own_files.allows(path) or not own_files.protects(path))
        ]

    for path in usable(state.folders):
        with suppress(OSError):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield path
    yield from usable([*state.existing, *(Path(os.path.expanduser(path)) for path in backend.writable)])


def enclosed(work: Assignment, command: Command, *, writes: bool, state: Iterable[Path] = ()) -> Command:
    return enclosed_in(Reach.of(work, writes=writes) if work.job.sandboxed else None, command, state)


def enclosed_in(reach: Reach | None, command: Command, state: Iterable[Path] = ()) -> Command:
    if not reach:
        return replace(command, env={k: v for k, v in command.env.items() if k != SANDBOX_VARIABLE})
    boundary, variables = reach.enclose(command.env, state)
    return replace(command, boundary=boundary, env={**command.env, **variables})


def wants_sandbox(settings: Settings, asked: bool | None) -> bool:
    return settings.sandbox.enabled if asked is None else asked


def require_sandbox(work: Assignment) -> list[str]:
    """Fail the job where the sandbox does not hold. Returns what it should be told about this one."""
    try:
        prove()
    except NoSandbox as error:
        work.outwait_full_disk(error)
        raise JobFailed(FailureKind.NO_SANDBOX, str(error)) from None
    notes = [reworded(weak, f"{weak}.")] if (weak := weakness()) else []
    workspace, in_place = Path(work.job.workspace), work.job.mode.writes and not work.job.worktree
    own_files = Boundary((workspace,), deputes_own(work.home))
    if in_place and own_files.protected_in(workspace):
        notes.append(
            coded(
                "This folder holds depute's own files, so nothing can be added to, removed from or "
                "replaced in {folders} itself, and git can only read. To allow that, work in a folder"
                " that does not hold them, or give --no-sandbox.",
                code="holds_own_files",
                folders=", ".join(map(str, own_files.split or [workspace])),
            )
        )
    return notes


def _temporary_folder(name: str) -> Path:
    """Not among the job's files, whose paths are too long for a socket."""
    return private_temporary_folder().resolve() / f"tmp-{name}"


def remove_temporary_folder(name: str) -> None:
    with suppress(OSError, DeputeError):  # Where /tmp is unusable, there is none.
        remove_tree(_temporary_folder(name))
