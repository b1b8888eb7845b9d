"""`trust`, `doctor`, `models`, `config` and `completion`."""

from pathlib import Path

import click
from click.shell_completion import get_completion_class

from depute.config.home import Home
from depute.config.settings import load_settings
from depute.config.trust import Trust
from depute.formats.text import printable
from depute_worker.faces.cli.common import columns, connect, json_option, say, show
from depute_worker.faces.cli.consent import what_agents_can_do
from depute_worker.faces.listing import from_home
from depute_worker.faces.tables import table
from depute_worker.machine.backends import list_models
from depute_worker.machine.config import editing
from depute_worker.machine.config.view import ConfigView
from depute_worker.machine.doctor import examine, try_notifiers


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
    elif remove:
        text = f"No longer trusted: {grants.revoke(folder)}"
    else:
        text = f"Trusted: {grants.grant(folder)}"
        say(f"Agents may now edit files and run commands there, unattended.\n{what_agents_can_do(home)}")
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


_MARKS = {"ok": "✓", "warning": "!", "problem": "✗", "absent": "·"}


@click.command()
@click.option("--notify", is_flag=True, help="Instead, send a test through each notifier.")
@json_option
def doctor(notify: bool, as_json: bool) -> int:
    """Check the config, Redis, the worker, git, the sandbox, and each agent CLI's path, version and sign-in.

    Exits with 1 if something needs mending.
    """
    findings = try_notifiers(Home.find()) if notify else examine(connect())
    rows = []
    for found in findings:
        name = f"{_MARKS[found.state]} {found.name}"
        if found.state == "absent":  # There are many, and how to install one says it all.
            rows.append((name, found.fix or found.detail))
        else:
            rows += [(name, from_home(found.detail)), *([("", found.fix)] if found.fix else [])]
    show(findings, as_json, lambda: table(rows, columns(), wrap=True))
    return int(any(finding.state == "problem" for finding in findings))


@click.command()
@click.argument("backends", metavar="[BACKEND]...", nargs=-1)
@click.option("--refresh", is_flag=True, help="Ask again, though the list is under 5 minutes old.")
@json_option
def models(backends: tuple[str, ...], refresh: bool, as_json: bool) -> None:
    """List the models of the installed CLIs, as targets for -m."""
    found = list_models(Home.find(), backends, refresh)
    targets = [f"{backend}:{model}" for backend, listed in found.items() for model in listed or ()]
    if targets or as_json:
        show(found, as_json, lambda: printable("\n".join(targets)))
    if silent := [backend for backend, listed in found.items() if not listed]:
        say(f"No list from {', '.join(silent)}: use the names that the CLI takes, or see `depute doctor`.")
    if not found:
        say("No agent CLI is installed. `depute doctor` says how to get one.")


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def config(context: click.Context, as_json: bool) -> None:
    """Show or change config.toml. A change applies from the next job. With no command, show it."""
    if context.invoked_subcommand is None:
        context.invoke(show_config, as_json=as_json)


@config.command("show")
@json_option
def show_config(as_json: bool) -> None:
    """Show every setting that is in force here, and whether it is a default, yours or the project's.

    Environment values and the notifiers' addresses are hidden.
    """
    view = ConfigView.of(Home.find(), Path.cwd())
    show(view.values | {"sources": view.sources}, as_json, lambda: printable(view.text()))


@config.command("get")
@click.argument("key")
@json_option
def get_config(key: str, as_json: bool) -> None:
    """Print one setting, such as limits.stall."""
    value = ConfigView.of(Home.find(), Path.cwd()).lookup(key)
    show(value, as_json or not isinstance(value, str), lambda: printable(value))


@config.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("key")
@click.argument("value")
def set_config(key: str, value: str) -> None:
    """Change one setting, and keep the file's comments.

    \b
      depute config set limits.stall 2m
      depute config set chain '["pi", "claude:sonnet"]'
      depute config set backends.mine '{driver = "acp", command = ["my-agent", "--acp"]}'
    """
    editing.update(Home.find(), {key: editing.parse_value(value)})


@config.command("unset")
@click.argument("key")
def unset_config(key: str) -> None:
    """Put one setting back to its default."""
    editing.update(Home.find(), {key: None})
