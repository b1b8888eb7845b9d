"""Turn records, and the results that they add up to."""

import shutil

import pytest

from depute.errors import BadInput, Conflict
from depute_worker.workspace import TurnRecord, lay_over
from depute_worker.workspace.snapshot import outputs
from tests.unit.workspace.scene import TEN_LINES, edit, git, state, summary, write
from tests.unit.workspace.test_transfer import lines


def shown(scene, *jobs, applied=()):
    patch = scene.folder / "whole.patch"
    return {c.path: c.operation for c in scene.result(*jobs, applied=applied).show(patch)}, patch


def fresh_checkout(scene):
    scene.destination = scene.destination.with_name(f"{scene.destination.name}-again")
    return scene.checkout()


def test_a_result_outlasts_its_shadow_and_its_checkout(scene):
    scene.commit({"a": TEN_LINES})
    scene.run({"a": lines(agent=1), "new": "1"}, folder=scene.checkout())
    shutil.rmtree(scene.root), shutil.rmtree(scene.destination)
    assert scene.apply().changed == scene.revert().changed == ["a", "new"]


def test_the_patch_apply_and_revert_have_the_files_of_every_turn(scene):
    scene.commit({"old": TEN_LINES})
    start, folder = state(scene.workspace), scene.checkout()
    scene.run({"a": "1\n", "scratch": "1\n"}, "first", folder)
    scene.run({"b": "1\n", "scratch": None, "old": None, "new": TEN_LINES}, "second", folder)
    changes, patch = shown(scene, "first", "second")
    assert changes == {"a": "added", "b": "added", "new": "renamed"}
    scene.git("apply", patch)
    assert state(scene.workspace) == state(folder)
    assert scene.revert("first", "second").changed == ["a", "b", "new", "old"]
    assert state(scene.workspace) == start
    assert scene.apply("first", "second").changed == ["a", "b", "new", "old"]


def test_a_file_that_an_applied_turn_added_and_the_next_removed_is_shown_as_deleted(scene):
    folder = scene.checkout()
    scene.run({"scratch": "1\n"}, "first", folder)
    scene.apply("first")
    scene.run({"scratch": None}, "second", folder)
    assert shown(scene, "first", "second", applied=["first"])[0] == {"scratch": "deleted"}
    assert scene.apply("first", "second", applied=["first"]).changed == ["scratch"]


def test_a_follow_up_that_drops_one_of_two_applied_edits_drops_it_from_the_users_file(scene):
    scene.write({"a": TEN_LINES})
    folder = scene.checkout()
    scene.run({"a": lines(one=1, two=4)}, "first", folder)
    scene.apply("first")
    edit(scene.workspace / "a", "line 8", "user")
    scene.run({"a": lines(one=1)}, "second", folder)
    scene.apply("first", "second")
    assert (scene.workspace / "a").read_text() == lines(one=1, user=8)


def test_what_the_user_did_between_two_turns_in_place_is_not_in_the_result(scene):
    scene.write({"a": TEN_LINES})
    scene.run({"a": lines(one=1)}, "first")
    scene.write({"a": lines(one=1, user=8), "mine": "1"})
    scene.run({"a": lines(one=1, two=4, user=8)}, "second")
    assert b"+user" not in shown(scene, "first", "second")[1].read_bytes()
    assert scene.revert("first", "second").changed == ["a"]
    assert (scene.workspace / "a").read_text() == lines(user=8)


def test_several_results_go_in_together_or_not_at_all(scene):
    scene.write({"a": TEN_LINES})
    for job, files in {
        "x": {"a": lines(x=1)},
        "y": {"a": lines(y=8)},
        "z": {"a": lines(z=1)},
        "d": {"a/b": "1"},
    }.items():
        scene.run({"a": None, **files, job: job}, job, fresh_checkout(scene))
    start = state(scene.workspace)
    for other in "zd":
        with pytest.raises(Conflict, match=f"jobs x, {other}: other edits conflict in a"):
            scene.target.apply([scene.result("x"), scene.result(other)])
    assert state(scene.workspace) == start
    both = [scene.result("x"), scene.result("y")]
    assert scene.target.apply(both).changed == ["a", "x", "y"]
    assert (scene.workspace / "a").read_text() == lines(x=1, y=8)
    scene.target.revert(both)
    assert state(scene.workspace) == start


