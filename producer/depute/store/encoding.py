"""Records as the scripts take them and give them back."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError, to_json

from depute.causes import coded
from depute.errors import BadInput, Unreadable, explain
from depute.events import Event, EventType
from depute.job import Job, State
from depute.outcome import Caution
from depute.store.transitions import Ended, Transition, fields_of

J = TypeVar("J", bound=Job)

PIECE_LENGTH = 2**14


def encode(value: object) -> str:
    return encode_bytes(value).decode()


def encode_bytes(value: object) -> bytes:
    try:
        return to_json(value)
    except PydanticSerializationError:
        raise BadInput(
            "Some of that text is not valid Unicode. Give it as UTF-8.", code="not_unicode"
        ) from None


def encode_in_pieces(text: str) -> list[bytes]:
    """Encoding a long text at once takes twice its size more."""
    starts = range(0, len(text), PIECE_LENGTH)
    return [b'"', *(encode_bytes(text[start : start + PIECE_LENGTH])[1:-1] for start in starts), b'"']


def encode_fields(fields: Mapping[str, object]) -> dict[str, str]:
    return {name.rstrip("_"): encode_bytes(value).decode() for name, value in fields.items()}


def encode_events(events: Sequence[Event]) -> list[dict[str, object]]:
    return [{"json": event.model_dump_json(exclude_none=True), "alert": bool(event.id)} for event in events]


def encode_transitions(*transitions: Transition) -> dict[str, str]:
    return encode_fields(fields_of(*transitions))


def encode_ending(job_id: str, ended: Ended, cautions: Sequence[Caution] = ()) -> dict[str, object]:
    state, failure = ended.state, ended.failure
    verdict = f"{state}: {failure.message}" if failure and state == State.FAILED else state
    finished = Event(
        type=EventType.FINISHED,
        text="\n".join([verdict, *(caution.line for caution in cautions)]),
        cautions=tuple(cautions) or None,
        ok=state == State.SUCCEEDED,
        failure=failure,
        job=job_id,
        at=ended.finished_at,
        id=f"{job_id}:finished",
    )
    return {"state": state, "fields": encode_transitions(ended), "events": encode_events([finished])}


def encode_lane(queue: str | None, needs: Sequence[str], holder: str | None = None) -> str:
    return encode({"queue": queue, "needs": needs, "holder": holder or False})


def decode_job(model: type[J], job_id: str, record: bytes) -> J:
    try:
        return model.model_validate_json(record)
    except ValidationError as error:
        raise Unreadable(
            coded(
                "The record of job {job} cannot be read ({why}). Submit its task again.",
                code="record_unreadable",
                job=job_id,
                why=explain(error)[:300],
            )
        ) from None


def decode_events(entries: Any) -> list[Event]:
    """From the entries of a stream, each with its place as its cursor."""
    return [
        Event.model_validate_json(b'{"cursor":"%s",%s' % (cursor, fields[b"event"][1:]))
        for cursor, fields in entries
    ]
