"""A checkout that passes to the next conversation is as good as a new one."""

import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from depute_worker.workspace import prune_shadows
from depute_worker.workspace.checkout import mirror
from depute_worker.workspace.checkout.inventory import take_inventory
from tests.unit.workspace.scene import git, python, state, summary, write

PROJECT = {
    ".gitignore": "node_modules\n.env\nout\n",
    "package.json": "{}",
    "src/a": "a\n",
    "src/deep/b": "b\n",
    "lib/a": "c\n",
}
INSTALLED = {"node_modules/p/index.js": "p", "node_modules/q/index.js": "q", ".env": "e"}
MISCHIEF = [
    "echo A > src/a",
    "cp -p src/a /tmp/$$.a; echo A > src/a; touch -r /tmp/$$.a src/a; rm /tmp/$$.a",
    "rm -rf src",
    "mv src was; mv lib src; mv was lib",
    "rm -rf lib; ln -s $USERS/lib lib",
    "rm -rf node_modules; ln -s $USERS/node_modules node_modules",
    "rm -f lib/a; mkdir -p lib/a/b",
    "mkdir -p empty/too out/x; echo > out/x/y; mkfifo pipe; chmod 0 out/x",
    "chmod 444 package.json; chmod 500 src/deep",
    "echo P > node_modules/p/index.js; rm -r node_modules/q; mkdir node_modules/r",
    "echo stolen > .env",
    "git init -q src",
    "git config user.name Job; git config core.hooksPath .git/hooks; mkdir .git/hooks; echo > .git/hooks/x",
    "echo > s; git add s; git stash; git switch -qc topic; git commit --allow-empty -m x; git tag t",
    "git update-index --assume-unchanged package.json; echo x >> package.json; touch .git/index.lock",
    "echo '*' > .git/info/exclude",
    "git gc -q; git repack -adq",
    "rm -rf .git",
    "chmod 0 src lib/a .git/refs .",
]


@pytest.fixture
def project(scene):
    scene.commit(PROJECT)
    scene.write(INSTALLED)
    return scene


