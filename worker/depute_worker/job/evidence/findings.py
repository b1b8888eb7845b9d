"""Looking over a job's result for what its cautions and its protected paths go by."""

import os
from functools import partial
from pathlib import Path

from depute.causes import coded
from depute.config.project import PROJECT_FILE
from depute.formats.text import one_line
from depute.job import Attempt
from depute.outcome import Failure, FailureKind
from depute.store.transitions import Cautioned, Measured
from depute_worker.job.assignment import Assignment
from depute_worker.job.evidence.measure import result_of
from depute_worker.job.masking import Mask
from depute_worker.policy.cautions import Findings, RepositoryFacts, cautions
from depute_worker.policy.check_changed import ChangedFile, check_changes
from depute_worker.policy.check_changed.files import MAX_BYTES
from depute_worker.workspace import Result, TurnRecord
from depute_worker.workspace.paths import as_unicode, listing


def protection_failure(work: Assignment, attempt: Attempt, measured: Measured) -> Failure | None:
    if not (work.job.protect and attempt.mode.writes):
        return None
    from depute_worker.policy.protection import protected  # Most workers never need pathspec's memory.

    if measured.changes is None:
        message = coded(
            "The protected paths could not be looked at. {why}",
            code="protection_unknown",
            why=measured.changes_note,
        )
        return Failure(kind=FailureKind.INTERNAL, message=message)
    suspects = [change for change in measured.changes if change.by_agent or _may_be_the_agents(work)]
    listed = {path for change in suspects for path in (change.path, change.old_path) if path}
    if len(suspects) == len(measured.changes):  # The record lists only so many.
        listed.update(map(as_unicode, result_of(work).paths))
    if paths := protected(work.job.protect, listed):
        return Failure(
            kind=FailureKind.PROTECTED,
            message=coded(
                "These protected files changed: {paths}",
                code="protected_changed",
                paths=one_line(", ".join(paths), 1000),
            ),
        )
    return None


def _may_be_the_agents(work: Assignment) -> bool:
    """Whether it could have made a change that no edit tool named. In place, a person may be editing too."""
    job = work.job
    earlier = [attempt for turn in (*work.earlier, job) for attempt in turn.attempts if attempt.mode.writes][
        :-1
    ]
    was_cleared = not earlier or earlier[-1].failure is None or earlier[-1].check is not None
    return bool(job.checkout) or job.ran_commands or not was_cleared


def caution(work: Assignment, attempt: Attempt, measured: Measured) -> Cautioned:
    """`attempt` is the last, as it has been judged."""
    job, result = work.job, result_of(work)
    attempts = [*job.attempts[:-1], attempt]
    own = next((turn for turn in result.turns if turn.job == job.id), None)
    free_to_write = any(each.mode.writes for each in attempts) and not job.imports
    untouched = measured.changes is not None and not (own and (own.is_work or own.repository or own.outside))
    found = Findings(
        changed_nothing=free_to_write and not attempt.failure and untouched,
        may_have_hidden_changes=not job.checkout and (job.ran_commands or len(attempts) > 1),
        check_changes=_check_changes(job.check, result, Path(job.folder)),
        repository=_repository_facts(own) if own else RepositoryFacts(),
        refusals=[job.note_with_cause(refusal) for each in attempts for refusal in each.denied],
        secrets=_new_secrets(work.mask, result),
        partial=measured.changes_note,
    )
    return Cautioned(cautions=cautions(found))


def _new_secrets(mask: Mask, result: Result) -> dict[str, str]:
    """One that its files held before, or that has only moved between them, is not the job's doing."""
    old: set[str] = set()
    found: dict[str, str] = {}
    for path in result.paths if mask else ():
        before, after = result.edit(path)
        old |= mask.names_in(before.data) if before else set()
        for name in mask.names_in(after.data) if after else ():
            found.setdefault(name, as_unicode(path))
    return {name: path for name, path in sorted(found.items()) if name not in old}


def _check_changes(check: str | None, result: Result, folder: Path) -> list[str]:
    if not result.paths:
        return []

    def content(path: str, side: int) -> bytes | None:
        file = result.edit(path)[side]
        return file.data if file else None

    paths = set(result.paths)
    renames = [(old, new) for turn in result.turns for old, new in turn.renames if {old, new} <= paths]
    origins = {
        new: old for old, new in renames if content(old, 1) is None
    }  # Unless a later turn made it again.
    changed = [
        ChangedFile(
            path, origins.get(path), partial(content, origins.get(path, path), 0), partial(content, path, 1)
        )
        for path in sorted(paths - set(origins.values()))
    ]
    reasons = check_changes(check, changed, partial(_read, folder))
    own_config = str(PROJECT_FILE)
    if own_config in paths and content(own_config, 0):
        reasons.append(
            coded(
                "{file} changed, which sets the check of later jobs", code="config_changed", file=own_config
            )
        )
    return reasons


def _read(folder: Path, path: str) -> bytes | None:
    if not os.path.isfile(folder / path):
        return None
    try:
        with (folder / path).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError:
        return None


def _repository_facts(turn: TurnRecord) -> RepositoryFacts:
    change = turn.repository
    before, after = change.old_branch or change.old_head or "", change.new_branch or change.new_head or ""
    switched = change.old_branch != change.new_branch
    moved = change.old_head != change.new_head and not (switched or change.commits)
    kept = turn.outside_record
    return RepositoryFacts(
        private=turn.private,
        commits=change.commits,
        switch=(as_unicode(before), as_unicode(after)) if switched else None,
        reset_to=change.new_head if moved else None,
        other_branches=[as_unicode(name) for name in change.branches],
        labels=change.labels,
        submodules=turn.submodules_with_work,
        stashes=len(change.stashes),
        locks=[as_unicode(lock) for lock in change.locks],
        outside=listing(turn.outside),
        outside_patch=str(kept.patch) if kept else None,
    )
