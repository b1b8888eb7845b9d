"""What is shown is what is written, and depute destroys nothing: results through the whole stack."""

import os
import pty
import subprocess

import pytest

from depute import Client, NeedsConsent
from depute_worker.workspace import TurnRecord
from depute_worker.workspace.snapshot.outputs import MAX_KEPT_BYTES
from tests.integration.results.moves import EDIT, pending
from tests.stack import DEPUTE, until
from tests.unit.workspace.scene import TEN_LINES, edit, git, state, write

COMMIT = "git -c user.name=A -c user.email=a@example.invalid commit -q"


def paths(changes):
    return [change.path for change in changes]


@pytest.mark.slow
def test_a_conversation_has_one_set_of_files_throughout(stack, repo, run):
    first = run("write('a.txt', 'a\\n')", worktree=True)
    stack.client.apply(first.id), stack.client.revert(first.id)
    second = run("write('b.txt', 'b\\n')", from_=first.id)
    both = ["a.txt", "b.txt"]
    assert paths(second.changes) == paths(stack.client.changes(second.id).changes) == both
    assert "2 files, +2 −0" in stack.cli("status", second.id).stdout
    assert stack.cli("diff", second.id).stdout.count("diff --git") == 2
    assert "a.txt" not in stack.cli("diff", second.id, "--turn").stdout
    assert stack.client.apply(second.id).changed == stack.client.revert(second.id).changed == both
    assert [job.review for job in stack.client.turns(second.id)] == ["reverted", "reverted"]


def test_another_machine_gets_the_whole_result_as_a_patch(stack, repo, run, tmp_path):
    first = run("write('a.txt', 'a\\n')", worktree=True)
    second = run("write('b.txt', 'b\\n')", from_=first.id)
    with Client(home=tmp_path / "laptop", redis=stack.store.link.url) as remote:
        subprocess.run(["git", "apply"], cwd=repo, input=remote.diff(second.id), check=True)
        assert paths(remote.changes(second.id, turn=True, patch=False).changes) == ["b.txt"]
    assert (repo / "a.txt").exists()
    assert (repo / "b.txt").exists()


def test_a_secret_of_an_earlier_turn_stays_out_of_a_follow_ups_patch_in_redis(stack, repo, run, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "s3cret-t0ken-value")
    first = run("write('a.txt', os.environ['API_TOKEN'])", worktree=True)
    monkeypatch.delenv("API_TOKEN")
    second = run("write('b.txt', 'b')", from_=first.id)
    assert stack.store.jobs.patch(second.id) is None
    assert b"s3cret-t0ken-value" in stack.client.diff(second.id)


def test_a_secret_in_a_binary_file_or_in_an_earlier_turns_file_name_stays_out_of_redis(
    stack, repo, run, monkeypatch
):
    monkeypatch.setenv("API_TOKEN", "s3cret-t0ken-value")
    binary = run("write('db.bin', '\\0' + os.environ['API_TOKEN'])", worktree=True)
    assert stack.store.jobs.patch(binary.id) is None
    first = run("write('export?token=' + os.environ['API_TOKEN'], '')", worktree=True)
    monkeypatch.delenv("API_TOKEN")
    second = run("write('b.txt', 'b')", from_=first.id)
    assert paths(second.changes) == ["b.txt", "export?token=[API_TOKEN]"]
    assert "s3cret" not in stack.store.jobs.record(second.id).model_dump_json()


@pytest.mark.slow
def test_revert_asks_before_it_takes_out_what_only_looks_like_a_pending_result(stack, repo, run):
    job = run("write('__init__.py', '')", worktree=True)
    write(repo, {"__init__.py": ""})
    assert "may be yours" in stack.cli("revert", job.id, code=1).stderr
    assert (repo / "__init__.py").exists()


@pytest.mark.slow
def test_ignored_output_that_is_too_large_to_keep_stays_in_its_checkout_while_pending(stack, repo, run):
    job = run(f"os.mkdir('out'); open('out/big', 'w').truncate({MAX_KEPT_BYTES + 1})", worktree=True)
    run("pass", worktree=True)
    assert f"depute open {job.id}" in stack.cli("apply", job.id, code=1).stderr
    stack.cli("apply", job.id, "--path", ".")
    assert pending(stack) == [job.id]
    assert os.path.getsize(f"{stack.cli('open', job.id).stdout.strip()}/out/big") > MAX_KEPT_BYTES


