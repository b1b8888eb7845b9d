"""What one job, or a run of jobs in one checkout, did to each file."""

from collections.abc import Iterator
from dataclasses import dataclass

from depute.errors import Conflict
from depute_worker.workspace.git.objects import Difference, Objects
from depute_worker.workspace.paths import covers
from depute_worker.workspace.snapshot.records import Baseline, Ending
from depute_worker.workspace.snapshot.shadow import Shadow


@dataclass(frozen=True)
class History:
    #: Also the files that changed and changed back, since a workspace may hold the version between.
    differences: dict[str, Difference]
    #: Changes that were seen but not stored.
    unmeasured: set[str]


def final_ending(shadow: Shadow, job: str) -> Ending:
    shadow.baseline(job)
    if ending := shadow.records.ending(job):
        return ending
    raise Conflict(f"Job {job} has not been measured yet. Wait for it to end: depute wait {job}")


def history(shadow: Shadow, objects: Objects, first_job: str, last_job: str) -> History:
    """Go step by step, because each job has its own ignored set.

    Compared end to end, a file that the first job told git to ignore would look deleted.
    """
    final_ending(shadow, last_job)
    differences: dict[str, Difference] = {}
    unmeasured: set[str] = set()
    tree, unseen = shadow.baseline(first_job).tree, frozenset[str]()
    for baseline, ending in _jobs_between(shadow, first_job, last_job):
        by_hand = objects.compare(tree, baseline.tree)
        blind = unseen | baseline.unseen
        steps = [(path, step) for path, step in by_hand.items() if not covers(blind, path)]
        tree, unseen = baseline.tree, baseline.unseen
        if ending:
            steps += objects.compare(tree, ending.tree).items()
            tree, unseen = ending.tree, unseen.union(ending.unmeasured)
            unmeasured.update(ending.unmeasured)
        for path, step in steps:
            differences[path] = Difference(differences.get(path, step).old, step.new)
    return History(differences, unmeasured)


def _jobs_between(shadow: Shadow, first_job: str, last_job: str) -> Iterator[tuple[Baseline, Ending | None]]:
    first, last = shadow.baseline(first_job), shadow.baseline(last_job)
    yield first, shadow.records.ending(first_job)
    if first_job == last_job:
        return
    others = {job: shadow.baseline(job) for job in shadow.records.jobs()}
    for job, baseline in sorted(others.items(), key=lambda item: item[1].taken_at_ns):
        if first.taken_at_ns < baseline.taken_at_ns < last.taken_at_ns:
            yield baseline, shadow.records.ending(job)
    yield last, shadow.records.ending(last_job)
