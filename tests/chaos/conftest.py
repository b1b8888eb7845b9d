from contextlib import ExitStack

import pytest

from tests.chaos.arena import open_arena
from tests.chaos.fates import fated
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
    with fated() as work:
        yield work
        arena.close()  # After a failure, a worker may still be waiting for its job.