def shell(folder, command, **variables):
    names = dict.fromkeys(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", "EMAIL"], "job")
    subprocess.run(command, shell=True, cwd=folder, env=os.environ | names | variables, capture_output=True)


def everything(folder):
    """Folders, permissions and git's data too. An index has file times, so it is listed instead."""
    found = {}
    for path in set(take_inventory(folder)) - {".git/index"}:
        place = folder / path
        content = os.readlink(place) if place.is_symlink() else place.is_file() and place.read_bytes()
        found[path] = (place.lstat().st_mode, content)
    return (
        found,
        git(folder, "ls-files", "--stage", "-v"),
        git(folder, "--no-optional-locks", "status", "--short"),
    )


@pytest.mark.parametrize("mischief", MISCHIEF)
def test_no_leftover_reaches_the_next_job_or_the_users_folder(project, mischief):
    folder = project.checkout(copy=[".env"])
    fresh, users, inode = everything(folder), everything(project.workspace), folder.stat().st_ino
    shell(folder, mischief, USERS=str(project.workspace))
    again = project.next_checkout(copy=[".env"])
    assert (again.stat().st_ino, folder.exists()) == (inode, False)
    assert everything(again) == fresh
    assert everything(project.workspace) == users


@pytest.mark.parametrize("seed", range(3))
def test_whatever_the_user_and_the_jobs_do_a_used_checkout_equals_a_new_one(project, seed):
    chance = random.Random(seed)
    edits = [
        "echo $N > src/a",
        "rm -rf lib; echo $N > lib",
        "rm -rf lib; mkdir -p lib/x; echo $N > lib/x/$N",
        "rm -rf src/deep",
        "git add -A; git commit -m $N",
        "git switch -c b$N",
        "chmod 600 package.json",
        "chmod 755 package.json",
        "rm -rf node_modules; mkdir -p node_modules/p; echo $N > node_modules/p/index.js",
        "echo $N > node_modules/new; rm -f .env",
        "echo src/a >> .gitignore; git rm -q --cached src/a",
    ]
    for number in range(5):
        shell(project.workspace, "; ".join(chance.sample(edits, 3)), N=str(number))
        used = project.next_checkout(copy=[".env"])
        new = project.checkout(copy=[".env"], name="new", free=False)
        assert everything(used) == everything(new)
        assert summary(project.run({"made": "1"}, f"job{number}", used)) == {"made": "added"}
        project.pool.forget("new", lambda name: None, save=False)
        shell(used, chance.choice(MISCHIEF), USERS=str(project.workspace))


@pytest.mark.parametrize("setup", [None, "mkdir out; touch out/made"])
def test_what_was_laid_by_an_edit_in_place_does_not_reach_the_next_job(project, setup):
    fresh = everything(project.checkout(setup=setup))
    project.next_checkout(setup=setup, lay=lambda folder: shell(folder, "echo laid >> src/deep/b"))
    assert everything(project.next_checkout(setup=setup)) == fresh


def test_the_index_lists_the_commit_whatever_the_last_job_began_with(project):
    for number, command in enumerate(
        ["true", "true", "echo x > draft", "git add -A; git commit -m x", "true"]
    ):
        shell(project.workspace, command)
        folder = project.next_checkout()
        assert git(folder, "ls-files", "--stage") == project.git("ls-files", "--stage")
        project.run({"src/a": "edited"}, f"job{number}", folder)


def test_only_what_differs_is_written(project):
    before = take_inventory(project.checkout())
    project.write({"src/a": "new\n", "node_modules/p/index.js": "new"})
    after = take_inventory(project.next_checkout())
    assert {path for path in after if after[path] != before.get(path)} == {"src/a", "node_modules/p/index.js"}


@pytest.mark.parametrize("loss", ["reboot", "shadows", "contents"])
def test_a_checkout_that_cannot_be_vouched_for_is_written_anew(project, monkeypatch, loss):
    project.write({"draft": "1"})
    before = take_inventory(project.checkout())
    project.write({"draft": "2"})
    if loss == "reboot":
        monkeypatch.setattr(psutil, "boot_time", time.time)
    elif loss == "shadows":
        shutil.rmtree(project.root)
    else:
        project.pool.checkout("one").contents_file.write_text("{")
    folder = project.next_checkout()
    assert take_inventory(folder)["src/a"] != before["src/a"]
    assert state(folder) == {path: file for path, file in state(project.workspace).items() if path != ".env"}


def test_a_checkout_that_cannot_be_cleared_is_set_aside(project, monkeypatch):
    def refuse(folder):
        raise PermissionError(folder)

    fresh = everything(project.checkout())
    write(project.destination, {"out/of-root": "x"})
    monkeypatch.setattr(mirror, "remove_tree", refuse)
    assert everything(project.next_checkout()) == fresh
    assert len(list(project.root.parent.glob("saved/*/checkout/out/of-root"))) == 1


DIE_AT_STEP = """
import time
from depute_worker.workspace.checkout import build
steps = int(sys.argv[3])
def count(event, arguments):
    global steps
    if event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "os.symlink"):
        if (steps := steps - 1) < 0:
            os.kill(os.getpid(), 9)
sys.addaudithook(count)
checkout = Pool(Path(sys.argv[1])).checkout("killed" + sys.argv[3])
with checkout.locked():
    spec = build.CheckoutSpec(workspace=Path(sys.argv[2]), env=os.environ)
    build.fill(checkout, spec, lambda name: time.time_ns())
"""


@pytest.mark.slow
def test_a_crash_at_any_point_leaves_nothing_that_passes_for_clean(project):
    fresh = everything(project.checkout())
    for step in range(0, 1000, 5):
        shell(project.destination, "echo A > src/a; rm -r lib; echo > node_modules/x; git tag t")
        code = python(DIE_AT_STEP, project.root.parent, project.workspace, step).wait()
        assert not project.pool.checkout(f"killed{step}").is_ready
        assert everything(project.next_checkout()) == fresh
        assert len(project.pool.checkouts()) == 1
        if code != -signal.SIGKILL:
            break
    assert (code, step > 20) == (0, True)


TAKE_ONE = """
import time
from depute_worker.workspace.checkout import build
checkout = Pool(Path(sys.argv[1])).checkout(sys.argv[3])
spec = build.CheckoutSpec(workspace=Path(sys.argv[2]), env=os.environ)
with checkout.locked():
    build.fill(checkout, spec, lambda name: time.time_ns() if name == "one" else None)
"""


def test_of_several_workers_only_one_gets_a_free_checkout(project):
    inode = project.checkout().stat().st_ino
    workers = [python(TAKE_ONE, project.root.parent, project.workspace, name) for name in "xyz"]
    assert [worker.wait() for worker in workers] == [0, 0, 0]
    folders = [checkout.folder for checkout in project.pool.checkouts()]
    assert [folder.name for folder in folders] == list("xyz")
    assert [folder.stat().st_ino for folder in folders].count(inode) == 1
    assert state(folders[0]) == state(folders[1]) == state(folders[2])


@pytest.mark.parametrize("path", ["src/a", ".env"])
def test_a_hand_edit_is_neither_reused_nor_evicted_nor_lost(project, path):
    project.checkout()
    ended_ns = time.time_ns()
    time.sleep(0.02)  # File times lag the clock.
    write(project.destination, {path: "precious"})
    assert not project.pool.evict("one", lambda name: ended_ns)
    project.next_checkout()
    saved = project.pool.forget("one", lambda name: ended_ns)
    assert (b"precious", False) in state(saved).values()


def test_a_forgotten_checkout_leaves_nothing_behind(project):
    project.checkout()
    ended_ns = time.time_ns()
    time.sleep(0.02)  # File times lag the clock.
    write(project.destination, {"node_modules/new": "", ".cache/CACHEDIR.TAG": ""})
    assert project.pool.forget("one", lambda name: ended_ns) is None
    prune_shadows(project.root)
    assert [*project.root.glob("*.git"), *project.root.parent.glob("checkouts/*/*")] == []


def test_a_conversation_gets_its_own_start_back_after_pruning(project):
    project.write({"src/a": "draft\n"})
    start = everything(project.checkout())
    project.commit({"src/a": "later\n", "new": "1"})
    project.next_checkout()
    prune_shadows(project.root)
    assert everything(project.checkout(name="one", again=True)) == start


class TestSetUp:
    INSTALL = "mkdir node_modules; echo $PWD/src > node_modules/where; ln -s $PWD/lib node_modules/lib"

    def runs(self, project, command, *between):
        """Whether the command ran for each of the later jobs."""
        log, ran = project.folder / "log", []
        for step in (lambda folder: None, *between):
            step(project.destination)
            log.unlink(missing_ok=True)
            project.next_checkout(setup=f"{command}; touch {log}")
            ran.append(log.exists())
        assert ran[0]
        return ran[1:]

    def test_an_install_is_kept_and_turned_until_a_manifest_or_what_it_made_changes(self, project):
        def is_turned(folder):
            assert (folder / "node_modules/where").read_text() == f"{folder}/src\n"
            assert (folder / "node_modules/lib").resolve() == folder / "lib"
            assert sorted(os.listdir(folder / "node_modules")) == ["lib", "where"]

        assert self.runs(
            project,
            self.INSTALL,
            lambda folder: project.commit({"src/a": "edited"}),
            lambda folder: (is_turned(folder), write(folder, {"node_modules/added": "x"})),
            lambda folder: (is_turned(folder), project.write({"package.json": "{ }"})),
            lambda folder: write(folder, {"node_modules/where": "changed"}),
            lambda folder: write(folder, {"node_modules/lib": None}),
            is_turned,
        ) == [False, False, True, True, True, False]

    def test_a_build_is_kept_only_for_the_same_files(self, project):
        steps = (lambda folder: None, lambda folder: project.write({"src/deep/b": "edited"}))
        assert self.runs(project, "cat src/*/* > out", *steps) == [False, True]
        assert (project.destination / "out").read_text() == "edited"

    @pytest.mark.parametrize("command", ["true", "mkdir node_modules; printf '\\0%s' $PWD > node_modules/x"])
    def test_what_leaves_no_trace_or_cannot_be_moved_runs_every_time(self, project, command):
        assert self.runs(project, command, lambda folder: None) == [True]

    def test_what_it_made_is_gone_for_a_job_without_it(self, project):
        fresh = everything(project.checkout())
        project.next_checkout(setup=f"{self.INSTALL}; git config a.b c; rm lib/a; echo x >> src/a")
        assert everything(project.next_checkout()) == fresh

    def test_an_install_script_of_the_projects_own_makes_it_a_build(self, project):
        project.write({"package.json": '{"scripts": {"postinstall": "generate"}}'})
        assert self.runs(project, self.INSTALL, lambda folder: project.write({"src/a": "edited"})) == [True]

    def test_what_it_made_of_one_conversations_work_does_not_reach_another(self, project):
        setup = "mkdir node_modules; cat src/*/* > node_modules/made"
        project.checkout(setup=setup, lay=lambda folder: write(folder, {"src/deep/b": "of a job"}))
        assert (project.next_checkout(setup=setup) / "node_modules/made").read_text() == "b\n"

    def test_it_runs_again_for_another_value_of_a_variable_or_other_tags(self, project, monkeypatch):
        steps = (lambda folder: monkeypatch.setenv("FLAVOUR", "x"), lambda folder: project.git("tag", "v1"))
        assert self.runs(project, "echo $FLAVOUR > out", *steps) == [True, True]

    def test_its_hard_links_become_copies(self, project):
        write(project.folder, {"cached": "shared"})
        folder = project.checkout(setup=f"mkdir node_modules; ln {project.folder}/cached node_modules/x")
        (folder / "node_modules/x").write_text("changed")
        assert Path(project.folder, "cached").read_text() == "shared"