def test_paths_choose_a_part_and_one_that_matches_nothing_is_refused(scene):
    scene.run({"src/a": "1", "src/b": "2", "doc": "3"}, folder=scene.checkout())
    with pytest.raises(BadInput, match="no stored change at sr"):
        scene.apply(paths=["doc", "sr"])
    part = scene.apply(paths=["./src/"])
    assert (part.changed, part.kept, part.whole) == (["src/a", "src/b"], ["doc"], False)
    assert scene.apply(paths=["doc"]).whole


def test_markers_show_both_sides_of_text_and_other_conflicts_still_stop_everything(scene):
    scene.write({"a": "1\n", "binary": b"\0a"})
    scene.run({"a": "2\n", "both": "2\n", "binary": b"\0b", "fine": "1"}, folder=scene.checkout())
    scene.write({"a": "3\n", "both": "3\n", "binary": b"\0c"})
    start = state(scene.workspace)
    with pytest.raises(Conflict, match=r"conflict in binary\."):
        scene.apply(markers=True)
    assert scene.apply(markers=True, paths=["a", "both", "fine"]).marked == ["a", "both"]
    assert (scene.workspace / "a").read_text() == "<<<<<<< yours\n3\n=======\n2\n>>>>>>> job job\n"
    scene.undo()
    assert state(scene.workspace) == start


def test_a_new_private_file_is_applied_as_private(scene):
    scene.run({"key": "1"}, folder=scene.checkout())
    (scene.destination / "key").chmod(0o600)
    scene.measure(folder=scene.destination)
    scene.apply()
    assert (scene.workspace / "key").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("fate", ["moved", "deleted"])
def test_a_nested_repository_is_not_parted_from_its_history(scene, fate):
    scene.write({"lib/code": "1\n", "vendor/other": "2\n"})
    git(scene.workspace / "lib", "init", "--quiet")
    scene.begin()
    shutil.move(scene.workspace / "lib", scene.workspace / "vendor" if fate == "moved" else scene.folder)
    found, end = scene.measure(), state(scene.workspace)
    assert summary(found)["lib/.git"] == "deleted"
    assert summary(found).get("vendor/lib/.git") == ("added" if fate == "moved" else None)
    with pytest.raises(Conflict, match=r"lib/\.git"):
        scene.revert()
    assert state(scene.workspace) == end


def test_a_nested_repository_that_was_moved_in_a_checkout_is_applied_once_the_user_has_moved_it(scene):
    scene.commit({"a": "1\n"})
    scene.write({"lib/code": "2\n"})
    git(scene.workspace / "lib", "init"), git(scene.workspace / "lib", "add", ".")
    scene.run({"lib/code": None, "moved/code": "2\n", "a": "3\n"}, folder=scene.checkout())
    with pytest.raises(Conflict, match="out of the repository in lib"):
        scene.apply()
    (scene.workspace / "lib").rename(scene.workspace / "moved")
    assert scene.apply().changed == ["a"]


def test_ignored_files_of_a_checkout_are_named_and_kept_smallest_first_but_caches_are_not(scene, monkeypatch):
    monkeypatch.setattr(outputs, "MAX_KEPT_BYTES", 10)
    scene.commit({".gitignore": "out/\ntarget/\n.env\n.cache/\n__pycache__/\nnode_modules/\n"})
    scene.write({".env": "mine"})
    made = {"out/report.csv": "1,2\n", "target/big": "x" * 20, "target/bigger": "x" * 30}
    caches = {".cache/CACHEDIR.TAG": "", "src/__pycache__/a.pyc": "", "node_modules/a/index.js": ""}
    found = scene.run(made | caches, folder=scene.checkout(copy=[".env"]))
    assert summary(found) == {"out/report.csv": "added", "target": "added"}
    assert (found.partial, found.unstored) == (None, ["target"])
    assert scene.apply().ignored == ["out/report.csv"]
    assert scene.apply(paths=["out"]).changed == ["out/report.csv"]
    assert (scene.workspace / "out/report.csv").read_text() == "1,2\n"


