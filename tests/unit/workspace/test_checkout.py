"""A checkout behaves as the user's folder does."""

import os
import subprocess
from pathlib import Path

import pytest

from depute.errors import BadInput, Conflict
from depute_worker.workspace.checkout.patches import apply_patch
from depute_worker.workspace.snapshot import capture
from tests.unit.workspace.scene import git, state, summary, write


def test_a_checkout_starts_from_the_current_files_and_the_ignored_ones_asked_for(scene):
    scene.commit({".gitignore": ".env\ncache/\njunk\n", "edited": "1\n", "deleted": "1\n"})
    scene.write({"edited": "2\n", "deleted": None, "untracked": "u", ".env": "e", "cache/a/b": "c"})
    expected = state(scene.workspace)
    scene.write({"junk": "j"})
    folder = scene.checkout(copy=[".env", "cache", "missing*"])
    assert state(folder) == expected
    assert git(folder, "status", "--short") == scene.git("status", "--short")
    assert git(folder, "log", "--format=%H") == scene.git("log", "--format=%H")


def test_the_agents_files_and_what_worktreeinclude_names_come_along_though_ignored(scene, monkeypatch):
    scene.commit(
        {
            ".gitignore": "*.local.*\n.env*\nkeys/\n.claude/worktrees\n",
            ".worktreeinclude": ".env*\n!.env.prod\n",
        }
    )
    wanted = {".claude/settings.local.json": "{}", "app/CLAUDE.local.md": "m", "app/.env": "e", "keys/a": "k"}
    scene.write(wanted | {".env.prod": "p", "keys/b": "k", "x.local.y": "x", ".claude/worktrees/a/b": "b"})
    monkeypatch.setenv("KEY_FILE", str(scene.workspace / "keys/a"))
    assert set(state(scene.checkout())) == {".gitignore", ".worktreeinclude", *wanted}


def test_the_agent_has_no_way_back_to_the_users_repository(scene):
    scene.commit({"a": "1\n", ".gitignore": "node_modules\n"})
    scene.git("remote", "add", "origin", str(scene.workspace))
    scene.write({"link": scene.workspace / "a", "node_modules/own": scene.workspace, "node_modules/b/c": "c"})
    folder = scene.checkout()
    assert git(folder, "remote") == ""
    assert git(folder, "config", "core.hooksPath") == "/dev/null"
    assert (os.readlink(folder / "link"), (folder / "node_modules/own").resolve()) == (f"{folder}/a", folder)
    for path in folder.rglob("*"):
        if path.is_file():
            assert path.stat().st_nlink == 1
            assert str(scene.workspace).encode() not in path.read_bytes()


def test_a_link_to_a_package_beside_the_project_still_leads_there(scene):
    write(scene.folder, {"lib/index.js": "lib"})
    scene.write({".gitignore": "node_modules\n", "node_modules/lib": Path("../../lib")})
    scene.commit({"tracked": Path("../lib")})
    folder = scene.checkout()
    assert [(folder / link / "index.js").read_text() for link in ("node_modules/lib", "tracked")] == [
        "lib"
    ] * 2
    assert "tracked" not in git(folder, "status", "--short")


def test_permissions_and_files_too_large_for_a_snapshot_come_along(scene, monkeypatch):
    monkeypatch.setattr(capture, "MAX_FILE_BYTES", 10)
    scene.commit({"a": "1", "b": "1", "key": "1", "large": "x" * 20})
    (scene.workspace / "key").chmod(0o600)
    folder = scene.checkout()
    assert state(folder) == state(scene.workspace)
    assert (folder / "key").stat().st_mode & 0o777 == 0o600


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
    for number in (2, 3):
        folder = scene.next_checkout()
        assert state(folder) == state(scene.workspace)
        assert git(folder, "rev-parse", "--show-toplevel") == str(scene.destination)
        scene.git("apply", scene.run({"a": f"{number}\n"}, f"job{number}", folder).patch)
        assert state(folder) == state(scene.workspace)


@pytest.mark.parametrize("where", ["local", "included for this folder only"])
def test_commits_have_the_users_identity(scene, home, where):
    scene.commit({"a": "1\n"})
    identity = '[user]\nname = "A \\"B\\" C"\nemail = work@example.com\n'
    condition = f'[includeIf "gitdir:{scene.workspace}/"]\npath = work\n'
    write(home, {".gitconfig": f"[user]\nname = Home\nemail = home@example.com\n{condition}"})
    with (scene.workspace / ".git/config" if where == "local" else home / "work").open("a") as file:
        file.write(identity)
    folder = scene.checkout()
    subprocess.run(["git", "commit", "--quiet", "--allow-empty", "-m", "Work"], cwd=folder, check=True)
    assert git(folder, "log", "-1", "--format=%an %ae") == 'A "B" C work@example.com'


