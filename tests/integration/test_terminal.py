"""`run` and `review` on a real pseudo-terminal, under a shell with job control."""

import signal

import pytest

from depute.store.keys import Key
from depute_worker.faces.terminal.gate import READING_SECONDS
from tests.landing import Project
from tests.stack import until
from tests.terminal import PROMPT, Terminal

AGENT = """
if 'Ask' not in prompt or 'Blue' in prompt:
    write(prompt.split()[0] + '.txt', ''.join(f'line {n}\\n' for n in range(1, 101)))
ok('Which **colour**?')
"""
CTRL_C, CTRL_Z, CTRL_BACKSLASH = "\x03", "\x1a", "\x1c"


@pytest.fixture
def terminal(stack):
    """With the warm process up."""
    stack.client.ensure_worker()
    until(lambda: "click" not in stack.cli("list", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr)
    with Terminal(stack) as opened:
        yield opened


def pending(stack, *names, **options):
    stack.agent("a", AGENT)
    return [stack.run(name, worktree=True, **options) for name in names]


def reviews(stack, jobs):
    return [stack.client.get(job.id).review for job in jobs]


def begin_review(terminal, keys=""):
    terminal.type("depute review\n")
    terminal.see("Enter begins")
    terminal.type("\r" + keys)


def decide(terminal, position, key):
    terminal.see(f" {position} · ")
    terminal.read(READING_SECONDS + 0.3)
    terminal.type(key)


def start_run(stack, terminal, variables=""):
    stack.agent(
        "a", f"say('Started'); wait_for({str(stack.gate())!r}); say('Went on'); ok('It is **done**.')"
    )
    terminal.type(f"{variables} depute run x -m a\n")
    terminal.see("Started")
    terminal.see("Ctrl-\\ detaches")
    return stack.client.list()[0]


def test_a_key_detaches_from_run_and_the_job_goes_on(stack, terminal):
    job = start_run(stack, terminal)
    terminal.type(CTRL_BACKSLASH)
    assert terminal.exit_code() == 5
    assert "Ctrl-C cancels" not in terminal.text
    assert terminal.is_as_it_was()
    stack.gate().touch()
    assert stack.wait(job).state == "succeeded"


@pytest.mark.slow
@pytest.mark.parametrize("variables", ["", "DEPUTE_COLD=1"], ids=["warm", "cold"])
def test_run_is_silent_while_stopped_and_leaves_the_prompt_alone_in_the_background(
    stack, terminal, variables
):
    job = start_run(stack, terminal, variables)
    terminal.type(CTRL_Z)
    terminal.see("Stopped")
    assert terminal.is_as_it_was()
    terminal.type("bg\necho half a line")
    terminal.read(1)
    assert terminal.raw.rfind(b"Ctrl-C cancels") < terminal.raw.rfind(b"Stopped")
    terminal.type("\nfg\necho typed $((1 + 1)) ahead\n")
    terminal.until(lambda: terminal.raw.rfind(b"Ctrl-C cancels") > terminal.raw.rfind(b"Stopped"))
    stack.gate().touch()
    terminal.see("typed 2 ahead")
    assert "\nIt is done.\n" in terminal.text
    assert "\nIt is **done**.\n" in stack.cli("status", job.id).stdout


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_no_signal_to_run_changes_the_terminal(stack, terminal, number):
    start_run(stack, terminal)
    terminal.signal_command(number)
    assert terminal.exit_code()
    assert terminal.is_as_it_was()


@pytest.mark.slow
def test_one_key_decides_each_job(stack, terminal):
    jobs = pending(stack, "one", "two", "three", "Ask")
    begin_review(terminal)
    terminal.see("Which colour?")
    decide(terminal, "1 of 4", "f")
    terminal.type("Blue, and 青 too\r")
    decide(terminal, "2 of 4", "a")
    decide(terminal, "3 of 4", "d")
    terminal.see(" 4 of 4 · ")
    terminal.type("s")
    assert terminal.exit_code() == 0
    assert reviews(stack, jobs[:3]) == ["applied", "discarded", "pending"]
    assert [path.name for path in stack.workspace.iterdir()] == ["one.txt"]
    follow_up = stack.client.last(stack.workspace)
    assert (follow_up.task, follow_up.from_) == ("Blue, and 青 too", jobs[3].id)
    assert terminal.raw.count(b"0 landed \xc2\xb7 3 pending \xc2\xb7 0 failed \xc2\xb7 1 answered") == 1
    assert terminal.is_as_it_was()


@pytest.mark.slow
def test_keys_that_are_typed_ahead_held_or_pasted_decide_nothing_unread(stack, terminal):
    jobs = pending(stack, "one", "two", "three")
    begin_review(terminal, "dad")
    for stray in ("", "add", "\x1b[200~d\x1b[201~"):
        decide(terminal, "1 of 3", stray)
    terminal.read(READING_SECONDS + 0.3)
    assert reviews(stack, jobs) == ["pending"] * 3
    terminal.type("d")
    terminal.read(0.6)  # The keyboard's delay, after which the key repeats.
    for _ in range(80):
        terminal.type("d")
        terminal.read(0.04)
    terminal.read(0.5)
    assert " 2 of 3 · " in terminal.text
    assert reviews(stack, jobs) == ["discarded", "pending", "pending"]


@pytest.mark.slow
def test_a_long_diff_scrolls_and_a_refused_decision_stays_on_its_job(stack, terminal):
    jobs = pending(stack, "one")
    (stack.workspace / "one.txt").write_text("mine\n")
    begin_review(terminal)
    terminal.see("A one.txt (+100 −0)")
    terminal.type("G")
    terminal.see("  100 +line 100")
    assert "pending · one.txt" in terminal.text.split("\n")[0]
    terminal.resize(50, 12)
    terminal.type("gn")
    terminal.see("── one.txt (new) " + "─" * 33 + "\n    1 +line 1")
    terminal.resize(80, 24)
    decide(terminal, "1 of 1", "a")
    terminal.until(lambda: "\n✗ " in terminal.text and "s skip" in terminal.text)
    assert reviews(stack, jobs) == ["pending"]


@pytest.mark.slow
@pytest.mark.parametrize("end", ["q", CTRL_C, signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT])
def test_review_gives_the_terminal_back_when_it_is_stopped_and_when_it_ends(stack, terminal, end):
    pending(stack, "one")
    begin_review(terminal)
    terminal.see("s skip")
    assert not terminal.is_as_it_was()
    terminal.type(CTRL_Z) if isinstance(end, str) else terminal.signal_command(signal.SIGTSTP)
    terminal.until(lambda: terminal.text.endswith(PROMPT))
    assert terminal.is_as_it_was()
    terminal.type("fg\n")
    terminal.see("s skip")
    terminal.type(end) if isinstance(end, str) else terminal.signal_command(end)
    assert terminal.exit_code() == ({"q": 0, CTRL_C: 130}[end] if isinstance(end, str) else 128 + end)
    assert terminal.is_as_it_was()
    assert b"Traceback" not in terminal.raw


@pytest.mark.slow
def test_a_key_lands_a_result_and_hands_a_conflict_back_to_its_agent(stack, terminal):
    project = Project(stack)
    jobs = [project.run(f"Add {name}", f"echo {name} >> CHANGELOG.md") for name in "ab"]
    jobs.append(project.run("Add c", "touch c", check="! grep -x a CHANGELOG.md", repairs=0))
    begin_review(terminal)
    terminal.see("lands on main")
    decide(terminal, "1 of 3", "l")
    terminal.see("Landed on main as")
    decide(terminal, "2 of 3", "l")
    terminal.see("Its agent is mending it")
    until(lambda: project.subjects() == ["Add a", "Add b"])
    decide(terminal, "3 of 3", "l")
    terminal.see("! Not landed:")
    terminal.see("Check passed on its own")
    assert reviews(stack, jobs) == ["landed", "landed", "pending"]


@pytest.mark.slow
def test_a_running_agents_question_is_answered(stack, terminal):
    turn = [{"question": "Which colour?", "options": ["red", "blue"]}, {"say": "Chose $answer"}]
    stack.acp_agent("c", driver="cursor-acp", turns=[turn])
    job = stack.until_job(stack.submit(approvals=True), lambda job: job.questions)
    begin_review(terminal)
    terminal.see("? Which colour?\n  - red\n  - blue")
    decide(terminal, "1 of 1", "f")
    terminal.type("blue\r")
    assert terminal.exit_code() == 0
    assert "blue" in stack.wait(job).answer


@pytest.mark.slow
def test_a_request_is_approved_and_a_failed_job_is_retried(stack, terminal):
    failed = stack.run(chain=[stack.agent("a", "sys.exit('Out of memory')")])
    stack.acp_agent("acp", turns=[[{"edit": "yes.txt", "content": "x", "ask": True}, {"say": "Done."}]])
    asking = stack.until_job(stack.submit(chain=["acp"], approvals=True), lambda job: job.questions)
    begin_review(terminal)
    decide(terminal, "1 of 2", "y")
    terminal.see("✗ Crashed: the CLI exited")
    decide(terminal, "2 of 2", "r")
    assert terminal.exit_code() == 0
    assert [change.path for change in stack.wait(asking).changes] == ["yes.txt"]
    assert stack.client.get(failed.id).retried_as


@pytest.mark.slow
def test_an_error_between_two_jobs_is_a_message_on_the_ordinary_screen(stack, terminal):
    _, broken = pending(stack, "one", "two")
    begin_review(terminal)
    terminal.see(" 1 of 2 · ")
    stack.store.link.send(lambda redis: redis.hset(Key.JOB + broken.id, "title", 5))
    terminal.type("s")
    assert terminal.exit_code()
    assert f"depute: The record of job {broken.id} cannot be read" in terminal.text
    assert terminal.is_as_it_was()
    assert b"Traceback" not in terminal.raw


@pytest.mark.slow
def test_a_long_request_is_approved_only_at_its_end_and_an_answer_is_dismissed(stack, terminal):
    answered = stack.run("Ask", chain=[stack.agent("a", AGENT)])
    command = "true\n" * 1000 + "touch last.txt"
    stack.acp_agent("acp", turns=[[{"run": command, "ask": True}, {"say": "Done."}]])
    asking = stack.until_job(stack.submit(chain=["acp"], approvals=True), lambda job: job.questions)
    begin_review(terminal)
    decide(terminal, "1 of 2", "y")
    terminal.see("The request goes on below")
    assert stack.client.get(asking.id).open_questions
    terminal.type("G")
    terminal.see("touch last.txt")
    decide(terminal, "1 of 2", "y")
    decide(terminal, "2 of 2", "d")
    assert terminal.exit_code() == 0
    assert stack.client.get(answered.id).dismissed
