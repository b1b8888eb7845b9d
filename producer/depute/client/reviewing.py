"""`Client`'s ways to decide on results. All but `land` are whole or do nothing, for all their jobs."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress

from depute.client.submitting import Submitting
from depute.client.watching import Watching
from depute.config.caller import require_person
from depute.errors import BadInput, Conflict
from depute.job import Job, State
from depute.landings import Landings
from depute.operations.authority import require_reviewer
from depute.operations.reviewing import machine_review
from depute.outcome import NotLanded, NotLandedReason
from depute.request import Mode, parse_request
from depute.review import Reviewed
from depute.store.record import JobRecord, Mending
from depute.store.transitions import AskedToMend, Dismissed


class Reviewing(Submitting, Watching):
    def apply(
        self,
        *job_ids: str,
        paths: Sequence[str] = (),
        markers: bool = False,
        mend: bool = False,
        wait: bool = True,
        dry_run: bool = False,
    ) -> Reviewed:
        """Bring results into their workspace, after a backup. `paths` choose files or folders of them.

        With `markers`, text that conflicts gets git's conflict markers, and is listed in `conflicts`.
        With `mend`, each result is taken by itself, and one that conflicts goes back to its agent, in a
        follow-up that applies it. Those that are not through, as without `wait`, are listed in `mending`.
        A `dry_run`, here as in `revert` and `undo`, answers or raises as the action would, and does nothing.
        """
        require_reviewer(self._connection, job_ids, "apply")
        if not mend:
            return machine_review().apply(
                self._connection, job_ids, _listed(paths), markers=markers, dry_run=dry_run
            )
        if dry_run:
            raise BadInput("A dry run cannot tell how the agent would mend a result. Leave out `mend`.")
        if paths or markers:
            raise BadInput(
                "The agent mends a whole result. Leave out --path and --markers.", code="mended_whole"
            )
        done, conflicts = machine_review().apply_or_find_conflicts(self._connection, job_ids)
        menders = [self._ask_to_mend(job, why, max(job.repairs, 1)) for job, why in conflicts]
        if menders and wait:
            ids = [job.id for job in menders]
            for mender in filter(self._awaits_delivery, self.wait_many(ids).jobs):
                with suppress(Conflict):  # The files have changed again, and it stays pending.
                    self.apply(mender.id)
            menders = list(map(self.get, ids))
        applied = [job for job in menders if job.review == "applied"]
        changed = {change.path for job in applied for change in job.changes or () if change.in_patch}
        return done.model_copy(
            update={
                "job": applied[-1].id if applied else done.job,
                "changed": sorted(changed.union(done.changed)),
                "mending": [job.id for job in menders if job not in applied],
            }
        )

    def land(
        self,
        *job_ids: str,
        onto: str | None = None,
        pr: bool = False,
        repairs: int | None = None,
        wait: bool = True,
        progress: Callable[[str], None] = lambda text: None,
    ) -> Landings:
        """Make each result a checked commit on a branch: `onto`, or else the current one. Oldest first.

        With `pr`, each gets a branch of its own instead, and a pull request into that one.
        A conflict or a failed check goes back to the agent in a follow-up, for `repairs` rounds or else the
        job's own number. Those that can land do, and the rest stay pending.
        """
        require_person(self.home, "land results")
        parse_request({"task": "land", "land": onto, "repairs": repairs or 0})
        jobs = machine_review().to_land(self._connection, job_ids)
        ready = [job for job in jobs if job.ended and _has_work(job)]
        mendable = machine_review().land(
            self, ready, onto, pr=pr, by_person=self._is_person, progress=progress
        )
        menders = {job.id: job.id for job in jobs if not job.ended}
        for job, branch in mendable:
            rounds = job.repairs if repairs is None else repairs
            if job.not_landed and rounds:
                menders[job.id] = self._ask_to_mend(job, job.not_landed, rounds, branch, pr).id
                progress(f"{job.not_landed.text} Job {menders[job.id]} asks the agent to mend {job.id}.")
        if not (menders and wait):
            return _sorted([self._latest(job, menders) for job in jobs])
        for mender in filter(self._awaits_delivery, self.wait_many(list(menders.values())).jobs):
            self.land(mender.id, onto=onto, pr=pr, repairs=max(mender.repairs - 1, 0), progress=progress)
        now = [self._latest(job, menders) for job in jobs]
        blocked = [job.id for job in now if job.id not in menders and _lacks_foundation(job)]
        if blocked:
            self.land(*blocked, onto=onto, pr=pr, repairs=repairs, progress=progress)
        return _sorted([self._latest(job, menders) for job in jobs])

    def revert(
        self,
        *job_ids: str,
        paths: Sequence[str] = (),
        everything: bool = False,
        turn: bool = False,
        dry_run: bool = False,
    ) -> Reviewed:
        """Take results, or only each job's own `turn`, out of their workspace, after a backup.

        Where a change may be a person's, this raises `NeedsConsent` unless it is to take `everything`.
        Results that have landed are taken back by one reverting commit. `everything` spares that the check.
        """
        require_reviewer(self._connection, job_ids, "revert")
        if any(job.commit or job.review == "landed" for job in map(self.get, job_ids)):
            require_person(self.home, "revert a landed result")
            if paths or turn:
                raise BadInput(
                    "A landed result is reverted whole. Leave out --path and --turn, or use git.",
                    code="reverted_whole",
                )
            return machine_review().take_back(
                self, job_ids, by_person=self._is_person, checked=not everything, dry_run=dry_run
            )
        return machine_review().revert(
            self._connection, job_ids, _listed(paths), everything=everything, turn=turn, dry_run=dry_run
        )

    def undo(self, *job_ids: str, dry_run: bool = False) -> Reviewed:
        """Restore what the last apply or revert of these jobs replaced."""
        require_reviewer(self._connection, job_ids, "undo")
        return machine_review().undo(self._connection, job_ids, dry_run=dry_run)

    def discard(self, *job_ids: str) -> Reviewed:
        """Reject pending results. They can still be applied until they are collected."""
        require_reviewer(self._connection, job_ids, "discard")
        return machine_review().discard(self._connection, job_ids)

    def dismiss(self, job_id: str) -> None:
        """Put an answer aside as read, so that `night` counts a job that changed nothing as done."""
        require_reviewer(self._connection, [job_id], "dismiss")
        self._jobs.annotate(self._jobs.resolve(job_id), Dismissed())

    @property
    def _is_person(self) -> bool:
        """Whether somebody has looked at the result, as against an agent or a workflow."""
        return self.source not in ("mcp", "flow")

    def _ask_to_mend(
        self, job: JobRecord, why: NotLanded, repairs: int, branch: str | None = None, pr: bool = False
    ) -> Job:
        """A follow-up that lands the result on the `branch` if it succeeds, or with none applies it."""
        task = f"Make it fit {branch or 'the files as they are now'}: {job.title}"
        # Another machine's worker cannot reach these files, so this machine delivers the result later.
        delivers = not job.is_away_from(self.home.machine)
        options = {"land": (delivers and branch) or "", "pr": pr, "repairs": repairs}
        if not job.mode.writes:  # The turn only asked about the work.
            options["mode"] = Mode.AGENT if job.check else Mode.EDIT
        asked = AskedToMend(
            mends=job.id,
            mending=Mending(cause=why),
            not_landed=why if delivers else None,
            applies=delivers and branch is None,
            accepted=job.cautions if self._is_person else [],
        )
        submission = self._submission()
        draft = submission.draft(parse_request({"task": task, "from": job.id, **options}), asked)
        return self._store(submission, [draft])[0]

    def _awaits_delivery(self, mender: Job) -> bool:
        is_mended = mender.state == State.SUCCEEDED and mender.review == "pending"
        return is_mended and mender.is_away_from(self.home.machine)

    def _latest(self, job: Job, menders: dict[str, str]) -> Job:
        """The job, or the follow-up under which its result now awaits something."""
        mender = self.get(menders.get(job.id, job.id))
        return mender if mender.review == "pending" or not mender.ended else self.get(job.id)


def _has_work(job: Job) -> bool:
    return bool(job.changes or job.review)


def _lacks_foundation(job: Job) -> bool:
    return (
        not job.mends and job.not_landed is not None and job.not_landed.reason == NotLandedReason.DEPENDENCY
    )


def _sorted(jobs: Sequence[Job]) -> Landings:
    tried = [job for job in jobs if job.ended and _has_work(job)]
    landed = [job for job in tried if job.review == "landed" and not job.not_landed]
    return Landings(
        landed=landed,
        pending=[job for job in tried if job not in landed],
        mending=[job for job in jobs if not job.ended],
        unchanged=[job for job in jobs if job.ended and not _has_work(job)],
    )


def _listed(paths: Sequence[str]) -> list[str]:
    """One path by itself is not a list of letters."""
    return [paths] if isinstance(paths, str) else list(map(os.fspath, paths))
