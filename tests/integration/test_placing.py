"""A job sees the work that it should, on the branch that it was meant for, and no failed job's leftovers."""

import pytest

from tests.stack import until
from tests.unit.workspace.scene import git, write

AGENT = """
name = prompt.split()[0]
if name == 'break':
    write('app.py', 'import missing\\n' + open('app.py').read())
elif name == 'rewrite':
    write('app.py', 'import os\\n' + open('app.py').read())
elif name != 'look':
    write(name, subprocess.run(['git', 'branch', '--show-current'], capture_output=True, text=True).stdout)
ok(open('app.py').read() + ' '.join(sorted(os.listdir())))
"""
CHECK = "! grep -q missing app.py"


@pytest.fixture
def repo(stack):
    write(stack.workspace, {"app.py": "print(1)\n"})
    git(stack.workspace, "init", "-b", "main")
    git(stack.workspace, "add", ".")
    git(stack.workspace, "commit", "-m", "Start")
    stack.agent("a", AGENT)
    return stack.workspace


def queued(stack, *requests):
    """Each is a task, or a task and its options. All are queued before the first starts."""
    stack.client.pause()
    pairs = [(each, {}) if isinstance(each, str) else each for each in requests]
    return [stack.submit(task, **{"check": CHECK, "repairs": 0, **options}) for task, options in pairs]


def ended(stack, jobs):
    stack.client.resume()
    return [stack.wait(job) for job in jobs]


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["ask", "agent"])
def test_a_job_after_a_pending_result_sees_it_in_any_mode(stack, repo, mode):
    first = stack.submit("new.txt", worktree=True)
    second = stack.wait(stack.submit("look", after=[first.id], mode=mode))
    third = stack.run("look again", after=[second.id], mode="ask")
    assert "new.txt" in second.answer
    assert "new.txt" in third.answer
    assert not (repo / "new.txt").exists()
    stack.client.apply(first.id)
    assert not stack.run("look", after=[first.id], mode=mode).checkout


@pytest.mark.slow
def test_jobs_queued_behind_a_failure_are_judged_on_their_own_work_and_applied(stack, repo):
    jobs = queued(
        stack, "one.txt", "break", "two.txt", ("look", {"mode": "ask"}), ("3.txt", {"worktree": True})
    )
    one, broken, two, reader, apart = ended(stack, jobs)
    assert [job.state for job in (one, broken, two, reader, apart)] == [
        "succeeded",
        "failed",
        *["succeeded"] * 3,
    ]
    assert (one.checkout, two.review, apart.review) == (None, "applied", "pending")
    assert f"without the edits that job {broken.id} left" in two.notes[0]
    assert "one.txt two.txt" in reader.answer
    assert (repo / "two.txt").exists()
    assert "import missing" in (repo / "app.py").read_text()

    mender = stack.run("look")  # Whoever submits now has seen the failure, and may want its edits.
    assert ("import missing" in mender.answer, mender.checkout) == (True, None)
    assert not stack.store.link.send(lambda redis: redis.exists("depute:leftovers"))
    stack.client.revert(two.id)
    assert not (repo / "two.txt").exists()


@pytest.mark.slow
def test_a_displaced_job_does_not_replace_an_ignored_file_that_it_never_saw(stack, repo):
    write(repo, {".gitignore": ".env\n", ".env": "mine\n"})
    stack.agent("b", "shell('echo theirs >> .env; touch new'); ok()")
    _, job = ended(stack, queued(stack, ("break", {"chain": ["a"]}), ("Go", {"chain": ["b"]})))
    assert ((repo / ".env").read_text(), (repo / "new").exists()) == ("mine\n", True)
    assert f"depute apply {job.id} --path" in job.notes[-1]


@pytest.mark.slow
def test_work_that_clashes_with_the_leftovers_stays_pending_and_can_be_followed_up(stack, repo):
    _, job = ended(stack, queued(stack, "break", "rewrite"))
    assert (job.state, job.review) == ("succeeded", "pending")
    assert "Not applied" in job.notes[1]
    assert (repo / "app.py").read_text() == "import missing\nprint(1)\n"
    assert stack.run("look", from_=job.id).answer.startswith("import os\nprint(1)\n")


