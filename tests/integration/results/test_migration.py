"""Results that the released code stored can still be shown, applied, reverted and undone."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests import released
from tests.stack import Stack
from tests.unit.workspace.scene import TEN_LINES, edit, git, state, write

pytestmark = pytest.mark.slow

COMMIT = "git -c user.name=A -c user.email=a@example.invalid commit -q"


@pytest.fixture(scope="module")
def left(tmp_path_factory):
    """A stack that the release has worked in and left. Each conversation has files of its own."""
    old = released.unpack(tmp_path_factory.mktemp("release"))
    stack = Stack(tmp_path_factory.mktemp("upgraded"))
    folder = stack.workspace
    write(folder, {"app.py": TEN_LINES, ".gitignore": "out/\n"})
    (
        git(folder, "init", "--initial-branch=main"),
        git(folder, "add", "."),
        git(folder, "commit", "-m", "Start"),
    )

    def run(script, *options):
        stack.agent("a", f"{script}; ok()")
        return SimpleNamespace(
            **json.loads(stack.cli("run", "Go", "-m", "a", "--json", *options, env=old).stdout)
        )

    try:
        first = run("write('a.txt', 'a\\n')", "--worktree")
        write(Path(first.checkout), {"by-hand.txt": "between\n"})
        waiting = run("write('b.txt', 'b\\n')", "--from", first.id)
        write(Path(first.checkout), {"later.txt": "after\n"})

        given = run("write('c.txt', 'one\\n')", "--worktree")
        applied = run("write('c.txt', 'two\\n')", "--from", given.id)
        stack.cli("apply", applied.id, env=old)
        unapplied = run("write('c.txt', 'three\\n')", "--from", applied.id)

        undoable = run("write('d.txt', 'd')", "--worktree")
        stack.cli("apply", undoable.id, env=old)
        away = f"git switch -qc topic; echo 1 > idea; git add idea; {COMMIT} -m Idea; git switch -q main"
        aside = run(f"shell({away + '; mkdir out; echo x > out/report.csv'!r})", "--worktree")
        in_place = run("write('new.py', 'x'); shell('echo more >> app.py')")
        reverted = run("write('e.txt', 'e')")
        stack.cli("revert", reverted.id, env=old)
        stack.cli("down", env=old)
        assert stack.client.home.unmigrated()
        jobs = (first, waiting, given, applied, unapplied, undoable, aside, in_place, reverted)
        names = "first waiting given applied unapplied undoable aside in_place reverted"
        ids = dict(zip(names.split(), (job.id for job in jobs), strict=True))

        # The first thing that today's code does is the most dangerous.
        stack.configure(retention={"disk": 1, "jobs": 1})
        assert "Removed 0 jobs" in stack.cli("gc").stdout
        reviews = {name: stack.client.get(job_id).review for name, job_id in ids.items()}
        yield SimpleNamespace(stack=stack, client=stack.client, folder=folder, reviews=reviews, **ids)
    finally:
        stack.close()


def test_each_result_gets_its_review(left):
    assert left.reviews == {
        **dict.fromkeys(["first", "waiting", "unapplied", "aside"], "pending"),
        **dict.fromkeys(["given", "applied", "undoable"], "applied"),
        "in_place": None,
        "reverted": "reverted",
    }
    assert left.client.home.unmigrated() == []


def test_a_pending_conversation_is_shown_and_applied_whole_with_what_was_done_by_hand(left):
    files = ["a.txt", "b.txt", "by-hand.txt", "later.txt"]
    assert left.client.diff(left.waiting).count(b"diff --git") == len(files)
    assert b"a.txt" not in left.client.diff(left.waiting, turn=True)
    assert [change.path for change in left.client.get(left.waiting).changes] == files
    assert left.client.apply(left.waiting).changed == left.client.revert(left.waiting).changed == files


def test_a_follow_up_of_an_applied_turn_applies_on_top_of_it(left):
    assert left.client.apply(left.unapplied).changed == ["c.txt"]
    assert (left.folder / "c.txt").read_text() == "three\n"


def test_a_worker_converts_what_a_follow_up_needs_before_anybody_has_looked(new_stack, tmp_path):
    stack, old = new_stack(), released.unpack(tmp_path / "release")
    stack.agent("a", "write(f'turn{launch}', ''); ok()")
    first = json.loads(stack.cli("run", "Go", "-m", "a", "--worktree", "--json", env=old).stdout)["id"]
    stack.cli("down", env=old)
    second = stack.cli_job("run", "More", "--from", first)
    assert stack.client.apply(second.id).changed == ["turn1", "turn2"]


def test_old_backups_are_restored(left):
    assert left.client.undo(left.undoable).changed == ["d.txt"]
    assert left.client.undo(left.reverted).changed == ["e.txt"]
    assert [name in state(left.folder) for name in ("d.txt", "e.txt")] == [False, True]
    assert [left.client.get(job).review for job in (left.undoable, left.reverted)] == ["pending", "applied"]


def test_a_job_that_ran_in_place_is_reverted(left):
    edit(left.folder / "app.py", "line 1", "mine")
    assert "app.py" in left.stack.cli("revert", left.in_place, code=1).stderr
    left.stack.cli("revert", left.in_place, "--all")
    assert (left.folder / "app.py").read_text() == TEN_LINES.replace("line 1", "mine")
    assert not (left.folder / "new.py").exists()


def test_a_branch_and_an_ignored_file_that_only_the_checkout_had_are_kept(left):
    assert git(left.stack.cli("open", left.aside).stdout.strip(), "show", "topic:idea") == "1"
    done = left.client.apply(left.aside, paths=["out"])
    assert (done.changed, done.elsewhere) == (["out/report.csv"], ["the branch topic"])
