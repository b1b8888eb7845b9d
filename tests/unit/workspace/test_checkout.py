import pytest

from depute.errors import BadInput, Conflict
from depute_worker.workspace import prune_shadows, save_checkout
from depute_worker.workspace.snapshot import capture
from tests.unit.workspace.scene import git, state, summary, write


def save(scene):
    saved = save_checkout(scene.root, scene.destination, scene.folder / "saved")
    assert list(scene.destination.parent.iterdir()) == []
    return {path.name: path for path in saved}


def test_a_checkout_starts_from_the_current_files_and_the_ignored_ones_asked_for(scene):
    scene.commit({".gitignore": ".env\ncache/\njunk\n", "edited": "1\n", "deleted": "1\n"})
    scene.write({"edited": "2\n", "deleted": None, "untracked": "u", ".env": "e", "cache/a/b": "c"})
    expected = state(scene.workspace)
    scene.write({"junk": "j"})
    folder = scene.checkout(copy=[".env", "cache", "missing*"])
    assert state(folder) == expected
    assert git(folder, "status", "--short") == scene.git("status", "--short")
    assert git(folder, "log", "--format=%H") == scene.git("log", "--format=%H")


def test_the_agent_has_no_way_back_to_the_users_repository(scene):
    scene.commit({"a": "1\n"})
    folder = scene.checkout()
    assert git(folder, "remote") == ""
    assert git(folder, "config", "core.hooksPath") == "/dev/null"
    assert str(scene.workspace) not in (folder / ".git" / "config").read_text()


@pytest.mark.parametrize("kind", ["plain", "unborn", "subfolder", "ignored subfolder", "linked worktree"])
def test_any_kind_of_workspace_can_have_a_checkout(scene, kind):
    if kind == "unborn":
        scene.git("init", "--quiet")
    elif kind != "plain":
        scene.commit({".gitignore": "*\n" if kind == "ignored subfolder" else ""})
        if kind == "linked worktree":
            scene.git("worktree", "add", "--quiet", "../linked")
        scene.workspace = scene.folder / "linked" if kind == "linked worktree" else scene.workspace / "app"
    scene.write({"a": "1\n"})
    folder = scene.checkout()
    assert state(folder) == state(scene.workspace)
    assert git(folder, "rev-parse", "--show-toplevel") == str(scene.destination)
    scene.git("apply", scene.run({"a": "2\n"}, folder=folder).patch)
    assert state(folder) == state(scene.workspace)


def test_a_finished_checkout_is_kept_and_a_half_built_one_is_not(scene):
    scene.write({"a": "1\n"})
    write(scene.destination.parent, {".one.building/draft/stale": "x"})
    write(scene.checkout(), {"a": "2\n"})
    assert state(scene.checkout()) == {"a": (b"2\n", False)}


def test_a_checkout_starts_from_the_changes_that_it_depends_on(scene):
    scene.commit({".gitattributes": "* text=auto\n", "app/a": b"1\r\n"})
    app = scene.workspace / "app"
    applied = scene.run({"b": "b\n"}, "applied", app).patch
    empty = scene.run({}, "empty", app).patch
    pending = scene.run({"a": b"2\r\n"}, "pending", app).patch
    write(app, {"a": b"1\r\n"})
    folder = scene.checkout(app, patches=[applied, empty, pending])
    assert state(folder) == {"a": (b"2\r\n", False), "b": (b"b\n", False)}


def test_changes_that_do_not_fit_are_a_conflict_and_leave_no_checkout(scene):
    scene.write({"name": "1\n"})
    patch = scene.run({"name": "2\n"}).patch
    scene.write({"name": "3\n"})
    with pytest.raises(Conflict, match="name"):
        scene.checkout(patches=[patch])
    assert list(scene.destination.parent.iterdir()) == []


@pytest.mark.parametrize("glob", ["../secret", "/secret", ""])
def test_a_copy_pattern_must_stay_inside_the_workspace(scene, glob):
    with pytest.raises(BadInput, match="inside the workspace"):
        scene.checkout(copy=[glob])


def test_a_checkout_can_lie_inside_its_workspace(scene):
    scene.write({"a": "1\n"})
    scene.root, scene.destination = scene.workspace / "data/shadows", scene.workspace / "data/checkouts/one"
    folder = scene.checkout(copy=["**/*"])
    assert list(state(folder)) == ["a"]
    assert summary(scene.run({"a": "2\n"}, folder=folder)) == {"a": "modified"}


def test_saving_keeps_edits_commits_and_ignored_files_that_the_agent_wrote(scene):
    scene.commit({"a": "1\n", ".gitignore": ".env\n"})
    folder = scene.checkout()
    scene.run({"a": "2\n", ".env": "e"}, folder=folder, named=[".env"])
    git(folder, "commit", "--quiet", "-am", "by the agent")
    write(folder, {"later": "by hand\n"})
    saved = save(scene)
    scene.git("apply", saved["changes.patch"])
    assert (scene.workspace / "a").read_text() + (scene.workspace / "later").read_text() == "2\nby hand\n"
    scene.git("fetch", "--quiet", saved["commits.bundle"], "HEAD")
    assert scene.git("log", "-1", "--format=%s", "FETCH_HEAD") == "by the agent"
    assert (saved["files"] / ".env").read_text() == "e"


def test_an_untouched_checkout_leaves_nothing_behind(scene):
    scene.commit({"a": "1\n"})
    scene.write({"a": "2\n"})
    scene.checkout()
    assert save(scene) == save(scene) == {}
    prune_shadows(scene.root)
    assert not (scene.folder / "saved").exists()
    assert list(scene.root.glob("*.git")) == []


def test_a_checkout_that_no_patch_can_hold_is_saved_whole(scene, monkeypatch):
    monkeypatch.setattr(capture, "MAX_FILE_BYTES", 10)
    scene.write({"large": "x" * 20})
    write(scene.checkout(), {"new": "y" * 20})
    assert set(state(save(scene)["checkout"])) == {"large", "new"}


def test_a_job_can_be_applied_after_its_checkout_is_gone(scene):
    scene.run({"a": "1\n"}, folder=scene.checkout())
    save(scene)
    prune_shadows(scene.root)
    assert scene.apply().changed == ["a"]


def test_a_checkout_has_the_other_branches_and_does_not_save_them_as_work(scene):
    scene.commit({"a": "1\n"})
    scene.git("branch", "topic/one")
    scene.commit({"b": "1\n"})
    scene.git("switch", "--quiet", "topic/one")
    assert git(scene.checkout(), "diff", "--name-only", "main") == "b"
    assert save(scene) == {}


@pytest.mark.parametrize("options", [[], ["--filter=blob:none"], ["--filter=blob:none", "--depth=1"]])
def test_files_outside_a_sparse_checkout_do_not_look_deleted(scene, options):
    scene.commit({"a": "1\n", "outside/b": "2\n"})
    scene.commit({"a": "3\n"})
    scene.git("config", "uploadpack.allowFilter", "true")
    scene.git("clone", "--sparse", *options, scene.workspace.as_uri(), "../sparse")
    folder = scene.checkout(scene.folder / "sparse")
    assert list(state(folder)) == ["a"]
    assert git(folder, "status", "--short") == ("?? a" if "--depth=1" in options else "")


def test_a_checkout_with_several_stashes_is_saved_whole(scene):
    scene.commit({"a": "1\n"})
    folder = scene.checkout()
    for text in ("one", "two"):
        write(folder, {"a": text})
        git(folder, "stash")
    assert git(save(scene)["checkout"], "show", "stash@{1}:a") == "one"
