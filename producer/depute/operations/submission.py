"""From requests to job records: every rule about what may be submitted, whichever face it came through."""

import hashlib
import os
import secrets
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from pydantic import ValidationError

from depute.config.caller import require_person
from depute.config.home import machine_queue
from depute.config.project import Project
from depute.config.repository import current_branch
from depute.config.settings import load_settings
from depute.config.trust import Trust
from depute.errors import BadInput, Conflict, Forbidden, explain
from depute.job import Job, Message, Source
from depute.operations.attachments import Attachments
from depute.operations.authority import Submitter
from depute.operations.connection import Connection
from depute.operations.defaults import FOR_WRITERS, defaults_for
from depute.operations.environments import Environments
from depute.operations.landing import require_landable
from depute.operations.nesting import checked_depth
from depute.operations.placement import based, follow_up, to_land
from depute.operations.routing import Router
from depute.operations.sending import Parcels, require_sendable
from depute.request import JobOptions, JobRequest, Mode, parse_request
from depute.store.drafts import DEFAULT_LABEL
from depute.store.record import JobRecord
from depute.store.transitions import (
    AskedToMend,
    Attached,
    Chained,
    Defaulted,
    Dependent,
    Equipped,
    Imports,
    OnBranch,
    Repeats,
    Submitted,
    Transition,
    fields_of,
)

TITLE_LENGTH = 120
#: Callers that are not the person at the keyboard.
CONFINED: frozenset[Source] = frozenset({"mcp", "http"})

_ID_LETTERS = bytes.maketrans(bytes(range(256)), b"0123456789abcdefghjkmnpqrstvwxyz" * 8)


def new_id(seed: bytes | None = None) -> str:
    """Random, or always the same for one `seed`."""
    drawn = secrets.token_bytes(10) if seed is None else hashlib.sha256(seed).digest()[:10]
    return drawn.translate(_ID_LETTERS).decode()


def title_of(task: str) -> str:
    first_line = task.strip().partition("\n")[0][: 4 * TITLE_LENGTH]
    return " ".join(first_line.split())[:TITLE_LENGTH]


def _record(request: JobRequest, settled: Sequence[Transition]) -> JobRecord:
    asked = {name: getattr(request, name) for name in request.model_fields_set}
    try:
        return JobRecord.model_validate(asked | fields_of(*settled))
    except ValidationError as error:
        raise BadInput(explain(error)) from None


