"""Proposing a project's config, and trying it in a worktree before anything relies on it."""

import os
import time
from collections.abc import Callable
from pathlib import Path

import tomlkit
from pydantic import Field

from depute.config.caller import require_person
from depute.config.home import Home
from depute.config.project import PROJECT_FILE, Project
from depute.config.settings import Settings, Worktree, load_settings
from depute.config.trust import Trust
from depute.errors import BadInput
from depute.formats.text import ending
from depute.formats.units import spoken
from depute.outcome import Record
from depute_worker.machine.toolchains import Toolchain, detect
from depute_worker.machine.trial import try_check
from depute_worker.workspace.checkout.dependencies.carried import INCLUDE_FILE
from depute_worker.workspace.env_files import is_env_file
from depute_worker.workspace.git.repository import Repository
from depute_worker.workspace.snapshot.ignores import ignored_among

OUTPUT_LENGTH = 2000


class Tried(Record):
    check: str
    setup: str | None
    passed: bool
    seconds: float
    #: The end of what failed.
    output: str = ""

    def text(self) -> str:
        what = f"`{self.check}`" + (f", after `{self.setup}`," if self.setup else "")
        if self.passed:
            return f"✓ {what} passes in a worktree ({spoken(self.seconds)})."
        return f"✗ {what} fails in a worktree:\n{self.output}"


class Initialised(Record):
    file: Path
    tried: Tried
    #: The file's text, if this call proposed it.
    proposal: str | None
    written: bool
    #: A trial with a copy of the installed dependencies, if that failed before this one did.
    failed_before: Tried | None = None
    #: The project's ignored `.env` files, if a trial has failed.
    env_files: list[str] = Field(default_factory=list)

    def text(self) -> str:
        lines = [tried.text() for tried in (self.failed_before, self.tried) if tried]
        if self.env_files:
            lines += [
                f"A worktree has no ignored files. If the tests need {' or '.join(self.env_files)},"
                f" name it in {INCLUDE_FILE} at the repository's top."
            ]
        if self.written:
            lines += [f"Wrote {self.file}. Commit it:", "", self.proposal or ""]
        elif self.proposal:
            lines += [
                "Nothing was written. Give --check COMMAND or --setup COMMAND, or --force to keep these."
            ]
        else:
            lines += [f"Those are from {self.file}, which stays as it is."]
        return "\n".join(lines).rstrip()


def init(
    home: Home,
    workspace: Path,
    *,
    check: str | None,
    setup: str | None,
    force: bool,
    say: Callable[[str], None],
) -> Initialised:
    """A config that is there is tried, and replaced only by `force`."""
    require_person(home, "set a project up")
    settings = load_settings(home)
    Trust(home, settings).require(workspace)
    file = workspace / PROJECT_FILE
    if file.resolve() == home.config_file.resolve():
        raise BadInput(
            f"{file} is your own config, so it cannot be the project's. Move DEPUTE_HOME elsewhere."
        )
    project = Project.around(workspace, home, settings) if file.exists() and not force else None
    if project and (check or setup):
        raise BadInput(f"{file} is there already. Edit it, or add --force to replace it.")
    if project:
        own = settings.worktree.overridden(project.setup, project.copy)
        tried = _try(home, workspace, settings, project.settings.job.check or "true", own, say)
        env_files = _env_files(workspace, tried)
        return Initialised(file=file, tried=tried, proposal=None, written=False, env_files=env_files)

    toolchain = _toolchain(workspace, check, setup)
    trials = []
    # A copy of what is installed is much quicker than a set-up command, so that is tried first.
    for candidate in dict.fromkeys([None if toolchain.installed else toolchain.setup, toolchain.setup]):
        worktree = settings.worktree.overridden(candidate or "", None)
        tried = _try(home, workspace, settings, toolchain.check, worktree, say)
        trials.append(tried)
        if tried.passed:
            break
    proposal = _proposal(tried, toolchain, settings)
    if tried.passed or force:
        file.parent.mkdir(exist_ok=True)
        file.write_text(proposal, "utf-8")
    return Initialised(
        file=file,
        tried=tried,
        proposal=proposal,
        written=tried.passed or force,
        failed_before=trials[0] if len(trials) > 1 and not tried.passed else None,
        env_files=_env_files(workspace, tried),
    )


def _env_files(workspace: Path, tried: Tried) -> list[str]:
    names = [] if tried.passed else sorted(filter(is_env_file, os.listdir(workspace)))
    repository = Repository.around(workspace) if names else None
    git = repository and repository.git.as_user()
    return [name for name in names if git and ignored_among(git, [str(workspace / name)])]


def _toolchain(workspace: Path, check: str | None, setup: str | None) -> Toolchain:
    found = detect(workspace, os.environ) or Toolchain("")
    if not (check or found.check):
        raise BadInput(
            f"Found no tests in {workspace}: no pyproject.toml, package.json with a test script, Cargo.toml,"
            " go.mod or Makefile with a test target. Name the command: depute init --check COMMAND"
        )
    if setup is not None:
        return Toolchain(check or found.check, setup or None, installed=False)
    return Toolchain(check or found.check, found.setup, found.installed)


def _try(
    home: Home,
    workspace: Path,
    settings: Settings,
    check: str,
    worktree: Worktree,
    say: Callable[[str], None],
) -> Tried:
    setup, began = worktree.setup or None, time.monotonic()
    say(f"Trying `{check}` in a worktree" + (f", after `{setup}`" if setup else ""))
    failure = try_check(home, settings, workspace, os.environ, check, worktree)
    return Tried(
        check=check,
        setup=setup,
        passed=failure is None,
        seconds=time.monotonic() - began,
        output=ending(failure or "", OUTPUT_LENGTH),
    )


def _proposal(tried: Tried, toolchain: Toolchain, settings: Settings) -> str:
    def line(key: str, value: object) -> str:
        return tomlkit.dumps({key: value})

    text = "# Defaults for this project's jobs. Flags outrank them.\n[job]\n"
    text += line("check", tried.check) + line("worktree", True)
    if tried.setup or settings.worktree.setup:  # An empty one turns the user's own off, as in the trial.
        return f"{text}\n[worktree]\n{line('setup', tried.setup or '')}"
    if toolchain.setup:
        advice = "# A worktree gets a copy of the installed dependencies. To install them afresh instead:"
        return f"{text}\n[worktree]\n{advice}\n# {line('setup', toolchain.setup)}"
    return text
