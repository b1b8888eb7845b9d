"""Measured changes, checks, structured answers, worktrees, apply and revert, through the whole stack."""

import subprocess

import pydantic
import pytest

from depute.errors import BadInput, Conflict
from tests.stack import kinds, until


def git(folder, *args, **options):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(["git", *identity, *args], cwd=folder, check=True, capture_output=True, **options)


@pytest.fixture
def repo(stack):
    """A repository with a commit, a stash, a staged edit and an untracked file."""
    folder = stack.workspace
    git(folder, "init")
    (folder / "app.py").write_text("".join(f"line {n}\n" for n in range(20)))
    (folder / ".gitignore").write_text(".env\nbuilt\n")
    git(folder, "add", "."), git(folder, "commit", "-m", "Start")
    (folder / "app.py").write_text("stashed\n"), git(folder, "stash")
    (folder / "staged.txt").write_text("staged\n"), git(folder, "add", "staged.txt")
    (folder / "draft.txt").write_text("mine\n")
    (folder / ".env").write_text("SETTING=1\n")
    return folder


def git_files(repo):
    return {path: path.read_bytes() for path in (repo / ".git").rglob("*") if path.is_file()}


def summary(job):
    return {change.path: (change.operation, change.by_agent) for change in job.changes}


@pytest.mark.slow
def test_changes_are_measured_and_reverted_and_the_users_git_is_untouched(stack, repo):
    before = git_files(repo)
    stack.agent("a", "write('new.py', 'x = 1\\n'); shell('echo more >> app.py'); sys.exit(1)")
    job = stack.run()
    assert (job.state, summary(job)) == ("failed", {"new.py": ("added", True), "app.py": ("modified", False)})
    assert "2 files, +2 −0" in stack.cli("diff", job.id, "--stat").stdout
    git(repo, "apply", "--check", "--reverse", input=stack.cli("diff", job.id, text=False).stdout)

    assert "app.py" in stack.cli("revert", job.id, "--path", "new.py").stdout.partition("Left as")[2]
    assert not (repo / "new.py").exists()
    stack.cli("revert", job.id, "--undo")
    assert (repo / "new.py").exists()
    stack.cli("revert", job.id, "--all")
    assert (repo / "app.py").read_text().endswith("line 19\n")
    assert (repo / "draft.txt").read_text() == "mine\n"
    assert git_files(repo) == before


def test_a_cancelled_job_is_measured_and_one_that_never_ran_is_not(stack):
    stack.agent("a", "write('half.py', 'x'); hang()")
    running, queued = stack.submit(), stack.submit()
    stack.until_job(running, lambda job: job.last_action and (stack.workspace / "half.py").exists())
    stack.cli("cancel", running.id, queued.id)
    assert summary(stack.wait(running)) == {"half.py": ("added", True)}
    assert stack.wait(queued).changes is None
    assert "not measured" in stack.cli("diff", queued.id, code=1).stderr


@pytest.mark.parametrize("action", ["write('a.txt', 'x')", "shell('touch a.txt')"])
def test_a_read_only_job_that_wrote_is_a_violation(stack, action):
    stack.agent("a", f"{action}; ok()")
    assert kinds(stack.run(mode="ask", chain=["a", "a:other"], sandbox=False)) == ["read_only_violation"]


def test_a_person_editing_beside_a_job_that_only_reads_does_not_fail_it(stack):
    stack.agent(
        "a", f"tool_end(tool_start('Read', file_path='a.txt')); wait_for({str(stack.gate())!r}); ok()"
    )
    job = stack.until_job(stack.submit(mode="plan"), lambda job: job.last_action)
    (stack.workspace / "a.txt").write_text("mine")
    stack.gate().touch()
    job = stack.wait(job)
    assert (job.state, summary(job)) == ("succeeded", {"a.txt": ("added", False)})


CHECK = "test -e fixed || { echo fixed is missing; exit 3; }"


def test_a_failed_check_goes_back_to_the_conversation_and_then_to_the_next_target(stack):
    stack.agent("a"), stack.agent("b", "write('fixed', ''); ok()")
    job = stack.run(check=CHECK)
    assert kinds(job) == ["check_failed", "check_failed", None]
    _, repair, takeover = stack.launches()
    assert (repair["resumed"], takeover["resumed"]) == (job.attempts[0].conversation_id, None)
    assert all("<output>\nfixed is missing" in launch["prompt"] for launch in (repair, takeover))
    assert stack.client.status().cooldowns == []


def test_a_check_that_never_passes_fails_the_job_with_its_output(stack):
    stack.agent("a")
    report = stack.cli("run", "x", "--check", CHECK, "--repairs", "0", code=1).stdout
    assert "check failed" in report
    assert "Check output:\nfixed is missing" in report


def test_a_check_that_cannot_start_buys_no_repair(stack):
    stack.agent("a")
    assert kinds(stack.run(check="no-such-command", chain=["a", "a:other"])) == ["check_failed"]


@pytest.mark.slow
def test_killing_the_worker_in_a_check_and_in_a_repair_changes_nothing(stack):
    checks, checked, repaired = stack.scratch / "checks", stack.gate("checked"), stack.gate("repaired")
    stack.agent(
        "a", f"write('first', '') if launch == 1 else (wait_for({str(repaired)!r}), write('fixed', '')); ok()"
    )
    job = stack.submit(check=f"echo >> {checks}; until [ -e {checked} ]; do sleep 0.02; done; {CHECK}")
    until(checks.exists)
    stack.kill()
    checked.touch()
    until(lambda: len(stack.launches()) == 2)
    stack.kill()
    repaired.touch()
    job = stack.wait(job)
    assert (kinds(job), set(summary(job))) == (["check_failed", None], {"first", "fixed"})
    assert (len(stack.launches()), checks.read_text()) == (2, "\n\n")


