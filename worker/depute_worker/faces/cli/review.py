"""`diff`, `apply`, `land`, `revert` and `discard`."""

import sys

import click

from depute.errors import BadInput
from depute.formats.text import printable
from depute.report import describe_change, describe_changes
from depute.review import NeedsConsent
from depute_worker.faces.cli.common import JobId, connect, job_to_read_argument, json_option, say, show

jobs_argument = click.argument("job_ids", metavar="ID...", type=JobId(), nargs=-1, required=True)
path_option = click.option(
    "--path",
    "paths",
    metavar="PATH",
    multiple=True,
    help="Only this file or folder, as `diff --stat` shows it.",
)
undo_option = click.option("--undo", is_flag=True, help="Restore what the last apply or revert replaced.")

_STYLES = (("diff ", "yellow"), ("+++ ", None), ("--- ", None), ("+", "green"), ("-", "red"), ("@@", "cyan"))


def _print_patch(patch: bytes, *, err: bool = False) -> None:
    for line in printable(patch.decode(errors="replace")).splitlines():
        colour = next((colour for start, colour in _STYLES if line.startswith(start)), None)
        click.secho(line, fg=colour, err=err)


def _require_plain_undo(*others: object) -> None:
    if any(others):
        raise BadInput("--undo restores all that was replaced. Leave out the other options.")


@click.command()
@job_to_read_argument
@click.option("--stat", is_flag=True, help="Only the files and their line counts.")
@click.option("--turn", is_flag=True, help="Only this job's own changes, without the turns before it.")
@json_option
def diff(job_id: str, stat: bool, turn: bool, as_json: bool) -> None:
    """Show what a job and the turns before it changed, as measured on disk; also while it runs.

    The default is this folder's latest job. Piped, it is a patch that `git apply` takes.
    """
    found = connect().changes(job_id, turn=turn, patch=not stat)
    if as_json or stat:
        value = {"changes": found.changes, "changes_note": found.changes_note}
        whole = value if stat else value | {"patch": found.patch.decode(errors="replace")}
        lines = [*map(describe_change, found.changes), describe_changes(found.changes)]
        show(whole, as_json, lambda: "\n".join(lines))
    elif sys.stdout.isatty():
        _print_patch(found.patch)
    else:
        click.echo(found.patch, nl=False)
    if found.changes_note:
        say(f"! Partial evidence: {found.changes_note}")
    elif not (as_json or stat) and not all(change.in_patch for change in found.changes):
        say(f"! Ignored files changed too, and are not in the patch. See: depute diff --stat {job_id}")


@click.command()
@jobs_argument
@path_option
@click.option(
    "--markers", is_flag=True, help="Where text conflicts, write git's conflict markers and exit 1."
)
@click.option("--mend", is_flag=True, help="Have the agent mend a conflict, and then apply its result.")
@undo_option
@json_option
def apply(
    job_ids: tuple[str, ...], paths: tuple[str, ...], markers: bool, mend: bool, undo: bool, as_json: bool
) -> int:
    """Bring results into your files, after a backup.

    Your later edits are kept. On a conflict nothing changes. Your index and branches are never touched.
    """
    if undo:
        _require_plain_undo(paths, markers, mend)
    client = connect()
    done = client.undo(*job_ids) if undo else client.apply(*job_ids, paths=paths, markers=markers, mend=mend)
    show(done, as_json, done.text)
    return int(bool(done.conflicts or done.mending))


@click.command()
@jobs_argument
@click.option(
    "--onto", metavar="BRANCH", help="The branch, if not the current one. It is made if it is missing."
)
@click.option("--pr", is_flag=True, help="Push a branch for each result, and open a pull request.")
@click.option("--repairs", metavar="N", type=int, help="Rounds in which the agent may mend. 0 asks no agent.")
@click.option("--no-wait", is_flag=True, help="Do not wait for an agent that is mending.")
@json_option
def land(
    job_ids: tuple[str, ...], onto: str | None, pr: bool, repairs: int | None, no_wait: bool, as_json: bool
) -> int:
    """Make each result one commit on a branch, once the check has passed on just those files.

    A conflict or a failed check goes back to the job's agent. Those that can land do; the rest stay
    pending, and the exit code is 1. Your uncommitted work stays uncommitted. Only --pr pushes.
    """
    progress = say if sys.stderr.isatty() else lambda text: None
    done = connect().land(*job_ids, onto=onto, pr=pr, repairs=repairs, wait=not no_wait, progress=progress)
    show(done, as_json, done.text)
    return int(bool(done.pending))


@click.command()
@jobs_argument
@path_option
@click.option("--all", "everything", is_flag=True, help="Do not ask about changes that may be yours.")
@click.option("--turn", is_flag=True, help="Only each job's own changes, without the turns before it.")
@undo_option
@json_option
def revert(
    job_ids: tuple[str, ...], paths: tuple[str, ...], everything: bool, turn: bool, undo: bool, as_json: bool
) -> int:
    """Take results out of your files, after a backup.

    Your later edits are kept. On a conflict nothing changes. A result that has landed is taken back by a
    reverting commit, which has to pass the check unless you add --all.
    """
    client = connect()
    if undo:
        _require_plain_undo(paths, turn)
    try:
        done = (
            client.undo(*job_ids)
            if undo
            else client.revert(*job_ids, paths=paths, everything=everything, turn=turn)
        )
    except NeedsConsent as doubt:
        _print_patch(doubt.patch, err=True)
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            raise
        say(f"! {doubt.reason}")
        if not click.confirm("Revert all the same? A backup is kept.", err=True):
            say("Nothing was changed. To revert only some files, name them with --path.")
            return 1
        done = client.revert(*job_ids, paths=paths, everything=True, turn=turn)
    show(done, as_json, done.text)
    return 0


@click.command()
@jobs_argument
@json_option
def discard(job_ids: tuple[str, ...], as_json: bool) -> None:
    """Reject pending results, so that they leave `list --pending` and are collected in time."""
    done = connect().discard(*job_ids)
    show(done, as_json, done.text)
