"""`Client`'s ways to queue jobs."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Unpack

from depute.backlog.items import check_count
from depute.client.reading import Reading
from depute.config.settings import load_settings
from depute.config.trust import Trust
from depute.errors import BadInput, Forbidden
from depute.job import FlowTag, Job, State
from depute.operations.intake import blaming
from depute.operations.submission import CONFINED, Submission
from depute.options import Options
from depute.request import MAX_BATCH, JobRequest, parse_request
from depute.store.record import JobRecord
from depute.store.transitions import Imports, InFlow, Retried


class Submitting(Reading):
    def trust(self, folder: str | Path = ".") -> Path:
        """Allow agents to run in a folder and all below it."""
        if self.source in CONFINED:
            raise Forbidden("Only a person can trust a folder. Ask them to run `depute trust` in it.")
        return Trust(self.home, load_settings(self.home)).grant(folder)

    def trusted(self) -> list[Path]:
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
    ) -> list[Job]:
        """Queue all of them or none. An error starts with the bad one's name, or else its number."""
        submission, drafts = self._submission(), []
        for index, request in enumerate(requests):
            check_count(index + 1, "The batch")
            with blaming(names[index] if names else f"Request {index + 1}"):
                drafts.append(submission.draft(parse_request(request)))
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
    ) -> list[Job]:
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

    def failed_since(self, moment: datetime) -> list[Job]:
        """The jobs that have failed since then and have not been retried, mended or taken anyway."""
        failed = self.list(state=State.FAILED, limit=MAX_BATCH)
        recent = (job for job in failed if job.finished_at and job.finished_at >= moment)
        return [job for job in recent if not job.retried_as and self._jobs.standing_in(job).given_up]

    def import_conversation(self, conversation_id: str, **options: Unpack[Options]) -> Job:
        """Load a conversation that an ACP backend already has, so that it can be continued here."""
        submission = self._submission()
        request = parse_request({"task": f"Import conversation {conversation_id}", "park": 0, **options})
        return self._store(submission, [submission.draft(request, Imports(imports=conversation_id))])[0]

    def _store(self, submission: Submission, drafts: Sequence[JobRecord], fingerprint: str = "") -> list[Job]:
        return [job.public() for job in self.broker._publish(submission, drafts, fingerprint)]