def test_a_job_that_had_to_leave_its_folder_delivers_its_ignored_files_too(stack, repo):
    (
        stack.agent("a", "write('half', ''); sys.exit(1)"),
        stack.agent("b", "shell('mkdir out; echo x > out/r'); ok()"),
    )
    stack.client.pause()
    _, behind = stack.submit(chain=["a"]), stack.submit(chain=["b"])
    stack.client.resume()
    assert (stack.wait(behind).review, (repo / "out/r").read_text()) == ("applied", "x\n")


@pytest.mark.slow
def test_undo_takes_back_the_last_action_of_every_job_named_and_only_once(stack, repo, run):
    one, two = (run(f"write({name!r}, '')", worktree=True).id for name in "ab")
    stack.client.apply(one), stack.client.apply(two)
    assert stack.client.undo(one, two).changed == ["a", "b"]
    stack.client.apply(one, two)
    assert stack.client.undo(one).changed == ["a", "b"]
    stack.client.discard(two)
    assert (stack.client.undo(two).changed, pending(stack)) == ([], [one])


@pytest.mark.slow
def test_a_discarded_result_is_applied_when_named_and_missed_when_built_on(stack, repo, run):
    first = run("write('a', '')", worktree=True)
    dependent = run("write('c', '')", worktree=True, after=[first.id])
    stack.client.discard(first.id)
    assert f"apply {first.id} {dependent.id}" in stack.cli("apply", dependent.id, code=1).stderr
    second = run("write('b', '')", from_=first.id)
    assert stack.client.apply(first.id, second.id).changed == ["a", "b"]


def test_a_follow_up_that_adds_nothing_gets_the_review_that_the_result_has_by_its_end(stack, repo, run):
    first = run("write('a', '')", worktree=True)
    stack.client.apply(first.id)
    stack.agent("a", f"say('Looking.'); wait_for({str(stack.gate())!r}); ok()")
    second = stack.until_job(stack.submit(from_=first.id), lambda job: job.last_action)
    stack.client.revert(first.id)
    stack.gate().touch()
    assert stack.wait(second).review == "reverted"


def test_a_follow_up_in_place_does_not_list_what_was_reverted(stack, repo, run):
    first = run("write('a', '')")
    stack.client.revert(first.id)
    second = run("write('b', '')", from_=first.id)
    assert (paths(second.changes), stack.client.apply(second.id).changed) == (["b"], [])


def test_a_file_that_came_and_went_in_place_is_neither_shown_nor_written(stack, repo):
    stack.agent("b", "shell('touch kept; echo x > brief' if launch == 1 else 'rm brief'); ok()")
    second = stack.run(from_=stack.run(chain=["b"]).id)
    assert [change.path for change in second.changes] == ["kept"]
    assert stack.client.revert(second.id, everything=True).changed == ["kept"]


def test_a_follow_up_shows_that_it_removes_a_file_once_that_file_is_applied(stack, repo, run):
    first = run("write('scratch', '2\\n'); write('a', '1\\n')", worktree=True)
    second = run("os.remove('scratch')", from_=first.id)
    assert paths(second.changes) == ["a"]
    stack.client.apply(first.id)
    assert paths(stack.client.get(second.id).changes) == ["a", "scratch"]
    assert b"deleted file" in stack.client.diff(second.id)
    assert stack.client.apply(second.id).changed == ["scratch"]


@pytest.mark.parametrize("worktree", [True, False])
@pytest.mark.slow
def test_a_result_that_was_thrown_away_can_be_applied_again(stack, repo, run, worktree):
    job = run("edit('app.py', 'line 1', 'agent')", worktree=worktree)
    stack.cli("apply", job.id)
    git(repo, "checkout", ".")
    assert stack.client.apply(job.id).changed == ["app.py"]
    assert "agent" in (repo / "app.py").read_text()


