import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from depute.errors import Conflict
from depute_worker.workspace import Shadow, WorkspaceError
from depute_worker.workspace.git.command import Git
from depute_worker.workspace.measuring import evidence
from depute_worker.workspace.snapshot import capture
from tests.unit.workspace.scene import TEN_LINES, git, state, summary, write


def test_changes_come_with_operations_line_counts_and_a_patch_that_git_takes(scene):
    scene.commit({"edit": "a\nb\n", "gone": "x\n", "old": TEN_LINES, "tool": "#!/bin/sh\n"})
    start = state(scene.workspace)
    scene.begin()
    scene.write({"edit": "a\nc\nd\n", "gone": None, "old": None, "new": TEN_LINES, "blob": b"\0\0\1"})
    (scene.workspace / "tool").chmod(0o755)
    found = scene.measure()
    assert [(c.path, c.operation, c.added, c.removed, c.old_path) for c in found.changes] == [
        ("blob", "added", None, None, None),
        ("edit", "modified", 2, 1, None),
        ("gone", "deleted", 0, 1, None),
        ("new", "renamed", 0, 0, "old"),
        ("tool", "modified", 0, 0, None),
    ]
    assert found.partial is None
    scene.git("apply", "--reverse", found.patch)
    assert state(scene.workspace) == start


def test_the_users_earlier_uncommitted_work_is_not_the_jobs(scene):
    scene.commit({"a": "1\n"})
    scene.write({"a": "2\n", "untracked": "u\n"})
    found = scene.run({})
    assert (found.changes, found.patch.exists(), scene.runs.exists()) == ([], False, False)


def test_a_second_begin_keeps_the_first_baseline(scene):
    scene.run({"a": "1\n"})
    assert summary(scene.run({"b": "1\n"})) == {"a": "added", "b": "added"}
    assert summary(scene.run({"a": None})) == {"b": "added"}


def test_commits_made_by_the_agent_are_measured(scene):
    scene.commit({"a": "1\n"})
    scene.begin()
    scene.commit({"a": "2\n"})
    assert summary(scene.measure()) == {"a": "modified"}


def test_a_repository_with_no_commit_works(scene):
    scene.git("init", "--quiet")
    assert summary(scene.run({"a": "1\n"})) == {"a": "added"}
    assert scene.revert().changed == ["a"]


def test_a_subfolders_patch_applies_in_that_subfolder(scene):
    scene.commit({"app/src/old": TEN_LINES, "app/src/a": "1\n", "other": "1\n"})
    folder, start = scene.workspace / "app/src", state(scene.workspace / "app/src")
    found = scene.run({"a": "2\n", "old": None, "new": TEN_LINES, "../../other": "2\n"}, folder=folder)
    assert summary(found) == {"a": "modified", "new": "renamed"}
    git(folder, "apply", "--reverse", found.patch)
    assert state(folder) == start


def test_files_are_by_the_agent_however_its_tools_spelled_them(scene):
    alias = scene.folder / "alias"
    alias.symlink_to(scene.workspace)
    scene.write({"target": "1", "link": Path("target")})
    files = {"relative": "a", "absolute": "b", "aliased": "c", "target": "d", "by-hand": "e"}
    named = ["./x/../relative", str(scene.workspace / "absolute"), str(alias / "aliased"), "link"]
    found = scene.run(files, folder=alias, named=[*named, str(scene.folder / "outside"), "no\0name", ".."])
    assert {change.path for change in found.changes if not change.by_agent} == {"by-hand"}
    assert len(found.changes) == 5


def test_ignored_files_that_the_agent_edited_are_listed_outside_the_patch(scene, monkeypatch):
    scene.commit({".gitignore": "*.env\nbuild/\n"})
    scene.write({"old.env": "1", "gone.env": "1", "build/out": "1"})
    files = {"old.env": "2", "gone.env": None, "new.env": "1", "build/out": "2", ".git/description": "x"}
    found = scene.run(files, named=[*files, "never-written"])
    assert summary(found) == {
        ".git/description": "modified",
        "build/out": "modified",
        "gone.env": "deleted",
        "new.env": "added",
        "old.env": "modified",
    }
    assert all(change.by_agent and not change.in_patch for change in found.changes)
    assert not found.patch.exists()

    monkeypatch.setattr(evidence, "_CLOCK_TICK_NS", 0)
    assert scene.run({}, "denied", named=["old.env"]).changes == []


