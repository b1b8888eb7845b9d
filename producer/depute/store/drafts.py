"""A new job as `submit.lua` takes it: its fields, and its entry for each index."""

import hashlib

from depute.store.encoding import encode, encode_fields, encode_lane
from depute.store.keys import Key
from depute.store.needs import job_needs
from depute.store.record import JobRecord
from depute.store.search import search_entry

DEFAULT_LABEL = "default"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def label_entry(workspace: str, label: str | None) -> str:
    return encode([workspace, label or DEFAULT_LABEL])


def encode_draft(job: JobRecord, fingerprint: str | None) -> dict[str, object]:
    draft = {
        "id": job.id,
        "fields": encode_fields({name: getattr(job, name) for name in job.model_fields_set}),
        "priority": job.priority,
        "lane": encode_lane(job.queue, job_needs(job)),
        "label": label_entry(job.workspace, job.label),
        "conversation": job.conversation,
        "search": search_entry(job),
        "awaits": job.awaited,
        "of_message": job.envelope is not None,  # Its id comes from the message, so a twin is a repeat.
        "unseen": job.source == "mcp",
    }
    if job.batch:
        draft["batch"] = job.batch
    if job.item:
        draft["item"] = {"index": Key.ITEMS + job.workspace, "key": job.item, "replaces": job.replaces}
    if job.at:
        draft["at"] = str(job.at.timestamp())
    if job.context_files or job.image_files:
        draft["files"] = [*job.context_files.values(), *job.image_files]
    if job.parcel and job.parcel.packs:
        draft["pieces"] = [digest for pack in job.parcel.packs for digest in pack]
    if job.key or fingerprint:
        key = encode([job.workspace, job.key]) if job.key else fingerprint
        draft |= {"key": key, "digest": _digest(job.task or ""), "while_unfinished": not job.key}
    return draft
