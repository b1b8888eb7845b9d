"""What a job has without being given it: from its conversation, and from its project's config."""

import json

import pytest

from depute import BadInput, Client
from tests.stack import until
from tests.unit.workspace.scene import git

PROJECT = """
[job]
check = "test -f ok"
worktree = true
protect = ["tests/conftest.py", "*.lock"]
time_limit = "10m"

[worktree]
setup = "true"
copy = [".env", "app/.env"]
"""


@pytest.fixture
def paused(stack):
    stack.agent("a")
    stack.client.pause()
    return stack


def configure_project(stack, text=PROJECT):
    (stack.workspace / ".depute").mkdir(exist_ok=True)
    (stack.workspace / ".depute/config.toml").write_bytes(text.encode())


@pytest.mark.slow
def test_a_follow_up_is_held_to_its_conversations_check_and_limits(stack):
    stack.agent("a", "write(f'doc{launch}.md', 'x'); ok()")
    terms = {"check": "test -f ok", "repairs": 0, "max_cost": 2, "time_limit": 99, "protect": ["*.lock"]}
    first = stack.run(**terms)
    stack.agent("a")
    question = stack.run("Why?", from_=first.id, mode="ask")
    second = stack.run("Add a doc", from_=question.id, mode="agent")
    assert (first.state, question.state, second.state) == ("failed", "succeeded", "failed")
    assert second.failure.kind == "check_failed"
    assert second.model_dump(include=set(terms)) == terms
    assert stack.run("Never mind the check", from_=second.id, check="").state == "succeeded"


def test_flags_outrank_the_project_which_is_read_at_submission(paused):
    configure_project(paused)
    job = paused.cli_job("submit", "Do it")
    flagged = paused.cli_job("submit", "Do it", "--no-worktree", "--check", "true")
    configure_project(paused, "")
    assert (paused.client.get(job.id).check, job.worktree, job.time_limit) == ("test -f ok", True, 600)
    assert (flagged.check, flagged.worktree, flagged.protect) == ("true", False, job.protect)
    record = paused.store.jobs.record(job.id)
    assert (record.setup, record.copy_) == ("true", [".env", "app/.env"])


def test_in_a_subfolder_the_projects_commands_and_patterns_keep_their_meaning(paused):
    configure_project(paused)
    git(paused.workspace, "init")
    for name in ("tests", "app"):
        (paused.workspace / name).mkdir()
    job = paused.submit(workspace=paused.workspace / "tests")
    assert (job.check, job.protect) == ("cd .. && test -f ok", ["/conftest.py", "*.lock"])
    assert paused.store.jobs.record(paused.submit(workspace=paused.workspace / "app").id).copy_ == [".env"]
    paused.configure(trusted=[str(paused.workspace / "app")])
    assert paused.submit(workspace=paused.workspace / "app").check is None


def test_a_project_file_as_windows_saves_it_reads_the_same(paused):
    configure_project(
        paused, "\ufeff" + PROJECT.replace("\n", "\r\n").replace("[job]", "[Job]").replace("time_", "Time-")
    )
    assert (paused.submit().check, paused.submit().time_limit) == ("test -f ok", 600)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[job]\nchek = 'x'", "job.chek: unknown key"),
        ("[job]\nrepairs = -1", "job.repairs"),
        ("[job]\nchain = ['nobody']", "job.chain: unknown backend"),
        ("[job]\ncontext = ['~/.ssh/id_rsa']", "context cannot have a default"),
        ("check = 'x'", "check: put it under [job]"),
        ("[job", "not valid TOML"),
        *((f"{key} = 1", f"{key}: a project cannot set this") for key in ("trusted", "daily_cost")),
        *((f"[{key}]", f"{key}: a project cannot set this") for key in ("backends", "notify", "worker")),
    ],
)
def test_a_broken_or_overreaching_project_file_names_its_key_and_queues_nothing(paused, text, named):
    configure_project(paused, text)
    said = paused.cli("submit", "Do it", code=2).stderr
    assert named in said
    assert ".depute/config.toml" in said
    assert not paused.client.list()


