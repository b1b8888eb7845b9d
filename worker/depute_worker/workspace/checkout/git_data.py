"""A checkout's git data: the user's history, branches and settings, with no way back to them.

It is a few small files, written anew rather than cloned. The objects are borrowed, and only ever read.
"""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from depute.config.repository import read_git_file
from depute.errors import BadInput
from depute_worker.workspace.checkout.dependencies.carried import AGENT_FILES
from depute_worker.workspace.checkout.history import claim_objects
from depute_worker.workspace.git.command import ANY_EXIT_CODE, Confine, Git, join_fields
from depute_worker.workspace.git.objects import EMPTY_TREE
from depute_worker.workspace.git.repository import Repository

#: Settings that describe the user's own folder, lead to a remote, or would start a program by themselves.
_LEFT_BEHIND = re.compile(
    r"(core\.(bare|worktree|repositoryformatversion|hookspath|fsmonitor|splitindex|untrackedcache)"
    r"|(extensions|remote|branch|include|includeif|maintenance|hook)\..*|lfs\.storage|index\.sparse)"
)
_COPIED = ("info/exclude", "info/attributes", "shallow")
#: The filters of git-crypt and transcrypt fail without these.
_FILTER_KEYS = ("git-crypt", "crypt")
_FOLDERS = ("objects/pack", "refs/heads", "refs/tags")
_REFS = ("refs/heads", "refs/tags", "refs/remotes", "refs/notes", "refs/replace")
#: Past this, a checkout gets only the LFS objects of its own commit.
MAX_LFS_BYTES = 2**30


@dataclass
class GitData:
    """Of the checkout and of its submodules. Paths count from the checkout's top."""

    files: dict[str, bytes] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    #: LFS objects and filters' keys, with the place to copy each from.
    copies: dict[str, Path] = field(default_factory=dict)
    #: Each index that is needed, with the commit that it lists and the paths that a sparse checkout lacks.
    indexes: dict[str, tuple[str, list[str]]] = field(default_factory=dict)


class GitDataMaker:
    def __init__(self, stores: Path, claims: Path, env: Mapping[str, str]) -> None:
        """The folders are for `claim_objects`. `env` says where the user's settings are."""
        self.data = GitData()
        self._stores, self._claims = stores, claims
        self._env = env

    def add_empty(self, place: str) -> None:
        """Without a repository of its own, the agent's git would look for one further up."""
        self._add(place, "ref: refs/heads/main\n", [], {})

    def add(self, place: str, repository: Repository, head_file: str, head: str | None) -> None:
        """`place` is empty for the top, and ends in a slash for a submodule."""
        git = repository.git.as_user(self._env)
        settings = _settings(git)
        files = {name: read_git_file(repository.common_dir / name) for name in _COPIED}
        files["info/sparse-checkout"] = read_git_file(repository.git_dir / "info" / "sparse-checkout")
        stores = claim_objects(self._stores, self._claims, repository)
        files["objects/info/alternates"] = "".join(f"{store}\n" for store in stores)
        if head and head != repository.head() and not any(_has(repository, store, head) for store in stores):
            head_file, head = repository.head_file(), repository.head()
        files["packed-refs"] = _refs(repository, head_file, head)
        self._add(place, head_file, settings, files)
        if head:
            self.data.indexes[f"{place}.git/index"] = (head, _outside_sparse_checkout(repository, settings))
        self._add_lfs_objects(place, repository, git, dict(settings).get("lfs.storage", "lfs"))
        for name in _FILTER_KEYS:
            if (repository.common_dir / name).is_dir():
                self.data.copies[f"{place}.git/{name}"] = repository.common_dir / name
        for path in _submodule_paths(repository):
            if inner := Repository.at(repository.top / path):
                self.add(f"{place}{path}/", inner, inner.head_file(), inner.head())
            else:  # Git takes a submodule with no folder for deleted.
                self.data.folders.append(place + path)

    def _add(self, place: str, head_file: str, settings: list[tuple[str, str]], more: dict[str, str]) -> None:
        files = {"HEAD": head_file, "config": _config(settings), **more}
        self.data.files |= {f"{place}.git/{name}": os.fsencode(text) for name, text in files.items() if text}
        self.data.folders += [f"{place}.git/{name}" for name in _FOLDERS]

    def _add_lfs_objects(self, place: str, repository: Repository, git: Git, storage: str) -> None:
        store = repository.common_dir / storage / "objects"
        files = list(store.glob("??/??/*"))
        if sum(file.stat().st_size for file in files) > MAX_LFS_BYTES:
            current = git.line("lfs", "ls-files", "--long", "HEAD", accept=ANY_EXIT_CODE).split()
            files = list(filter(Path.is_file, (store / oid[:2] / oid[2:4] / oid for oid in current)))
        self.data.copies |= {f"{place}.git/lfs/objects/{file.relative_to(store)}": file for file in files}


def borrow_repository(folder: Path, source: Repository, ref: str, env: Mapping[str, str]) -> Repository:
    """A new one for brief use, with the settings and objects of `source`, and no files, index or refs."""
    files = {name: read_git_file(source.common_dir / name) for name in _COPIED} | {
        "HEAD": f"ref: {ref}\n",
        "config": _config(_settings(source.git.as_user(env))),
        "objects/info/alternates": f"{source.object_stores()[0]}\n",
    }
    git_dir = folder / ".git"
    for name in (*_FOLDERS, "info", "objects/info"):
        (git_dir / name).mkdir(parents=True)
    for name, text in files.items():
        if text:
            (git_dir / name).write_bytes(os.fsencode(text))
    return Repository(folder, git_dir, git_dir)