@pytest.mark.slow
def test_jobs_wait_for_their_branch_in_order_while_others_pass(stack, repo):
    git(repo, "switch", "-c", "feature")
    jobs = queued(stack, "one.txt", "two.txt", ("look", {"mode": "ask"}))
    git(repo, "switch", "main")
    stack.client.resume()
    assert stack.run("other.txt").state == "succeeded"
    for job in jobs:
        waiting = stack.until_job(job, lambda job: job.waiting and job.waiting.reason == "branch")
        assert f"the branch feature of {repo} to be checked out again" in waiting.waiting_for
    assert "branch feature" in until(lambda: stack.events(jobs[0], "parked"))[0].text

    git(repo, "switch", "feature")
    assert "one.txt other.txt two.txt" in ended(stack, jobs)[2].answer
    assert [(repo / name).read_text() for name in ("one.txt", "two.txt")] == ["feature\n"] * 2
    assert [launch["job"] for launch in stack.launches()[1:]] == [job.id for job in jobs]


def test_a_worktree_starts_from_its_branch_instead_of_waiting(stack, repo):
    git(repo, "switch", "-c", "feature")
    write(repo, {"feature.txt": "f"})
    git(repo, "add", ".")
    git(repo, "commit", "-m", "Feature")
    jobs = queued(stack, ("look", {"worktree": True}))
    git(repo, "switch", "main")
    assert "feature.txt" in ended(stack, jobs)[0].answer


def test_a_follow_up_goes_on_where_its_conversation_switched_to(stack, repo):
    stack.agent("a", "shell('git switch -qc topic') if launch == 1 else None; ok()")
    [first] = queued(stack, "Branch off")
    second = stack.submit("Go on", from_=first.id)
    assert [job.state for job in ended(stack, [first, second])] == ["succeeded"] * 2


def test_the_edits_of_a_job_that_is_cancelled_while_parked_reach_nobody_either(stack, repo):
    stack.agent("limited", "write('app.py', 'import missing'); usage_limit(time.time() + 3600)")
    parked, behind = queued(stack, ("break", {"chain": ["limited"]}), ("two.txt", {"chain": ["a"]}))
    stack.client.resume()
    stack.until_job(parked, lambda job: job.parked_until)
    stack.client.cancel(parked.id)
    assert (stack.wait(behind).state, (repo / "two.txt").exists()) == ("succeeded", True)


@pytest.mark.slow
def test_the_follow_ups_of_a_displaced_job_stay_in_its_folder_and_see_todays_files(stack, repo):
    _, first = ended(stack, queued(stack, "break", "one.txt"))
    stack.client.revert(first.id)
    write(repo, {"app.py": "print(2)\n"})
    second = stack.run("two.txt", from_=first.id)
    assert (second.checkout, second.review) == (first.checkout, "applied")
    assert second.answer == "print(2)\n.git app.py two.txt"
    assert stack.launches()[-1]["resumed"] == first.attempts[0].conversation_id
    assert [change.path for change in second.changes] == ["two.txt"]
    assert sorted(path.name for path in repo.glob("*.txt")) == ["two.txt"]


@pytest.mark.slow
def test_a_file_that_displaced_turns_add_and_remove_is_not_shown(stack, repo):
    _, first = ended(stack, queued(stack, "break", "one.txt"))
    stack.agent("a", "os.remove('one.txt'); write('two.txt', ''); ok()")
    second = stack.run(from_=first.id, check="true")
    assert ([change.path for change in second.changes], (repo / "one.txt").exists()) == (["two.txt"], False)


@pytest.mark.slow
def test_a_follow_up_that_has_to_leave_its_folder_gets_a_hand_over(stack, repo):
    first = stack.run("one.txt")
    _, second = ended(stack, queued(stack, "break", ("two.txt", {"from_": first.id})))
    assert (second.review, stack.launches()[-1]["resumed"]) == ("applied", None)
    assert "bound to another folder" in second.attempts[0].notes[0]


@pytest.mark.slow
@pytest.mark.parametrize("folder", [".", "src"])
def test_a_worktree_starts_without_the_edits_of_a_job_that_is_not_done(stack, repo, folder):
    write(repo, {"src/old": "old", "src/gone": "", "draft": "mine"})
    (repo / "src/gone").chmod(0o600)
    commit = "git add .; git -c user.name=A -c user.email=a@example.invalid commit -m Half"
    half = f"echo half > old; rm gone; touch new; {commit}"
    stack.agent("half", f"shell('cd {repo}/src; {half}'); usage_limit(time.time() + 3600)")
    look = 'cat src/old; stat -c " %n %a" src/gone src/new; git log --format=%s'
    stack.agent("b", f"ok(os.popen({look!r}).read())")
    editing = stack.submit(chain=["half"], workspace=repo / folder)
    stack.until_job(editing, lambda job: job.parked_until)
    job = stack.run(chain=["b"], worktree=True)
    assert job.answer.split() == ["old", "src/gone", "600", "Start"]
    assert f"before job {editing.id}" in job.notes[0]
