"""`python -m tests.chaos --kills N --seed S`"""

import shutil
import sys
import tempfile
import time
from collections import Counter

import click

from depute.operations.connection import connection_of
from tests.chaos.arena import open_arena
from tests.chaos.judge import judge, judge_after_collecting
from tests.chaos.storm import storm
from tests.stack import OUTSIDE_TMP


def tally(counts):
    return f"{counts.total():,} ({', '.join(f'{name} {count:,}' for name, count in counts.most_common())})"


@click.command()
@click.option("--kills", type=click.IntRange(0), default=100, show_default=True)
@click.option("--seed", type=int, default=1, show_default=True)
@click.option("--workers", type=click.IntRange(1), default=3, show_default=True)
def main(kills, seed, workers):
    """Run a mix of jobs on a stack of its own, kill its processes, and judge what became of the jobs."""
    folder, began = tempfile.mkdtemp(prefix=".depute-chaos-", dir=OUTSIDE_TMP), time.monotonic()
    click.echo(f"Working in {folder}, which is kept if anything goes wrong.", err=True)
    with open_arena(folder, workers) as arena:
        faults = storm(arena, kills, seed)
        violations = judge(arena)
        jobs = connection_of(arena.client).jobs.read([ids[0] for ids in arena.ids.values()])
        figures = {
            "Run": f"seed {seed}, {workers} workers, {time.monotonic() - began:.0f} s",
            "Kills": tally(faults.kills),
            "Pauses": tally(faults.pauses),
            "Repeated messages": faults.repeats,
            "Repeated submissions": sum(len(ids) - 1 for ids in arena.ids.values()),
            "Jobs": tally(Counter(job.failure.kind if job.failure else job.state for job in jobs)),
            "Launches": tally(
                Counter(entry["role"] for entry in arena.ledger.entries() if entry["event"] == "launch")
            ),
            "Alerts before the end": tally(Counter(alert.type for job in jobs for alert in job.alerts)),
            "Results": tally(Counter(job.review for job in jobs if job.review)),
            "Not landed": tally(Counter(job.not_landed.reason for job in jobs if job.not_landed)),
            "Mending rounds": len(arena.ledger.entries(event="launch", mending=True)),
            "Decisions": tally(
                Counter(
                    each["decision"].split()[0] + " refused" * each["code"]
                    for each in arena.user_ledger.entries(event="answered")
                )
            ),
            "The user's deeds": tally(
                Counter(
                    each["event"]
                    for each in arena.user_ledger.entries()
                    if each["event"] not in ("asked", "answered")
                )
            ),
            "Steered": len(arena.ledger.entries(event="steered")),
            "Workflows": len(arena.workflows),
        }
        violations = violations or judge_after_collecting(arena)
        figures["Violations"] = len(violations)
    click.echo("\n".join([*(f"{name:22}{value}" for name, value in figures.items()), *map(str, violations)]))
    if violations:
        sys.exit(1)
    shutil.rmtree(folder)


main()
