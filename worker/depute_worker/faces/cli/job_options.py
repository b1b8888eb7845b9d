"""The job options as flags, and the files that those flags name. The rules are the model's."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, get_origin

import click

from depute.backlog.objects import read_schema
from depute.errors import BadInput
from depute.formats.files import STDIN, read_text
from depute.request import MAX_TASK_BYTES, JobOptions, Mode

F = TypeVar("F", bound=Callable[..., Any])

#: Where a flag is not simply its field's name.
_FLAGS = {
    "chain": ("-m", "--model"),
    "workspace": ("-C", "--workspace"),
    "batch": ("--batch-name",),
    "worktree": ("--worktree/--no-worktree",),
    "approvals": ("--approvals/--no-approvals",),
    "pr": ("--pr/--no-pr",),
    "sandbox": ("--sandbox/--no-sandbox",),
}
_METAVARS = {
    "chain": "TARGET",
    "workspace": "DIR",
    "add_dir": "DIR",
    "context": "FILE",
    "image": "FILE",
    "at": "TIME",
    "schema_": "FILE",
    "check": "COMMAND",
    "protect": "GLOB",
    "base": "REF",
    "land": "BRANCH",
    "from_": "ID",
    "after": "ID",
    "time_limit": "DURATION",
    "park": "DURATION",
    "max_cost": "DOLLARS",
    "repairs": "N",
    "priority": "N",
    "context_window": "TOKENS",
    "label": "NAME",
    "batch": "NAME",
    "queue": "NAME",
}
_TYPES: dict[str, click.ParamType[Any]] = {
    "mode": click.Choice([mode.value for mode in Mode], case_sensitive=False),
    **dict.fromkeys(("workspace", "add_dir", "context", "image", "schema_"), click.Path(readable=False)),
}


def _not_empty(ctx: click.Context, param: click.Parameter, name: str | None) -> str | None:
    """With a variable that is not set, `cancel --queued --batch "$NAME"` must not take every job."""
    if name == "":
        raise click.BadParameter("it is empty.")
    return name


batch_option = click.option(
    "--batch",
    metavar="NAME",
    callback=_not_empty,
    help="Take the jobs of this batch: its name, or its backlog's path.",
)


def job_options(*names: str) -> Callable[[F], F]:
    """Add a flag for each of these fields of `JobOptions`, or for all of them."""

    def decorate(command: F) -> F:
        for name in reversed(names or list(JobOptions.model_fields)):
            field = JobOptions.model_fields[name]
            flags = _FLAGS.get(name, ("--" + name.rstrip("_").replace("_", "-"),))
            many = get_origin(field.annotation) is list
            kind: dict[str, Any] = {
                "type": _TYPES.get(name),
                "metavar": _METAVARS.get(name),
                "multiple": many,
            }
            if field.annotation in (bool, bool | None):
                kind = {"is_flag": True, "default": None}
            help_text = f"{field.description}{' Repeatable.' if many else ''}"
            command = click.option(*flags, name, help=help_text, **kind)(command)
        return command

    return decorate


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """The options that were really given, with their files read."""
    options = {name.rstrip("_"): value for name, value in flags.items() if value is not None and value != ()}
    if "schema" in options:
        options["schema"] = read_schema(options["schema"])
    return options


def read_task(task: str | None, file: str | None) -> str:
    if (task is None) == (file is None):
        raise BadInput("Give one task: as an argument, as - for stdin, or with --file.")
    if STDIN in (task, file):
        return read_text(None, MAX_TASK_BYTES)
    return str(task) if file is None else read_text(Path(file), MAX_TASK_BYTES)
