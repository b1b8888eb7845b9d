"""Starting, viewing, cancelling and resuming workflow runs. Every face goes through this."""

import hashlib
import json
import math
import os
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypedDict, Unpack

from pydantic import ValidationError

from depute.causes import coded
from depute.client import Client
from depute.config.caller import require_person, require_unconfined
from depute.config.settings import load_settings
from depute.config.trust import Trust, existing_folder
from depute.errors import BadInput, Conflict, Forbidden, WaitTimeout, explain
from depute.flow.authorship import require_no_jobs_work
from depute.flow.folder import FlowFolder, FlowRun, Terms
from depute.flow.journal import JournalEntry, read_entries
from depute.flow.source import find_workflow, is_listed, names_a_file
from depute.formats.files import write_whole
from depute.formats.locks import is_held
from depute.operations.environments import current_environment
from depute.operations.stack import detached_runs, ensure_stack
from depute.operations.submission import CONFINED

LOOK_SECONDS = 0.05


class GivenTerms(TypedDict, total=False):
    """Some fields of `Terms`."""

    allow_write: bool
    allow_shell: bool
    allow_files: bool
    concurrency: int
    max_agents: int
    chain: list[str]


@dataclass(frozen=True)
class Order:
    """What the stack needs in order to keep a run going."""

    terms: dict[str, Any]
    #: How many lives the run had had.
    lives: int
    retry_failed: bool
    #: `None` leaves the run with the stack's own.
    env: dict[str, str] | None


class Runs:
    """The workflow runs of this machine. A prefix of an id will do, and `None` is the latest."""

    def __init__(self, client: Client | None = None) -> None:
        self._client = client or Client()
        self._home = self._client.home

    def start(
        self,
        workflow: str,
        args: dict[str, Any] | None = None,
        *,
        workspace: str | Path = ".",
        **terms: Unpack[GivenTerms],
    ) -> FlowRun:
        """Have the stack run it, and return at once."""
        folder = self.create(workflow, args or {}, workspace, terms)
        return self._detach(folder, folder.read().terms, retry_failed=False)

    def resume(
        self, run_id: str | None = None, *, retry_failed: bool = False, **terms: Unpack[GivenTerms]
    ) -> FlowRun:
        """Have the stack go on with a run. It keeps its terms, and takes these on top."""
        folder, all_terms = self.reopen(run_id, terms)
        if folder.read().state == "succeeded" and not retry_failed:
            return folder.read()
        return self._detach(folder, all_terms, retry_failed=retry_failed)

    def cancel(self, run_id: str | None = None) -> FlowRun:
        """The run is `running` until its jobs have stopped."""
        require_person(self._home, "cancel a workflow")
        folder = self.folder(run_id)
        run = self._as_it_stands(folder)
        if run.state in ("running", "interrupted"):
            folder.cancelled.touch()
            if not is_held(folder.lock):  # Only a runner knows which jobs to stop.
                return self._detach(folder, run.terms, retry_failed=False)
        return run

    def get(self, run_id: str | None = None) -> FlowRun:
        return self._as_it_stands(self.folder(run_id))

    def events(self, run_id: str | None = None) -> list[JournalEntry]:
        return read_entries(self.folder(run_id).events)

    def wait(self, run_id: str | None = None, timeout: float | None = None) -> FlowRun:
        """The run, once nothing is running it. Running out of time raises `WaitTimeout`."""
        folder, deadline = self.folder(run_id), time.monotonic() + (math.inf if timeout is None else timeout)
        while self._is_attended(folder):
            if time.monotonic() > deadline:
                raise WaitTimeout(f"Run {folder.path.name} is still going. Wait again, or cancel it.")
            time.sleep(LOOK_SECONDS)
        return self._as_it_stands(folder)

    def latest(self, limit: int | None = None) -> list[FlowRun]:
        """Newest first."""
        return [self._as_it_stands(folder) for folder in FlowFolder.all(self._home)[:limit]]

    def mark(self) -> str:
        """Differs whenever a run has been added or removed, has taken a step, or has ended or died."""
        traces = [
            (folder.path.name, self._is_attended(folder), *folder.written())
            for folder in FlowFolder.all(self._home)
        ]
        return hashlib.sha256(repr(traces).encode()).hexdigest()[:16]

    # For whoever runs a workflow in their own process, too.

    def folder(self, run_id: str | None) -> FlowFolder:
        return FlowFolder.find(self._home, run_id)

    def create(self, name: str, args: dict[str, Any], workspace: str | Path, terms: GivenTerms) -> FlowFolder:
        place = existing_folder(os.fspath(workspace))
        if self._client.source in CONFINED:
            if names_a_file(name):
                raise Forbidden(
                    "Only a person can run a file. Name a bundled workflow, or one of the project's.",
                    code="file_needs_person",
                )
            self._require_consent(place)
        workflow = find_workflow(name, place)
        workflow.parse()
        self._require_consent(place)
        require_no_jobs_work(self._client, workflow)
        return FlowFolder.create(self._home, workflow, place, args, self._terms(Terms(), terms))

    def reopen(self, run_id: str | None, terms: GivenTerms) -> tuple[FlowFolder, Terms]:
        folder = self.folder(run_id)
        run = self._as_it_stands(folder)
        if run.state == "running":
            raise Conflict(f"Run {run.id} is still going. See `depute flow view {run.id}`.", code="run_going")
        if self._client.source in CONFINED and not is_listed(Path(run.path), Path(run.workspace)):
            raise Forbidden(
                f"A person ran {run.id} from a file of their own, so only a person can resume it.",
                code="run_is_own",
                run=run.id,
            )
        self._require_consent(Path(run.workspace))
        folder.cancelled.unlink(missing_ok=True)
        return folder, self._terms(run.terms, terms)

    def _require_consent(self, workspace: Path) -> None:
        require_unconfined(self._home, "run a workflow")
        Trust(self._home, load_settings(self._home)).require(workspace)

    def _terms(self, before: Terms, given: GivenTerms) -> Terms:
        try:
            terms = Terms.model_validate(before.model_dump() | given, extra="forbid")
        except ValidationError as error:
            raise BadInput(explain(error)) from None
        settings = load_settings(self._home)
        if problem := settings.chain_problem(settings.expand(terms.chain)):
            raise BadInput(coded("--model: {problem}", code="bad_model_flag", problem=problem))
        return terms

    def _detach(self, folder: FlowFolder, terms: Terms, *, retry_failed: bool) -> FlowRun:
        env = None if self._client.source == "http" else current_environment()
        order = Order(terms=terms.model_dump(), lives=folder.read().lives, retry_failed=retry_failed, env=env)
        # The standard library's JSON, unlike pydantic's, carries values that are not UTF-8.
        write_whole(self._order(folder), json.dumps(asdict(order)).encode())
        ensure_stack(self._home, "serve", self._client.outside_redis)
        return self._as_it_stands(folder)

    def _order(self, folder: FlowFolder) -> Path:
        return detached_runs(self._home) / folder.path.name

    def _is_attended(self, folder: FlowFolder) -> bool:
        return self._order(folder).exists() or is_held(folder.lock)

    def _as_it_stands(self, folder: FlowFolder) -> FlowRun:
        ordered, attended, run = self._order(folder).exists(), is_held(folder.lock), folder.read()
        if ordered:
            return run.model_copy(update={"state": "running", "error": None, "error_cause": None})
        return run if attended or run.state != "running" else run.model_copy(update={"state": "interrupted"})