@pytest.mark.slow
def test_results_are_pending_however_their_jobs_ended_until_they_are_decided(stack, repo, run):
    failed = run("write('f', ''); sys.exit(1)", worktree=True)
    run("write('in-place', '')"), run("pass", worktree=True)
    stack.agent("a", "write('c', ''); usage_limit(time.time() + 3600)")
    parked = stack.until_job(stack.submit("Find me", worktree=True), lambda job: job.parked_until)
    assert pending(stack) == [failed.id]
    assert stack.client.cancel(parked.id).review == "pending"
    stack.client.clear_cooldowns()
    question = run("pass", from_=failed.id, mode="ask")
    assert question.state == "succeeded"
    assert pending(stack) == [question.id, parked.id]
    assert pending(stack, "--search", "find") == pending(stack, "--state", "cancelled") == [parked.id]

    assert f"Job {question.id} follows up" in stack.cli("discard", failed.id, code=1).stderr
    stack.cli("discard", parked.id)
    stack.cli("apply", failed.id)
    assert pending(stack) == []
    assert [stack.client.get(job.id).review for job in (parked, question)] == ["discarded", "applied"]
    assert "depute revert" in stack.cli("discard", question.id, code=1).stderr
    stack.cli("apply", failed.id, "--undo")
    assert pending(stack) == [question.id]


def test_a_follow_up_does_not_bring_a_discarded_turn_back(stack, repo, run):
    first = run("write('rejected', '1')", worktree=True)
    stack.client.discard(first.id)
    second = run("write('wanted', '2')", from_=first.id)
    assert paths(second.changes) == ["wanted"]
    stack.client.discard(second.id)
    assert stack.client.apply(second.id).changed == ["wanted"]
    assert stack.client.get(first.id).review == "discarded"


@pytest.mark.slow
def test_a_part_leaves_a_result_pending_and_markers_exit_1(stack, repo, run):
    job = run("edit('app.py', 'line 1', 'agent'); write('new', '')", worktree=True)
    edit(repo / "app.py", "line 1", "mine")
    assert "--markers" in stack.cli("apply", job.id, code=1).stderr
    stack.cli("apply", job.id, "--path", "new")
    assert stack.client.get(job.id).review == "pending"
    assert "Conflict markers" in stack.cli("apply", job.id, "--markers", code=1).stdout
    assert f"mine\n=======\nagent\n>>>>>>> job {job.id}\n" in (repo / "app.py").read_text()


def test_a_commit_in_place_is_recorded_with_the_files_that_it_took(stack, repo, run):
    write(repo, {"draft": "mine"})
    job = run(f"write('a', ''); shell('git add -A; {COMMIT} -m Everything')")
    [commit] = TurnRecord.read(stack.client.home.job_folder(job.id)).repository.commits
    assert (paths(job.changes), commit) == (["a"], (git(repo, "rev-parse", "HEAD"), "Everything", 2))


@pytest.mark.slow
def test_work_on_another_branch_stays_pending_and_can_be_reached(stack, repo, run):
    away = f"git switch -qc topic; echo 1 > idea; git add idea; {COMMIT} -m Idea; git switch -q main"
    job = run(f"shell({away!r}); write('a', '')", worktree=True)
    run("write('other', '')", worktree=True)  # It takes the checkout over.
    assert stack.client.apply(job.id).elsewhere == ["the branch topic"]
    assert stack.client.get(job.id).review == "pending"
    assert git(stack.cli("open", job.id).stdout.strip(), "show", "topic:idea") == "1"


@pytest.mark.slow
def test_an_ignored_file_of_a_worktree_is_named_and_kept_while_pending(stack, repo, run):
    job = run("shell('mkdir out; echo x > out/report.csv; touch out/log')", worktree=True)
    assert "A out/report.csv (ignored" in stack.cli("status", job.id).stdout
    stack.configure(retention={"disk": 1})
    stack.cli("gc", "--older-than", "0")
    assert "--path" in stack.cli("apply", job.id, code=1).stderr
    stack.cli("apply", job.id, "--path", "out/log")
    assert pending(stack) == [job.id]
    stack.cli("apply", job.id, "--path", "out")
    assert ((repo / "out/report.csv").read_text(), pending(stack)) == ("x\n", [])


@pytest.mark.slow
def test_what_a_check_or_a_reading_job_leaves_in_ignored_folders_is_no_result(stack, repo, run):
    check = "mkdir -p out; touch out/coverage; test ! -e out/report.csv || touch out/report.csv"
    idle = run("pass", worktree=True, check=check)
    assert (idle.changes, idle.review, idle.cautions[0].kind) == ([], None, "no_changes")
    assert run(f"shell({check!r})", worktree=True, mode="ask").review is None
    busy = run("shell('mkdir out; echo x > out/report.csv')", worktree=True, check=check)
    assert paths(busy.changes) == ["out/report.csv"]