def _has(repository: Repository, store: Path, commit: str) -> bool:
    git = repository.git.having(GIT_OBJECT_DIRECTORY=store)
    return not git.run("cat-file", "-e", commit, accept=ANY_EXIT_CODE).returncode


def _settings(git: Git) -> list[tuple[str, str]]:
    """The repository's own, and those from included files, which may apply only in the user's folder."""
    fields = git.fields("config", "--list", "-z", "--show-scope", "--show-origin")
    entries = []
    for scope, origin, setting in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        key, has_value, value = setting.partition("\n")
        if scope != "command":
            entries.append((scope, origin, key, value if has_value else "true"))
    first_origins = {scope: origin for scope, origin, _, _ in reversed(entries)}
    included = {key for scope, origin, key, _ in entries if origin != first_origins[scope]}
    return [
        (key, value) for scope, _, key, value in entries if scope in ("local", "worktree") or key in included
    ]


def _config(settings: list[tuple[str, str]]) -> str:
    kept = [(key, value) for key, value in settings if not _LEFT_BEHIND.fullmatch(key)]
    hashing = [(key, value) for key, value in settings if key == "extensions.objectformat"]
    own = [
        ("core.repositoryformatversion", "1" if hashing else "0"),
        *hashing,
        ("core.hookspath", os.devnull),
    ]
    lines = []
    for key, value in [*kept, *own]:
        section, *middle, name = key.split(".")
        heading = f"{section} {_quoted('.'.join(middle))}" if middle else section
        lines.append(f"[{heading}]\n\t{name} = {_quoted(value)}\n")
    return "".join(lines)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _refs(repository: Repository, head_file: str, head: str | None) -> str:
    """The user's refs of today, but with the branch where the conversation found it."""
    tips = repository.refs_by_git(_REFS)
    if head_file.startswith("ref: "):
        tips[head_file.removeprefix("ref: ").strip()] = head or ""
    return "".join(f"{tip} {name}\n" for name, tip in tips.items() if tip)


def _outside_sparse_checkout(repository: Repository, settings: list[tuple[str, str]]) -> list[str]:
    """These are not copied, and must not look deleted."""
    if dict(settings).get("core.sparsecheckout", "false").lower() in ("false", "no", "off", "0", ""):
        return []
    return [line[2:] for line in repository.git.fields("ls-files", "-z", "-t") if line.startswith("S ")]


def _submodule_paths(repository: Repository) -> Iterator[str]:
    if not (repository.top / ".gitmodules").is_file():
        return
    question = ("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    for setting in repository.git.fields(*question, accept=ANY_EXIT_CODE):
        path = os.path.normpath(setting.partition("\n")[2])
        folder = repository.top / path
        if repository.top in folder.parents and folder.is_dir() and folder.resolve() == folder:
            yield path


def write_index(index: Path, commit: str, absent: list[str], file_times: Path | None) -> None:
    """List the commit's files. `file_times` is an index of the same folder, whose entries spare hashing."""
    # With no files to look at, git runs none of the repository's filters.
    git = Git(index.parent).within(index.parent / "refs" / "tags").having(GIT_DIR=index.parent)
    if file_times and len(commit) == len(EMPTY_TREE):
        shutil.copyfile(file_times, index)
    if not (index.exists() and _lists(git, commit)):
        git.run("read-tree", "--reset", "-i", "--no-sparse-checkout", "--no-recurse-submodules", commit)
    if absent:
        listed = set(git.fields("ls-files", "-z")).intersection(absent)
        git.run("update-index", "--skip-worktree", "-z", "--stdin", stdin=join_fields(listed))
    if file_times:
        shutil.copystat(file_times, index)  # An index's own time says which of its entries are too new.


def _lists(git: Git, commit: str) -> bool:
    """Whether the index has just the commit's files. Asking is far quicker than writing it."""
    question = ("diff-index", "--cached", "--quiet", "--ignore-submodules=none", commit, "--")
    return not git.run(*question, accept=ANY_EXIT_CODE).returncode


def switch_to(checkout: Path, revision: str, env: Mapping[str, str], confine: Confine) -> None:
    """Leave only a commit's files, ignored ones and the agents'. The user's filters run, as LFS needs."""
    git = Git(checkout).as_user(env).having(PATH=env.get("PATH", os.defpath))
    commit = git.line(
        "rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}", accept=(0, 1)
    )
    if not commit:
        raise BadInput(
            f"The repository has no commit {revision}. Give --base a branch, a tag or a commit's id.",
            code="no_such_commit",
            revision=revision,
        )
    submodules = list(_submodule_paths(Repository(checkout, checkout / ".git", checkout / ".git")))
    git.run("clean", "--quiet", "--force", "-d", *(f"--exclude={name}" for name in sorted(AGENT_FILES)))
    git = replace(git, confine=confine)
    git.run("checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit)
    if submodules:  # Git leaves the folder of one that the commit lacks.
        git.having(GIT_LITERAL_PATHSPECS="1").run("clean", "--quiet", "-ffd", "--", *submodules)
    if (checkout / ".gitmodules").exists():
        git.run("submodule", "--quiet", "update", "--checkout", "--force", "--no-fetch", "--recursive")
        git.run("submodule", "--quiet", "foreach", "--recursive", "git clean --quiet --force -d")
