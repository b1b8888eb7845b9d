"""The user's git setup does not affect depute, and depute does not affect it."""

from tests.unit.workspace.scene import state, summary, write


def test_line_endings_survive_text_auto(scene):
    scene.commit({".gitattributes": "* text=auto eol=lf ident\n", "a": b"1\r\n2\r\n$Id: x $\r\n"})
    start = state(scene.workspace)
    assert summary(scene.run({"a": b"1\n2\n$Id: x $\n"})) == {"a": "modified"}
    scene.revert()
    assert state(scene.workspace) == start


def test_an_edit_to_an_assume_unchanged_file_is_seen(scene):
    scene.commit({"a": "1\n", "b": "1\n"})
    scene.git("update-index", "--assume-unchanged", "a")
    scene.git("update-index", "--skip-worktree", "b")
    assert summary(scene.run({"a": "2\n", "b": "2\n"})) == {"a": "modified", "b": "modified"}


def test_the_baseline_survives_the_users_git_gc(scene):
    scene.commit({"a": "1\n"})
    scene.write({"a": "uncommitted\n"})
    scene.run({"a": "2\n"})
    scene.git("gc", "--quiet", "--prune=now")
    scene.revert()
    assert (scene.workspace / "a").read_text() == "uncommitted\n"


def test_the_users_settings_programs_and_variables_play_no_part(scene, home, monkeypatch):
    scene.commit({"a": b"1\r\n", ".gitattributes": "* filter=mine diff=mine\n"})
    program, ran = home / "hooks" / "program", scene.folder / "ran"
    for name in ("program", "post-checkout", "post-index-change", "reference-transaction"):
        write(home, {f"hooks/{name}": f"#!/bin/sh\ntouch {ran}\n"})
        (home / "hooks" / name).chmod(0o755)
    settings = (
        f"[core]\nhooksPath={program.parent}\nfsmonitor={program}\nautocrlf=true\nfileMode=false\n"
        f'[filter "mine"]\nclean={program}\nsmudge={program}\n[diff "mine"]\ntextconv={program}\n'
        f"[diff]\nnoprefix=true\nexternal={program}\n[status]\nshowUntrackedFiles=no\n"
    )
    write(home, {".gitconfig": settings, ".config/git/attributes": "* binary\n"})
    with (scene.workspace / ".git" / "config").open("a") as config:
        config.write(settings)
    for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY", "GIT_EXTERNAL_DIFF"):
        monkeypatch.setenv(name, str(ran))

    found = scene.run({"a": b"2\r\n", "b": "new\n"}, folder=scene.checkout())
    assert b"--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\r\n+2\r\n" in found.patch.read_bytes()
    assert scene.apply().changed == ["a", "b"]
    assert not ran.exists()


def test_the_users_repository_stays_byte_for_byte_the_same(scene):
    scene.commit({"a": "1\n", "b": "1\n"})
    scene.write({"a": "stashed\n"})
    scene.git("stash", "--quiet")
    scene.git("branch", "other")
    scene.write({"b": "staged\n"})
    scene.git("add", "b")
    before = state(scene.workspace / ".git")

    scene.run({"a": "2\n", "c": "new\n"}, "in-place")
    scene.revert("in-place")
    scene.run({"b": "3\n"}, folder=scene.checkout())
    scene.apply()
    scene.undo()
    assert state(scene.workspace / ".git") == before
