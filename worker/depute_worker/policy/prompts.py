"""What an agent is told. A plain task with no options reaches it word for word."""

import json
from collections.abc import Iterator, Sequence

from depute.formats.text import shortened
from depute.job import Attempt, Job
from depute.outcome import FailureKind, NotLandedReason
from depute.request import Mode
from depute.store.record import JobRecord, Mending

EARLIER_TURNS = 5
EARLIER_TURN_LENGTH = 2000
DEPENDENCY_ANSWER_LENGTH = 50_000
LISTED_CHANGES = 50


def compose(
    job: JobRecord, *, knows: Attempt | None, earlier: Sequence[Job], dependencies: Sequence[Job]
) -> str:
    """The prompt of the job's last attempt.

    `knows` is the attempt of this job up to which the conversation knows it, and `earlier` the turns
    before this job that the conversation has not seen.
    """
    unknown = job.attempts[knows.number :] if knows else job.attempts
    worked = [attempt for attempt in job.attempts[:-1] if attempt.had_output or attempt.check]
    given = {message for attempt in unknown for message in attempt.messages}
    parts = [
        *_earlier_turns(earlier),
        *([] if knows else _brief(job, dependencies)),
        *([] if knows else _hand_over(job, worked)),
        *(_mending(job, job.mending) if job.mending and not _knows_of(job.mending, knows) else []),
        *(_setback(job, worked[-1]) if worked else []),
        *(f"The user now says:\n\n{m.text}" for m in job.messages if m.id in given and m.text.strip()),
    ]
    return "\n\n".join(parts) or "You were interrupted. Go on with the task from where you stopped."


def _earlier_turns(earlier: Sequence[Job]) -> Iterator[str]:
    if earlier:
        yield "You are taking over a conversation from another agent. Its last turns:"
        for turn in earlier[-EARLIER_TURNS:]:
            yield f"<user>\n{shortened(turn.task or '', EARLIER_TURN_LENGTH)}\n</user>"
            yield f"<agent>\n{shortened(turn.answer or f'({turn.state})', EARLIER_TURN_LENGTH)}\n</agent>"
        yield "The new request:"


def _brief(job: JobRecord, dependencies: Sequence[Job]) -> Iterator[str]:
    yield job.task or ""
    for name, text in job.attachments.items():
        yield f"<context file={json.dumps(name, ensure_ascii=False)}>\n{text}\n</context>"
    for other in dependencies:
        answer = shortened(other.answer or "", DEPENDENCY_ANSWER_LENGTH)
        yield f"<earlier-job task={json.dumps(other.title, ensure_ascii=False)}>\n{answer}\n</earlier-job>"
    if job.acceptance and job.holds("acceptance"):
        yield "The work is done when:" + "".join(f"\n- {criterion}" for criterion in job.acceptance)
    if job.check and job.holds("check"):
        yield f"Afterwards this command is run, and must pass: {job.check}"
    if job.protect and job.mode.writes:
        yield f"Change no file that these patterns match: {', '.join(job.protect)}"
    if job.mode == Mode.PLAN:
        yield "Change nothing. Answer with a plan that another agent can carry out."
    if job.schema_ is not None:
        schema = json.dumps(job.schema_, ensure_ascii=False)
        yield f"Your final answer must be JSON alone, and fit this JSON Schema:\n{schema}"


def _hand_over(job: JobRecord, worked: Sequence[Attempt]) -> Iterator[str]:
    if not worked and not (job.changes and len(job.attempts) > 1):
        return
    yield "An earlier attempt has worked on this task. Any edits are still in place: go on from them."
    if worked and worked[-1].recent:
        yield "The last things that it did:" + "".join(f"\n- {action}" for action in worked[-1].recent)
    if job.changes:
        yield "Files changed so far:" + _bullets([f"{c.path} ({c.operation})" for c in job.changes])


def _knows_of(mending: Mending, knows: Attempt | None) -> bool:
    return knows is not None and knows.number > mending.since


def _mending(job: JobRecord, mending: Mending) -> Iterator[str]:
    cause, laid = mending.cause, mending.laid
    newer = "the user's files" if job.applies else f"the branch {job.land or job.branch}"
    yield (
        f"Your work could not be taken as it was. {cause.text}\n"
        f"Your folder now holds {newer} as of now, with your work laid on top, uncommitted."
    )
    if laid and laid.marked:
        yield (
            "These files have conflict markers. Above `=======` is what others wrote, and below it is your"
            " work. Resolve each so that both are kept in effect, and leave no marker:"
            + _bullets(laid.marked)
        )
    if laid and laid.unmerged:
        yield (
            f"Your changes to these could not be merged, and are missing. They are in {laid.patch}."
            " Make them again where they still make sense:" + _bullets(laid.unmerged)
        )
    if laid and laid.moved:
        moves = [f"{old} is now {new}" for old, new in laid.moved.items()]
        yield "Some files have been renamed, and the changes have gone with them:" + _bullets(moves)
    if laid and laid.disputed:
        yield (
            "One side renamed each of these files, or its folder, while the other deleted it, gave it another"
            " name or added it there. See that each is where it belongs:" + _bullets(laid.disputed)
        )
    if cause.output:
        yield f"The end of the output:\n<output>\n{cause.output}\n</output>"
    if cause.reason == NotLandedReason.HOOK_FAILED:
        yield "Mend the cause, not the hook. If it is the message, commit your work with one that it accepts."
    else:
        yield "Make your work and the others' function together. Do not drop either, or weaken a test."


def _bullets(paths: Sequence[str]) -> str:
    more = len(paths) - LISTED_CHANGES
    return "".join(f"\n- {path}" for path in paths[:LISTED_CHANGES]) + (
        f"\n- and {more} more" if more > 0 else ""
    )


def _setback(job: JobRecord, attempt: Attempt) -> Iterator[str]:
    if attempt.recoverable:
        yield (
            "The work was cut off by a crash or a restart of the machine. The edits made so far are in"
            " place, but every process is gone, and the last command may be half done. See how things"
            " stand, and go on with the task from there."
        )
    elif attempt.check and not attempt.check.passed:
        yield f"The check `{job.check}` failed. Mend the cause, not the check. The end of its output:"
        yield f"<output>\n{attempt.check.output}\n</output>"
    elif attempt.failure and attempt.failure.kind == FailureKind.PROTECTED:
        yield attempt.failure.message
        yield "Take back what you changed in them, and no edit of anyone else's. Find another way."
    elif attempt.failure and attempt.failure.kind == FailureKind.INVALID_OUTPUT:
        yield f"{attempt.failure.message} Answer again, with nothing but JSON that fits the schema."