def test_a_commit_in_place_is_named_with_all_the_files_that_it_took(scene):
    scene.commit({"a": "1\n"})
    scene.write({"draft": "mine\n"})
    scene.begin()
    scene.write({"a": "2\n"})
    scene.git("add", "-A"), scene.git("commit", "-m", "Change a")
    (scene.workspace / ".git/index.lock").touch()
    assert list(summary(scene.measure())) == ["a"]
    change = TurnRecord.read(scene.runs / "job").repository
    assert change.commits == [(scene.git("rev-parse", "HEAD"), "Change a", 2)]
    assert (change.branches, change.locks) == ({}, ["index.lock"])


def test_packing_refs_or_working_in_another_worktree_is_not_the_jobs_doing(scene):
    scene.commit({"a": "1\n"})
    scene.git("worktree", "add", "--quiet", scene.folder / "other")
    scene.begin()
    git(scene.folder / "other", "commit", "--allow-empty", "-m", "Mine")
    scene.git("pack-refs", "--all")
    assert scene.measure().is_empty


@pytest.mark.parametrize("user_commits", [False, True])
def test_a_fresh_checkout_gets_a_turns_files_commits_branches_and_stashes(scene, user_commits):
    scene.commit({"a": "1\n", ".gitignore": "out\n"})
    folder = scene.checkout()
    scene.begin(folder=folder)
    git(folder, "switch", "-c", "topic"), write(folder, {"topic": "1"})
    git(folder, "add", "."), git(folder, "commit", "-m", "On topic"), git(folder, "switch", "main")
    for text in "23":
        write(folder, {"a": text}), git(folder, "stash")
    write(folder, {"a": "4\n", "out": "x"}), git(folder, "commit", "-am", "On main")
    turn, tips = scene.measure(folder=folder), git(folder, "rev-parse", "main", "topic", "stash@{1}")
    assert scene.result().side_work == ["the branch topic", "a stash"]

    if user_commits:
        scene.commit({"b": "1\n"})
    again = fresh_checkout(scene)
    for _ in range(2):
        lay_over([turn], again)
    assert state(again) == state(scene.workspace) | state(folder)
    assert git(again, "rev-parse", "depute/job" if user_commits else "main", "topic", "stash@{1}") == tips
    assert git(again, "status", "--short") == ("M a" if user_commits else "")


def test_commits_that_were_left_on_a_detached_head_are_kept(scene):
    scene.commit({"a": "1\n"})
    folder = scene.checkout()
    scene.begin(folder=folder)
    git(folder, "checkout", "--detach"), git(folder, "checkout", "main")
    assert scene.measure(folder=folder).is_empty
    git(folder, "checkout", "--detach"), git(folder, "commit", "--allow-empty", "-m", "Idea")
    idea = git(folder, "rev-parse", "HEAD")
    git(folder, "checkout", "main")
    lay_over([scene.measure(folder=folder)], again := fresh_checkout(scene))
    assert git(again, "rev-parse", f"detached-{idea[:12]}") == idea


def test_a_result_that_was_thrown_away_is_not_applied_in_half(scene):
    scene.write({"a": TEN_LINES})
    scene.run({"a": lines(agent=1), "new": "1"}, folder=scene.checkout())
    scene.write({"a": lines(user=1)})
    with pytest.raises(Conflict, match="conflict in a"):
        scene.apply(applied=["job"])
    scene.write({"new": "1"})
    assert scene.apply(applied=["job"], markers=True).marked == ["a"]


def test_a_failed_jobs_edits_can_be_left_out_of_a_checkout_unless_they_conflict(scene):
    scene.write({"a": TEN_LINES})
    turn = scene.run({"a": lines(broken=1), "junk": "1"})
    edit(scene.workspace / "a", "line 8", "user")
    lay_over([turn], scene.checkout(), reverse=True)
    assert state(scene.destination) == {"a": (lines(user=8).encode(), False)}
    edit(scene.workspace / "a", "broken", "mended")
    with pytest.raises(Conflict, match="leave out the changes of job job"):
        lay_over([turn], fresh_checkout(scene), reverse=True)
