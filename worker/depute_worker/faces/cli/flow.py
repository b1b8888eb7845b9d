"""`flow`."""

import asyncio
import signal
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, TypeVar, cast

import click

from depute.aio import AsyncClient
from depute.client import Client
from depute.config.home import Home
from depute.config.settings import load_settings
from depute.config.trust import existing_folder
from depute.errors import DeputeError
from depute.flow.check import check_workflow
from depute.flow.folder import CONCURRENCY, MAX_AGENTS, FlowFolder, FlowRun, Terms
from depute.flow.journal import read_entries
from depute.flow.loop import FlowLoop
from depute.flow.runner import carry_out
from depute.flow.runs import GivenTerms, Runs
from depute.flow.source import find_workflow, list_workflows
from depute.flow.summary import describe_end, describe_entry, describe_result, summarise
from depute.formats.files import parse_object, read_text
from depute.formats.text import printable
from depute.request import MAX_TASK_BYTES
from depute_worker.faces.cli.common import Duration, columns, json_option, laid_out, say, show
from depute_worker.faces.cli.delegate import trust_option, with_consent
from depute_worker.faces.cli.job_options import given, job_options
from depute_worker.faces.listing import age, from_home
from depute_worker.faces.tables import table

F = TypeVar("F", bound=Callable[..., Any])

CANCEL_SECONDS = 60

workflow_argument = click.argument("name", metavar="FILE_OR_NAME")
detach_option = click.option("--detach", is_flag=True, help="Have the stack run it, and print its id.")
run_argument = click.argument("run_id", metavar="[RUN]", required=False)


def terms_options(command: F) -> F:
    count: dict[str, Any] = {"type": click.IntRange(1), "metavar": "N"}
    for option in (
        click.option("--max-agents", **count, help=f"Agent calls in all. Default: {MAX_AGENTS}."),
        click.option("--concurrency", **count, help=f"Unfinished jobs at one time. Default: {CONCURRENCY}."),
        click.option("--allow-files", is_flag=True, help="Allow the flow's file helpers."),
        click.option("--allow-shell", is_flag=True, help="Allow flow.shell."),
        click.option("--allow-write", is_flag=True, help="Allow agents in the modes edit and agent."),
        job_options("chain"),
    ):
        command = option(command)
    return command


@click.group()
def flow() -> None:
    """Run workflows: Python files with an `async def main(flow, args)`. They are code, and no sandbox."""


@flow.command("run")
@workflow_argument
@click.option("--input", "text", metavar="JSON", default="{}", help="The workflow's args, or @FILE.")
@job_options("workspace")
@terms_options
@detach_option
@trust_option
@json_option
def run_flow(
    name: str, text: str, workspace: str | None, detach: bool, trust: bool, as_json: bool, **flags: Any
) -> int:
    """Run a workflow, show its progress on stderr, and print its result. Ctrl-C cancels its jobs.

    \b
      depute flow run fan-out --input '{"question": "How are errors handled?"}'
    """
    client, place, terms = Client(source="flow"), workspace or ".", _terms(flags)
    args = parse_object(read_text(Path(text[1:]), MAX_TASK_BYTES) if text[:1] == "@" else text, "--input")
    runs = Runs(client)
    if detach:
        return _announce(
            with_consent(client, trust, lambda: runs.start(name, args, workspace=place, **terms)), as_json
        )
    folder = with_consent(client, trust, lambda: runs.create(name, args, place, terms))
    return _attend(client, folder, folder.read().terms, as_json)


@flow.command()
@run_argument
@terms_options
@click.option("--retry-failed", is_flag=True, help="Make the calls whose jobs or commands failed again.")
@detach_option
@json_option
def resume(run_id: str | None, retry_failed: bool, detach: bool, as_json: bool, **flags: Any) -> int:
    """Go on with a run, by default the latest. No finished call is repeated.

    The run keeps the options that it had, and takes those given here on top.
    """
    client = Client(source="flow")
    runs = Runs(client)
    if detach:
        return _announce(runs.resume(run_id, retry_failed=retry_failed, **_terms(flags)), as_json)
    if (run := runs.get(run_id)).state == "succeeded" and not retry_failed:
        return _report(runs.folder(run.id), run, None, as_json)
    return _attend(client, *runs.reopen(run.id, _terms(flags)), as_json, retry_failed)


@flow.command()
@run_argument
@click.option("--timeout", type=Duration(), help="Give up waiting after this long, with exit code 124.")
@json_option
def wait(run_id: str | None, timeout: float | None, as_json: bool) -> int:
    """Wait for a run to end, by default the latest, and print its result."""
    runs = Runs()
    run = runs.wait(run_id, timeout)
    return _report(runs.folder(run.id), run, None, as_json)


