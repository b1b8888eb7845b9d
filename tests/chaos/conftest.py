import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.chaos.arena import open_arena
from tests.stack import folder_outside_tmp


@pytest.fixture
def guarded_folder():
    """For an arena with a project. Name it before `new_arena`, so that it is removed after the arena."""
    with folder_outside_tmp() as folder:
        yield folder


@pytest.fixture
def new_arena(tmp_path):
    with ExitStack() as arenas:
        yield lambda workers, folder=tmp_path, **more: arenas.enter_context(
            open_arena(folder, workers, **more)
        )


@pytest.fixture
def arena(new_arena):
    """One with no workers of its own. `work` supplies them."""
    return new_arena(0)


@pytest.fixture
def work(arena):
    """Runs one worker, with a fate of `doomed.py`, to its end. Returns its exit code and its steps."""
    command = [sys.executable, "-P", Path(__file__).with_name("doomed.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as forker:

        def work(**fate):
            print(json.dumps(fate), file=forker.stdin, flush=True)
            return json.loads(forker.stdout.readline())

        yield work
        arena.close()  # After a failure, a worker may still be waiting for its job.
