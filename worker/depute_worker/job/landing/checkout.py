"""The private checkout in which results are committed and checked. A project has one, used in turns."""

import hashlib
import os
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from depute.causes import coded
from depute.formats.text import joined, one_line
from depute.outcome import NotLandedReason
from depute.store.record import JobRecord
from depute.waits import Waiting, WaitReason
from depute_worker.job.environment import for_check, for_setup
from depute_worker.job.landing.requester import Requester
from depute_worker.job.sandbox.reach import Reach, remove_temporary_folder
from depute_worker.job.shell import ShellOutcome
from depute_worker.job.worktree.checkout import checkout_spec, released
from depute_worker.policy.verdict import LOST
from depute_worker.process.run import Run, stop_all
from depute_worker.workspace import Pool
from depute_worker.workspace.checkout import build
from depute_worker.workspace.checkout.dependencies.environment import relocated_command, relocated_env
from depute_worker.workspace.checkout.inventory import Inventory, take_inventory
from depute_worker.workspace.checkout.pool import Checkout, CheckoutState
from depute_worker.workspace.disk import remove_tree
from depute_worker.workspace.files import Edit, File, Files
from depute_worker.workspace.git.command import Git, join_fields
from depute_worker.workspace.git.repository import Repository
from depute_worker.workspace.landing.branch import Branch, CannotLand, builds_on_uncommitted
from depute_worker.workspace.landing.hooks import NO_HOOKS, CommitHooks
from depute_worker.workspace.landing.staging import stage
from depute_worker.workspace.paths import listing

Edits = dict[str, Edit]
#: Writes a change into the folder that stands for the workspace, which holds the files of the given commit.
Lay = Callable[[Path, str], Edits]

_STAGE = "git update-index --add --remove --replace -z --stdin"
_COMMIT = (
    "git {hooks} -c maintenance.auto=false commit --quiet --allow-empty --cleanup=whitespace --file {message}"
)
#: What `_COMMIT` does with no hooks, for a tree that is known. The message is its input.
_COMMIT_TREE = (
    "signs=$(git config --type=bool --default=false commit.gpgSign) && "
    'if [ "$signs" = true ]; then set -- -S; fi && '
    'git stripspace | git commit-tree "$@" -p {parent} {tree} > .git/DRAFT'
)
#: The checkout has untracked files, such as the user's settings for agents. A hook may say `git add -A`.
_HIDE_UNTRACKED = (
    "mkdir -p .git/info && (echo; git ls-files -z --others --exclude-standard) | tr '\\0' '\\n' | "
    r"LC_ALL=C sed 's/[][\\*? ]/\\&/g; s|^.|/&|' >> .git/info/exclude"
)
#: A hook may have left changes out of the commit, and the check must not see those.
_TIDY = "git reset --quiet --hard && git clean --quiet --force -d"


class CommitLost(Exception):
    """Its monitor has died. Git and the hooks may be half done, so the checkout has to be written anew."""


@dataclass(frozen=True)
class Draft:
    """A commit that the branch does not have yet."""

    #: The top of the repository that has it.
    folder: Path
    commit: str
    parent: str
    #: From the parent's files to its own, as they are on disk. Paths count from the repository's top.
    edits: Edits
    #: The same for the same parent and files, whenever it was committed.
    digest: str
    #: Whether it holds just what was written. A hook may have made more of it.
    is_as_written: bool


@dataclass(frozen=True)
class _Left:
    """How the last commit left the checkout. If nothing differs for the next result, it goes on there."""

    purpose: object
    commit: str
    files: Inventory


