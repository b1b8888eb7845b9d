"""`python -m tests.chaos --kills N --seed S`"""

import shutil
import sys
import tempfile
import time
from collections import Counter

import click

from depute.operations.connection import connection_of
from tests.chaos.arena import open_arena
from tests.chaos.judge import judge
from tests.chaos.storm import storm


def tally(counts):
    return f"{counts.total():,} ({', '.join(f'{name} {count:,}' for name, count in counts.most_common())})"


@click.command()
@click.option("--kills", type=click.IntRange(0), default=100, show_default=True)
@click.option("--seed", type=int, default=1, show_default=True)
@click.option("--workers", type=click.IntRange(1), default=3, show_default=True)
def main(kills, seed, workers):
    """Run a mix of jobs on a stack of its own, kill its processes, and judge what became of the jobs."""
    folder, began = tempfile.mkdtemp(prefix="chaos-"), time.monotonic()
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
                Counter(entry["role"] for entry in arena.ledger() if entry["event"] == "launch")
            ),
            "Alerts before the end": tally(Counter(alert.type for job in jobs for alert in job.alerts)),
            "Violations": len(violations),
        }
    click.echo("\n".join([*(f"{name:22}{value}" for name, value in figures.items()), *map(str, violations)]))
    if violations:
        sys.exit(1)
    shutil.rmtree(folder)


main()
