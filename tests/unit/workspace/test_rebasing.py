"""Carrying a change onto a branch that has moved on, and telling what a mending round has left out."""

import os
import subprocess

import pytest

from depute_worker.workspace.files import Edit, File, Files
from depute_worker.workspace.git.command import Git
from depute_worker.workspace.landing.dropped import dropped_files
from depute_worker.workspace.landing.renames import Drift, follow_renames
from depute_worker.workspace.result.plan import Plan

START = "git init -q; mkdir src doc; seq 20 >src/a; seq 30 50 >src/b; seq 60 80 >doc/c; : >doc/empty"
EDIT, EDIT_TOO = "sed -i s/^2$/two/", "sed -i s/^18$/eighteen/"
#: What the change does, what the branch does, and whether git goes through.
CASES = {
    "the branch renames": (f"{EDIT} src/a", f"mv src/a z; {EDIT_TOO} z", True),
    "the change renames": (f"mv src/a z; {EDIT} z", f"{EDIT_TOO} src/a", True),
    "both rename alike": (f"mv src/a z; {EDIT} z", f"mv src/a z; {EDIT_TOO} z", True),
    "the folder is renamed": (f"{EDIT} src/a", "mv src lib", True),
    "half of the folder is renamed": ("echo new >src/new", "mkdir lib; mv src/a lib", True),
    "empty files are not paired": ("echo x >doc/empty", "mv doc/empty z", False),
    "both rename unlike": ("mv src/a y", "mv src/a z", False),
    "the change deletes what is renamed": ("rm src/a", "mv src/a z", False),
    "the branch deletes what is renamed": ("mv src/a z", "rm src/a", False),
    "the same line": (f"{EDIT} src/a", "mv src/a z; sed -i s/^2$/deux/ z", False),
    "the change adds to a renamed folder": ("echo new >src/new", "mv src lib", False),
    "the branch adds to a renamed folder": ("mv src lib", "echo new >src/new", False),
}


def read_all(folder):
    files = Files(folder)
    tops = [path.name for path in folder.iterdir() if path.name != ".git"]
    return {path: files.read(path) for top in tops for path in files.below(top)}


@pytest.mark.parametrize(("change", "branch", "is_clean"), CASES.values(), ids=CASES)
def test_renames_are_followed_as_git_rebase_does(tmp_path, change, branch, is_clean):
    folder, git = tmp_path, 'git() { command git -c user.name=a -c user.email=a@b "$@"; }'

    def shell(script):
        env = {"PATH": os.environ["PATH"]}
        return subprocess.run(f"{git}; {script}", shell=True, cwd=folder, env=env, capture_output=True)

    def commit(script, tag):
        assert not shell(f"{script}; git add -A && git commit -qm x && git tag {tag}").returncode
        return read_all(folder)

    old, new = commit(START, "base"), commit(change, "change")
    expected = commit(f"git checkout -q base; {branch}", "tip")
    edits = {p: Edit(old.get(p), new.get(p)) for p in sorted({*old, *new}) if old.get(p) != new.get(p)}
    plan = Plan(Files(folder))
    followed = follow_renames(plan, edits, Drift(Git(folder), "base", "tip"))
    for path in edits.keys() - followed.settled:
        plan.add(path, edits[path])
    assert bool(plan.conflicts | followed.disputed) != is_clean
    expected |= {path: edit.after for path, edit in plan.clean_edits().items()}
    assert (shell("git rebase tip change").returncode == 0) == is_clean
    if is_clean:
        assert {path: file for path, file in expected.items() if file} == read_all(folder)


def edits_between(old, new):
    def file(text):
        return None if text is None else File("100644", text.replace("|", "\n").encode())

    return {p: Edit(file(old.get(p)), file(new.get(p))) for p in {*old, *new} if old.get(p) != new.get(p)}


#: The files at first, with the result, on the branch, and as mended; then those that lack some work.
ROUNDS = {
    "both are kept": ({"f": "a"}, {"f": "a|b"}, {"f": "a|c"}, {"f": "a|c|b"}, []),
    "joined": ({"f": ""}, {"f": "import b"}, {"f": "import c"}, {"f": "import b, c"}, []),
    "adapted": ({}, {"f": "old(x, 1)"}, {}, {"f": "new(x, 1)"}, []),
    "the branch has it": ({"f": "a"}, {"f": "a|b", "g": "g"}, {"f": "b|a"}, {"f": "b|a", "g": "g"}, []),
    "moved elsewhere": ({"f": "a"}, {"f": "a|b"}, {"g": "x"}, {"g": "x|b"}, []),
    "binary, made anew": ({"f": "\0a"}, {"f": "\0b"}, {"f": "\0c"}, {"f": "\0d"}, []),
    "the branch's side": ({"f": "a"}, {"f": "b", "g": "g"}, {"f": "c"}, {"f": "c", "g": "g"}, ["f"]),
    "one of two passages": ({"f": "a|k"}, {"f": "b|k|e"}, {"f": "c|k"}, {"f": "c|k|e"}, ["f"]),
    "its file is gone": ({"f": "a"}, {"f": "a|b", "g": "g"}, {}, {"g": "g"}, ["f"]),
    "a new file": ({}, {"f": "test it", "g": "g"}, {}, {"g": "g|test it all"}, []),
    "a new file is gone": ({}, {"f": "test it", "g": "g"}, {}, {"g": "g|other"}, ["f"]),
    "a removal is undone": ({"f": "a|b"}, {"g": "g"}, {"f": "a|c"}, {"f": "a|c", "g": "g"}, ["f"]),
    "binary, the branch's": ({"f": "\0a"}, {"f": "\0b"}, {"f": "\0c"}, {"f": "\0c"}, ["f"]),
}


@pytest.mark.parametrize(("base", "result", "tip", "mended", "dropped"), ROUNDS.values(), ids=ROUNDS)
def test_work_counts_as_dropped_only_if_nothing_stands_for_it(tmp_path, base, result, tip, mended, dropped):
    files = Files(tmp_path, durable=False)
    for path, edit in edits_between({}, mended).items():
        files.write(path, edit.after, None)
    assert dropped_files(edits_between(base, result), edits_between(tip, mended), {}, files) == dropped