class LandingCheckout:
    #: What it holds, since the last `write`: whose result, for which branch, and in which sandbox.
    _job: JobRecord
    _branch: Branch
    _reach: Reach | None
    _state: CheckoutState
    #: What it was filled for. `None` where the next result cannot go on in it.
    _purpose: object

    def __init__(self, requester: Requester, checkout: Checkout, lock: int) -> None:
        self.requester, self._checkout, self._lock = requester, checkout, lock
        self.folder = checkout.folder
        self._runs = requester.runs or checkout.notes / "runs"
        self._left: _Left | None = None
        #: Whether the caller has further results to land, which may go on from how this one leaves it.
        self.has_more = False

    @classmethod
    @contextmanager
    def of(cls, requester: Requester, repository: Repository) -> Iterator["LandingCheckout"]:
        checkout = Pool(requester.home.data).landing_checkout(repository.top)
        with checkout.locked() as lock:
            # What a dead command has left running is stopped. A job will be back for its check's verdict.
            stop_all(checkout.notes / "runs")
            remove_tree(checkout.notes / "runs")
            Run(checkout.last_run).wait()
            remove_tree(checkout.claims)  # Or it would keep every pack that the repository has ever had.
            try:
                yield cls(requester, checkout, lock.fileno())
            finally:
                stop_all(checkout.notes / "runs")
                remove_temporary_folder(checkout.conversation)
                remove_tree(checkout.notes / "staging")

    def commit_unwritten(
        self, job: JobRecord, branch: Branch, tip: str, edits: Edits, message: str
    ) -> Draft | None:
        """For edits to `tip` that need no check: commit them beside the checkout, which stays as it is.

        `None` where that might make another commit than the checkout would, or fails.
        """
        self._job, self._branch = job, branch
        requester, folder = self.requester, self._checkout.notes / "staging"
        if self._hooks or not (tree := stage(folder, self._lock, branch, tip, edits)):
            return None
        run, reach = self._new_run("commit"), requester.reach(job, self._checkout.conversation, folder)
        self._note_as_last(run)
        command, env = _COMMIT_TREE.format(parent=tip, tree=tree), relocated_env(requester.env, {}, None)
        if not requester.shell(
            run, job, reach, command, folder, env, message.encode(), repeatable=False
        ).passed:
            return None
        commit = (folder / ".git/DRAFT").read_text().strip()
        return Draft(folder, commit, tip, edits, digest=tree, is_as_written=True)

    def write(
        self,
        job: JobRecord,
        branch: Branch,
        tip: str,
        lay: Lay,
        reverts: Sequence[str],
        packages_of: Sequence[str],
    ) -> Edits:
        """Hold the branch's files at `tip`, with what `lay` writes: the job's result, unless it `reverts`."""
        requester, written = self.requester, Edits()
        self._job, self._branch = job, branch
        self._reach = requester.reach(job, self._checkout.conversation, self.folder)

        def lay_on_branch(folder: Path) -> None:
            git = Git(self.folder)  # Hooks may ask which branch it is.
            git.run("update-ref", branch.ref, tip)
            git.run("symbolic-ref", "HEAD", branch.ref)
            written.update(lay(folder, tip))

        spec = checkout_spec(job, requester.settings, requester.env, self._reach)
        spec = replace(spec, base=tip, lay=lay_on_branch, reverts=reverts, packages_of=packages_of)
        is_reusable = not (spec.setup or self._hooks or packages_of or reverts)
        self._purpose = (
            (branch.name, spec.workspace, spec.copy, spec.check, self._reach) if is_reusable else None
        )
        left, self._left = self._left, None
        if left and is_reusable and left == _Left(self._purpose, tip, take_inventory(self.folder)):
            return lay(self.folder / self._state.subfolder, tip)
        self._state = build.fill(self._checkout, spec, released(requester.client))
        if self._state.setup_due and spec.setup:
            self._set_up(spec.setup)
        self._state = build.finish(self._checkout, self._state, spec, runs_code=True)
        return written

    def commit(self, parent: str, written: Edits, message: str) -> Draft | None:
        """Commit what was written, as the user would. `None` if git finds that to be no change."""
        self._run_commit(written, message)
        shown = ("diff-tree", "-r", "-z", "--no-renames", "--always", "--parents", "HEAD", "--")
        heading, *changes = Git(self.folder).fields(*shown)
        commit, *parents = heading.split()
        if parents != [parent]:
            raise CannotLand(
                NotLandedReason.ERROR,
                coded("One of your git hooks made a commit of its own.", code="hook_committed"),
            )
        if not changes:
            return None
        if self._purpose and self.has_more:
            self._left = _Left(self._purpose, commit, take_inventory(self.folder))
        files = Files(self.folder)
        # Each change is two fields: one that ends in a letter for its kind, and its path.
        statuses = {path: entry[-1] for entry, path in zip(changes[::2], changes[1::2], strict=True)}
        edits = {
            path: Edit(written[path].before if path in written else self.file(parent, path), files.read(path))
            for path in statuses
        }
        _require_faithful(statuses, edits)
        digest = hashlib.sha256(join_fields([parent, *changes])).hexdigest()[:16]
        return Draft(self.folder, commit, parent, edits, digest, is_as_written=edits == written)

    def _run_commit(self, written: Edits, message: str) -> None:
        message_file, files = self._checkout.notes / "message", Files(self.folder)
        message_file.write_bytes(message.encode())

        def attempt(*, hooked: bool) -> ShellOutcome:
            hooks = shlex.join(self._hooks.options if hooked else NO_HOOKS)
            commit = _COMMIT.format(hooks=hooks, message=shlex.quote(str(message_file)))
            steps = [_STAGE, _HIDE_UNTRACKED, commit, _TIDY] if hooked else [_STAGE, commit]
            run = self._new_run("commit")
            done = self._shell(run, " && ".join(steps), stdin=join_fields(written), repeatable=False)
            if done.interruption == LOST and run.is_gone:
                raise CommitLost
            return done

        done = attempt(hooked=bool(self._hooks))
        # A formatter under pre-commit rewrites the files, and refuses so that they are staged again.
        is_refused = self._hooks and not done.passed
        if is_refused and any(files.read(path) != written[path].after for path in written):
            done = attempt(hooked=True)
        if done.passed:
            return
        # Git's exit code does not tell a hook's refusal from, say, a missing key.
        if self._hooks and attempt(hooked=False).passed:
            raise failure(
                NotLandedReason.HOOK_FAILED,
                coded("One of your git hooks refused the commit.", code="hook_refused"),
                done,
            )
        raise failure(
            NotLandedReason.ERROR, coded("Git could not make the commit.", code="commit_failed"), done
        )

    def check(self, draft: Draft, command: str) -> None:
        """A job that comes back after a crash finds the run that it had begun on these files."""
        self.requester.waiting(Waiting(reason=WaitReason.CHECK, subject=one_line(command, 200)))
        run = Run(self._runs / f"land-check-{self._job.id}-{len(self._job.attempts)}-{draft.digest}")
        done = self._shell(run, relocated_command(command, self._state.moves), for_check)
        if done.interruption == LOST:  # That says nothing of the work, so no agent is asked to mend it.
            raise failure(NotLandedReason.ERROR, coded("The check gave no verdict.", code="no_verdict"), done)
        if not done.passed:
            reason = NotLandedReason.ERROR if done.could_not_start else NotLandedReason.CHECK_FAILED
            raise failure(
                reason,
                coded(
                    "`{command}` fails with it on {branch}.",
                    code="fails_on_branch",
                    command=one_line(command, 80),
                    branch=self._branch.name,
                ),
                done,
            )

    def file(self, commit: str, path: str) -> File | None:
        """As git would write it to disk."""
        git, listed = self.git, self.git.fields("ls-tree", "-z", commit, "--", path)
        mode, kind, _ = listed[0].split(" ", 2) if listed else ("", "", "")
        if kind != "blob":
            return None
        return File(mode, git.run("cat-file", "--filters", f"{commit}:{path}").stdout)

    def was_ever_committed(self, path: str, file: File) -> bool:
        """Whether some branch has had this version of the file."""
        oid = self.git.line("hash-object", "--stdin", f"--path={path}", stdin=file.data)
        found = self.git.line("log", "--all", "-1", "--format=%H", f"--find-object={oid}", "--", path)
        return bool(found)

    @property
    def git(self) -> Git:
        """With the user's filters, and so in the sandbox."""
        env = self.requester.env
        git = Git(self.folder, confine=self._reach.confine if self._reach else list).as_user(env)
        return git.having(PATH=env.get("PATH", os.defpath), GIT_LITERAL_PATHSPECS="1")

    @cached_property
    def _hooks(self) -> CommitHooks:
        return CommitHooks.of(self._branch.repository, self._branch.git)

    def _set_up(self, command: str) -> None:
        self.requester.waiting(Waiting(reason=WaitReason.SETUP))
        done = self._shell(self._new_run("setup"), command, for_setup)
        if not done.passed:
            raise failure(
                NotLandedReason.ERROR,
                coded("worktree.setup of the config failed.", code="landing_setup_failed"),
                done,
            )

    def run_as_user(self, job: JobRecord, command: str, stdin: bytes = b"") -> ShellOutcome:
        """Run a command in the user's folder, which has their remotes and none of the job's code."""
        requester = self.requester
        reach = requester.reach(job, self._checkout.conversation, None)
        env = relocated_env(requester.env, {}, None)
        return requester.shell(self._new_run("push"), job, reach, command, Path(job.workspace), env, stdin)

    def _new_run(self, name: str) -> Run:
        for folder in self._runs.glob(f"land-{name}*"):
            Run(folder).wait()
            remove_tree(folder)
        return Run(self._runs / f"land-{name}")

    def _note_as_last(self, run: Run) -> None:
        self._checkout.last_run.unlink(missing_ok=True)
        self._checkout.last_run.symlink_to(run.folder)

    def _shell(
        self,
        run: Run,
        command: str,
        adapt: Callable[[Mapping[str, str]], dict[str, str]] | None = None,
        stdin: bytes = b"",
        *,
        repeatable: bool = True,
    ) -> ShellOutcome:
        """The project's commands, which have their environment `adapt`ed, run in the workspace's stand-in."""
        self._note_as_last(run)
        env = relocated_env(self.requester.env, self._state.moves, self._state.activate)
        folder = self.folder / self._state.subfolder if adapt else self.folder
        env = adapt(env) if adapt else env
        return self.requester.shell(
            run, self._job, self._reach, command, folder, env, stdin, repeatable=repeatable
        )


def _require_faithful(statuses: Mapping[str, str], edits: Edits) -> None:
    """The checkout has some files that the branch lacks, such as the user's untracked settings for agents."""
    if untracked := [path for path, status in statuses.items() if status == "A" and edits[path].before]:
        raise builds_on_uncommitted(untracked)
    if dropped := [path for path, status in statuses.items() if status == "D" and edits[path].after]:
        raise CannotLand(
            NotLandedReason.ERROR,
            coded(
                "Git would not stage {paths}. Apply it instead.", code="not_staged", paths=listing(dropped)
            ),
        )


def failure(reason: NotLandedReason, text: str, done: ShellOutcome) -> CannotLand:
    said = joined([text, done.interruption.message], " ") if done.interruption else text
    return CannotLand(reason, said, (), done.output)
