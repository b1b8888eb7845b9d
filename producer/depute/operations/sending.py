"""The rules for a job that takes its code to another machine."""

import os
from collections.abc import Sequence

from depute.config.caller import is_sandboxed, refusal_to
from depute.errors import BadInput
from depute.job import Job
from depute.operations.authority import is_widened
from depute.operations.connection import Connection
from depute.operations.reviewing import machine_review
from depute.request import JobRequest
from depute.store.record import JobRecord, Parcel
from depute.store.transitions import Equipped, Isolated, Sent, Transition


def require_sendable(request: JobRequest, parent: Job | None) -> None:
    if parent and not request.send:
        raise BadInput(
            f"Job {parent.id} was sent, and so are its follow-ups. Leave send out.",
            code="follow_up_is_sent",
            job=parent.id,
        )
    if parent and not parent.send:
        raise BadInput(f"Job {parent.id} was not sent, and its conversation stays where it is. Drop send.")
    if request.lands:
        raise BadInput(
            "A job that is sent cannot reach your branches. Afterwards, use: depute land ID",
            code="sent_cannot_land",
        )
    if request.base:
        raise BadInput("send takes your folder as it is. Drop base, and check that commit out instead.")
    if request.refuses_worktree:
        raise BadInput("send needs a worktree. Drop one of the two.")
    if is_widened(request):
        raise BadInput("Only the other machine's owner can widen its sandbox. Drop sandbox and add_dir.")


class Parcels:
    """Those of one submission. A folder is packed once, however many jobs take it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._made: dict[tuple[str, str], Parcel] = {}
        #: By digest, which is how a parcel names them.
        self.pieces: dict[str, bytes] = {}

    def pack(self, workspace: str, queue: str, after: Sequence[str]) -> Transition:
        """With the folder as it is now. Nothing needs packing if only this machine can get the job."""
        home = self._connection.home
        if not self._connection.outside_redis or queue == home.queue:
            return Isolated()
        if (workspace, queue) not in self._made:
            # This holds even with a home of its own, where a sandboxed job could trust any folder.
            if is_sandboxed(home):
                raise refusal_to("send code to another machine")
            if os.name != "posix":
                raise BadInput("Code can be sent from Linux and macOS. On Windows, use WSL.")
            serving = {each.machine for each in self._connection.fleet.workers() if queue in each.queues}
            parcel, pieces = machine_review().make_parcel(
                self._connection, workspace, sorted(serving - {home.machine})
            )
            self._made[workspace, queue] = parcel
            self.pieces |= pieces
        results = machine_review().results_in_files(
            self._connection, list(map(self._connection.jobs.resolve, after))
        )
        parcel = self._made[workspace, queue].model_copy(update={"results": results})
        return Sent(sent_from=home.machine, parcel=parcel)

    def inherit(self, parent: Job) -> list[Transition]:
        """A follow-up goes on from the code that its conversation's machine has already."""
        record = parent if isinstance(parent, JobRecord) else self._connection.jobs.record(parent.id)
        if not (record.parcel and record.sent_from):
            return []
        parcel = record.parcel.model_copy(update={"packs": [], "made_for": []})
        return [
            Sent(sent_from=record.sent_from, parcel=parcel),
            Equipped(setup=record.setup, copy_=record.copy_),
        ]
