"""Going through the jobs that need a person, and carrying out what they decide."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import click

from depute.client import Client
from depute.errors import Conflict, DeputeError, NotFound
from depute.formats.text import one_line, printable
from depute.job import Job
from depute.report import describe_landing
from depute_worker.faces.terminal.card import Card, Move
from depute_worker.faces.terminal.pager import Chosen, Pager

_REPLIES: dict[Move, Literal["approve", "deny", "answer"]] = {
    Move.APPROVE: "approve",
    Move.DENY: "deny",
    Move.FOLLOW_UP: "answer",
}


class Walk:
    def __init__(self, client: Client, job_ids: Sequence[str]) -> None:
        self._client, self._ids = client, job_ids
        self._index = -1
        self._decided: set[str] = set()

    def go(self) -> None:
        """Each decision is carried out on the ordinary screen, where git may ask for a passphrase."""
        first = self._step(1)
        if not first:
            return
        pager = Pager(self._step, first)
        while decided := pager.read():
            job = pager.card.job
            click.secho(printable(f"{job.id} {one_line(job.title, 68)}"), bold=True)
            try:
                outcome = _carry_out(self._client, job, decided)
            except DeputeError as error:
                _tell(str(error))
                card = Card.load(self._client, job.id)  # It may say now why it has not landed.
                card.troubles.insert(0, str(error))
                pager.show(self._position, card)
                pager.keep_draft(decided.text)
                continue
            _tell(outcome)
            self._decided.add(job.id)
            following = self._step(1)
            if not following:
                return
            in_short = outcome.partition("\n")[0].removesuffix(":")
            pager.show(*following, printable(f"{job.id}: {in_short}"))

    @property
    def _position(self) -> str:
        return f"{self._index + 1:,} of {len(self._ids):,}"

    def _step(self, direction: int) -> tuple[str, Card] | None:
        """To the nearest job that is undecided and has not been removed meanwhile."""
        for index in range(self._index + direction, len(self._ids) if direction > 0 else -1, direction):
            if self._ids[index] not in self._decided:
                with suppress(NotFound):
                    card = Card.load(self._client, self._ids[index])
                    self._index = index
                    return self._position, card
        return None


def _tell(text: str) -> None:
    click.echo("\n".join(f"  {line}" for line in printable(text).split("\n")))


def _carry_out(client: Client, job: Job, decided: Chosen) -> str:
    """What came of it, in words."""
    if job.open_questions:
        decision = _REPLIES[decided.choice]
        client.respond(job.id, decision, decided.text, question=job.open_questions[0].id)
        return "Sent."
    match decided.choice:
        case Move.LAND:
            return _land(client, job)
        case Move.APPLY:
            return client.apply(job.id).text()
        case Move.DISCARD if job.review != "pending":
            client.dismiss(job.id)
            return f"Dismissed. To read it again: depute status {job.id}"
        case Move.DISCARD:
            client.discard(job.id)
            return f"Discarded. To have it after all: depute apply {job.id}"
        case Move.RETRY:
            return f"Queued again as job {client.retry(job.id).id}."
        case _:
            follow_up = client.submit(decided.text, from_=job.id, workspace=job.workspace)
            then = " It lands if it succeeds." if follow_up.lands else ""
            return f"Followed up as job {follow_up.id}.{then}"


def _land(client: Client, job: Job) -> str:
    """It does not wait for an agent that is asked to mend a conflict, since there are other jobs to read."""
    done = client.land(job.id, onto=job.land or None, pr=job.pr, wait=False, progress=_tell)
    if done.landed:
        landed = done.landed[0]
        way_back = "close the pull request" if landed.pull_request else f"depute revert {job.id}"
        return f"{describe_landing(landed)}\nTo take it back: {way_back}"
    if done.mending:
        return f"Its agent is mending it as job {done.mending[0].id}, which lands it if that works."
    raise Conflict("It has not landed." if done.pending else "It has nothing to land.")
