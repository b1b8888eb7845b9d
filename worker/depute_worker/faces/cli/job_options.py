"""The job options as flags, and the files that those flags name. The rules are the model's."""

import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, get_origin

import click

from depute.errors import BadInput
from depute.formats.files import read_stream, read_text, tidy_keys
from depute.request import MAX_BATCH_BYTES, MAX_TASK_BYTES, JobOptions, Mode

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

batch_option = click.option(
    "--batch", metavar="NAME", help="Take the jobs of this batch: its name, or its backlog's path."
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
    return _with_schema(
        {name.rstrip("_"): value for name, value in flags.items() if value is not None and value != ()}
    )


def _with_schema(options: dict[str, Any]) -> dict[str, Any]:
    if isinstance(path := options.get("schema"), str):
        options["schema"] = parse_json(read_text(Path(path), MAX_TASK_BYTES), path)
    return options


def parse_json(text: str, source: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}" if "\n" in text else f"column {error.colno}"
        raise BadInput(f"{source} is not valid JSON: {error.msg} ({place}). Mend it.") from None
    except (RecursionError, ValueError):
        raise BadInput(f"{source} is nested too deeply, or holds an endless number. Simplify it.") from None
    if not isinstance(value, dict):
        raise BadInput(f"{source} must be one JSON object, in braces.")
    return value


def _read(path: str, limit: int) -> str:
    return read_stream(sys.stdin.buffer, "The input", limit) if path == "-" else read_text(Path(path), limit)


def read_task(task: str | None, file: str | None) -> str:
    if (task is None) == (file is None):
        raise BadInput("Give one task: as an argument, as - for stdin, or with --file.")
    return _read(file or "-", MAX_TASK_BYTES) if task in (None, "-") else str(task)


def read_batch(path: str, defaults: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each line's name and request. The command's own options are every line's defaults."""
    for number, line in enumerate(_read(path, MAX_BATCH_BYTES).split("\n"), 1):
        if line.strip():
            name = f"{'stdin' if path == '-' else path}, line {number}"
            try:
                request: Any = _with_schema(tidy_keys(parse_json(line, "It")))
            except (BadInput, ValueError) as error:
                raise BadInput(f"{name}: {error} A batch has one JSON object on each line.") from None
            if "model" in request and "chain" not in request:
                request["chain"] = request.pop("model")
            yield name, defaults | {key: value for key, value in request.items() if value is not None}