class Submission:
    """The jobs of one call. All are drafted before any is stored, so one bad request queues nothing."""

    def __init__(self, connection: Connection, source: Source) -> None:
        self._home, self._jobs, self._source = connection.home, connection.jobs, source
        self._settings = load_settings(self._home)
        self._router = Router(connection, self._settings)
        self._submitter = Submitter(self._home, source)
        self._attachments = Attachments(confined=source in CONFINED, takes_stdin=source == "cli")
        self._parcels = Parcels(connection)
        self._trusted: dict[str, str] = {}
        self._last_labelled: dict[tuple[str, str], Job] = {}
        self._surroundings = cache(self._look_around)
        self._require_landable = cache(require_landable)
        self._retries: dict[str, Job] = {}
        self._now = datetime.now(UTC)
        self._depth = checked_depth(connection, self._settings)
        #: The drafts that this machine may come to run.
        self._local: list[str] = []

    def draft(self, request: JobRequest, provenance: Transition | None = None, job_id: str = "") -> JobRecord:
        """`provenance` says what made the job, if not its request alone: a retry, or a workflow's call."""
        queue, local = self._router.route(request.queue)
        workspace = self.workspace_of(request)
        parent = self._parent(request, workspace)
        sends = request.send or bool(parent and parent.send)
        project, branch = self._surroundings(workspace) if local or sends else (None, None)
        defaults = (
            {} if isinstance(provenance, Imports) else defaults_for(request, parent, project, self._source)
        )
        if defaults:
            request = request.model_copy(update=defaults)
        job_id = job_id or new_id()
        settled: list[Transition] = [
            Submitted(
                id=job_id,
                title=title_of(request.task),
                workspace=workspace,
                queue=queue,
                mode=request.mode or (parent.mode if parent else Mode.AGENT),
                conversation=job_id,
                source=self._source,
                machine=self._home.machine,
                depth=self._depth,
                created_at=self._now,
            ),
            self._submitter.scope(request, workspace, parent, local=local),
        ]
        if parent:
            settled.append(follow_up(request, parent))
        if request.chain or not parent:
            settled.append(Chained(chain=self._router.chain(request.chain, queue, local)))
        if request.after:
            settled.append(Dependent(after=list(dict.fromkeys(map(self._jobs.resolve, request.after)))))
        if (request.context or request.image) and not isinstance(provenance, Repeats):
            settled.append(self._attached(request, workspace))
        if sends:
            require_sendable(request, parent)
            settled += self._sent(request, workspace, queue, parent, provenance)
        folder = Path(workspace) if local else None
        if request.base:
            settled.append(based(request, request.base, folder, parent))
        if request.lands:
            require_person(self._home, "submit a job that lands, or follow one up")
            settled.append(to_land(request, folder, parent, self._require_landable))
        if defaulted := sorted(FOR_WRITERS & defaults.keys()):
            settled.append(Defaulted(defaulted=defaulted))
        if branch and not sends:
            settled.append(OnBranch(branch=branch))
        if project:
            settled.append(Equipped(setup=project.setup, copy_=project.copy))
        job = _record(request, [*settled, provenance] if provenance else settled)
        self._check_may_run(job, job.mode)
        self._last_labelled[workspace, job.label or DEFAULT_LABEL] = job
        if local:
            self._local.append(job.id)
        return job

    def redraft(self, old: JobRecord, changed: Mapping[str, object]) -> JobRecord:
        if not old.ended:
            raise Conflict(
                f"Job {old.id} is still {old.state}. Cancel it first, or wait for it.",
                code="not_ended",
                job=old.id,
            )
        options = {
            name: getattr(old, name)
            for name in JobOptions.model_fields.keys() - {"key", "continue_", "at", "after", *old.defaulted}
        }
        if old.from_:  # A follow-up's base and worktree come from its conversation, and were not asked for.
            del options["base"], options["worktree"]
        options["sandbox"], options["add_dir"] = self._submitter.kept_from(old)
        if old.keeps_target or "model" in changed:
            del options["chain"]
        if old.queue == self._home.queue:
            del options["queue"]
        if old.source == "cli" and old.park == 0:  # `run` does not park, but nobody waits for its retry.
            del options["park"]
        request = parse_request({"task": old.task, **options, **changed})
        after = list(map(self._jobs.resolve, request.after)) if "after" in changed else old.after
        unchanged: dict[str, list[str]] = {name: [] for name in ("context", "image") if name not in changed}
        read = self._attached(request.model_copy(update=unchanged), old.workspace)
        repeats = Repeats(
            retry_of=old.id,
            after=[self._latest_retry(other) for other in after],
            context_files=read.context_files if "context" in changed else old.context_files,
            image_files=read.image_files if "image" in changed else old.image_files,
            attachments={} if "context" in changed else old.attachments,
            imports=old.imports,
            backlog=old.backlog,
            item=old.item,
        )
        self._attachments.reuse(self._jobs, old.id, [*repeats.context_files.values(), *repeats.image_files])
        self._retries[old.id] = job = self.draft(request, repeats)
        return job

    def _latest_retry(self, job_id: str) -> str:
        if job_id in self._retries:
            return self._retries[job_id].id
        again = self._jobs.get(job_id).retried_as
        return self._latest_retry(again) if again else job_id

    def store(self, drafts: Sequence[JobRecord], fingerprint: str) -> list[JobRecord]:
        environments = Environments(self._home)
        captured = self._local if self._source != "http" else []
        if captured:  # First, so that no worker ever finds a job without it.
            environments.capture(captured)
        try:
            stored = self._jobs.submit(
                drafts, fingerprint or None, self._attachments.contents, self._parcels.pieces
            )
        except (BadInput, Conflict):  # After any other error the jobs may be stored after all.
            environments.discard(captured)
            raise
        environments.discard(set(captured) - {job.id for job in stored})
        return stored

    def steering(
        self, job: Job, text: str, *, later: bool, chain: Sequence[str], mode: str | None
    ) -> Message:
        if not (text.strip() or chain or mode):
            raise BadInput(
                "There is nothing to steer with. Give some text, a target or a mode.", code="empty_task"
            )
        # What is said later obeys the rules of what was asked at first.
        request = parse_request({"task": text.strip() or "Go on.", "chain": chain, "mode": mode})
        self._check_may_run(self._jobs.record(job.id), request.mode or job.mode)
        return Message(
            id=new_id(),
            kind="later" if later else "steer",
            text=text,
            chain=self._router.chain(request.chain, job.queue, job.queue == self._home.queue)
            if chain
            else [],
            mode=request.mode,
        )

    def _check_may_run(self, job: JobRecord, mode: Mode) -> None:
        self._submitter.check_reach(job, mode)
        callers_own = job.check and "check" not in job.defaulted
        if callers_own and mode != Mode.AGENT and self._source in CONFINED:
            raise Forbidden(
                f"A check runs commands, and mode {mode} runs none. Use mode agent, or no check.",
                code="check_needs_agent",
            )

    def workspace_of(self, request: JobRequest) -> str:
        given = request.workspace
        if request.from_ and "workspace" not in request.model_fields_set:
            given = self._job(request.from_).workspace
        is_sent = request.send and not request.from_
        if not (is_sent or self._router.route(request.queue).local):
            # Its worker checks that it exists and is trusted there.
            return os.path.realpath(given) if os.path.isdir(given) or not given.startswith("/") else given
        if given not in self._trusted:
            self._trusted[given] = str(Trust(self._home, self._settings).require(given))
        return self._trusted[given]

    def _look_around(self, workspace: str) -> tuple[Project | None, str | None]:
        return Project.around(Path(workspace), self._home, self._settings), current_branch(Path(workspace))

    def _sent(
        self,
        request: JobRequest,
        workspace: str,
        queue: str,
        parent: Job | None,
        provenance: Transition | None,
    ) -> list[Transition]:
        if not parent:
            return [self._parcels.pack(workspace, queue, request.after)]
        # A mending round starts again from the files as they are now.
        if isinstance(provenance, AskedToMend):
            return [self._parcels.pack(workspace, machine_queue(parent.machine), [])]
        return self._parcels.inherit(parent)

    def _job(self, prefix: str) -> Job:
        return self._jobs.get(self._jobs.resolve(prefix))

    def _parent(self, request: JobRequest, workspace: str) -> Job | None:
        if request.from_:
            parent = self._job(request.from_)
            if parent.workspace != workspace:
                raise BadInput(
                    f"Job {parent.id} ran in {parent.workspace}. Give that as the workspace.",
                    code="other_workspace",
                    job=parent.id,
                    workspace=parent.workspace,
                )
            return parent
        if not request.continue_:
            return None
        if drafted := self._last_labelled.get((workspace, request.label or DEFAULT_LABEL)):
            earlier = drafted.key and self._jobs.keyed(workspace, drafted.key)
            return self._jobs.get(earlier) if earlier else drafted
        last = self._jobs.last_labelled(workspace, request.label)
        found = self._jobs.get(last) if last else None
        if found and found.sent_from not in (None, self._home.machine):  # Its code is somebody else's.
            raise BadInput(
                f"The last job for {workspace}, {found.id}, was sent from another machine's folder of that"
                " name. Name your own job with --from, or give your conversations a --label."
            )
        return found

    def _attached(self, request: JobRequest, workspace: str) -> Attached:
        if self._source in CONFINED and (request.context or request.image):
            # Even for another machine's job, the files are read here.
            Trust(self._home, self._settings).require(workspace)
        return Attached(
            context_files=self._attachments.context(request, workspace),
            image_files=self._attachments.images(request, workspace),
        )
