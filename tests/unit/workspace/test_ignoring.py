import pytest

from depute.errors import Conflict
from depute_worker.workspace.snapshot import ending
from tests.unit.workspace.scene import state, summary, write


def test_a_rewritten_gitignore_does_not_make_dot_env_a_file_that_revert_deletes(scene):
    scene.commit({".gitignore": ".env\nbuild/\n"})
    scene.write({".env": "SECRET=1\n", "build/out": "1"})
    start = state(scene.workspace)
    found = scene.run({".gitignore": "*.log\n"})
    assert summary(found) == {".gitignore": "modified"}
    assert b"SECRET" not in found.patch.read_bytes()
    scene.revert()
    assert state(scene.workspace) == start


def test_the_agent_cannot_hide_a_file_by_ignoring_it(scene):
    scene.write({".gitignore": "*.pyc\n", "old": "1\n"})
    files = {".gitignore": "*\n", "old": "2\n", ":new": "n\n", "dir/new": "d\n", "dir/a.pyc": "c"}
    assert summary(scene.run(files)) == {
        ".gitignore": "modified",
        "old": "modified",
        ":new": "added",
        "dir/new": "added",
    }


def test_a_crowded_folder_that_the_agent_ignores_is_one_unmeasured_change(scene, monkeypatch):
    monkeypatch.setattr(ending, "MAX_HIDDEN_FILES", 2)
    scene.write({".gitignore": "build/\n"})
    files = {f"{folder}/{name}": name for folder in ("node_modules", "data", "build") for name in "abc"}
    found = scene.run({".gitignore": "build/\nnode_modules/\ndata/\n", **files})
    assert summary(found) == {".gitignore": "modified", "node_modules": "added", "data": "added"}
    assert found.partial == "Not measured: data (newly ignored, with over 2 files)"


@pytest.mark.parametrize("more", [{}, {".gitignore": "x\n"}])
def test_a_cache_that_ignores_itself_is_left_out(scene, more):
    found = scene.run({".pytest_cache/.gitignore": "*\n", ".pytest_cache/v/nodeids": "[]", **more})
    assert set(summary(found)) == set(more)


def test_a_file_that_became_ignored_between_jobs_is_no_longer_measured(scene):
    scene.write({"out/a": "1", "b": "1"})
    scene.run({".gitignore": "out/\n"}, "first")
    assert summary(scene.run({"out/a": "2", "b": "2"}, "second")) == {"b": "modified"}
    assert summary(scene.run({".gitignore": None}, "third")) == {".gitignore": "deleted"}


def test_a_job_keeps_its_own_rules_when_another_begins_under_new_ones(scene):
    scene.write({"a": "1"})
    scene.begin("first")
    scene.write({".gitignore": "a\n"})
    scene.begin("second")
    scene.write({"a": "2"})
    assert summary(scene.measure("first")) == {".gitignore": "added", "a": "modified"}
    second = scene.measure("second")
    assert (second.files, second.unstored) == ({}, ["a"])


def test_tracked_files_are_measured_although_a_pattern_matches_them(scene):
    scene.commit({".gitignore": "build/\n*.lock\n", "build/keep": "1", "a.lock": "1", "sub/b": "1"})
    scene.write({"build/junk": "1", "a.lock": None})
    found = scene.run({"build/keep": "2", "build/junk": "2", "a.lock": "2", "sub/.gitignore": "b\n"})
    tracked = {"build/keep": "modified", "a.lock": "added", "sub/.gitignore": "added"}
    assert (summary(found), found.unstored) == (tracked | {"build/junk": "modified"}, ["build/junk"])
    assert summary(scene.run({"sub/b": "2"}, "next")) == {"sub/b": "modified"}


@pytest.mark.parametrize("configured", [False, True])
def test_global_excludes_and_info_exclude_are_honoured_as_they_were_at_the_start(scene, home, configured):
    scene.commit({"a": "1"})
    scene.run({}, "earlier")
    if configured:
        write(home, {".gitconfig": "[core]\nexcludesFile = ~/mine\n"})
    write(home, {"mine" if configured else ".config/git/ignore": "*.swp\n"})
    scene.write({".git/info/exclude": "/notes\n"})
    found = scene.run({"a.swp": "1", "notes": "1", "b": "1", ".git/info/exclude": "b\n"})
    assert summary(found) == {"b": "added"}


