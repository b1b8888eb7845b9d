"""The worker's side of a job that brings its code from another machine."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from depute.causes import coded
from depute.config.home import Home
from depute.errors import Conflict
from depute.operations.authority import is_widened
from depute.operations.connection import Connection
from depute.outcome import FailureKind
from depute.store.record import JobRecord, Parcel
from depute_worker.job.assignment import Assignment, JobFailed
from depute_worker.workspace import WorkspaceError
from depute_worker.workspace.disk import remove_tree
from depute_worker.workspace.travel.stand_in import StandIn, has_all, unpack

RECEIVED = "received"


def parcel_of(home: Home, job: JobRecord) -> Parcel | None:
    """The job's code, unless this is the machine that sent it and so has the folder itself."""
    return job.parcel if job.sent_from != home.machine else None


def source_of(home: Home, job: JobRecord) -> Path:
    """The job's workspace, or what stands in for it on this machine."""
    parcel = parcel_of(home, job)
    return _stand_in(home, parcel).top.joinpath(*parcel.subfolder) if parcel else Path(job.workspace)


def _stand_in(home: Home, parcel: Parcel) -> StandIn:
    return StandIn(home.folder(RECEIVED).resolve() / parcel.project)


def require_welcome(work: Assignment) -> None:
    """No folder of this machine's is concerned, so its owner's consent is a setting."""
    if not work.settings.worker.accept_sent:
        raise JobFailed(
            FailureKind.UNTRUSTED,
            coded(
                "{machine} does not run code that is sent to it. To allow that, run there: depute "
                "config set worker.accept_sent true",
                code="sent_refused",
                machine=work.home.host,
            ),
        )
    if is_widened(work.job) or not work.job.worktree or work.job.lands or work.job.applies:
        raise JobFailed(
            FailureKind.UNTRUSTED,
            coded("Code that is sent stays in its worktree and in the sandbox.", code="sent_confined"),
        )


def machine_with_the_rest(home: Home, job: JobRecord) -> str | None:
    """The packs leave out what the queue's machines had. This names one of them, if this machine is newer."""
    parcel = parcel_of(home, job)
    return parcel.made_for[0] if parcel and parcel.made_for and home.machine not in parcel.made_for else None


@contextmanager
def required_at_hand(work: Assignment) -> Iterator[Path]:
    """`at_hand`, for a job that cannot go on without its code."""
    with ExitStack() as held:
        try:
            source = held.enter_context(at_hand(work.connection, work.job))
        except (Conflict, WorkspaceError) as error:
            work.outwait_full_disk(error)
            raise JobFailed(FailureKind.SETUP_FAILED, str(error)) from None
        yield source


@contextmanager
def at_hand(connection: Connection, job: JobRecord) -> Iterator[Path]:
    """Yields `source_of` the job, which meanwhile has the files that were sent with it."""
    home = connection.home
    parcel, source = parcel_of(home, job), source_of(home, job)
    if not parcel:
        yield source
        return
    stand_in = _stand_in(home, parcel)
    with stand_in.locked() as objects:
        (stand_in.users / job.conversation).touch()
        if not has_all(objects, parcel.tips):
            for digests in parcel.packs:
                unpack(objects, _pieces(connection, job, digests))
            if not has_all(objects, parcel.tips):
                connection.fleet.note_received(home.machine, parcel.project, [])
                raise _lost(job)
        connection.fleet.note_received(home.machine, parcel.project, parcel.tips)
        stand_in.hold(objects, parcel.commit, parcel.branch, parcel.tree, parcel.settings)
        if source.resolve() != source:
            raise Conflict(
                f"{job.workspace} is a link in the code that was sent. Name the folder itself.",
                code="sent_link",
                workspace=job.workspace,
            )
        source.mkdir(parents=True, exist_ok=True)
        yield source


def _pieces(connection: Connection, job: JobRecord, digests: Sequence[str]) -> Iterator[bytes]:
    for digest in digests:
        piece = connection.jobs.file(digest)
        if piece is None:
            raise _lost(job)
        yield piece


def _lost(job: JobRecord) -> Conflict:
    return Conflict(
        f"This machine lacks some of the code of job {job.conversation}. "
        f"Send it again with: depute retry {job.conversation}",
        code="sent_incomplete",
        job=job.conversation,
    )


def drop_if_unused(connection: Connection, folder: Path) -> None:
    """A stand-in goes with its last conversation, unless a queued job may count on its objects."""
    jobs, stand_in = connection.jobs, StandIn(folder)
    with stand_in.locked():
        if jobs.ended([user.name for user in stand_in.users.iterdir()]):
            return
        connection.fleet.note_received(connection.home.machine, folder.name, [])
        unfinished = jobs.read([*jobs.in_line(), *jobs.running()], brief=True)
        if not any(job.sent_from and folder.name.startswith(job.sent_from) for job in unfinished):
            remove_tree(folder)
