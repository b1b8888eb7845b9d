"""`init`."""

import click

from depute.config.trust import existing_folder
from depute.formats.text import printable
from depute_worker.faces.cli.common import connect, json_option, say, show
from depute_worker.faces.cli.delegate import trust_option, with_consent
from depute_worker.faces.cli.job_options import job_options
from depute_worker.machine.init import init as initialise


@click.command()
@job_options("workspace")
@click.option("--check", metavar="COMMAND", help="The check, in place of the one that is found.")
@click.option(
    "--setup", metavar="COMMAND", help='What installs the dependencies in a worktree, or "" for a copy.'
)
@click.option("--force", is_flag=True, help="Write the config even if the check fails, or there is one.")
@trust_option
@json_option
def init(
    workspace: str | None, check: str | None, setup: str | None, force: bool, trust: bool, as_json: bool
) -> int:
    """Find the project's check and set-up, try them in a worktree, and write .depute/config.toml.

    Exits with 1 if they fail. Where there is a config already, it only tries that.
    """
    client, folder = connect(), existing_folder(workspace or ".")
    done = with_consent(
        client, trust, lambda: initialise(client.home, folder, check=check, setup=setup, force=force, say=say)
    )
    show(done, as_json, lambda: printable(done.text()))
    return int(not done.tried.passed)
