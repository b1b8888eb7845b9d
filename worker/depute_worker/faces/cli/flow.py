"""`flow`."""

import asyncio
import signal
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, TypeVar

import click

from depute.aio import AsyncClient
from depute.client import Client
from depute.config.caller import require_unconfined
from depute.config.home import Home
from depute.config.settings import load_settings
from depute.config.trust import Trust, existing_folder
from depute.errors import BadInput, Conflict, DeputeError
from depute.flow.check import check_workflow
from depute.flow.folder import CONCURRENCY, MAX_AGENTS, FlowFolder, FlowRun, Terms
from depute.flow.journal import read_entries
from depute.flow.loop import FlowLoop
from depute.flow.runner import carry_out
from depute.flow.source import find_workflow, list_workflows
from depute.flow.summary import describe_end, describe_entry, describe_result, summarise
from depute.formats.files import parse_object, read_text
from depute.formats.locks import is_held, try_lock
from depute.formats.text import printable
from depute.request import MAX_TASK_BYTES
from depute_worker.faces.cli.common import columns, json_option, laid_out, say, show
from depute_worker.faces.cli.delegate import trust_option, with_consent
from depute_worker.faces.cli.job_options import given, job_options
from depute_worker.faces.listing import age, from_home
from depute_worker.faces.tables import table

F = TypeVar("F", bound=Callable[..., Any])

workflow_argument = click.argument("name", metavar="FILE_OR_NAME")
run_argument = click.argument("run_id", metavar="[RUN]", required=False)


def terms_options(command: F) -> F:
    count: dict[str, Any] = {"type": click.IntRange(1), "metavar": "N"}
    for option in (
        click.option("--max-agents", **count, help=f"Agent calls in all. Default: {MAX_AGENTS}."),
        click.option("--concurrency", **count, help=f"Unfinished jobs at one time. Default: {CONCURRENCY}."),
        click.option("--allow-files", is_flag=True, help="Allow flow.read_file and flow.write_file."),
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
@trust_option
@json_option
def run_flow(name: str, text: str, workspace: str | None, trust: bool, as_json: bool, **flags: Any) -> int:
    """Run a workflow, show its progress on stderr, and print its result. Ctrl-C cancels its jobs.

    \b
      depute flow run fan-out --input '{"question": "How are errors handled?"}'
    """
    client, place = Client(source="flow"), existing_folder(workspace or ".")
    args = parse_object(read_text(Path(text[1:]), MAX_TASK_BYTES) if text[:1] == "@" else text, "--input")
    workflow = find_workflow(name, place)
    workflow.parse()
    with_consent(client, trust, lambda: _require_consent(client.home, place))
    terms = _terms(client.home, Terms(), flags)
    return _attend(client, FlowFolder.create(client.home, workflow, place, args, terms), terms, as_json)


@flow.command()
@run_argument
@terms_options
@click.option("--retry-failed", is_flag=True, help="Make the calls whose jobs failed again.")
@json_option
def resume(run_id: str | None, retry_failed: bool, as_json: bool, **flags: Any) -> int:
    """Go on with a run, by default the latest. No finished call is repeated.

    The run keeps the options that it had, and takes those given here on top.
    """
    client = Client(source="flow")
    folder = FlowFolder.find(client.home, run_id)
    run = folder.read()
    if run.state == "succeeded" and not retry_failed:
        return _report(folder, run, None, as_json)
    _require_consent(client.home, Path(run.workspace))
    return _attend(client, folder, _terms(client.home, run.terms, flags), as_json, retry_failed)


@flow.command("list")
@job_options("workspace")
@click.option("--runs", is_flag=True, help="List the runs instead, newest first.")
@json_option
def list_flows(workspace: str | None, runs: bool, as_json: bool) -> None:
    """List the project's workflows, in .depute/flows/, and then the bundled ones."""
    if runs:
        past = [_as_it_stands(folder) for folder in FlowFolder.all(Home.find())]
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
    folder = FlowFolder.find(Home.find(), run_id)
    run, entries = _as_it_stands(folder), read_entries(folder.events)
    whole = run.model_dump() | {"folder": folder.path, "events": entries}
    show(whole, as_json, lambda: f"{summarise(run, entries)}\nFolder: {printable(str(folder.path))}")


def _require_consent(home: Home, workspace: Path) -> None:
    require_unconfined(home, "run a workflow")
    Trust(home, load_settings(home)).require(workspace)


def _terms(home: Home, before: Terms, flags: dict[str, Any]) -> Terms:
    added = {name: value for name, value in given(flags).items() if value is not False}
    terms, settings = Terms.model_validate(before.model_dump() | added), load_settings(home)
    if problem := settings.chain_problem(settings.expand(terms.chain)):
        raise BadInput(f"--model: {problem}")
    return terms


def _as_it_stands(folder: FlowFolder) -> FlowRun:
    attended, run = is_held(folder.lock), folder.read()
    return run.model_copy(update={"state": "interrupted"}) if run.state == "running" and not attended else run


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
                show=lambda entry: say(describe_entry(entry)),
                asker=asker,
                retry_failed=retry_failed,
            )

    if not (lock := try_lock(folder.lock)):
        raise Conflict(f"Run {folder.path.name} is still going. See `depute flow view {folder.path.name}`.")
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
