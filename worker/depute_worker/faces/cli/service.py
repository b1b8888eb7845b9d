"""`service install` and `service uninstall`."""

import click

from depute.config.caller import require_person
from depute_worker.faces.cli.common import connect, json_option, show
from depute_worker.machine import service as machine


@click.group()
def service() -> None:
    """Have systemd or launchd start the stack, so that queued jobs go on after a reboot."""


@service.command()
@click.option(
    "--env",
    "variables",
    metavar="NAME",
    multiple=True,
    help="Keep this variable, such as an API key, for jobs from other machines or the dashboard. Repeatable.",
)
@json_option
def install(variables: tuple[str, ...], as_json: bool) -> None:
    """Install the service for this user, and start it. Running agents go on.

    It keeps this shell's PATH, DEPUTE_HOME and DEPUTE_REDIS_URL. A job that you submit on this machine
    has the environment that you submitted it with, after a reboot too.
    """
    client = connect()
    require_person(client.home, "install the service")
    cautions = machine.install(client.home, client.outside_redis, variables)
    file = machine.manager_of(client.home).file
    lines = [f"✓ The stack now runs as a service, from {file}", *(f"! {caution}" for caution in cautions)]
    lines.append("To undo this: depute service uninstall")
    show({"file": file, "cautions": cautions}, as_json, lambda: "\n".join(lines))


@service.command()
@json_option
def uninstall(as_json: bool) -> None:
    """Stop the service and remove it. Jobs are kept, and running agents go on."""
    home = connect().home
    require_person(home, "remove the service")
    removed = machine.uninstall(home)
    said = "Removed the service. The next job starts the stack." if removed else "No service is installed."
    show({"removed": removed}, as_json, lambda: said)
