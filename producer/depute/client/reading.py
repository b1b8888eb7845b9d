"""`Client`'s ways to look at jobs and the queue."""

import builtins
import os
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from depute.client.connected import Connected
from depute.config.caller import require_person
from depute.errors import BadInput, NotFound
from depute.events import START, Event
from depute.job import Job, State
from depute.night import Night, Standing
from depute.operations.environments import Environments
from depute.operations.night import sum_up, sum_up_batch
from depute.operations.reviewing import diff_of, migrate
from depute.operations.waiting import whole, with_waiting
from depute.overview import Conversation, Status, UsageRow, Worker
from depute.review import Diff
from depute.store.glances import Glances
from depute.store.search import Criteria

QUEUE_FRONT = 20


class Reading(Connected):
    def get(self, job_id: str) -> Job:
        job = whole(self._connection, self._jobs.resolve(job_id))
        # No local worker deletes the saved environment of a job cancelled in the queue, or run elsewhere.
        if job.ended:
            Environments(self.home).discard([job.id])
        return self._with_waiting([job])[0]

    def _with_waiting(self, jobs: Sequence[Job]) -> builtins.list[Job]:
        return with_waiting(self._connection, jobs)

    def list(
        self,
        *,
        state: State | str | None = None,
        pending: bool = False,
        workspace: str | Path | None = None,
        label: str | None = None,
        batch: str | Path | None = None,
        flow: str | None = None,
        search: str | None = None,
        before: int | None = None,
        limit: int = 20,
    ) -> builtins.list[Job]:
        """Newest first, without their long fields. For the next page, `before` is the last one's `number`.

        `pending` lists each result that awaits a decision, under its last job. `workspace` includes its
        subfolders. Each word of `search` must be somewhere in the task, id, workspace or label.
        """
        if pending:
            migrate(self._connection)
        if state and state not in builtins.list(State):
            raise BadInput(
                f"There is no state {state!r}. Choose from {', '.join(State)}.", code="no_state", state=state
            )
        wanted = Criteria(
            state=State(state) if state else None,
            pending=pending,
            batch=self._jobs.batch_called(batch) if batch else None,
            folder=os.path.realpath(workspace) if workspace else None,
            equal={name: value for name, value in (("label", label), ("flow", flow)) if value},
            search=search or "",
        )
        ids = self._jobs.find(wanted, before=before, limit=limit)
        return self._with_waiting(self._jobs.read(ids, brief=True))

    def batch(self, name: str | Path) -> builtins.list[Job]:
        """A batch's jobs, oldest first and without their long fields.

        A retry stands in for its job, and so does a follow-up that takes over from one that has failed.
        A backlog that was given no name goes by its path.
        """
        jobs = self._jobs.read(self._batch_ids(name), brief=True)
        return self._with_waiting(self._jobs.as_they_stand(jobs))

    def _batch_ids(self, name: str | Path) -> builtins.list[str]:
        ids = self._jobs.in_batch(self._jobs.batch_called(name))
        if not ids:
            raise NotFound(
                f"There is no batch {str(name)[:200]!r}. Give its name, or its backlog's path.",
                code="no_batch",
                name=name,
            )
        return ids

    def last(self, folder: str | Path = ".") -> Job:
        """The latest job whose workspace is this folder, one below it, or one above it in its repository."""
        latest = Glances(self._connection.link, Path(folder).resolve()).latest()
        if latest is None:
            raise NotFound("This folder has no job yet. Give an id from `depute list`.")
        return self.get(latest.id)

    def night(
        self,
        folder: str | Path | None = ".",
        *,
        since: datetime | None = None,
        batch: str | Path | None = None,
        examples: int = 15,
        only: Standing | None = None,
        whole_queue: bool = True,
    ) -> Night:
        """What has become of a folder's jobs, as `last` means them, or with `None` of every folder's.

        By default it goes back 18 hours from the latest submission. A `batch` stands in for both the
        folder and the time. Without `whole_queue`, only the follow-ups count of over 1,000 queued jobs.
        The examples can be of `only` one standing.
        """
        migrate(self._connection)
        if batch:
            return sum_up_batch(self._connection, self._batch_ids(batch), examples, only)
        place = None if folder is None else Path(folder).resolve()
        return sum_up(
            self._connection,
            place,
            since and since.astimezone(),
            examples,
            only=only,
            whole_queue=whole_queue,
        )

    def status(self) -> Status:
        now = datetime.now(UTC)
        return Status(
            workers=self.workers(),
            paused=self.paused(),
            counts=self._jobs.counts(),
            running=self._with_waiting(self._jobs.read(self._jobs.running(), brief=True)),
            queued=self._with_waiting(self._jobs.read(self._jobs.in_line(QUEUE_FRONT), brief=True)),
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
            return streams.after(job_id, after)[:limit]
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

    def workspaces(self) -> builtins.list[str]:
        """The folders that have a conversation."""
        return sorted({workspace for workspace, _ in self._jobs.labels().values()})

    def turns(self, name: str | None = None, workspace: str | Path | None = None) -> builtins.list[Job]:
        """A conversation's jobs, in order. `name` is one of them or, given a workspace, its label."""
        last = workspace and self._jobs.last_labelled(os.path.realpath(workspace), name)
        if not (job_id := last or name):
            raise NotFound("This workspace has no conversation yet. See `depute conversations`.")
        return self._with_waiting(self._jobs.turns(self.get(job_id).conversation))

    def reset_conversation(self, label: str | None = None, workspace: str | Path = ".") -> None:
        """Have the next `continue` with this label start afresh. The old jobs stay."""
        require_person(self.home, "reset a conversation")
        if not self._jobs.forget_label(os.path.realpath(workspace), label):
            raise NotFound("This workspace has no conversation with that label. See `depute conversations`.")
