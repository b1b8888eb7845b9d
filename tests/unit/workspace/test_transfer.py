import errno
import os
import shutil
import signal
from pathlib import Path

import pytest

from depute.errors import Conflict, NotFound
from depute_worker.workspace import WorkspaceError, prune_shadows, recover
from depute_worker.workspace.files import Files
from tests.unit.workspace.scene import TEN_LINES, edit, python, state, summary, until, write

DIE_WHILE_REVERTING = """
from depute_worker.workspace import files
from depute_worker.workspace.result import transaction
root, workspace, backup = map(Path, sys.argv[1:4])
if sys.argv[4] == "unguarded":
    transaction._GUARD = "read _"
write_draft = files.Files._write_draft
def write_then_die(self, folder, file):
    write_draft(self, folder, file)
    if file.data == b"last":
        os.kill(os.getpid(), 9)
files.Files._write_draft = write_then_die
result = Result([TurnRecord.read(root.parent / "runs/job")])
Destination(workspace, root=root, shelves=[backup]).revert([result])
"""


def lines(**replaced):
    text = TEN_LINES
    for word, number in replaced.items():
        text = text.replace(f"line {number}", word)
    return text


def test_apply_revert_and_undo_keep_the_users_later_edits_in_the_same_file(scene):
    scene.write({"a": TEN_LINES})
    file = scene.workspace / "a"
    scene.run({"a": lines(agent=1)}, folder=scene.checkout())
    edit(file, "line 8", "user")
    assert scene.apply().changed == ["a"]
    assert file.read_text() == lines(agent=1, user=8)
    scene.revert()
    assert file.read_text() == lines(user=8)
    edit(file, "line 5", "later")
    scene.undo()
    assert file.read_text() == lines(agent=1, later=5, user=8)


def test_a_conflict_names_the_files_and_changes_nothing(scene):
    scene.write({"text": "1\n", "binary": b"\0a", "deleted": "1\n", "fine": "1\n"})
    scene.run(
        {"text": "2\n", "binary": b"\0b", "deleted": None, "added": "2", "fine": "2"}, folder=scene.checkout()
    )
    scene.write({"text": "3\n", "binary": b"\0c", "deleted": "3\n", "added": "3"})
    before = state(scene.workspace)
    with pytest.raises(Conflict, match=r"in added, binary, deleted, text\."):
        scene.apply()
    assert state(scene.workspace) == before


def test_applying_again_changes_nothing_and_does_not_hide_the_backup(scene):
    scene.write({"a": TEN_LINES})
    scene.run({"a": lines(agent=1)}, folder=scene.checkout())
    scene.apply()
    edit(scene.workspace / "a", "agent", "polished")
    again = scene.apply(applied=["job"])
    assert (again.changed, again.kept) == ([], ["a"])
    with pytest.raises(Conflict, match=r"in a\."):
        scene.undo()
    edit(scene.workspace / "a", "polished", "agent")
    assert (scene.undo().changed, scene.undo().changed) == (["a"], [])


@pytest.mark.parametrize("way", ["undo", "revert", "by hand"])
def test_a_job_that_was_taken_back_can_be_applied_again(scene, way):
    scene.write({"a": TEN_LINES})
    scene.run({"a": lines(agent=1)}, folder=scene.checkout())
    scene.apply()
    if way == "by hand":
        scene.write({"a": TEN_LINES})
    else:
        edit(scene.workspace / "a", "line 8", "user")
        scene.undo() if way == "undo" else scene.revert()
    assert scene.apply(applied=["job"]).changed == ["a"]


@pytest.mark.parametrize("first_applied", [False, True])
def test_a_follow_up_applies_whether_or_not_its_predecessor_was(scene, first_applied):
    scene.write({"a": TEN_LINES})
    folder = scene.checkout()
    scene.run({"a": lines(first=1), "scratch": "x"}, "first", folder)
    if first_applied:
        scene.apply("first")
    edit(scene.workspace / "a", "line 8", "user")
    scene.run({"a": lines(second=1), "scratch": None}, "second", folder)
    prune_shadows(scene.root)
    scene.apply("first", "second", applied=["first"] if first_applied else [])
    assert state(scene.workspace) == {"a": (lines(second=1, user=8).encode(), False)}


def test_ignore_rules_that_change_between_follow_ups_add_and_delete_nothing(scene):
    scene.write({".gitignore": ".env\n", ".env": "old", "notes": "1"})
    folder = scene.checkout(copy=[".env"])
    scene.write({".env": "new"})
    scene.run({".gitignore": "notes\n"}, "first", folder)
    scene.run({"a": "1"}, "second", folder)
    assert scene.apply("first", "second").changed == [".gitignore", "a"]


def test_revert_can_be_limited_to_some_paths_and_treats_a_rename_as_one(scene):
    scene.write({"old": TEN_LINES, "mine": "1"})
    scene.run({"old": None, "new": TEN_LINES, "mine": "2"})
    result = scene.revert(paths=["new"])
    assert (result.changed, result.kept) == (["new", "old"], ["mine"])
    assert [file.read_text() for file in scene.backup.glob("*/before/new")] == [TEN_LINES]


