"""`mcp` and `skill`."""

from pathlib import Path

import click

from depute.errors import BadInput
from depute_worker.faces.cli.common import json_option, show
from depute_worker.faces.mcp.skill import bundled, install, usual_folders


@click.command()
def mcp() -> None:
    """Serve MCP on stdio. The host starts this; jobs go on when it stops.

    \b
      claude mcp add --scope user depute -- depute mcp
      codex mcp add depute -- depute mcp
    """
    import asyncio

    from depute_worker.faces.mcp.server import serve  # The SDK is slow to import.

    asyncio.run(serve())


@click.group()
def skill() -> None:
    """The skill that teaches an agent to split, delegate, supervise and review work."""


@skill.command("install")
@click.option("--project", is_flag=True, help="Install under the current folder, not your home.")
@click.option(
    "--dir",
    "folders",
    type=click.Path(file_okay=False, path_type=Path),
    multiple=True,
    help="Install in this skills folder instead. Repeatable.",
)
@json_option
def install_skill(project: bool, folders: tuple[Path, ...], as_json: bool) -> None:
    """Install or upgrade it in .claude/skills and .agents/skills. A copy that you changed is kept."""
    if project and folders:
        raise BadInput("--project and --dir both say where to install. Give one of them.")
    done = [install(folder) for folder in folders or usual_folders(project=project)]
    show(done, as_json, lambda: "\n".join(each.text() for each in done))


@skill.command("show")
def show_skill() -> None:
    """Print it, to read or to paste into the instructions of a host that has no skills."""
    click.echo(bundled(), nl=False)