@pytest.mark.parametrize("kind", ["nested", "submodule"])
def test_files_in_another_repository_are_measured_like_any_other(scene, kind):
    scene.commit({"a": "1\n"})
    inner = scene.folder / "inner" if kind == "submodule" else scene.workspace / "lib"
    write(inner, {"code": "1\n"})
    git(inner, "init", "--quiet")
    if kind == "submodule":
        git(inner, "add", ".")
        git(inner, "commit", "--quiet", "-m", "start")
        scene.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", inner, "lib")
    found = scene.run({"lib/code": "2\n", "lib/new": "n\n"})
    assert summary(found) == {"lib/code": "modified", "lib/new": "added"}
    assert all(change.in_patch for change in found.changes)


def test_a_repository_that_takes_a_files_place_is_measured(scene):
    scene.write({"lib": "a file\n"})
    scene.run({"lib": None, "lib/code": "1\n"})
    git(scene.workspace / "lib", "init", "--quiet")
    assert summary(scene.measure()) == {"lib": "deleted", "lib/code": "added", "lib/.git": "added"}


@pytest.mark.skipif(sys.platform == "darwin", reason="APFS refuses such names")
def test_a_name_that_is_not_utf8_is_safe_for_json_and_can_be_reverted(scene):
    name = os.fsdecode(b"caf\xe9")
    [change] = scene.run({name: "1\n"}, named=[name]).changes
    assert json.loads(change.model_dump_json())["path"] == "caf\\xe9"
    assert change.by_agent
    assert scene.revert(paths=[change.path]).changed == [change.path]
    assert state(scene.workspace) == {}


def test_fifos_are_passed_over_without_blocking(scene):
    scene.write({"was-a-file": "1\n"})
    scene.run({"was-a-file": None})
    os.mkfifo(scene.workspace / "pipe")
    os.mkfifo(scene.workspace / "was-a-file")
    assert summary(scene.measure(named=["pipe"])) == {"was-a-file": "deleted"}


def test_a_symlink_in_a_folders_place_is_not_followed(scene):
    write(scene.folder, {"outside/a": "secret\n"})
    scene.write({"folder/a": "1\n"})
    scene.begin()
    shutil.rmtree(scene.workspace / "folder")
    scene.write({"folder": scene.folder / "outside"})
    assert summary(scene.measure()) == {"folder": "added", "folder/a": "deleted"}


def test_the_patch_applies_when_a_symlink_moves_into_a_folder_of_its_name(scene):
    scene.write({"a": Path("nowhere")})
    write(scene.folder, {"copy/a": Path("nowhere")})
    git(scene.folder / "copy", "apply", scene.run({"a": None, "a/a": Path("nowhere")}).patch)
    assert state(scene.folder / "copy") == state(scene.workspace)


def test_edits_of_one_size_within_one_second_are_all_seen(scene):
    scene.write({"a": "0"})
    for number in range(1, 6):
        assert summary(scene.run({"a": str(number)}, f"job{number}")) == {"a": "modified"}


def test_deputes_own_folder_is_left_out_of_a_workspace_that_holds_it(scene):
    scene.write({".gitignore": "!*\n"})
    scene.root = scene.workspace / "de[p]ute" / "shadows"
    for job in ("first", "second"):
        assert summary(scene.run({job: "1", f"de[p]ute/runs/{job}": "1"}, job)) == {job: "added"}


