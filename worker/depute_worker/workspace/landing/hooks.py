"""The user's commit hooks. They are those of the user's folder, where no result can have changed them."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from depute_worker.workspace.git.command import Git, without_hooks
from depute_worker.workspace.git.repository import Repository

_EVENTS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
#: Git's options for a commit that runs none.
NO_HOOKS = without_hooks(_EVENTS)


@dataclass(frozen=True)
class CommitHooks:
    folder: Path
    #: Since git 2.54, the config can define hooks too. These are its `hook.*` keys and values.
    settings: list[tuple[str, str]]

    @classmethod
    def of(cls, repository: Repository, git: Git) -> Self:
        question = ("config", "-z", "--show-scope", "--get-regexp", r"^(hook\.|core\.hookspath$)")
        fields = git.fields(*question)
        settings = []
        for scope, setting in zip(fields[::2], fields[1::2], strict=True):
            key, has_value, value = setting.partition("\n")
            if scope != "command":  # That has depute's own settings, which turn the hooks off.
                settings.append((key, value if has_value else "true"))
        folder = repository.common_dir / "hooks"
        if any(key == "core.hookspath" for key, _ in settings):
            *_, users, _ = git.fields("config", "-z", "--type=path", "--get-all", "core.hooksPath")
            folder = repository.top / users
        return cls(folder, [(key, value) for key, value in settings if key.startswith("hook.")])

    def __bool__(self) -> bool:
        configured = any(key.endswith(".event") and value in _EVENTS for key, value in self.settings)
        return configured or any(os.access(self.folder / name, os.X_OK) for name in _EVENTS)

    @property
    def options(self) -> list[str]:
        """Git's options for a commit that runs them in another repository."""
        settings = [("core.hooksPath", str(self.folder)), *self.settings]
        return [word for key, value in settings for word in ("-c", f"{key}={value}")]
