"""`exec`: a backend's CLI in a person's own hands."""

import os

import click

from depute.config.caller import require_person
from depute.config.home import Home
from depute.config.settings import load_settings
from depute.errors import BadInput


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.argument("name", metavar="BACKEND")
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
def exec_backend(name: str, args: tuple[str, ...]) -> None:
    """Run a backend's CLI yourself, with the backend's `env`, to sign in or to resume a conversation.

    This is no job: it has no sandbox, and nothing is measured.
    """
    home = Home.find()
    require_person(home, "run a backend by hand")
    settings = load_settings(home)
    if name not in settings.backend_names:
        raise BadInput(f"There is no backend {name!r}. Choose from {', '.join(settings.backend_names)}.")
    backend, program = settings.backend(name), settings.program(name, os.environ)
    if not program:
        raise BadInput(f"Found no `{backend.command[0]}`. See `depute doctor`.")
    os.execve(program, [program, *backend.command[1:], *args], os.environ | backend.env)