def test_a_base_is_fixed_at_submission(paused):
    git(paused.workspace, "init", "-b", "main")
    git(paused.workspace, "commit", "--allow-empty", "-m", "One")
    job = paused.submit(base="main")
    assert (job.base, job.worktree) == (git(paused.workspace, "rev-parse", "HEAD"), True)
    for options in ({"base": "nowhere"}, {"base": "--all"}, {"base": "main", "worktree": False}):
        with pytest.raises(BadInput, match="base"):
            paused.submit(**options)


@pytest.mark.slow
def test_config_shows_where_each_value_comes_from(paused):
    configure_project(paused)
    paused.configure(limits={"stall": 5}, worktree={"setup": "npm ci"})
    lines = paused.cli("config").stdout.splitlines()
    assert {'setup = "true" # project', 'stall = "5s" # user', 'idle = "10m" # default'} <= set(lines)
    sources = json.loads(paused.cli("config", "--json").stdout)["sources"]
    assert (sources["job.check"], sources["limits.stall"]) == ("project", "user")
    assert paused.cli("config", "get", "job.check").stdout == "test -f ok\n"


def test_a_later_turn_keeps_the_first_answer_and_one_that_is_never_sent_is_reported(stack):
    stack.agent(
        "a",
        f"wait_for({str(stack.gate())!r}); refused(500) if 'doomed' in prompt else ok(f'Answer {{launch}}.')",
    )
    job, doomed = stack.submit(), stack.submit("The doomed one", park=0)
    until(stack.launches)
    for each in (job, doomed):
        stack.client.steer(each.id, "Then update the docs", later=True)
    stack.gate().touch()
    job = stack.wait(job)
    assert (job.earlier_answers, job.answer) == (["Answer 1."], "Answer 2.")
    assert "Answer 1.\n\nAnswer 2." in stack.cli("status", job.id).stdout
    said = stack.cli("wait", doomed.id, code=1).stdout
    assert "Never sent, since the turn before it did not succeed: Then update the docs" in said


def test_a_default_check_spares_a_reader_until_it_comes_to_write(stack):
    configure_project(stack, "[job]\ncheck = 'false'\nrepairs = 0")
    stack.agent("a", f"wait_for({str(stack.gate())!r}); ok()")
    planned, steered = stack.submit(mode="plan"), stack.submit(mode="plan")
    stack.client.steer(steered.id, "Now build it", later=True, mode="agent")
    stack.gate().touch()
    assert stack.wait(planned).state == "succeeded"
    assert stack.wait(steered).failure.kind == "check_failed"
    assert stack.wait(stack.client.retry(planned.id, mode="agent")).failure.kind == "check_failed"
    assert stack.wait(stack.client.retry(planned.id)).state == "succeeded"


def test_the_projects_check_is_no_reason_to_refuse_an_agents_edit_job(paused):
    configure_project(paused)
    caller = Client(home=paused.home, redis="", source="mcp")
    assert caller.submit("Do it", workspace=paused.workspace, mode="edit").check == "test -f ok"


def test_a_retry_takes_every_option_that_it_is_given(stack):
    stack.agent("a")
    stack.agent("b")
    first, other = stack.run(), stack.run("The other")
    (stack.workspace / "notes.md").write_text("Mind the gap")
    job = stack.wait(
        stack.client.retry(first.id, model="b", after=other.id, context=stack.workspace / "notes.md")
    )
    assert (job.chain, job.after) == (["b"], [other.id])
    assert "Mind the gap" in stack.launches("b")[0]["prompt"]


def test_a_check_is_told_that_nobody_is_watching(stack):
    stack.agent("a")
    assert stack.run(check='test "$CI" = 1').state == "succeeded"
