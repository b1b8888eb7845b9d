"""`python -m tests.chaos --kills N --seed S`"""

import shutil
import sys
import tempfile
import time

import click

from tests.chaos.arena import open_arena
from tests.chaos.figures import figures
from tests.chaos.judge import judge, judge_after_collecting
from tests.chaos.storm import storm
from tests.stack import OUTSIDE_TMP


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
        run = {"Run": f"seed {seed}, {workers} workers, {time.monotonic() - began:.0f} s"}
        run |= figures(arena, faults)
        violations = judge(arena) or judge_after_collecting(arena)
    run["Violations"] = len(violations)
    click.echo("\n".join([*(f"{name:22}{value}" for name, value in run.items()), *map(str, violations)]))
    if violations:
        sys.exit(1)
    shutil.rmtree(folder)


main()
