"""Every operation on jobs. The CLI, the MCP server, the HTTP API and workflows are faces over this."""

import builtins
import hashlib
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal, Self, Unpack

from depute.broker import DeputeBroker
from depute.config.caller import require_person
from depute.config.settings import load_settings
from depute.config.trust import Trust
from depute.errors import BadInput, Conflict, Forbidden, NotFound
from depute.events import START, Event, EventType, Reply
from depute.job import FlowTag, Job, Message, Source, State, Waited
from depute.operations.authority import require_own, require_reviewer
from depute.operations.environments import Environments
from depute.operations.reviewing import diff_of, engine, migrate
from depute.operations.submission import CONFINED, MAX_BATCH, Submission, new_id
from depute.operations.waiting import ended_job, explained, read_events, wait_for_jobs, whole
from depute.options import Options
from depute.outcome import Failure, FailureKind
from depute.overview import Conversation, Status, UsageRow, Worker
from depute.request import JobRequest, Mode, parse_request
from depute.review import Diff, Reviewed
from depute.store.record import JobRecord
from depute.store.streams import Listen
from depute.store.transitions import Imports, InFlow, Retried

QUEUE_FRONT = 20


class Client:
    """Safe to share between threads. Wherever a job id is taken, a unique prefix will do."""

    def __init__(
        self, *, home: str | Path | None = None, redis: str | None = None, source: Source = "python"
    ) -> None:
        """`home` and `redis` stand in for `DEPUTE_HOME` and `DEPUTE_REDIS_URL`."""
        #: Every job is enqueued through it, so middleware that is added here sees them all.
        self.broker = DeputeBroker(home=home, redis=redis, source=source)
        self._connection, self._source = self.broker._connection, source
        self._jobs, self._fleet = self._connection.jobs, self._connection.fleet
        self.home, self.outside_redis = self._connection.home, self._connection.outside_redis

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.broker.close()

    def ensure_worker(self) -> None:
        """Start the local stack if it is needed and not running."""
        self._connection.ensure_worker()

    # Submitting.

    def trust(self, folder: str | Path = ".") -> Path:
        """Allow agents to run in a folder and all below it."""
        if self._source in CONFINED:
            raise Forbidden("Only a person can trust a folder. Ask them to run `depute trust` in it.")
        return Trust(self.home, load_settings(self.home)).grant(folder)

    def trusted(self) -> builtins.list[Path]:
        return Trust(self.home, load_settings(self.home)).folders()

    def submit(
        self,
        task: str,
        *,
        join_unfinished: bool = False,
        flow: FlowTag | None = None,
        **options: Unpack[Options],
    ) -> Job:
        """Queue a task.

        With `join_unfinished`, repeating a request whose job has not ended returns that job.
        """
        request = parse_request({"task": task, **options})
        submission = self._submission()
        job = submission.draft(
            request, InFlow(flow=flow.run, flow_name=flow.name, phase=flow.phase) if flow else None
        )
        asked = (
            f"{job.workspace}\0{request.model_dump_json(exclude={'workspace'})}" if join_unfinished else ""
        )
        return self._store(submission, [job], asked and hashlib.sha256(asked.encode()).hexdigest())[0]

    def submit_batch(
        self, requests: Iterable[JobRequest | Mapping[str, object]], *, names: Sequence[str] | None = None
    ) -> builtins.list[Job]:
        """Queue all of them or none. An error starts with the bad one's name, or else its number."""
        submission, drafts = self._submission(), []
        for index, request in enumerate(requests):
            if index == MAX_BATCH:
                raise BadInput(f"A batch holds at most {MAX_BATCH:,} jobs. Split it.")
            try:
                drafts.append(submission.draft(parse_request(request)))
            except BadInput as error:
                error.args = (f"{names[index] if names else f'Request {index + 1}'}: {error}",)
                raise
        return self._store(submission, drafts)

    def retry(self, job_id: str, **changed: Unpack[Options]) -> Job:
        """Submit an ended job's request again as a new job, with this process's environment."""
        return self.retry_many([job_id], **changed)[0]

    def retry_many(
        self,
        job_ids: Iterable[str],
        *,
        skip: Callable[[BadInput], None] | None = None,
        **changed: Unpack[Options],
    ) -> builtins.list[Job]:
        """Oldest first. Jobs that waited for one of them wait for its retry.

        It is all or none, unless there is a `skip`, which is told of each job that cannot be retried.
        """
        submission, drafts = self._submission(), []
        records = map(self._jobs.record, set(map(self._jobs.resolve, job_ids)))
        for old in sorted(records, key=lambda job: job.number):
            try:
                drafts.append(submission.redraft(old, changed))
            except BadInput as error:
                error.args = (f"Job {old.id}: {error}",)
                if skip is None:
                    raise
                skip(error)
        for job in (jobs := self._store(submission, drafts)):
            self._jobs.annotate(job.retry_of or "", Retried(retried_as=job.id))
        return jobs

    def failed_since(self, moment: datetime) -> builtins.list[Job]:
        """The jobs that have failed since then and have not been retried."""
        failed = self.list(state=State.FAILED, limit=MAX_BATCH)
        return [job for job in failed if job.finished_at and job.finished_at >= moment and not job.retried_as]

    def import_conversation(self, conversation_id: str, **options: Unpack[Options]) -> Job:
        """Load a conversation that an ACP backend already has, so that it can be continued here."""
        submission = self._submission()
        request = parse_request({"task": f"Import conversation {conversation_id}", **options})
        return self._store(submission, [submission.draft(request, Imports(imports=conversation_id))])[0]

    def _submission(self) -> Submission:
        return Submission(self._connection, self._source)

    def _store(
        self, submission: Submission, drafts: Sequence[JobRecord], fingerprint: str = ""
    ) -> builtins.list[Job]:
        return [job.public() for job in self.broker._publish(submission, drafts, fingerprint)]

    # Reading.

    def get(self, job_id: str) -> Job:
        job = whole(self._connection, self._jobs.resolve(job_id))
        if job.ended:  # No worker here does it for a job that was cancelled in the queue, or ran elsewhere.
            Environments(self.home).discard([job.id])
        return self._explained([job])[0]

    def _explained(self, jobs: Sequence[Job]) -> builtins.list[Job]:
        return explained(self._connection, jobs)

    def list(
        self,
        *,
        state: State | str | None = None,
        pending: bool = False,
        workspace: str | Path | None = None,
        label: str | None = None,
        flow: str | None = None,
        search: str | None = None,
        before: int | None = None,
        limit: int = 20,
    ) -> builtins.list[Job]:
        """Newest first, without their long fields. For the next page, `before` is the last one's `number`.

        `pending` lists each result that awaits a decision, under its last job.
        """
        if pending:
            migrate(self._connection)
        if state and state not in builtins.list(State):
            raise BadInput(f"There is no state {state!r}. Choose from {', '.join(State)}.")
        equal = {"workspace": workspace and os.path.realpath(workspace), "label": label, "flow": flow}
        ids = self._jobs.find(
            state=State(state) if state else None,
            pending=pending,
            equal={name: value for name, value in equal.items() if value},
            search=search,
            before=before,
            limit=limit,
        )
        return self._explained(self._jobs.read(ids, brief=True))

    def status(self) -> Status:
        now = datetime.now(UTC)
        return Status(
            workers=self.workers(),
            paused=self.paused(),
            counts=self._jobs.counts(),
            running=self._explained(self._jobs.read(self._jobs.running(), brief=True)),
            queued=self._explained(self._jobs.read(self._jobs.in_line(QUEUE_FRONT), brief=True)),
            cooldowns=[cooldown for cooldown in self._fleet.cooldowns() if cooldown.until > now],
        )

    def workers(self) -> builtins.list[Worker]:
        """The live ones."""
        return self._fleet.workers()

    def paused(self) -> bool:
        return self._fleet.paused()

    def queued_ids(self) -> builtins.list[str]:
        """In the order in which they will be looked at."""
        return self._jobs.in_line()

    def unseen(self) -> builtins.list[Job]:
        """The jobs that came over MCP and have not been marked as seen, without their long fields."""
        return self._jobs.read(self._jobs.unseen(), brief=True)

    def mark_seen(self, job_ids: Sequence[str]) -> None:
        self._jobs.mark_seen(job_ids)

    def timeline(
        self, job_id: str, *, after: str | None = None, before: str | None = None, limit: int = 200
    ) -> builtins.list[Event]:
        """One page of events, oldest first: those that follow the cursor `after`, or else the last ones."""
        job_id, streams = self._jobs.resolve(job_id), self._connection.streams
        if after:
            return streams.listen(Listen.to_job(job_id, after))[:limit]
        return streams.latest(job_id, limit, before) if before != START else []

    def diff(self, job_id: str, *, turn: bool = False) -> bytes:
        """The result up to this job, or only its own `turn`, as a patch that `git apply` takes."""
        return self.changes(job_id, turn=turn).patch

    def changes(self, job_id: str, *, turn: bool = False, patch: bool = True) -> Diff:
        """The changed files, with the `patch`. For a job that runs on this machine, as they are now."""
        return diff_of(self._connection, job_id, turn=turn, with_patch=patch)

    def usage(self, days: int = 7) -> builtins.list[UsageRow]:
        today = datetime.now(UTC).astimezone().date()
        return [
            row
            for ago in reversed(range(min(days, 400)))
            for row in self._fleet.usage(today - timedelta(ago))
        ]

    def conversations(self) -> builtins.list[Conversation]:
        """Each label of each workspace, the last used first."""
        labels = self._jobs.labels()
        jobs = sorted(self._jobs.read([*labels], brief=True), key=lambda job: -job.number)
        return [
            Conversation(workspace=labels[job.id][0], label=labels[job.id][1], last_job=job) for job in jobs
        ]

    def turns(self, name: str | None = None, workspace: str | Path | None = None) -> builtins.list[Job]:
        """A conversation's jobs, in order. `name` is one of them or, given a workspace, its label."""
        last = workspace and self._jobs.last_labelled(os.path.realpath(workspace), name)
        if not (job_id := last or name):
            raise NotFound("This workspace has no conversation yet. See `depute conversations`.")
        return self._explained(self._jobs.read(self._jobs.thread(self.get(job_id).conversation)))

    def reset_conversation(self, label: str | None = None, workspace: str | Path = ".") -> None:
        """Have the next `continue` with this label start afresh. The old jobs stay."""
        require_person(self.home, "reset a conversation")
        if not self._jobs.forget_label(os.path.realpath(workspace), label):
            raise NotFound("This workspace has no conversation with that label. See `depute conversations`.")

    # Waiting.

    def wait(self, job_id: str, timeout: float | None = None) -> Job:
        """The job, once it has ended. Running out of time raises `WaitTimeout`, and never cancels."""
        return ended_job(self.wait_many([job_id], timeout=timeout))

    def wait_many(
        self,
        job_ids: Sequence[str],
        *,
        first: bool = False,
        alerts: Collection[EventType] = (),
        timeout: float | None = None,
    ) -> Waited:
        """Until all have ended (or the `first`), one raises an alert of these kinds, or time is up."""
        steps = wait_for_jobs(self._connection, job_ids, first=first, alerts=alerts, timeout=timeout)
        return next(self._connection.block(steps))

    def events(
        self, job_id: str, *, after: str = START, follow: bool = False, tick: float | None = None
    ) -> Iterator[Event]:
        """The timeline past the cursor `after`; with `follow`, until the job ends.

        With `tick`, each quiet spell of that many seconds (at most 20) yields a `tick` event.
        """
        return self._connection.block(read_events(self._jobs, job_id, after, follow=follow, tick=tick))

    # Acting.

    def cancel(self, job_id: str) -> Job:
        """A queued job ends at once, and a running one when its processes are gone."""
        job_id = self._jobs.resolve(job_id)
        require_own(self._connection, [job_id], "cancel")
        cancelled = Failure(kind=FailureKind.CANCELLED, message="Cancelled while it was queued.")
        self._jobs.tell(job_id, Message(id=new_id(), kind="cancel"), (), cancelled)
        job = self.get(job_id)
        if not job.ended:
            self.ensure_worker()
        return job

    def cancel_many(self, job_ids: Iterable[str]) -> builtins.list[Job]:
        # The queued ones first, or one would start as the job before it stops.
        jobs = sorted(map(self.get, job_ids), key=lambda job: (job.state == State.RUNNING, -job.number))
        return [self.cancel(job.id) for job in jobs]

    def give_up(self, job_id: str) -> Job:
        """End as `lost` a job whose machine will not come back, and free what it holds."""
        require_person(self.home, "give up a job")
        job = self.get(job_id)
        lost = Failure(kind=FailureKind.LOST, message=f"Given up after its worker {job.worker} fell silent.")
        if not self._jobs.give_up(job.id, lost):
            raise Conflict(
                f"Job {job.id} is not running on a silent worker. To stop it: depute cancel {job.id}"
            )
        return self.get(job.id)

    def move(
        self, job_id: str, to: Literal["front", "back"] = "front", *, priority: int | None = None
    ) -> Job:
        """Put a queued job at one end of the queue, or last among those of a `priority`."""
        job_id = self._jobs.resolve(job_id)
        require_own(self._connection, [job_id], "move")
        parse_request({"task": "move", "priority": priority or 0})
        if not self._jobs.move(job_id, to, priority):
            raise Conflict(
                f"Job {job_id} is not queued, so it cannot be moved. See `depute status {job_id}`."
            )
        return self.get(job_id)

    def pause(self) -> None:
        """Start no more jobs. Running ones go on."""
        require_person(self.home, "pause the queue")
        self._fleet.set_paused(True)

    def resume(self) -> None:
        require_person(self.home, "resume the queue")
        self._fleet.set_paused(False)
        if self._jobs.in_line(1):
            self.ensure_worker()

    def clear_cooldowns(self) -> None:
        """Let every target be tried again, and wake the parked jobs."""
        require_person(self.home, "clear cooldowns")
        self._fleet.clear_cooldowns()

    def steer(
        self,
        job_id: str,
        text: str = "",
        *,
        later: bool = False,
        chain: Sequence[str] = (),
        mode: Mode | str | None = None,
    ) -> Job:
        """Redirect an unfinished job now, or with `later` give it another turn once this one succeeds."""
        job = self.get(job_id)
        require_own(self._connection, [job.id], "steer")
        message = self._submission().steering(job, text, later=later, chain=chain, mode=mode)
        return self._tell(job, message, f"{'Next turn' if later else 'Steered'}: {text}")

    def respond(
        self,
        job_id: str,
        decision: Literal["approve", "deny", "answer"],
        text: str = "",
        *,
        question: str | None = None,
    ) -> Job:
        """Settle one of the job's `questions`: the oldest, unless one is named."""
        job = self.get(job_id)
        if decision == "approve":
            require_person(self.home, "approve a request")
        require_own(self._connection, [job.id], decision)
        asked = next((each for each in job.open_questions if question in (None, each.id)), None)
        if asked is None:
            raise Conflict(f"Job {job.id} is not waiting for that reply. See `depute status {job.id}`.")
        if decision != "deny" and (decision == "answer") != (asked.kind == "question"):
            raise BadInput(
                f"That is a {asked.kind}: {'answer' if decision == 'approve' else 'approve'} or deny it."
            )
        message = Message(
            id=new_id(), kind="reply", reply=Reply(question=asked.id, decision=decision, text=text)
        )
        return self._tell(job, message, f"{decision.capitalize()}: {text or asked.text}")

    # Reviewing. Each is whole or does nothing, for all of its jobs together.

    def apply(self, *job_ids: str, paths: Sequence[str] = (), markers: bool = False) -> Reviewed:
        """Bring results into their workspace, after a backup. `paths` choose files or folders of them.

        With `markers`, text that conflicts gets git's conflict markers, and is listed in `conflicts`.
        """
        require_reviewer(self._connection, job_ids, "apply")
        return engine().apply(self._connection, job_ids, _listed(paths), markers=markers)

    def revert(
        self, *job_ids: str, paths: Sequence[str] = (), everything: bool = False, turn: bool = False
    ) -> Reviewed:
        """Take results, or only each job's own `turn`, out of their workspace, after a backup.

        Where a change may be a person's, this raises `NeedsConsent` unless it is to take `everything`.
        """
        require_reviewer(self._connection, job_ids, "revert")
        return engine().revert(self._connection, job_ids, _listed(paths), everything=everything, turn=turn)

    def undo(self, *job_ids: str) -> Reviewed:
        """Restore what the last apply or revert of these jobs replaced."""
        require_reviewer(self._connection, job_ids, "undo")
        return engine().undo(self._connection, job_ids)

    def discard(self, *job_ids: str) -> Reviewed:
        """Reject pending results. They can still be applied until they are collected."""
        require_reviewer(self._connection, job_ids, "discard")
        return engine().discard(self._connection, job_ids)

    def _tell(self, job: Job, message: Message, summary: str) -> Job:
        said = Event(type=EventType.MESSAGE, text=summary[:2000], job=job.id, at=datetime.now(UTC))
        if not self._jobs.tell(job.id, message, [said]):
            raise Conflict(f"Job {job.id} has ended. To follow up: depute run --from {job.id} TEXT")
        self.ensure_worker()
        return self.get(job.id)


def _listed(paths: Sequence[str]) -> list[str]:
    """One path by itself is not a list of letters."""
    return [paths] if isinstance(paths, str) else list(map(os.fspath, paths))
