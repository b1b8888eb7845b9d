"""What most commands share: the client, job ids, and the two ways to print."""

import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

import click
from click.shell_completion import CompletionItem
from pydantic_core import to_json

from depute.client import Client
from depute.errors import BadInput, DeputeError
from depute.formats.text import printable, shortened
from depute.formats.units import parse_seconds
from depute.job import Job, State
from depute.report import Report, report_parts

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
detailed_option = click.option(
    "--detailed", is_flag=True, help="Add the tool timeline and reasoning; cut nothing."
)

LAST = "last"
COLOURS = {"✓": "green", "✗": "red", "!": "yellow", "?": "cyan"}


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

    def __init__(self, *, only_reads: bool = False) -> None:
        self._only_reads = only_reads

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> str:
        """No id has an `l` in it, so none starts like `last`."""
        if str(value).lower() != LAST or (ctx and ctx.resilient_parsing):
            return super().convert(value, param, ctx)
        latest = connect().last()
        if not self._only_reads:  # Another job may have been submitted since the user looked.
            raise BadInput(
                f"`last` is only for commands that read. Give the id: the latest job here is {latest.id}"
                f" ({shortened(latest.title, 60)})."
            )
        return latest.id

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        with suppress(DeputeError):
            jobs = [job for job in connect().list(limit=50) if job.id.startswith(incomplete)]
            return [CompletionItem(job.id, help=printable(job.title)) for job in jobs]
        return []


job_argument = click.argument("job_id", metavar="ID", type=JobId())
job_to_read_argument = click.argument("job_id", metavar="[ID]", type=JobId(only_reads=True), default=LAST)


def columns() -> int:
    """The terminal's width, or else `COLUMNS`, or else 80."""
    return shutil.get_terminal_size().columns


def laid_out(answer: str) -> str:
    """An agent's Markdown: rendered on a terminal, and as it was written anywhere else."""
    if not (answer and sys.stdout.isatty()):
        return printable(answer)
    from depute_worker.faces.terminal.markdown import rendered  # rich is slow to import.

    return rendered(answer, columns())


def coloured(text: str) -> str:
    """Click drops the colours again unless they go to a terminal."""
    lines = text.split("\n")
    return "\n".join(
        click.style(ln[0], fg=COLOURS[ln[0]]) + ln[1:] if ln[:1] in COLOURS else ln for ln in lines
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
        if as_json:
            show(job, True, str)
            continue
        parts = report_parts(job, client.events(job.id) if detailed else None)
        answer = parts.answer if job.schema_ else laid_out(parts.answer)
        if index:
            click.echo()
        click.echo(Report(coloured(parts.opening), answer, coloured(parts.closing)))


def verdict_code(jobs: Sequence[Job]) -> int:
    return int(any(job.ended and (job.state != State.SUCCEEDED or job.not_landed) for job in jobs))
