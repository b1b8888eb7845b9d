"""A person saves a file at the very moment at which an action writes it."""

import os

import pytest

from depute.errors import Conflict
from depute_worker.workspace import files
from tests.unit.workspace.scene import TEN_LINES, state
from tests.unit.workspace.test_transfer import lines

MINE = TEN_LINES + "mine\n"


def in_place(path):
    path.write_text(MINE)


def by_rename(path):
    path.with_name("swap").write_text(MINE)
    path.with_name("swap").rename(path)


@pytest.mark.parametrize(
    ("theirs", "owner", "step", "save"),
    [
        (lines(agent=1), files, "sync", in_place),
        (lines(agent=1), files, "sync", by_rename),
        (lines(agent=1), os, "replace", in_place),
        (None, os, "unlink", in_place),
    ],
    ids=["during the sync", "by a rename", "just before the rename", "just before the removal"],
)
def test_the_save_stays_and_nothing_is_applied(scene, monkeypatch, theirs, owner, step, save):
    scene.commit({"a": TEN_LINES})
    scene.run({"a": theirs, "b": "new\n"}, folder=scene.checkout())
    in_place(scene.workspace / "a")
    expected, original = state(scene.workspace), getattr(owner, step)
    scene.write({"a": TEN_LINES})

    def save_first(*args, **options):
        if step == "sync" or "a" in args:
            monkeypatch.undo()
            save(scene.workspace / "a")
        return original(*args, **options)

    monkeypatch.setattr(owner, step, save_first)
    with pytest.raises(Conflict, match="a was edited just now"):
        scene.apply()
    assert state(scene.workspace) == expected
