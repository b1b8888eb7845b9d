"""What decides, from outside a workspace, which of its files are ignored."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from depute.config.repository import read_git_file
from depute.formats.globs import seen_from
from depute_worker.workspace.disk import read_json, stamp, write_json
from depute_worker.workspace.files import DRAFT_NAMES
from depute_worker.workspace.git.command import ANY_EXIT_CODE, Git, join_fields
from depute_worker.workspace.git.repository import Repository


@dataclass(frozen=True)
class OuterRules:
    #: Global excludes, `info/exclude` and the `.gitignore` files above, as one file at the workspace's top.
    patterns: str
    #: Files that match a pattern but that the user's repository tracks anyway.
    tracked: list[str]


def outer_rules(
    workspace: Path, private: Collection[str], cache: Path, *, afresh: bool = False
) -> OuterRules:
    repository = Repository.around(workspace)
    known = None if afresh else read_json(cache)
    if not known or known["stamps"] != _stamps(workspace, repository, known["excludes"]):
        known = _ask_git(workspace, repository)
        write_json(cache, known)

    sources = [(Path(known["excludes"]), repository.top if known["belongs"] and repository else workspace)]
    if repository and known["belongs"]:
        sources += _repository_sources(workspace, repository)
    patterns = [
        pattern
        for file, folder in sources
        for line in read_git_file(file).removeprefix("\ufeff").split("\n")
        for pattern in seen_from(workspace.relative_to(folder).parts, line.removesuffix("\r"))
    ]
    patterns += ["/" + re.sub(r"([*?[\\ ])", r"\\\1", path) for path in sorted(private)]
    patterns += DRAFT_NAMES
    return OuterRules("".join(f"{pattern}\n" for pattern in patterns), known["tracked"])


def _repository_sources(workspace: Path, repository: Repository) -> list[tuple[Path, Path]]:
    """Each file of patterns with the folder that they count from, weakest first."""
    above = [folder for folder in reversed(workspace.parents) if folder.is_relative_to(repository.top)]
    exclude = repository.common_dir / "info" / "exclude"
    return [(exclude, repository.top), *((folder / ".gitignore", folder) for folder in above)]


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")


def _stamps(workspace: Path, repository: Repository | None, excludes: str) -> list[str]:
    """While these and the workspace's own ignore files stay the same, so do git's answers."""
    files = [Path(os.path.expanduser("~/.gitconfig")), _config_home() / "config", Path(excludes)]
    if repository:
        files += [repository.git_dir / "index", repository.common_dir / "config"]
        files += [file for file, _ in _repository_sources(workspace, repository)]
    return [f"{file} {stamp(os.path.realpath(file))}" for file in files]


def _ask_git(workspace: Path, repository: Repository | None) -> dict[str, Any]:
    git = repository.git if repository else Git(workspace)
    # A broken configuration or repository is no reason not to measure.
    configured = git.as_user().line("config", "--type=path", "core.excludesFile", accept=ANY_EXIT_CODE)
    excludes = str(git.folder / configured if configured else _config_home() / "ignore")
    stamps = _stamps(workspace, repository, excludes)
    belongs, tracked = False, []
    if repository:
        belongs = belongs_to(repository, workspace)
        tracked = Git(workspace, git.as_user().variables).fields(
            "ls-files", "-z", "--cached", "--ignored", "--exclude-standard", accept=ANY_EXIT_CODE
        )
    return {"stamps": stamps, "excludes": excludes, "belongs": belongs, "tracked": tracked}


def belongs_to(repository: Repository, workspace: Path) -> bool:
    """A folder that the repository ignores whole, as a home repository with `*` does, is on its own.

    Under that repository's rules it would never show a change.
    """
    git = repository.git.as_user()
    return workspace == repository.top or not ignored_among(git, [str(workspace)], ANY_EXIT_CODE)


def ignored_among(git: Git, paths: Collection[str], accept: Collection[int] = (0, 1)) -> set[str]:
    # The dot keeps a leading colon from being read as pathspec magic.
    spelled = {os.path.join(".", path): path for path in paths}
    found = git.fields(
        "check-ignore", "-z", "--no-index", "--stdin", stdin=join_fields(spelled), accept=accept
    )
    return {spelled[path] for path in found}
