"""A person saves a file at the very moment at which an action writes it."""

import errno
import os

import pytest

from depute.errors import Conflict
from depute_worker.workspace import files, swapping
from tests.unit.workspace.scene import TEN_LINES, state
from tests.unit.workspace.test_transfer import lines

MINE = TEN_LINES + "mine\n"


def in_place(path):
    path.write_text(MINE)


def by_rename(path):
    path.with_name("swap").write_text(MINE)
    path.with_name("swap").rename(path)


def refusing(number):
    def refuse(*args, **options):
        raise OSError(number, os.strerror(number))

    return refuse


@pytest.fixture(params=["swaps", "only links", "only renames"])
def file_system(request, monkeypatch):
    if request.param != "swaps":
        monkeypatch.setattr(swapping, "_rename", refusing(errno.EINVAL))
    if request.param == "only renames":
        monkeypatch.setattr(os, "link", refusing(errno.EPERM))


def saving_before(step, saves, monkeypatch):
    """Each of the next calls of that step comes just after one of the saves."""
    original = getattr(files, step)

    def save_first(*args):
        if saves:
            saves.pop(0)()
        return original(*args)

    monkeypatch.setattr(files, step, save_first)


@pytest.mark.parametrize("save", [in_place, by_rename])
@pytest.mark.parametrize("step", ["sync", "swap"])
def test_the_save_stays_and_nothing_is_applied(scene, monkeypatch, step, save):
    scene.commit({"a": TEN_LINES})
    scene.run({"a": lines(agent=1), "b": "new\n"}, folder=scene.checkout())
    in_place(scene.workspace / "a")
    expected = state(scene.workspace)
    scene.write({"a": TEN_LINES})
    saving_before(step, [lambda: save(scene.workspace / "a")], monkeypatch)
    with pytest.raises(Conflict, match="a was edited just now"):
        scene.apply()
    assert state(scene.workspace) == expected


OLD, NEW = files.File(files.REGULAR, b"old"), files.File(files.REGULAR, b"new")
EDITS = pytest.mark.parametrize(
    ("old", "new"), [(OLD, NEW), (OLD, None), (None, NEW)], ids=["edit", "removal", "addition"]
)


@pytest.fixture
def file(tmp_path, file_system, old):
    (path := tmp_path / "folder" / "a").parent.mkdir()
    if old:
        path.write_bytes(old.data)
    return path


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@EDITS
def test_undisturbed_it_leaves_only_the_new_file(file, old, new):
    files.Files(file.parent).write("a", new, old)
    assert contents(file.parent) == ({"a": "new"} if new else {})


@EDITS
@pytest.mark.parametrize("save", [in_place, by_rename])
def test_a_save_after_the_last_look_stays(file, monkeypatch, old, new, save):
    saving_before("swap", [lambda: save(file)], monkeypatch)
    with pytest.raises(files.EditedMeanwhile):
        files.Files(file.parent).write("a", new, old)
    assert contents(file.parent) == {"a": MINE}


@EDITS
def test_of_two_saves_the_later_stays(file, monkeypatch, old, new):
    saving_before("swap", [lambda: by_rename(file), lambda: file.write_text("later")], monkeypatch)
    with pytest.raises(files.EditedMeanwhile):
        files.Files(file.parent).write("a", new, old)
    assert contents(file.parent) == {"a": "later"}