def test_a_large_file_makes_the_evidence_partial_only_when_it_changes(scene, monkeypatch):
    monkeypatch.setattr(capture, "MAX_FILE_BYTES", 10)
    scene.write({"still": "x" * 20, "shrinks": "x" * 20, "grows": "x", "goes": "x" * 20})
    assert scene.run({}, "idle").partial is None
    found = scene.run({"shrinks": "y", "grows": "y" * 20, "goes": None, "comes": "y" * 20})
    assert summary(found) == {"comes": "added", "goes": "deleted", "grows": "modified", "shrinks": "modified"}
    assert "comes, goes, grows, shrinks (larger than" in found.partial
    assert not found.patch.exists()
    with pytest.raises(Conflict, match=r"comes, goes, grows, shrinks .* --path \."):
        scene.revert()
    result = scene.revert(paths=["."])
    assert (result.changed, result.unstored) == ([], ["comes", "goes", "grows", "shrinks"])


def test_past_the_file_limit_changes_are_still_listed_and_the_evidence_is_partial(scene, monkeypatch):
    monkeypatch.setattr(capture, "MAX_FILES", 2)
    found = scene.run({name: name for name in "abcde"})
    assert summary(found) == dict.fromkeys("abcde", "added")
    assert "past the limit" in found.partial


def test_a_file_that_cannot_be_read_does_not_look_deleted(scene, monkeypatch):
    def refuse(path):
        raise PermissionError

    scene.write({"a": "1"})
    scene.begin()
    scene.write({"a": "22"})
    monkeypatch.setattr(capture, "read_file", refuse)
    found = scene.measure()
    assert (summary(found), found.partial) == ({"a": "modified"}, "Not measured: a (unreadable)")


def test_files_in_an_unreadable_folder_look_neither_added_nor_deleted(scene):
    scene.write({"opens/a": "1", "closes/a": "1"})
    (scene.workspace / "opens").chmod(0)
    if os.path.exists(scene.workspace / "opens" / "a"):
        pytest.skip("this user can read everything")
    scene.begin()
    (scene.workspace / "opens").chmod(0o755)
    (scene.workspace / "closes").chmod(0)
    found = scene.measure()
    (scene.workspace / "closes").chmod(0o755)
    assert found.changes == []
    assert "closes, opens" in found.partial


def test_a_file_that_loses_its_permissions_is_listed_but_not_measured(scene):
    scene.write({"a": "1"})
    scene.run({"a": "22"})
    (scene.workspace / "a").chmod(0)
    if os.access(scene.workspace / "a", os.R_OK):
        pytest.skip("this user can read everything")
    found = scene.measure()
    assert (summary(found), found.partial) == ({"a": "modified"}, "Not measured: a (unreadable)")


def test_only_a_slow_snapshot_reports_progress(scene, monkeypatch):
    scene.write({"a": "1", "b": "2"})
    messages = []
    monkeypatch.setattr(capture, "PROGRESS_SECONDS", 3600)
    scene.shadow().begin("quick", messages.append)
    assert messages == []
    monkeypatch.setattr(capture, "PROGRESS_SECONDS", 0)
    Shadow(scene.folder / "other" / "shadows", scene.workspace).begin("slow", messages.append)
    assert "1 of 2 files" in messages[-1]


def test_an_unchanged_workspace_costs_one_git_process_a_snapshot(scene, monkeypatch):
    scene.commit({"a": "1\n"})
    scene.run({"b": "1\n"}, "earlier")
    commands, start = [], Git._start
    monkeypatch.setattr(
        Git, "_start", lambda git, args, *rest: commands.append(args[0]) or start(git, args, *rest)
    )
    scene.run({})
    assert commands == ["status", "status"]


def test_missing_git_a_missing_workspace_and_a_missing_baseline_are_explained(scene, monkeypatch):
    with pytest.raises(WorkspaceError, match="has no snapshot"):
        scene.measure()
    scene.begin()
    scene.workspace.rmdir()
    with pytest.raises(WorkspaceError, match="No such file"):
        scene.measure()
    scene.workspace.mkdir()
    monkeypatch.setenv("PATH", str(scene.folder))
    with pytest.raises(WorkspaceError, match="Install git"):
        scene.measure()
