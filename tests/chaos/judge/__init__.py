"""Holds what depute says and has done against the two ledgers, the files and git."""

from dataclasses import dataclass

from depute.operations.connection import connection_of
from tests.chaos.judge import files, jobs


@dataclass(frozen=True)
class Violation:
    rule: str
    detail: str

    def __str__(self):
        return f"{self.rule}: {self.detail}"


def judge(arena):
    """Every violation, once the arena has settled."""
    records = _records(arena)
    return [Violation(*ruling) for ruling in (*jobs.rulings(arena, records), *files.rulings(arena, records))]


def judge_after_collecting(arena):
    """The most that `gc` may remove has to leave every pending result. This takes the other records away."""
    arena.ask("gc", "--older-than", "0", codes=(0,))
    return [Violation(*ruling) for ruling in files.rulings(arena, _records(arena))]


def assert_no_violation(arena):
    violations = judge(arena) or judge_after_collecting(arena)
    assert not violations, "\n".join(map(str, violations))


def _records(arena):
    """By name. `None` is for a job that depute does not have."""
    stored = connection_of(arena.client).jobs.read([ids[0] for ids in arena.ids.values()])
    by_id = {job.id: job for job in stored}
    return {name: by_id.get(ids[0]) for name, ids in arena.ids.items()}
