"""Making a turn record from what format 1 kept of a job: two trees in a shadow."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from depute.outcome import Change
from depute_worker.workspace.disk import explained, read_json
from depute_worker.workspace.git.objects import Objects
from depute_worker.workspace.git.repository import Repository
from depute_worker.workspace.measuring.beside import Beside
from depute_worker.workspace.measuring.evidence import write_turn
from depute_worker.workspace.measuring.hand_edits import before_hand_edits
from depute_worker.workspace.measuring.steps import contents_of, steps_of
from depute_worker.workspace.result.commits import Refs
from depute_worker.workspace.result.patch import diff_trees
from depute_worker.workspace.result.turn import PATCH, TurnRecord
from depute_worker.workspace.snapshot.ending import take_snapshot
from depute_worker.workspace.snapshot.records import Baseline
from depute_worker.workspace.snapshot.shadow import Shadow


def record_old_turn(
    shadow: Shadow,
    job_folder: Path,
    listed: list[Change],
    *,
    private: bool,
    earlier: Sequence[str],
    last: bool,
) -> bool:
    """`listed` are the changes on the job's record, and `earlier` the turns before it in the same checkout.

    The `last` turn of a checkout gets all that is there, since nothing else will be kept of it.
    Returns whether that is more than format 1 measured.
    """
    job = job_folder.name
    named = {change.path for change in listed if change.by_agent}
    with explained(f"convert the snapshots of job {job}"), shadow.opened() as objects:
        baseline, ending = shadow.records.baseline(job), shadow.records.ending(job)
        if not baseline or not ending:
            return False
        start = _before_hand_edits(shadow, objects, baseline, earlier[-1]) if earlier else baseline.tree
        if private and last and shadow.workspace.is_dir():
            now = take_snapshot(objects, shadow.workspace, baseline)
            refs = _inherited_refs(
                shadow.workspace, (earlier and shadow.records.baseline(earlier[0])) or baseline
            )
            start_of_turn = replace(baseline, tree=start, refs=refs)
            write_turn(
                objects, shadow.workspace, start_of_turn, now, job_folder, named, Beside(), private=True
            )
            return now.tree != ending.tree
        measured = diff_trees(objects, start, ending.tree, baseline.prefix, job_folder / PATCH)
        changes = [change.shown(named) for change in measured] + [c for c in listed if not c.in_patch]
        turn = TurnRecord(
            folder=job_folder,
            private=private,
            prefix=baseline.prefix,
            changes=sorted(changes, key=lambda change: change.path),
            files=steps_of(measured, baseline),
            renames=[[change.old_path, change.path] for change in measured if change.old_path],
            unstored=ending.unmeasured,
        )
        turn.save(contents_of(objects, turn.files))
        return False


def _inherited_refs(checkout: Path, first: Baseline) -> Refs | None:
    """Format 1 noted where the user's branches stood, but not their names."""
    now, repository = Refs.of(checkout), Repository.around(checkout)
    if not now or not repository:
        return None
    tips = read_json(repository.git_dir / "depute-tips") or []
    names = {tip: name for name, tip in now.branches.items()}
    return Refs(first.head, now.branch, {names.get(tip, tip): tip for tip in tips}, [], now.locks)


def _before_hand_edits(shadow: Shadow, objects: Objects, baseline: Baseline, previous: str) -> str:
    """Format 1 applied what a person did in a checkout between two turns, so it counts as the later's."""
    earlier, ending = shadow.records.baseline(previous), shadow.records.ending(previous)
    if not earlier or not ending:
        return baseline.tree
    # Each job has its own ignored set, and a file that has only become ignored was not deleted.
    blind = earlier.unseen.union(baseline.unseen, ending.unmeasured)
    return before_hand_edits(objects, ending.tree, baseline, blind)