def test_a_subfolder_is_ruled_by_the_ignore_files_above_it(scene):
    top = "*.log\n/top-only\n/app/src/anchored\n**/src/deep/\napp/*/starred\n!/app/src/keep.log\n/other/a\n"
    scene.commit({".gitignore": top, "app/.gitignore": "src/near\n", "app/src/code": "1"})
    names = ["x.log", "keep.log", "top-only", "anchored", "in/anchored", "deep/x", "starred", "near", "a"]
    found = scene.run({name: name for name in names}, folder=scene.workspace / "app/src")
    by_git = scene.git("-C", "app/src", "ls-files", "--others", "--exclude-standard").split()
    assert list(summary(found)) == by_git == ["a", "in/anchored", "keep.log", "top-only"]


def test_a_folder_that_its_repository_ignores_whole_is_still_measured(scene):
    scene.commit({".gitignore": "*\n"})
    scene.write({"project/a": "1"})
    assert summary(scene.run({"a": "2"}, folder=scene.workspace / "project")) == {"a": "modified"}


@pytest.mark.parametrize(
    ("old", "new", "secret"),
    [
        ("app", "core", "core/local.db"),
        (".env", "config.env", "config.env"),
        (".env", "tracked", "tracked"),
        ("data", "kept", "kept/rows"),
    ],
)
def test_an_ignored_file_that_the_job_moved_stays_out_of_the_patch_and_outlives_revert(
    scene, old, new, secret
):
    scene.commit({".gitignore": "/app/local.db\n.env\ndata/\n", "app/a": "1\n", "tracked": "1\n"})
    scene.write(dict.fromkeys(["app/local.db", ".env", "data/rows"], "SECRET"))
    scene.begin()
    (scene.workspace / old).rename(scene.workspace / new)
    with (scene.workspace / secret).open("a") as file:
        file.write(" and more")
    found = scene.measure()
    assert not found.patch.exists() or b"SECRET" not in found.patch.read_bytes()
    assert new in found.partial
    with pytest.raises(Conflict, match="ignored before it was moved"):
        scene.revert()
    scene.revert(paths=["."])
    assert (scene.workspace / secret).read_text() == "SECRET and more"
    assert (scene.workspace / "app/a").exists()


def test_deleted_ignored_files_are_listed_and_not_mistaken_for_new_ones(scene):
    scene.commit({".gitignore": ".env\nbuild/\n"})
    scene.write({".env": "1", "build/out": "1"})
    scene.begin()
    scene.git("clean", "-fdx")
    scene.write({"new": "1", "folder/new": "2"})
    assert [(c.path, c.operation, c.in_patch) for c in scene.measure().changes] == [
        (".env", "deleted", False),
        ("build", "deleted", False),
        ("folder/new", "added", True),
        ("new", "added", True),
    ]


@pytest.mark.parametrize("pattern", ["build/", "dep/"])
def test_outer_rules_do_not_hide_what_a_submodule_tracks(scene, pattern):
    scene.write({"dep/build/rules.py": "1", "dep/build/junk": "1"})
    for command in (["init"], ["add", "build/rules.py"], ["commit", "-m", "work"]):
        scene.git("-C", "dep", *command)
    scene.commit({".gitignore": f"{pattern}\n"})
    scene.git("add", "--force", "dep")
    for job in ("first", "second", "third"):
        found = scene.run({"dep/build/rules.py": job, "dep/build/junk": job}, job)
        assert summary(found) == {"dep/build/rules.py": "modified", "dep/build/junk": "modified"}
        assert found.unstored == ["dep/build/junk"]
        scene.write({".gitignore": f"{pattern}\n{job}\n"})
    assert set(state(scene.checkout())) == {".gitignore", "dep/build/rules.py"}
