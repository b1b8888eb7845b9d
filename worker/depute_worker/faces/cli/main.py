"""The table of commands, and the one place where errors become messages and exit codes."""

import gc
import os
import sys
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from importlib import import_module
from io import TextIOWrapper

import click
from click.shell_completion import CompletionItem

from depute.errors import DeputeError, Unreachable, Unwritable
from depute.formats.text import printable

#: By heading: each command's module and summary. They stand here so that `--help` imports none of them.
SECTIONS = {
    "Start here": {
        "init": ("init", "Find a project's check and set-up, and try them"),
        "run": ("delegate", "Run a task, show its progress and print the report"),
        "submit": ("delegate", "Queue a task, or a whole backlog for the night"),
        "list": ("look", "List jobs, newest first"),
        "review": ("night", "See what the night did, and decide on each result"),
        "doctor": ("setup", "Check Redis, the worker, git and each agent CLI"),
    },
    "Look": {
        "status": ("look", "Show one job, or the workers and the queue"),
        "wait": ("delegate", "Wait for jobs to end and print their reports"),
        "logs": ("look", "Show a job's timeline or raw output"),
        "usage": ("look", "Show tokens, cost and success by target and day"),
        "conversations": ("conversations", "List, show, reset or import conversations"),
    },
    "Act": {
        "cancel": ("act", "Stop jobs"),
        "retry": ("delegate", "Submit ended jobs again"),
        "steer": ("act", "Redirect a job that has not ended"),
        "approve": ("act", "Allow what the agent has asked to do"),
        "deny": ("act", "Refuse what the agent has asked"),
        "answer": ("act", "Answer the agent's question"),
        "move": ("act", "Move a job within the queue"),
        "pause": ("act", "Start no more jobs"),
        "resume": ("act", "Start jobs again"),
    },
    "Results": {
        "diff": ("review", "Show what a job changed"),
        "open": ("open", "Print a folder that holds a job's result"),
        "apply": ("review", "Bring a worktree job's changes into your files"),
        "land": ("review", "Make results checked commits, or pull requests"),
        "revert": ("review", "Take a job's changes out of your files, or its commit back"),
        "discard": ("review", "Reject a pending result"),
    },
    "Set up": {
        "demo": ("demo", "Watch a night's work, with no account"),
        "trust": ("setup", "Allow agents to work in a folder"),
        "models": ("setup", "List the models of the installed CLIs"),
        "exec": ("by_hand", "Run a backend's CLI yourself, with its env"),
        "config": ("setup", "Show or change the config"),
        "completion": ("setup", "Print the script for shell completion"),
        "up": ("stack", "Start the local stack"),
        "down": ("stack", "Stop the local stack"),
        "service": ("service", "Have the stack start by itself after a reboot"),
        "worker": ("stack", "Run one worker in the foreground"),
        "gc": ("stack", "Remove old jobs and their files"),
    },
    "Connect": {
        "connect": ("agents", "Set up an agent or an editor to delegate"),
        "hook": ("agents", "Queue the task of a host's /depute command"),
        "acp": ("agents", "Be an editor's agent, over the Agent Client Protocol"),
        "mcp": ("agents", "Serve MCP on stdio, for another agent"),
        "skill": ("agents", "Install the skill that teaches an agent to delegate"),
        "serve": ("web", "Serve the HTTP API and the dashboard"),
        "token": ("web", "Print the HTTP API's token"),
        "flow": ("flow", "Run workflows written in Python"),
    },
}
COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}
EXIT_CODES = (
    "Exit codes: 0 done, 1 the job failed or was cancelled, 2 bad input, 3 Redis or a worker cannot be"
    " reached, 4 an alert ended the wait, 5 detached, 124 the wait ran out."
)
INTERRUPTED = 130
IN_A_SANDBOX = """\
This shell may not write {folder}, as happens in an agent's own sandbox.
Use depute's MCP tools, which `depute connect` sets up, or run the command outside the sandbox.
In Claude Code, add "depute *" to sandbox.excludedCommands. In Codex, ask for it to be approved.
If that disk is simply read-only, point DEPUTE_HOME at another."""
#: At the default of 700, the collector runs again and again during the imports.
OBJECTS_BETWEEN_COLLECTIONS = 100_000


class Part(Enum):
    """How much of a command this process runs. It is the `obj` of click's context."""

    WHOLE = auto()
    #: The warm process goes only as far as the first key, since the terminal's job control cannot reach it.
    OPENING = auto()
    REST = auto()


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            raise click.NoSuchCommand(args[0], possibilities=COMMANDS, ctx=ctx)
        return super().resolve_command(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The commands come first."""
        self.format_commands(ctx, formatter)
        click.Command.format_options(self, ctx, formatter)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, section in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(13), summary) for name, (_, summary) in section.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [
            CompletionItem(name, help=entry[1])
            for name, entry in COMMANDS.items()
            if name.startswith(incomplete)
        ]
        return names + click.Command.shell_complete(self, ctx, incomplete)


def _load(name: str) -> click.Command:
    module = import_module(f"{__package__}.{COMMANDS[name][0]}")
    return next(
        item for item in vars(module).values() if isinstance(item, click.Command) and item.name == name
    )


@click.group(
    cls=Commands,
    epilog=EXIT_CODES,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="depute")
def depute() -> None:
    """Hand coding tasks to your agent CLIs, through a queue that never loses one or runs one twice.

    \b
      depute submit --batch TODO.md --land night    # in the evening
      depute review                                 # in the morning
      git merge night
    """


def preload(names: Iterable[str]) -> None:
    """Do ahead all that these commands would do on their first use."""
    from pydantic import BaseModel

    for name in names:
        _load(name)
    for module in [module for name, module in sys.modules.items() if name.startswith("depute.")]:
        for model in list(vars(module).values()):
            if isinstance(model, type) and issubclass(model, BaseModel) and model is not BaseModel:
                model.model_rebuild()


def _message(error: Exception) -> str:
    if isinstance(error, OSError | Unreachable | Unwritable):
        from depute.config.caller import in_a_hosts_sandbox
        from depute.config.home import Home

        if in_a_hosts_sandbox(home := Home.find()):
            return IN_A_SANDBOX.format(folder=home.data)
    known = isinstance(error, DeputeError | OSError)
    return str(error) if known else f"{error!r}. This is a bug; DEPUTE_DEBUG=1 shows where."


def execute(args: Sequence[str], part: Part = Part.WHOLE) -> int:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        return depute.main(args, prog_name="depute", standalone_mode=False, obj=part) or 0
    except click.ClickException as error:
        error.show()
        if error.message.startswith("Got unexpected extra argument"):
            click.echo("Put text with spaces in quotes.", err=True)
        return error.exit_code
    except click.Abort:
        return INTERRUPTED
    except SystemExit as leaving:  # Click's way out of a closed pipe, and of completion.
        return leaving.code if isinstance(leaving.code, int) else 1
    except Exception as error:
        if os.environ.get("DEPUTE_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        click.echo(f"depute: {printable(_message(error))}", err=True)
        return error.exit_code if isinstance(error, DeputeError) else 1
