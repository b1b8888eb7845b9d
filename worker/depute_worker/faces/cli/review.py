"""`diff`, `apply` and `revert`."""

import sys

import click

from depute.formats.text import printable
from depute.report import describe_change, describe_changes
from depute_worker.faces.cli.common import connect, job_argument, json_option, say, show

undo_option = click.option(
    "--undo", is_flag=True, help="Restore what the job's last apply or revert replaced."
)

_STYLES = (("diff ", "yellow"), ("+++ ", None), ("--- ", None), ("+", "green"), ("-", "red"), ("@@", "cyan"))


@click.command()
@job_argument
@click.option("--stat", is_flag=True, help="Only the files and their line counts.")
@json_option
def diff(job_id: str, stat: bool, as_json: bool) -> None:
    """Show what a job changed, as measured on disk. Piped, it is a patch that `git apply` takes."""
    client = connect()
    job = client.get(job_id)
    patch = b"" if stat and job.changes is not None else client.diff(job.id)
    changes = job.changes or []
    if as_json or stat:
        value = {"changes": changes, "changes_note": job.changes_note}
        whole = value if stat else value | {"patch": patch.decode(errors="replace")}
        show(whole, as_json, lambda: "\n".join([*map(describe_change, changes), describe_changes(changes)]))
    elif sys.stdout.isatty():
        for line in printable(patch.decode(errors="replace")).splitlines():
            click.secho(line, fg=next((colour for start, colour in _STYLES if line.startswith(start)), None))
    else:
        click.echo(patch, nl=False)
    if job.changes_note:
        say(f"! Partial evidence: {job.changes_note}")


@click.command()
@job_argument
@undo_option
@json_option
def apply(job_id: str, undo: bool, as_json: bool) -> None:
    """Bring the changes of a --worktree job into your files, after a backup.

    Your later edits are kept. On a conflict nothing changes. Your index and branches are never touched.
    """
    from depute_worker.machine import review

    result = (review.undo if undo else review.apply)(connect(), job_id)
    show(result, as_json, result.text)


@click.command()
@job_argument
@click.option("--all", "everything", is_flag=True, help="Also the changes that no tool of the agent named.")
@undo_option
@json_option
def revert(job_id: str, everything: bool, undo: bool, as_json: bool) -> None:
    """Take a job's changes out of your files, after a backup.

    Your later edits are kept. On a conflict nothing changes. Your index and branches are never touched.
    """
    from depute_worker.machine import review

    result = (
        review.undo(connect(), job_id) if undo else review.revert(connect(), job_id, everything=everything)
    )
    show(result, as_json, result.text)
