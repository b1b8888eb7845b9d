"""Talking with agents: what they ask, the replies, and conversations."""

from fastapi import APIRouter, Response

from depute.events import Question
from depute.job import Job
from depute.overview import Conversation
from depute_worker.faces.directions import Decision
from depute_worker.faces.listing import conversation_table, thread_text
from depute_worker.faces.tables import table
from depute_worker.faces.web.routes.common import Format, JobId, Sync, reads, show

router = APIRouter(tags=["conversations"])


class Pending(Question):
    job: str


@router.get("/questions", **reads(list[Pending]))
def questions(client: Sync, format: Format = "json") -> Response:
    """The approvals and questions that agents are waiting on."""
    running = client.status().running
    pending = [Pending(job=job.id, **dict(question)) for job in running for question in job.questions]
    rows = [(each.job, each.id, each.kind, each.text, " / ".join(each.options)) for each in pending]
    return show(pending, format, lambda: table([("JOB", "QUESTION", "KIND", "TEXT", "OPTIONS"), *rows]))


@router.post("/jobs/{id}/respond")
def respond(client: Sync, id: JobId, reply: Decision) -> Job:
    """Approve, deny or answer what the job's agent has asked."""
    return client.respond(id, **dict(reply))


@router.get("/conversations", **reads(list[Conversation]))
def list_conversations(client: Sync, format: Format = "json") -> Response:
    """Each label of each workspace, the last used first."""
    found = client.conversations()
    return show(found, format, lambda: conversation_table(found))


@router.get("/conversations/{id}", **reads(list[Job]))
def get_conversation(client: Sync, id: JobId, format: Format = "json") -> Response:
    """Every turn of the conversation that a job belongs to."""
    turns = client.turns(id)
    return show(turns, format, lambda: thread_text(turns))
