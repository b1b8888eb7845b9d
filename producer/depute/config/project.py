"""A project's own config, which is meant to be committed. It is read at submission, if it is trusted."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field, model_validator

from depute.causes import coded
from depute.config.home import Home
from depute.config.repository import up_to_top
from depute.config.settings import MAX_CONFIG_BYTES, Section, Settings, Worktree, parse_toml
from depute.config.trust import Trust
from depute.errors import BadInput
from depute.formats.files import read_text, tidy_keys
from depute.formats.globs import seen_from
from depute.request import WIDENING, JobOptions

PROJECT_FILE = Path(".depute/config.toml")
#: The options that belong to one job. The second row would let a project read files or reach other machines.
_NO_DEFAULT = (
    *("workspace", "label", "continue", "from", "key", "batch", "at", "after"),
    *("context", "image", "schema", "queue", "send"),
)


class JobDefaults(JobOptions):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _only_defaults(cls, table: Any) -> Any:
        table = tidy_keys(table)
        for key in table if isinstance(table, dict) else ():
            if key in WIDENING:
                raise ValueError(f"{key}: a project cannot change the sandbox; remove it")
            if key in ("land", "pr"):
                raise ValueError(f"{key}: only whoever submits a job can have it land; remove it")
            if key.rstrip("_") in _NO_DEFAULT:
                raise ValueError(f"{key} cannot have a default; remove it, and give it with each job")
        return table


class ProjectSettings(Section):
    job: JobDefaults = Field(default_factory=JobDefaults)
    worktree: Worktree = Field(default_factory=Worktree)

    @model_validator(mode="before")
    @classmethod
    def _nothing_of_the_users(cls, table: Any) -> Any:
        for key in tidy_keys(table):
            if key in JobOptions.model_fields and key not in ("worktree", "sandbox"):
                raise ValueError(f"{key}: put it under [job]")
            if key in Settings.model_fields and key not in cls.model_fields:
                raise ValueError(f"{key}: a project cannot set this; remove it, and use `depute config set`")
        return table


@dataclass(frozen=True)
class Project:
    file: Path
    settings: ProjectSettings
    #: From the project's folder down to the workspace.
    subfolder: tuple[str, ...] = ()

    @classmethod
    def around(cls, workspace: Path, home: Home, user: Settings) -> Self | None:
        """The nearest one in the workspace's repository."""
        trust = Trust(home, user)
        for folder in up_to_top(workspace):
            file = folder / PROJECT_FILE
            if os.path.lexists(file) and trust.covers(folder) and file != home.config_file:
                settings = parse_toml(ProjectSettings, read_text(file, MAX_CONFIG_BYTES), str(file))
                if problem := user.chain_problem(user.expand(settings.job.chain)):
                    raise BadInput(
                        coded(
                            "{file}: job.chain: {problem}",
                            code="bad_project_chain",
                            file=file,
                            problem=problem,
                        )
                    )
                return cls(file, settings, workspace.relative_to(folder).parts)
        return None

    @property
    def defaults(self) -> dict[str, object]:
        """The job options that it sets, as they must read in the workspace."""
        job = self.settings.job
        values: dict[str, object] = {name: getattr(job, name) for name in job.model_fields_set}
        if job.check:
            values["check"] = self._from_its_folder(job.check)
        if job.protect:
            values["protect"] = [seen for glob in job.protect for seen in seen_from(self.subfolder, glob)]
        return values

    @property
    def setup(self) -> str | None:
        command = self.settings.worktree.setup
        return command and self._from_its_folder(command)

    @property
    def copy(self) -> list[str] | None:
        worktree = self.settings.worktree
        if "copy_" not in worktree.model_fields_set:
            return None
        return [
            seen.removeprefix("/")
            for glob in worktree.copy_
            for seen in seen_from(self.subfolder, f"/{glob}")
        ]

    def _from_its_folder(self, command: str) -> str:
        return f"cd {'/'.join('..' for _ in self.subfolder)} && {command}" if self.subfolder else command
