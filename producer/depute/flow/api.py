"""What a workflow can do."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar, Unpack

from depute.causes import with_cause
from depute.config.settings import load_settings
from depute.errors import BadInput, DeputeError, Forbidden
from depute.flow import permits
from depute.flow.authorship import require_no_jobs_work
from depute.flow.branches import branching
from depute.flow.calls import Calls
from depute.flow.folder import FlowRun
from depute.flow.journal import Journal, JournalEntry, Kind
from depute.flow.loop import unwatched
from depute.flow.scope import SCOPE
from depute.flow.shell import ShellResult, run_shell
from depute.flow.source import Workflow, find_workflow
from depute.formats.files import read_text
from depute.formats.text import one_line, printable
from depute.job import Job, State
from depute.landings import Landings
from depute.options import Options
from depute.request import MAX_TASK_BYTES, JobRequest, Mode, parse_request
from depute.review import Reviewed

T = TypeVar("T")
#: Puts a question to a person. An empty reply asks for the default.
Asker = Callable[[str], Awaitable[str]]


class FlowFailed(DeputeError):
    """The workflow cannot reach its goal. Raise it to end a run with a message."""


@dataclass(frozen=True)
class Flow:
    _run: FlowRun
    _journal: Journal
    _calls: Calls
    _asker: Asker | None
    _nested: bool = False

    @property
    def workspace(self) -> Path:
        return Path(self._run.workspace)

    @property
    def run_id(self) -> str:
        return self._run.id

    # Agents.

    async def agent(self, task: str, *, cache: bool = True, **options: Unpack[Options]) -> Job:
        """Submit a job and return it once it has ended, however it ended."""
        request = self._request(task, options)
        key = self._key(cache, "agent", request.model_dump(mode="json", exclude_unset=True))
        if self._run.terms.chain and not (request.chain or request.from_ or request.continue_):
            request = request.model_copy(update={"chain": self._run.terms.chain})
        return await self._calls.make(key, request, SCOPE.get().phase)

    async def agents(
        self, tasks: Iterable[str], *, cache: bool = True, **options: Unpack[Options]
    ) -> list[Job]:
        """One job for each task, side by side."""
        if isinstance(tasks, str):
            raise TypeError("flow.agents takes a list of tasks; for one, use flow.agent")
        return await self.parallel(*(self.agent(task, cache=cache, **options) for task in tasks))

    def require(self, job: Job) -> Job:
        """The job if it succeeded. Otherwise the run fails."""
        if job.state != State.SUCCEEDED:
            why = with_cause(one_line(job.failure.message, 300), job.failure.cause) if job.failure else ""
            title = one_line(job.title, 60)
            message = f"Job {job.id} ({title}) {job.state}: {why}"
            raise FlowFailed(message, code="required_job", job=job.id, title=title, why=why)
        return job

    def require_targets(self, *targets: str) -> None:
        """Fail now, and not after the work before their calls, if these targets or tiers are unknown."""
        settings = load_settings(self._calls.client.sync.home)
        if problem := settings.chain_problem(settings.expand([*targets])):
            raise BadInput(problem)

    async def diff(self, job: Job) -> str:
        """The measured patch of the job's result."""

        async def read() -> tuple[str, str]:
            patch = await self._calls.client.diff(job.id) if job.changes else b""
            return f"Read the diff of {job.id}", patch.decode(errors="replace")

        return str(await self._once("file", self._key(True, "diff", job.id), read))

    def _request(self, task: str, options: Options) -> JobRequest:
        request = parse_request({"task": task, **options})
        if request.key:
            raise BadInput(
                "A workflow's jobs get their keys from the run. Drop `key`.", code="key_in_workflow"
            )
        if permit := permits.for_agent(request):
            permit.require(self._run.terms)
        # A resume may be typed in another folder.
        context = [str(self.workspace / Path(name).expanduser()) for name in request.context]
        settled = {"mode": request.mode or Mode.ASK, "context": context}
        if "workspace" in request.model_fields_set or not request.from_:  # A follow-up stays where it was.
            settled["workspace"] = str(self.workspace / request.workspace)
        return request.model_copy(update=settled)

    # Results. Each is done once, however often the run is resumed.

    async def apply(
        self, *jobs: Job, paths: Sequence[str] = (), markers: bool = False, mend: bool = False
    ) -> Reviewed:
        """Bring the jobs' results into their workspace, all or none; or with `mend` each as it can be."""
        mending = {"mend": True} if mend else {}  # A journal knows a call by its options.
        return Reviewed.model_validate(
            await self._review("apply", jobs, paths=paths, markers=markers, **mending)
        )

    async def land(self, *jobs: Job, onto: str | None = None, pr: bool = False) -> Landings:
        """Make each result a checked commit, or a pull request. Those that cannot land stay pending."""
        return Landings.model_validate(await self._review("land", jobs, onto=onto, pr=pr))

    async def revert(self, *jobs: Job, paths: Sequence[str] = (), everything: bool = False) -> Reviewed:
        """Take the jobs' results out of their workspace, all or none."""
        return Reviewed.model_validate(await self._review("revert", jobs, paths=paths, everything=everything))

    async def discard(self, *jobs: Job) -> Reviewed:
        """Reject the jobs' pending results."""
        return Reviewed.model_validate(await self._review("discard", jobs))

    async def _review(self, action: str, jobs: Sequence[Job], **options: object) -> object:
        async def act() -> tuple[str, Reviewed | Landings]:
            done = await getattr(self._calls.client, action)(*ids, **options)
            return f"{action.capitalize()} {', '.join(ids)}", done

        permits.REVIEW.require(self._run.terms)
        ids = [job.id for job in jobs]
        return await self._once("file", self._key(True, action, ids, options), act)

    # Shapes.

    async def parallel(self, *branches: Awaitable[T]) -> list[T]:
        """Every branch's result, in the order given. If one raises, the others are cancelled."""
        async with branching(SCOPE.get().key("parallel"), dict(enumerate(branches))) as tasks:
            return await asyncio.gather(*tasks.values())

    async def pipeline(self, items: Iterable[Any], *stages: Callable[[Any], Any]) -> list[Any]:
        """Pass each item through the stages. No item waits for another."""

        async def through(value: Any) -> Any:
            for stage in stages:
                if inspect.isawaitable(value := stage(value)):
                    value = await value
            return value

        return await self.parallel(*map(through, items))

    async def race(self, *branches: Awaitable[T]) -> T:
        """The first result that is not an unsuccessful job. The other branches are cancelled."""
        key, entrants = SCOPE.get().key("race"), dict(enumerate(branches))
        if decided := self._journal.results.get(key):
            for number in entrants.keys() - {decided.value}:
                if inspect.iscoroutine(loser := entrants.pop(number)):
                    loser.close()
        async with branching(key, entrants) as tasks:
            winner = await _first_good(tasks)
            self._note("race", key, f"Branch {winner + 1} of {len(branches)} won the race.", winner)
        await self._calls.stop(key)
        if not decided:  # Other results came while the losers were stopping, so the race's place is here.
            text = f"Branch {winner + 1} of {len(branches)} won the race, and the others have stopped."
            self._journal.add(JournalEntry(type="race", key=key, text=text, value=winner))
        await self._journal.value(key)
        return tasks[winner].result()

    async def workflow(self, name: str, args: dict[str, Any] | None = None) -> Any:
        """Run another workflow, by name or by its path from this one, under this run's limits."""
        if self._nested:
            raise BadInput(
                f"A sub-workflow cannot run another ({name}). Call it from the top one.",
                code="nested_workflow",
                name=name,
            )
        key, frozen = SCOPE.get().key("workflow", name), f"source of {name}"
        if frozen not in self._journal.results:
            found = find_workflow(name, self.workspace, Path(self._run.path).parent)
            found.parse()  # A broken one is not frozen, so that it can be mended before a resume.
            require_no_jobs_work(self._calls.client.sync, found)
            self._note("workflow", frozen, f"Sub-workflow {found.name}", found)
        main = Workflow.model_validate(self._journal.results[frozen].value).load(args or {})
        async with branching(key, {0: main(replace(self, _nested=True))}) as tasks:
            return await tasks[0]

    # Talking.

    def phase(self, name: str) -> None:
        """Group the calls that follow, in this branch and those that it starts."""
        SCOPE.get().phase = name
        self._note("phase", SCOPE.get().key("phase", name), name)

    def log(self, message: object) -> None:
        self._note("log", SCOPE.get().key("log", str(message)), str(message))

    async def ask(self, question: str, *, default: str | None = None, cache: bool = True) -> str:
        """A line from the person at the terminal. Without a terminal, the default."""

        async def put() -> tuple[str, str]:
            shown = question if default is None else f"{question} [{default}]"
            reply = (await self._asker(shown) if self._asker else "") or default
            if reply is None:
                raise BadInput(
                    f"Nobody answered {question!r}. Use a terminal, or give the call a default.",
                    code="nobody_answered",
                    question=question,
                )
            return f"{question} {reply}", reply

        return str(await self._once("ask", self._key(cache, "ask", question), put))

    # The machine.

    async def shell(self, command: str, *, timeout: float | None = None, cache: bool = True) -> ShellResult:
        """Run a command in the workspace."""

        async def run() -> tuple[str, ShellResult]:
            result = await run_shell(command, self.workspace, timeout)
            return f"{'✓' if result.ok else '✗'} $ {one_line(command, 200)}", result

        permits.SHELL.require(self._run.terms)
        return ShellResult.model_validate(await self._once("shell", self._key(cache, "shell", command), run))

    async def read_file(self, path: str | Path, *, cache: bool = True) -> str:
        async def read() -> tuple[str, str]:
            return f"Read {path}", read_text(file, MAX_TASK_BYTES)

        file = self._file(path)
        return str(await self._once("file", self._key(cache, "read", str(path)), read))

    async def write_file(self, path: str | Path, text: str, *, cache: bool = True) -> None:
        async def write() -> tuple[str, None]:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode())
            return f"Wrote {path}", None

        file = self._file(path)
        await self._once("file", self._key(cache, "write", str(path), text), write)

    async def append_file(self, path: str | Path, text: str, *, cache: bool = True) -> None:
        async def measure() -> tuple[str, int]:
            return "", file.stat().st_size if file.exists() else 0

        async def append() -> tuple[str, None]:
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("a+b") as stream:
                stream.seek(size)
                if not (may_be_done and text.encode() in stream.read()):
                    stream.write(text.encode())
            return f"Added to {path}", None

        file = self._file(path)
        # The size is recorded first, so that a crash just after the writing does not have it done twice.
        measured = self._key(cache, "size", str(path), text)
        may_be_done = measured in self._journal.results
        size = await self._once("file", measured, measure)
        await self._once("file", self._key(cache, "append", str(path), text), append)

    async def list_files(self, pattern: str = "*", *, cache: bool = True) -> list[str]:
        """The workspace's files that match a glob such as `src/**/*.py`, sorted."""

        async def find() -> tuple[str, list[str]]:
            found = [file for file in self.workspace.glob(pattern) if file.is_file()]
            inside = [file for file in found if file.resolve().is_relative_to(self.workspace)]
            return f"Listed {pattern}", sorted(str(file.relative_to(self.workspace)) for file in inside)

        self._file(pattern)
        if not pattern or Path(pattern).is_absolute():
            raise BadInput(
                f"{pattern!r} is no pattern for the workspace. Write one such as src/**/*.py.",
                code="bad_pattern",
                pattern=pattern,
            )
        return list(await self._once("file", self._key(cache, "list", pattern), find))

    def _file(self, path: str | Path) -> Path:
        permits.FILES.require(self._run.terms)
        if not (file := (self.workspace / path).resolve()).is_relative_to(self.workspace):
            raise Forbidden(
                f"{path} is outside the workspace. Name a file inside it.", code="not_in_workspace", file=path
            )
        return file

    # The journal.

    def _key(self, cache: bool, *content: object) -> str:
        scope = SCOPE.get()
        return scope.key(*content, None) if cache else scope.uncached_key(self._run.lives, *content)

    def _note(self, kind: Kind, key: str, text: str, value: object = None) -> None:
        if key not in self._journal.results:
            self._journal.add(JournalEntry(type=kind, key=key, text=printable(text), value=value))

    async def _once(self, kind: Kind, key: str, call: Callable[[], Awaitable[Sequence[Any]]]) -> Any:
        async def entry() -> JournalEntry:
            text, value = await call()
            return JournalEntry(type=kind, key=key, text=printable(text), value=value)

        return await self._journal.once(key, entry)


async def _first_good(tasks: dict[int, asyncio.Task[T]]) -> int:
    running = dict(tasks)
    while running:
        with unwatched():  # Only a branch can end this wait.
            await asyncio.wait(running.values(), return_when=asyncio.FIRST_COMPLETED)
        for number in [number for number, task in running.items() if task.done()]:
            try:
                result = running.pop(number).result()
            except FlowFailed:
                continue
            if not isinstance(result, Job) or result.state == State.SUCCEEDED:
                return number
    raise FlowFailed(
        "No branch of the race succeeded. See its jobs with `depute flow view`.", code="race_lost"
    )
