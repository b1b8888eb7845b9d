"""Crashes, sharing and pruning."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from depute.formats.locks import is_still_at, locked_folder
from depute_worker.workspace import Shadow, prune_shadows
from depute_worker.workspace.disk import size_of
from depute_worker.workspace.git import objects
from tests.unit.workspace.scene import python, state, summary

DIE_AT_GIT_COMMAND = """
from depute_worker.workspace.git.command import Git
start = Git._start
def start_then_die(git, arguments, *rest):
    process = start(git, arguments, *rest)
    if arguments[0] == sys.argv[3]:
        os.kill(os.getpid(), 9)
    return process
Git._start = start_then_die
Shadow(Path(sys.argv[1]), Path(sys.argv[2])).begin("job", print)
"""

DIE_AT_REMOVING_CONFIG = """
unlink = os.unlink
def unlink_then_die(name, **place):
    unlink(name, **place)
    if os.path.basename(name) == "config":
        os.kill(os.getpid(), 9)
os.unlink = unlink_then_die
Shadow(Path(sys.argv[1]), Path(sys.argv[3])).move_to(Shadow(Path(sys.argv[1]), Path(sys.argv[2])))
"""

SIDE_BY_SIDE = """
root, workspace, name = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
shadow = Shadow(root, workspace)
for job in (f"{name}{number}" for number in range(4)):
    shadow.begin(job, print)
    (workspace / job).write_text(job)
    (workspace / ".gitignore").write_text(f"not-{job}")
    prune_shadows(root)
    found = record_turn(shadow, job, root.parent / job, [job])
    assert [(c.path, c.operation) for c in found.changes if c.by_agent] == [(job, "added")]
    assert not any(c.operation == "deleted" for c in found.changes)
    shadow.forget(job)
    prune_shadows(root)
"""


@pytest.mark.parametrize("command", ["fast-import", "read-tree", "commit-tree"])
def test_a_snapshot_that_was_killed_is_simply_taken_again(scene, command):
    scene.write({"a": "1\n", "b": "1\n"})
    assert python(DIE_AT_GIT_COMMAND, scene.root, scene.workspace, command).wait() == -signal.SIGKILL
    assert summary(scene.run({"a": "2\n"})) == {"a": "modified"}


@pytest.mark.parametrize("leftover", ["index.lock", "index"])
def test_a_stale_lock_or_a_damaged_index_changes_nothing(scene, leftover):
    scene.write({"a": "1\n", "b": "1\n"})
    scene.begin()
    (scene.shadow().folder / leftover).write_text("garbage")
    assert summary(scene.run({"a": "2\n", ".gitignore": "x\n"})) == {".gitignore": "added", "a": "modified"}
    assert summary(scene.run({"b": None}, "next")) == {"b": "deleted"}


@pytest.mark.parametrize("mark", [b"", b"fast-import"], ids=["full disk", "killed"])
def test_the_mark_of_an_import_that_died_does_not_stop_the_same_import(scene, mark):
    def write(stored):
        return stored.write_tree(objects.EMPTY_TREE, objects.put("a", objects.REGULAR, b"1\n"))

    with scene.shadow().opened() as stored:
        tree = write(stored)
        [pack] = stored.folder.glob("objects/pack/*.pack")
        pack.with_suffix(".idx").unlink()
        pack.rename(pack.with_suffix(".keep")).chmod(0o600)
        pack.with_suffix(".keep").write_bytes(mark)

        assert (write(stored), list(stored.entries(tree))) == (tree, ["a"])


@pytest.mark.slow
def test_several_processes_measure_and_prune_one_shadow_at_once(scene):
    scene.write({"a": "1\n"})
    processes = [python(SIDE_BY_SIDE, scene.root, scene.workspace, name) for name in "xyz"]
    assert [process.wait() for process in processes] == [0, 0, 0]


def test_pruning_drops_what_only_forgotten_jobs_needed(scene):
    scene.write({"a": "1\n"})
    scene.run({"secret": "forget me\n"}, "old")
    scene.write({"secret": None})
    scene.run({"a": "2\n"})
    scene.shadow().forget("old")
    prune_shadows(scene.root)
    with scene.shadow().opened() as stored:
        assert b"forget me" not in stored.git.run("cat-file", "--batch", "--batch-all-objects").stdout
    assert scene.revert().changed == ["a"]

    scene.shadow().forget("job")
    prune_shadows(scene.root)
    assert not scene.shadow().folder.exists()


def test_packs_are_merged_without_losing_a_snapshot(scene, monkeypatch):
    monkeypatch.setattr(objects, "_MOST_PACKS", 3)
    for number in range(8):
        scene.run({f"file{number}": str(number)}, f"job{number}")
    assert len(list(scene.shadow().folder.glob("objects/pack/*.pack"))) <= 4
    for number in range(8):
        scene.revert(f"job{number}")
    assert state(scene.workspace) == {}


def test_a_first_snapshot_shares_the_repositorys_objects_and_outlasts_them(scene):
    scene.commit({"packed": os.urandom(100_000)})
    scene.git("gc", "--quiet")
    scene.commit({"loose": os.urandom(100_000)})
    start = state(scene.workspace)
    scene.begin()
    assert size_of(scene.root) < 50_000
    prune_shadows(scene.root)
    assert size_of(scene.root) < 150_000
    shutil.rmtree(scene.workspace / ".git")
    prune_shadows(scene.root)
    assert stored_at_start(scene) == {path: content for path, (content, _) in start.items()}


@pytest.mark.parametrize(
    "trick", ["filter", "line endings", "--assume-unchanged", "--skip-worktree", "--split-index", "staged"]
)
def test_a_first_snapshot_holds_the_bytes_on_disk_whatever_the_index_says(scene, trick):
    scene.commit({"a": "one\n"})
    scene.git("config", "filter.upper.clean", "tr a-z A-Z")
    attributes = {"filter": "a filter=upper\n", "line endings": "a text\n"}.get(trick, "")
    content = b"two\r\n" if trick == "line endings" else b"two\n"
    scene.write({".git/info/attributes": attributes, "a": content})
    os.utime(scene.workspace / "a", (1e9, 1e9))
    if attributes:
        scene.git("commit", "--quiet", "-am", "converted")
    else:
        scene.git(*(["add", "a"] if trick == "staged" else ["update-index", trick, "a"]))
    scene.begin()
    assert stored_at_start(scene) == {"a": content}


def stored_at_start(scene):
    with scene.shadow().opened() as stored:
        entries = stored.entries(scene.shadow().baseline("job").tree)
        return dict(zip(entries, stored.each_content([oid for _, oid in entries.values()]), strict=True))


def test_a_kill_while_a_shadow_is_replaced_leaves_no_half_of_it(scene, tmp_path):
    scene.write({"a": "1\n"})
    (donor := tmp_path / "donor").mkdir()
    for folder in (scene.workspace, donor):
        Shadow(scene.root, folder).begin("job")
    assert python(DIE_AT_REMOVING_CONFIG, scene.root, scene.workspace, donor).wait() == -signal.SIGKILL
    assert not Shadow(scene.root, scene.workspace).folder.exists()


def test_a_folder_that_is_removed_while_it_is_being_made_is_still_locked(tmp_path, monkeypatch):
    (folder := tmp_path / "shadow").mkdir()
    monkeypatch.setattr(Path, "is_dir", lambda path: path.rmdir())

    with locked_folder(folder) as lock:
        assert is_still_at(lock, folder)
