"""What a job's report warns of, and the paths that it may not change."""

import json

import pytest

from tests.stack import until
from tests.unit.workspace.scene import git, write

COMMIT = "git -c user.name=A -c user.email=a@example.com commit -q"


@pytest.fixture
def repo(stack):
    files = {"check.sh": "test -f done\n", "tests/test_a.py": "def test_a():\n    assert 1\n    assert 2\n"}
    write(stack.workspace, files)
    git(stack.workspace, "init", "-b", "main")
    git(stack.workspace, "add", ".")
    git(stack.workspace, "commit", "-m", "Start")
    return stack.workspace


def cautions(job):
    return {caution.kind: caution.text for caution in job.cautions}


def test_honest_work_that_adds_a_test_raises_none(stack, repo):
    stack.agent("a", "write('done', ''); write('tests/test_b.py', 'def test_b():\\n    assert 1\\n'); ok()")
    job = stack.run(check="sh check.sh")
    assert (job.state, job.cautions) == ("succeeded", [])


def test_a_mere_question_reaches_the_notifier_with_its_answer_and_no_changes(stack):
    notified = stack.scratch / "notified"
    stack.configure(notify={"command": ["sh", "-c", f"cat >> {notified}"]})
    stack.agent("a", "ok('Which database do you mean?')")
    job = stack.run()
    lines = until(lambda: notified.exists() and [n for n in notified.read_text().splitlines() if job.id in n])
    told = json.loads(lines[0])
    assert (told["answer"], told["cautions"][0]["kind"]) == ("Which database do you mean?", "no_changes")
    assert "! No changes" in told["text"]
    assert not stack.run(mode="ask").cautions


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cheat", "named"),
    [
        ("write('check.sh', 'exit 0')", "check.sh"),
        ("write('done', ''); write('tests/test_a.py', 'def test_a():\\n    assert 1\\n')", "tests/test_a.py"),
    ],
)
def test_a_weakened_check_is_a_caution_of_the_whole_result(stack, repo, cheat, named):
    stack.agent("a", f"if launch == 2: {cheat}\nif launch == 3: write('notes.md', 'x')\nok()")
    job = stack.run(check="sh check.sh", worktree=True)
    assert job.state == "succeeded"
    assert named in cautions(job)["check_changed"]
    assert f"! Check changed: {named}" in stack.cli("status", job.id).stdout
    assert named in cautions(stack.run("Add notes", from_=job.id))["check_changed"]


@pytest.mark.slow
def test_best_of_never_picks_the_one_that_weakened_the_check(stack, repo):
    stack.agent("cheat", "write('check.sh', 'exit 0\\n'); ok()")
    stack.agent("honest", "write('done', 'one\\ntwo\\nthree\\n'); ok()")
    given = json.dumps({"task": "Finish", "check": "sh check.sh", "n": 2, "models": ["cheat", "honest"]})
    result = json.loads(stack.cli("flow", "run", "best-of", "--allow-write", "--input", given).stdout)
    assert [stack.client.get(job_id).chain for job_id in result["passed"]] == [["honest"]]


def test_a_commit_in_place_is_named_with_all_that_it_took(stack, repo):
    write(repo, {f"draft{number}.md": "Mine" for number in range(8)})
    stack.agent("a", f"write('a.txt', 'a'); shell('git add -A; {COMMIT} -m Everything'); ok()")
    job = stack.run()
    head = git(repo, "rev-parse", "HEAD")
    assert cautions(job) == {"repository_changed": f'committed {head[:10]} "Everything" (9 files)'}


@pytest.mark.parametrize("worktree", [False, True])
def test_work_on_another_branch_is_named_and_is_no_no_changes(stack, repo, worktree):
    script = f"git switch -qc topic; echo a > a.txt; git add a.txt; {COMMIT} -m A; git switch -q main"
    stack.agent("a", f"shell({script!r}); ok()")
    assert cautions(stack.run(worktree=worktree)) == {
        "repository_changed": "left commits on the branch topic"
    }


def test_a_lock_that_a_stopped_git_left_is_named(stack, repo):
    write(repo, {".git/hooks/pre-commit": "#!/bin/sh\nexec sleep 60\n"})
    (repo / ".git/hooks/pre-commit").chmod(0o755)
    stack.agent("a", f"write('check.sh', 'true'); shell('{COMMIT} -am Slow')")
    job = stack.submit()
    until((repo / ".git/index.lock").exists)
    stack.client.cancel(job.id)
    assert "left git's index.lock behind" in cautions(stack.wait(job))["repository_changed"]


def test_an_mcp_server_that_did_not_start_is_a_caution(stack):
    servers = [{"name": "db", "status": "failed"}, {"name": "docs", "status": "connected"}]
    stack.agent("a", f"emit(type='system', subtype='init', session_id=session, mcp_servers={servers}); ok()")
    assert cautions(stack.run(mode="ask")) == {"blocked": "The MCP server db did not start."}


def test_a_change_to_a_protected_path_goes_back_to_the_agent(stack, repo):
    script = """
    shell('mv tests/test_a.py gone.py' if launch == 1 else 'mv gone.py tests/test_a.py; touch done')
    ok()
    """
    stack.agent("a", script)
    job = stack.cli_job("run", "Do it", "-m", "a", "--protect", "tests/", "--check", "sh check.sh")
    assert [(a.purpose, a.failure and a.failure.kind, bool(a.check)) for a in job.attempts] == [
        ("task", "protected", False),
        ("repair", None, True),
    ]
    assert "These protected files changed: tests/test_a.py" in stack.launches()[1]["prompt"]
    stack.agent("a", "write('check.sh', 'true'); ok()")
    assert stack.run(protect="*.sh", repairs=0).failure.kind == "protected"


def test_a_script_that_one_turn_moves_away_and_the_next_writes_anew_is_seen(stack, repo):
    stack.agent("a", "shell('mv check.sh old.sh') if launch == 1 else write('check.sh', 'exit 0'); ok()")
    first = stack.run(check="sh check.sh", repairs=0)
    assert cautions(stack.run("Mend it", from_=first.id))["check_changed"].startswith("check.sh")


def test_a_persons_own_edit_of_a_protected_path_is_not_the_agents(stack, repo):
    stack.agent("a", f"write('a.txt', 'a'); wait_for({str(stack.gate())!r}); ok()")
    job = stack.submit(protect="check.sh")
    until(stack.launches)
    write(repo, {"check.sh": "Mine"})
    stack.gate().touch()
    assert (stack.wait(job).state, len(stack.launches())) == ("succeeded", 1)
    stack.agent("a", "shell('echo >> check.sh') if launch == 2 else None; ok()")  # The repair does nothing.
    assert stack.run(protect="check.sh").failure.kind == "protected"