@flow.command()
@click.argument("run_id", metavar="RUN")
@json_option
def cancel(run_id: str, as_json: bool) -> None:
    """Stop a run and its unfinished jobs. It can be resumed."""
    runs = Runs(Client(source="flow"))
    run = runs.wait(runs.cancel(run_id).id, CANCEL_SECONDS)
    show(run, as_json, lambda: describe_end(run, runs.events(run.id)))


@flow.command("list")
@job_options("workspace")
@click.option("--runs", is_flag=True, help="List the runs instead, newest first.")
@json_option
def list_flows(workspace: str | None, runs: bool, as_json: bool) -> None:
    """List the project's workflows, in .depute/flows/, and then the bundled ones."""
    if runs:
        past = Runs().latest()
        rows = [(run.id, run.name, run.state, age(run.created_at), from_home(run.workspace)) for run in past]
        head = ("RUN", "WORKFLOW", "STATE", "AGE", "WORKSPACE")
        show(past, as_json, lambda: table([head, *rows], columns()) if rows else "No runs.")
    else:
        found = list_workflows(existing_folder(workspace or "."))
        lines = [(each.name, "bundled" if each.bundled else "project", each.summary) for each in found]
        show(found, as_json, lambda: table([("NAME", "FROM", "DOES"), *lines], columns(), wrap=True))


@flow.command()
@workflow_argument
@job_options("workspace")
@json_option
def check(name: str, workspace: str | None, as_json: bool) -> None:
    """Look for mistakes in a workflow, without running any of it or calling a model."""
    workflow = find_workflow(name, existing_folder(workspace or "."))
    checked = check_workflow(workflow, load_settings(Home.find()))
    needs = f" It asks for {', '.join(checked.needs)}." if checked.needs else ""
    show(checked, as_json, lambda: printable(f"✓ No mistake found in {checked.path}.{needs}"))


@flow.command()
@run_argument
@json_option
def view(run_id: str | None, as_json: bool) -> None:
    """Show a run, by default the latest: its phases, jobs and result."""
    runs = Runs()
    run = runs.get(run_id)
    folder, entries = runs.folder(run.id), runs.events(run.id)
    whole = run.model_dump() | {"folder": folder.path, "events": entries}
    show(whole, as_json, lambda: f"{summarise(run, entries)}\nFolder: {printable(str(folder.path))}")


def _terms(flags: dict[str, Any]) -> GivenTerms:
    return cast(GivenTerms, {name: value for name, value in given(flags).items() if value is not False})


def _announce(run: FlowRun, as_json: bool) -> int:
    show(run, as_json, lambda: run.id)
    say(f"Next: depute flow wait {run.id}")
    return 0


def _attend(
    client: Client, folder: FlowFolder, terms: Terms, as_json: bool, retry_failed: bool = False
) -> int:
    async def attend() -> tuple[FlowRun, DeputeError | None]:
        asker = _Terminal().ask if sys.stdin.isatty() and sys.stderr.isatty() else None
        if task := asyncio.current_task():
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        async with AsyncClient(client) as waiter:
            return await carry_out(
                waiter,
                folder,
                terms,
                show=lambda entry: say(describe_entry(entry)) if entry.text else None,
                asker=asker,
                retry_failed=retry_failed,
            )

    lock = folder.take()
    say(f"Run {folder.path.name}")
    # A workflow's `print` is not its result.
    with lock, redirect_stdout(sys.stderr), asyncio.Runner(loop_factory=FlowLoop) as runner:
        run, error = runner.run(attend())
    return _report(folder, run, error, as_json)


def _report(folder: FlowFolder, run: FlowRun, error: DeputeError | None, as_json: bool) -> int:
    say(describe_end(run, read_entries(folder.events)))
    if isinstance(run.result, str) and not as_json:  # Most often an agent's answer.
        click.echo(laid_out(run.result))
    elif as_json or run.result is not None:
        show(run.model_dump() | {"folder": folder.path}, as_json, lambda: describe_result(run))
    return error.exit_code if error else int(run.state != "succeeded")


class _Terminal:
    """One question at a time, and without a thread, which would not let Ctrl-C end the process."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    async def ask(self, question: str) -> str:
        loop, typed = asyncio.get_running_loop(), asyncio.Event()
        async with self._turn:
            click.echo(f"{printable(question)} ", nl=False, err=True)
            loop.add_reader(sys.stdin, typed.set)
            try:
                await typed.wait()
            finally:
                loop.remove_reader(sys.stdin)
            return str(sys.stdin.readline().strip())
