"""What `land` gives back."""

from collections.abc import Iterator

from pydantic import Field

from depute.formats.text import ending, printable, short_commit, shortened
from depute.job import Job
from depute.outcome import CautionKind, NotLandedReason, Record

OUTPUT_LENGTH = 600
#: These keep a result from landing, unless a person asks for it.
_OVERRULED = (CautionKind.CHECK_CHANGED, CautionKind.WORK_DROPPED, CautionKind.SECRET_WRITTEN)


class Landings(Record):
    """What has become of each result that was to land."""

    landed: list[Job] = Field(default_factory=list)
    #: Each says why in its `not_landed`.
    pending: list[Job] = Field(default_factory=list)
    #: Follow-ups that are still at work. Each lands its result if it succeeds.
    mending: list[Job] = Field(default_factory=list)
    #: Jobs with nothing to land.
    unchanged: list[Job] = Field(default_factory=list)

    def text(self) -> str:
        lines = [
            *(line for job in self.landed for line in _landed(job)),
            *(f"· {_named(job)}  changed nothing" for job in self.unchanged),
            *(f"… {_named(job)}  is at work. See: depute wait {job.id}" for job in self.mending),
            *(line for job in self.pending for line in _why_not(job)),
        ]
        return printable("\n".join(lines))


def _named(job: Job) -> str:
    return f"{job.id}  {shortened(job.title, 50)}"


def _landed(job: Job) -> Iterator[str]:
    yield f"✓ {_named(job)}  {_where(job)}"
    yield from (f"  {caution.line}" for caution in job.cautions if caution.kind in _OVERRULED)
    yield from (f"  {note}" for note in job.by_product_notes)


def _where(job: Job) -> str:
    if not job.commit:
        return f"is on {job.landed_on} already"
    unchecked = "" if job.check else ", unchecked"
    return (job.pull_request or f"{short_commit(job.commit)} on {job.landed_on}") + unchecked


def _why_not(job: Job) -> Iterator[str]:
    yield f"✗ {_named(job)}  did not land"
    if job.not_landed:
        yield f"  {job.not_landed.text}"
        yield from (f"  │ {line}" for line in ending(job.not_landed.output, OUTPUT_LENGTH).splitlines())
    if job.not_landed and job.not_landed.reason == NotLandedReason.WORK_DROPPED:
        yield f"  Read `depute diff {job.id}`. Then follow it up, or land it again to take it as it is."
    if job.mends and job.failure:
        yield f"  The agent could not mend that. See: depute status {job.id}"
