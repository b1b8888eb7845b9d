"""What most commands share: the client, job ids, and the two ways to print."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import click
from click.shell_completion import CompletionItem
from pydantic_core import to_json

from depute.client import Client
from depute.errors import DeputeError
from depute.formats.text import printable
from depute.formats.units import parse_seconds
from depute.job import Job, State
from depute.report import report

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
detailed_option = click.option(
    "--detailed", is_flag=True, help="Add the tool timeline and reasoning; cut nothing."
)

_COLOURS = {"✓": "green", "✗": "red", "!": "yellow"}


def connect() -> Client:
    return Client(source="cli")


class Duration(click.ParamType[float]):
    name = "duration"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return parse_seconds(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


class JobId(click.types.StringParamType):
    name = "id"

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        with suppress(DeputeError):
            jobs = [job for job in connect().list(limit=50) if job.id.startswith(incomplete)]
            return [CompletionItem(job.id, help=printable(job.title)) for job in jobs]
        return []


job_argument = click.argument("job_id", metavar="ID", type=JobId())


def coloured(text: str) -> str:
    """Click drops the colours again unless they go to a terminal."""
    lines = text.split("\n")
    return "\n".join(
        click.style(ln[0], fg=_COLOURS[ln[0]]) + ln[1:] if ln[:1] in _COLOURS else ln for ln in lines
    )


def show(value: object, as_json: bool, text: Callable[[], str]) -> None:
    """JSON holds no raw control below a space; the rest of them are escaped here, losslessly."""
    if as_json:
        click.echo(to_json(value).decode().translate(_JSON_ESCAPES))
    else:
        click.echo(coloured(text()))


_JSON_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}


def say(text: str) -> None:
    """Progress and advice, which are not results."""
    click.echo(coloured(printable(text)), err=True)


def show_jobs(client: Client, jobs: Sequence[Job], as_json: bool, detailed: bool = False) -> None:
    for index, job in enumerate(jobs):
        gap = "\n" if index else ""
        show(job, as_json, lambda: gap + report(job, client.events(job.id) if detailed else None))  # noqa: B023


def verdict_code(jobs: Sequence[Job]) -> int:
    return int(any(job.ended and job.state != State.SUCCEEDED for job in jobs))