class Count(pydantic.BaseModel):
    files: int


def test_an_answer_is_validated_and_repaired_once(stack):
    stack.agent(
        "a", """ok('{"files": "three"}' if launch == 1 else 'Here:\\n```json\\n{"files": 3}\\n```')"""
    )
    job = stack.run(schema=Count)
    assert (kinds(job), job.output) == (["invalid_output", None], {"files": 3})
    assert "$.files" in stack.launches()[1]["prompt"]
    hopeless = stack.run(schema=Count, chain=[stack.agent("b", "ok('No idea')"), "a"])
    assert (kinds(hopeless), hopeless.output) == (["invalid_output"] * 2, None)


@pytest.mark.parametrize(
    "schema", [{"type": "nonsense"}, {"items": {"$ref": "http://127.0.0.1:9/s.json"}}, {"$ref": "#/no"}]
)
def test_a_bad_schema_is_refused_at_submission(stack, schema):
    stack.agent("a")
    with pytest.raises(BadInput, match="schema"):
        stack.submit(schema=schema)


@pytest.mark.slow
def test_a_worktree_starts_from_the_users_files_and_is_applied_with_its_follow_up(stack, repo):
    stack.configure(worktree={"setup": "cp .env built", "copy": [".env"]})
    stack.agent("a", "write(f'turn{launch}.txt', open('draft.txt').read() + open('built').read()); ok()")
    before = git_files(repo)
    first = stack.run(worktree=True)
    second = stack.run(from_=first.id)
    assert (second.checkout, set(summary(second))) == (first.checkout, {"turn1.txt", "turn2.txt"})
    assert not (repo / "turn1.txt").exists()
    stack.cli("apply", second.id)
    assert [(repo / f"turn{n}.txt").read_text() for n in (1, 2)] == ["mine\nSETTING=1\n"] * 2
    stack.cli("apply", second.id, "--undo")
    assert not list(repo.glob("turn*"))
    assert [stack.client.get(job.id).review for job in (first, second)] == ["pending", "pending"]
    stack.cli("apply", second.id)
    for job, left in ((second, ["turn1.txt"]), (first, [])):
        stack.cli("revert", job.id, "--turn")
        assert [path.name for path in repo.glob("turn*")] == left
    assert git_files(repo) == before


def test_a_conflict_exits_1_names_the_file_and_changes_nothing(stack, repo):
    stack.agent("a", "write('app.py', 'theirs\\n'); write('other.py', ''); ok()")
    job = stack.run(worktree=True)
    (repo / "app.py").write_text("mine\n")
    assert "app.py" in stack.cli("apply", job.id, code=1).stderr
    assert ((repo / "app.py").read_text(), (repo / "other.py").exists()) == ("mine\n", False)


@pytest.mark.slow
def test_a_dependent_starts_from_the_answers_and_changes_of_the_jobs_before_it(stack, repo):
    stack.agent(
        "a", "write(f'step{launch}', ''); ok(f'Saw {sorted(f for f in os.listdir() if \"step\" in f)}')"
    )
    jobs = [stack.submit(worktree=True)]
    for _ in range(2):
        jobs.append(stack.submit(worktree=True, after=[jobs[-1].id]))
    assert stack.wait(jobs[2]).answer == "Saw ['step1', 'step2', 'step3']"
    assert "Saw ['step1', 'step2']" in stack.launches()[2]["prompt"]
    ids = [job.id for job in jobs]
    assert f"depute apply {' '.join(ids)}" in stack.cli("apply", jobs[2].id, code=1).stderr
    assert stack.client.apply(*reversed(ids)).changed == ["step1", "step2", "step3"]


def test_a_failed_set_up_fails_the_job_before_any_agent(stack):
    stack.configure(worktree={"setup": "echo no network; exit 1"})
    stack.agent("a")
    job = stack.run(worktree=True)
    assert (job.failure.kind, "no network" in job.failure.message, stack.launches()) == (
        "setup_failed",
        True,
        [],
    )
    with pytest.raises(Conflict):
        stack.client.diff(job.id)


def test_a_job_that_parked_without_edits_is_not_charged_with_the_next_jobs(stack):
    stack.agent("a", "usage_limit(time.time() + 3600) if launch == 1 else (write('own', ''), ok())")
    parked = stack.until_job(stack.submit(), lambda job: job.parked_until)
    stack.run(chain=[stack.agent("b", "write('other', ''); ok()")])
    stack.client.clear_cooldowns()
    assert set(summary(stack.wait(parked))) == {"own"}


def test_changes_are_measured_when_the_first_target_was_never_launched(stack):
    stack.configure(backends={"missing": {"driver": "command", "command": ["/no/such/agent"]}})
    stack.agent("a", "write('own', ''); ok()")
    assert set(summary(stack.run())) == {"own"}


@pytest.mark.slow
def test_nothing_is_applied_under_a_parked_job_that_has_edits(stack):
    apart = stack.run(chain=[stack.agent("b", "write('apart', ''); ok()")], worktree=True)
    stack.agent("a", "write('half', ''); usage_limit(time.time() + 3600)")
    parked = stack.until_job(stack.submit(chain=["a"]), lambda job: job.parked_until)
    assert f"depute wait {parked.id}" in stack.cli("apply", apart.id, code=1).stderr