def test_revert_works_after_later_commits(scene):
    scene.commit({"a": "1\n"})
    scene.run({"a": "2\n"})
    scene.commit({"b": "1\n"})
    assert scene.revert().changed == ["a"]


def test_nothing_is_written_through_a_symlink(scene):
    write(scene.folder, {"outside/file": "1\n"})
    scene.write({"file": "1\n"})
    scene.run({"file": "2\n", "folder/new": "2\n"}, folder=scene.checkout())
    scene.write({"file": scene.folder / "outside/file", "folder": scene.folder / "outside"})
    with pytest.raises(Conflict, match="file, folder/new"):
        scene.apply()
    assert state(scene.folder / "outside") == {"file": (b"1\n", False)}


def test_a_folder_with_the_users_files_or_a_fifo_is_not_replaced(scene):
    scene.run({"folder": "1", "pipe": "1"}, folder=scene.checkout())
    scene.write({"folder/mine": "1"})
    os.mkfifo(scene.workspace / "pipe")
    with pytest.raises(Conflict, match="folder, pipe"):
        scene.apply()


def test_a_private_file_stays_private(scene):
    scene.write({"key": "1", "deleted": "1"})
    scene.run({"key": "2", "deleted": None}, folder=scene.checkout())
    for path in scene.workspace.iterdir():
        path.chmod(0o600)
    scene.apply()
    scene.undo()
    assert [path.stat().st_mode & 0o777 for path in scene.workspace.iterdir()] == [0o600, 0o600]


def test_there_is_nothing_to_undo_before_its_time(scene):
    with pytest.raises(NotFound, match="nothing to undo"):
        scene.undo()


@pytest.fixture
def busy_job(scene):
    """A job whose revert removes a file, writes two and then writes `last` into a new folder."""
    scene.write({"a": "1", "b": Path("a"), "z/z": "last"})
    scene.run({"a": "2", "b": "file", "z/z": None, "added/file": "new"})
    (scene.workspace / "z").rmdir()
    return state(scene.workspace)


@pytest.mark.parametrize("guard", ["guarded", "unguarded"])
def test_a_revert_that_is_killed_half_way_is_rolled_back(scene, busy_job, guard):
    killed = python(DIE_WHILE_REVERTING, scene.root, scene.workspace, scene.backup, guard)
    assert killed.wait() == -signal.SIGKILL
    if guard == "unguarded":
        assert state(scene.workspace) != busy_job
        recover(scene.root)
    until(lambda: not (scene.root / "journal" / "pending").exists())
    assert state(scene.workspace) == busy_job
    assert not (scene.workspace / "z").exists()
    with pytest.raises(NotFound):
        scene.undo()
    assert summary(scene.run({}, "next")) == {}
    assert len(scene.revert().changed) == 4


def test_a_full_disk_half_way_changes_nothing(scene, busy_job, monkeypatch):
    def write_or_fail(files, path, file, over, write=Files.write):
        if path == "z/z":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(files, path, file, over)

    monkeypatch.setattr(Files, "write", write_or_fail)
    with pytest.raises(WorkspaceError, match="No space left"):
        scene.revert()
    assert state(scene.workspace) == busy_job


@pytest.mark.parametrize("replacement", [None, "public\n"])
def test_revert_brings_a_private_file_back_private(scene, replacement):
    scene.write({"secret": "1\n", "a": "2\n", "b": "3\n"})
    usual = (scene.workspace / "a").stat().st_mode
    scene.run({}, "earlier")
    (scene.workspace / "secret").chmod(0o600)
    scene.run({"secret": None, "a": None})
    scene.run({"secret": replacement})
    scene.revert()
    assert (scene.workspace / "secret").stat().st_mode & 0o777 == 0o600
    assert (scene.workspace / "a").stat().st_mode == usual


@pytest.mark.parametrize("in_checkout", [False, True])
def test_a_folder_comes_back_with_its_permissions(scene, in_checkout):
    def permissions():
        return {name: (scene.workspace / name).stat().st_mode & 0o777 for name in wanted}

    wanted = {"keys": 0o700, "keys/old": 0o750, "src": 0o755}
    scene.commit({"keys/old/a": "1", "src/a": "1", "docs/a": "1"})
    scene.checkout() if in_checkout else scene.begin("before the chmod")
    for name, bits in wanted.items():
        (scene.workspace / name).chmod(bits)
    folder = scene.next_checkout() if in_checkout else scene.workspace
    scene.begin(folder=folder)
    shutil.rmtree(folder / "keys"), shutil.rmtree(folder / "src")
    scene.measure(folder=folder)
    scene.apply()
    if in_checkout:
        scene.undo()
        assert permissions() == wanted
        scene.apply()
    assert not (scene.workspace / "keys").exists()
    scene.revert()
    assert permissions() == wanted
