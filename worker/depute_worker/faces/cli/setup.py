"""`trust`, `doctor`, `models`, `config` and `completion`."""

import click
from click.shell_completion import get_completion_class

from depute.home import Home
from depute.settings import load_settings
from depute.text import printable
from depute.trust import Trust
from depute_worker.faces.cli.common import json_option, show


@click.command()
@click.argument("folder", metavar="[DIR]", type=click.Path(readable=False), default=".")
@click.option("--remove", is_flag=True, help="Take the trust back. Its queued jobs will fail as untrusted.")
@click.option("--list", "listing", is_flag=True, help="List the trusted folders.")
@json_option
def trust(folder: str, remove: bool, listing: bool, as_json: bool) -> None:
    """Allow agents to edit files and run commands, unattended, in DIR and all below it."""
    home = Home.find()
    grants = Trust(home, load_settings(home))
    if listing:
        text = "\n".join(map(str, grants.folders())) or "No folder is trusted."
    else:
        text = f"No longer trusted: {grants.revoke(folder)}" if remove else f"Trusted: {grants.grant(folder)}"
    show([printable(str(path)) for path in grants.folders()], as_json, lambda: printable(text))


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the completion script. Load it from your shell's start-up file:

    \b
      eval "$(depute completion bash)"
      depute completion fish | source
    """
    if completer := get_completion_class(shell):
        click.echo(completer(context.find_root().command, {}, "depute", "_DEPUTE_COMPLETE").source())
