"""Pushing a result's branch, and opening its pull request with `gh`."""

import re
import shlex
from collections.abc import Sequence

from depute.causes import coded
from depute.formats.text import shortened
from depute.operations.landing import remote_of
from depute.outcome import NotLandedReason
from depute.store.record import JobRecord
from depute_worker.job.landing.checkout import LandingCheckout, failure
from depute_worker.workspace.git.command import config_variables
from depute_worker.workspace.landing.branch import Branch, CannotLand
from depute_worker.workspace.landing.message import TRAILER

#: GitHub takes 65,536 characters in all.
PART_LENGTH = 20_000
_ADDRESS = re.compile(r"^https?://\S+/pull/\d+$", re.MULTILINE)


def open_pull_request(
    checkout: LandingCheckout, thread: Sequence[JobRecord], job: JobRecord, branch: Branch, base: str
) -> str:
    """Its address. The forge is asked first, so a branch never has two open."""
    remote = remote_of(branch.repository.top, base)

    def run(*argv: str, stdin: str = "") -> list[str]:
        before = _choosing(remote, branch) if argv[0] == "gh" else []
        done = checkout.run_as_user(job, shlex.join([*before, *argv]), stdin.encode())
        if not done.passed:
            text = coded(
                "It is committed on {branch}, but `{command}` failed.",
                code="push_failed",
                branch=branch.name,
                command=" ".join(argv[:3]),
            )
            raise failure(NotLandedReason.PUSH_FAILED, text, done)
        return _ADDRESS.findall(done.output)

    run("git", "push", remote, f"{branch.ref}:{branch.ref}", "--quiet", "--no-follow-tags")
    head = ("--head", branch.name)
    found = run("gh", "pr", "list", *head, "--state", "open", "--json", "url", "--jq", ".[].url")
    if not found:
        title = branch.subject_of(branch.ref)
        body = _description([turn for turn in thread if turn.number <= job.number])
        found = run(
            "gh", "pr", "create", *head, "--base", base, "--title", title, "--body-file", "-", stdin=body
        )
    if not found:
        raise CannotLand(
            NotLandedReason.PUSH_FAILED,
            coded(
                "{branch} is pushed, but `gh` named no request.", code="no_request_named", branch=branch.name
            ),
        )
    return found[-1]


def _choosing(remote: str, branch: Branch) -> list[str]:
    """A prefix that has `gh` address this remote. Left to itself, it prefers one that is called `upstream`.

    These are the settings of `gh repo set-default`. Its `--repo` would not resolve an SSH host's alias.
    """
    names = branch.git.line("remote").split()
    settings = {f"remote.{name}.gh-resolved": "base" if name == remote else "" for name in names}
    return ["env", *(f"{name}={value}" for name, value in config_variables(settings).items())]


def _description(turns: Sequence[JobRecord]) -> str:
    first, last = turns[0], turns[-1]
    answer = (first.earlier_answers or [first.answer or ""])[0]
    parts = [
        f"## Task\n\n{shortened(first.task or '', PART_LENGTH)}",
        f"## The agent's answer\n\n{shortened(answer, PART_LENGTH)}",
        *(caution.line for caution in last.cautions),
        f"The check `{last.check}` passed on this commit." if last.check else "No check was run.",
        f"{TRAILER}: {first.id}",
    ]
    return "\n\n".join(parts) + "\n"