def test_line_endings_are_converted_as_in_the_users_folder(scene):
    scene.git("init", "--quiet")
    scene.git("config", "core.autocrlf", "true")
    scene.commit({"a": b"1\r\n", "b": b"1\r\n"})
    folder = scene.checkout()
    assert git(folder, "status", "--short") == ""
    scene.begin(folder=folder)
    write(folder, {"a": b"2\r\n"})
    git(folder, "stash")
    assert summary(scene.measure(folder=folder)) == {}


def test_submodules_work_and_one_that_was_never_initialised_is_not_missed(scene):
    library = scene.folder / "library"
    write(library, {"lib.py": "1\n"})
    git(library, "init"), git(library, "add", "."), git(library, "commit", "-m", "Library")
    scene.commit({"a": "1\n"})
    for name in ("used", "unused"):
        scene.git("-c", "protocol.file.allow=always", "submodule", "add", library, name)
    scene.git("commit", "-m", "Submodules"), scene.git("submodule", "deinit", "unused")
    folder = scene.checkout()
    git(folder, "submodule", "update", "--init", "used")
    assert git(folder, "status", "--short") == ""
    assert git(folder / "used", "log", "--format=%s") == "Library"
    assert summary(scene.run({"used/lib.py": "2\n"}, folder=folder)) == {"used/lib.py": "modified"}
    assert list(state(scene.next_checkout(base="HEAD~"))) == ["a"]


def test_a_checkout_has_the_users_branches_and_tags(scene):
    scene.commit({"a": "1\n"})
    scene.git("branch", "topic/one"), scene.git("tag", "-am", "One", "v1")
    scene.commit({"b": "1\n"})
    scene.git("update-ref", "refs/remotes/origin/main", "HEAD"), scene.git("switch", "--quiet", "topic/one")
    folder = scene.checkout()
    assert [git(folder, "diff", "--name-only", name) for name in ("main", "origin/main")] == ["b", "b"]
    assert (git(folder, "describe"), git(folder, "branch", "--show-current")) == ("v1", "topic/one")


@pytest.mark.parametrize("options", [[], ["--filter=blob:none"], ["--filter=blob:none", "--depth=1"]])
def test_files_outside_a_sparse_checkout_do_not_look_deleted(scene, options):
    scene.commit({"a": "1\n", "outside/b": "2\n"})
    scene.commit({"a": "3\n"})
    scene.git("config", "uploadpack.allowFilter", "true")
    scene.git("clone", "--sparse", *options, scene.workspace.as_uri(), "../sparse")
    folder = scene.checkout(scene.folder / "sparse")
    assert list(state(folder)) == ["a"]
    assert git(folder, "status", "--short") == ""


def test_a_base_leaves_out_the_users_work_and_is_gone_for_the_next_job(scene):
    scene.commit({"a": "1\n", "old": "o", ".gitignore": "node_modules\n"})
    scene.git("tag", "first")
    scene.commit({"a": "2\n", "old": None, "new/file": "n"})
    scene.write({"a": "3\n", "draft": "d", "node_modules/m": "m"})
    folder = scene.checkout(base="first")
    assert set(state(folder)) == {"a", "old", ".gitignore", "node_modules/m"}
    assert (git(folder, "status", "--short"), git(folder, "describe", "--tags")) == ("", "first")
    folder = scene.next_checkout()
    assert state(folder) == state(scene.workspace)
    assert git(folder, "status", "--short", "--branch") == scene.git("status", "--short", "--branch")
    with pytest.raises(BadInput, match="no commit --nonsense"):
        scene.next_checkout(base="--nonsense")


def test_a_patch_from_another_machine_is_applied_unless_it_is_in_or_does_not_fit(scene):
    scene.commit({".gitattributes": "* text=auto\n", "app/name": b"1\r\n"})
    app = scene.workspace / "app"
    patch = scene.run({"name": b"2\r\n"}, folder=app).patch.read_bytes()
    write(app, {"name": b"1\r\n"})
    folder = scene.checkout(app)
    for _ in range(2):
        apply_patch(scene.root, patch, folder)
        assert state(folder) == {"name": (b"2\r\n", False)}
    write(folder, {"name": "3\n"})
    with pytest.raises(Conflict, match="name"):
        apply_patch(scene.root, patch, folder)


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


def test_a_new_checkouts_index_is_fresh_and_still_sees_an_edit(scene):
    scene.commit({"a": "1\n", "a.b": "1\n", "a-b/\udcff": "1\n", "link": Path("a"), "draft": "1\n"})
    scene.write({"draft": "2\n"})
    folder = scene.checkout()
    git(folder, "fsck")
    assert git(folder, "diff-index", "--name-only", "HEAD") == "draft"
    write(folder, {"a": "2\n"})
    assert git(folder, "diff", "--name-only").split() == ["a", "draft"]


def test_a_base_keeps_the_agents_untracked_settings(scene):
    scene.commit({"a": "1\n"})
    scene.write({".claude/settings.local.json": "{}"})
    assert state(scene.checkout(base="HEAD")) == state(scene.workspace)
