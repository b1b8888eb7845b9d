"""A run's folder: its frozen source and input, its events, and in the end its result and summary."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO, Literal

from pydantic import Field, ValidationError
from pydantic_core import to_json

from depute.causes import Cause
from depute.config.home import Home
from depute.errors import BadInput, Conflict, NotFound, Unreadable
from depute.flow.source import Workflow
from depute.formats.files import write_whole
from depute.formats.locks import is_held, try_lock
from depute.operations.submission import new_id
from depute.outcome import Record

CONCURRENCY = 8
MAX_AGENTS = 100


class Terms(Record):
    """What the person who runs a workflow allows it."""

    allow_write: bool = False
    allow_shell: bool = False
    allow_files: bool = False
    concurrency: int = Field(CONCURRENCY, ge=1)
    max_agents: int = Field(MAX_AGENTS, ge=1)
    #: For the calls that name no target.
    chain: list[str] = Field([])


class FlowRun(Record):
    id: str
    name: str
    #: Where the source was when it was frozen.
    path: str
    workspace: str
    input: dict[str, Any]
    terms: Terms
    created_at: datetime
    #: How many times it has been started or resumed.
    lives: int = 0
    #: `interrupted` is never stored: it is `running`, with nobody running it.
    state: Literal["running", "interrupted", "succeeded", "failed", "cancelled"] = "running"
    result: Any = None
    error: str | None = None
    #: Where the `error` is a sentence of depute's own.
    error_cause: Cause | None = None


class FlowFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.events, self.summary, self.lock = path / "events.jsonl", path / "summary.md", path / "lock"
        #: Whoever runs it stops when this file appears.
        self.cancelled = path / "cancelled"
        #: What a detached run prints.
        self.output = path / "output.txt"
        self._record, self._source = path / "run.json", path / "source.py"

    @classmethod
    def create(
        cls, home: Home, workflow: Workflow, workspace: Path, args: dict[str, Any], terms: Terms
    ) -> "FlowFolder":
        try:
            to_json(args)
        except ValueError:
            raise BadInput("The input is nested too deeply, or is not valid Unicode. Mend it.") from None
        folder = cls(home.folder("flows") / new_id())
        write_whole(folder._source, workflow.text.encode())
        folder.save(  # Last: a folder without its record is not a run.
            FlowRun(
                id=folder.path.name,
                name=workflow.name,
                path=workflow.path,
                workspace=str(workspace),
                input=args,
                terms=terms,
                created_at=datetime.now(UTC),
            )
        )
        return folder

    @classmethod
    def all(cls, home: Home) -> list["FlowFolder"]:
        """Newest first. The source is written once, so its time is the run's."""
        folders = [cls(record.parent) for record in home.folder("flows").glob("*/run.json")]
        return sorted(folders, key=lambda folder: -folder._source.stat().st_mtime_ns)

    @classmethod
    def find(cls, home: Home, prefix: str | None) -> "FlowFolder":
        """By a unique prefix of its id, or else the latest."""
        found = [folder for folder in cls.all(home) if folder.path.name.startswith(prefix or "")]
        if not found and not prefix:
            raise NotFound("No workflow has been run yet. Start one with `depute flow run`.")
        if not found:
            raise NotFound(f"There is no run {prefix!r}. See `depute flow list --runs`.", code="no_run")
        if prefix and len(found) > 1:
            raise BadInput(f"Several runs start with {prefix!r}. Give more of the id.", code="several_ids")
        return found[0]

    def read(self) -> FlowRun:
        try:
            return FlowRun.model_validate_json(self._record.read_bytes())
        except ValidationError:
            raise Unreadable(
                f"{self._record} is damaged. Remove its folder, and run afresh.",
                code="run_damaged",
                file=self._record,
            ) from None

    def save(self, run: FlowRun) -> None:
        if run.state == "succeeded":
            write_whole(self.path / "result.json", to_json(run.result, indent=2))
        write_whole(self._record, to_json(run, indent=2))

    def written(self) -> list[int]:
        """When its record and its events last changed."""
        return [file.stat().st_mtime_ns for file in (self._record, self.events) if file.exists()]

    def take(self) -> BinaryIO:
        """The lock of the one process that may run it."""
        while not (lock := try_lock(self.lock)):  # Whoever only looks at it has it for a moment too.
            if is_held(self.lock):
                name = self.path.name
                raise Conflict(f"Run {name} is still going. See `depute flow view {name}`.", code="run_going")
        return lock

    def workflow(self) -> Workflow:
        run = self.read()
        return Workflow(name=run.name, path=run.path, text=self._source.read_text("utf-8"))