@pytest.mark.parametrize(
    "script",
    [
        "shell('mv app.py final.py'); write('final.py', 'all new')",
        "write('m.py', ''); shell('echo import m >> app.py')",
    ],
)
@pytest.mark.slow
def test_revert_is_whole_or_nothing_where_a_command_did_a_part(stack, repo, run, script):
    start, job = state(repo), run(script)
    end = state(repo)
    refusal = stack.cli("revert", job.id, code=1).stderr
    assert "diff --git a/app.py" in refusal
    assert "--all" in refusal
    assert (state(repo), stack.client.get(job.id).review) == (end, None)
    stack.cli("revert", job.id, "--all")
    assert (state(repo), stack.client.get(job.id).review) == (start, "reverted")


@pytest.mark.parametrize(
    "tool", ["edit('app.py', 'line 1', 'agent')", "write('app.py', open('app.py').read() + '!')"]
)
@pytest.mark.parametrize("first", ["agent", "user"])
def test_a_line_that_the_user_saved_meanwhile_is_not_reverted_unasked(stack, repo, tool, first):
    steps = [
        tool,
        f"say('Waiting.'); open({str(stack.gate('ready'))!r}, 'w'); wait_for({str(stack.gate())!r})",
    ]
    stack.agent("a", "\n".join([EDIT, *(steps if first == "agent" else steps[::-1]), "ok()"]))
    job = stack.submit()
    until(stack.gate("ready").exists)
    edit(repo / "app.py", "line 8", "mine")
    stack.gate().touch()
    with pytest.raises(NeedsConsent) as doubt:
        stack.client.revert(stack.wait(job).id)
    assert (doubt.value.paths, b"-mine\n" in doubt.value.patch) == (["app.py"], True)
    assert "mine" in (repo / "app.py").read_text()


@pytest.mark.parametrize(("reply", "code"), [("y", 0), ("n", 1)])
@pytest.mark.slow
def test_at_a_terminal_revert_asks(stack, repo, run, reply, code):
    job = run("shell('echo x > new; echo noise >&2')")
    ours, theirs = pty.openpty()
    os.write(ours, f"{reply}\n".encode())
    done = subprocess.run(
        [DEPUTE, "revert", job.id], env=stack.env, stdin=theirs, stdout=theirs, stderr=theirs
    )
    shown = os.read(ours, 10_000).decode()
    os.close(ours), os.close(theirs)
    assert "may be yours" in shown
    assert (done.returncode, (repo / "new").exists()) == (code, bool(code))


def test_what_only_edit_tools_did_is_reverted_unasked_after_later_commits_and_edits(stack, repo, run):
    job = run("edit('app.py', 'line 1', 'one'); edit('app.py', 'one', 'two'); write('new.py', 'x')")
    write(repo, {"unrelated": "1"}), git(repo, "add", "unrelated"), git(repo, "commit", "-m", "Mine")
    edit(repo / "app.py", "line 8", "mine")
    assert stack.client.revert(job.id).changed == ["app.py", "new.py"]
    assert (repo / "app.py").read_text() == TEN_LINES.replace("line 8", "mine")


def test_a_moved_nested_repository_is_not_parted_from_its_history(stack, repo, run):
    write(repo, {"lib/code": "1\n"}), git(repo / "lib", "init")
    job = run("shell('mkdir vendor; mv lib vendor/lib')")
    end = state(repo)
    assert "lib/.git" in stack.cli("revert", job.id, "--all", code=1).stderr
    assert state(repo) == end


@pytest.mark.slow
def test_a_job_cannot_remove_results(stack, repo, run):
    job = run("write('a', '')", worktree=True)
    stack.cli("gc", job.id, env={"DEPUTE_JOB": job.id}, code=2)
    assert pending(stack) == [job.id]


@pytest.mark.slow
def test_diff_shows_a_running_job_as_it_is_now(stack, repo, run):
    first = run("write('a', '1\\n')", worktree=True)
    stack.agent("a", "write('b', '2\\n'); say('Half way.'); hang()")
    job = stack.until_job(stack.submit(from_=first.id), lambda job: "Half" in (job.last_action or ""))
    assert stack.cli("diff", job.id).stdout.count("new file") == 2
    assert paths(stack.client.changes(job.id, turn=True).changes) == ["b"]
    assert stack.client.get(job.id).changes is None
