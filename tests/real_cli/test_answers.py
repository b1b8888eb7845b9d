"""True verdicts and whole answers, where a CLI's own word would mislead."""

import base64
import subprocess
import sys
from pathlib import Path

import pytest

from depute_worker.drivers.driver import Image
from depute_worker.job.environment import PARENT_MARKERS
from tests.real_cli import mcp_server
from tests.real_cli.clis import CLIS, MODELS, add_settings
from tests.real_cli.script import Call, Refuse, Say, Shell

#: A red square.
PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAABAAAAAQCAIAAACQkWg2AAAAF0lEQVR4nGP4z8BAEiJN9aiGUQ1DSgMAkPn/Afnh+ngAAAAASUVO"
    "RK5CYII="
)
PROTOCOL_COMMANDS = {"copilot": "copilot --acp", "qwen": "qwen --acp", "kimi": "kimi acp"}


def only(*names):
    return pytest.mark.parametrize("cli", [CLIS[name] for name in names], ids=names)


def in_the_background(command):
    return Call("Bash", {"command": command, "description": "In the background", "run_in_background": True})


def test_an_answer_that_the_output_limit_cuts_off_is_no_success(drive, server):
    server.script("first", Say("Half of an ans", cut=True))

    run = drive(on_event=lambda event: event and event.failure and event.failure.kind == "truncated")

    assert run.kind == "truncated"


@only("qwen")
@pytest.mark.parametrize(("last", "kind"), [(Say("four."), None), (Refuse(400, "No."), "truncated")])
def test_an_answer_that_qwen_has_had_continued_is_judged_by_its_last_part(drive, server, last, kind):
    server.script("first", *(Say(part, cut=True) for part in ("One, ", "two, ", "three, ")), last)

    assert drive().kind == kind


@only("gemini", "qwen")
def test_a_cut_answer_is_noticed_beside_the_users_own_telemetry(cli, drive, server, cli_env, folder):
    telemetry = {"enabled": True, "target": "local", "outfile": str(folder / "mine")}
    add_settings(Path(cli_env["HOME"], cli.settings_file), {"telemetry": telemetry})
    cli_env["NODE_OPTIONS"] = "--no-warnings"
    server.script("first", Shell("printenv NODE_OPTIONS > options"), Say("Half of an ans", cut=True))

    assert drive().kind == "truncated"
    assert "finish_reasons" in (folder / "mine").read_text()
    assert (folder / "options").read_text() == "--no-warnings\n"


@only("gemini", "qwen")
def test_the_listener_for_finish_reasons_stays_out_of_an_mcp_server(cli, drive, server, cli_env, folder):
    noting = ["sh", "-c", f'printenv NODE_OPTIONS > {folder}/options; exec "$@"', "sh", *mcp_server.COMMAND]
    cli.add_mcp_server(Path(cli_env["HOME"]), "birds", noting)
    cli_env["GEMINI_CLI_NO_RELAUNCH"] = ""
    server.script("first", Say("Half of an ans", cut=True))

    assert drive().kind == "truncated"
    assert (folder / "options").read_text() == "\n"


@only("claude", "gemini", "opencode", "pi")
def test_a_long_answer_is_whole_even_if_the_cli_exits_without_waiting_for_its_reader(cli, real, server):
    answer = " ".join(map(str, range(500_000)))
    server.script("first", Say(answer))

    job = real.cli_job("run", "Answer", "-m", cli.target("first"))

    assert job.answer.startswith(answer[:1_000_000])  # Past 1 MiB, it may refer to the raw output.
    assert answer[-20:] in (real.client.home.run_folder(job.id, 1) / "stdout").read_text()


def test_an_image_reaches_the_model_in_a_follow_up_and_thinking_is_counted(cli, drive, server, tmp_path):
    image = Image(path=tmp_path / "my run/images/1.png", media_type="image/png")
    image.path.parent.mkdir(parents=True)
    image.path.write_bytes(base64.b64decode(PNG))
    opening = [Call("read_file", {"file_path": str(image.path)})] if cli.name == "gemini" else []
    server.script("first", Say("Noted."), *opening, Say("It is red.", thinking=5000))
    first = drive()

    second = drive(resume=first.driver.conversation_id, spent=first.usage, images=(image,), prompt="Look")

    assert (second.failure, second.driver.answer) == (None, "It is red.")
    assert all(map(server.requests()[-1].mentions, (PNG, "Look")))
    steps = len(opening) + 1
    assert (second.usage.input_tokens, second.usage.output_tokens) == (100 * steps, 20 * steps + 5000)


@only("copilot")
@pytest.mark.parametrize(("status", "kind"), [(402, "quota"), (429, "rate_limit")])
def test_copilots_last_error_is_no_answer(drive, server, status, kind):
    server.script("first", Refuse(status, "Not now.", retry_after=3600))

    run = drive()

    assert (run.kind, run.driver.answer, run.of("text")) == (kind, "", [])


@only("copilot")
def test_copilots_answer_may_quote_an_error_and_leaves_out_its_subagents_words(drive, server):
    task = {"agent_type": "general-purpose", "name": "look", "description": "Look", "prompt": "Look"}
    answer = "Error: 429 Rate limit reached. Try again later."
    server.script("first", Call("task", task | {"mode": "sync"}), Say("I looked."), Say(answer))

    run = drive()

    assert (run.failure, run.driver.answer, run.usage.input_tokens) == (None, answer, 300)


@pytest.mark.parametrize("name", PROTOCOL_COMMANDS)
def test_a_429_fails_over_from_a_backend_that_only_names_the_protocol(real, server, name):
    real.configure(backends={"mine": {"driver": "acp", "command": PROTOCOL_COMMANDS[name].split()}})
    server.script("first", Refuse(429))
    server.script("second", Say("From the second."))

    job = real.cli_job("run", "Answer", "-m", "mine", "-m", "claude:second")

    limited, answered = job.attempts
    assert (limited.failure.kind, limited.resume_command) == ("rate_limit", None)
    assert answered.started_at.timestamp() - server.requests("first")[0].at < 5


@only(*PROTOCOL_COMMANDS)
def test_a_conversation_begun_over_acp_can_be_taken_up_by_the_resume_command(
    cli, drive, server, cli_env, folder
):
    server.script("first", Say("Noted, pelican."))
    command = [cli.name, *drive().driver.resume_args(), "-p", "Go on"]

    subprocess.run(command, cwd=folder, env=cli_env, stdin=subprocess.DEVNULL, check=True, timeout=60)

    assert all(map(server.requests()[1].mentions, ("Noted, pelican.", "Go on")))


@only("opencode")
def test_a_compaction_after_the_answer_does_not_replace_it(drive, server):
    server.script("first", Say("The real answer.", extra_input=199_000), Say("Nothing more to do."))

    run = drive()

    assert (run.failure, run.driver.answer, len(server.requests())) == (None, "The real answer.", 2)


@only("claude")
def test_a_subagents_tokens_are_counted(drive, server):
    task = {"description": "Look", "prompt": "Look", "run_in_background": False}
    server.script("first", Call("Agent", task), Shell("true"), Say("I looked."), Say("Done."))

    run = drive()

    assert (run.driver.answer, run.usage.input_tokens, run.usage.output_tokens) == ("Done.", 400, 80)
    assert "CronCreate" not in server.requests()[0].tools


@only("claude")
def test_each_variable_by_which_claude_code_marks_its_commands_is_known(drive, server, cli_env, folder):
    server.script("first", Shell("compgen -e > names"), Say("Done."))

    given = {*cli_env, *drive().driver.launch(cli_env).env}

    marks = {name for name in (folder / "names").read_text().split() if name.startswith("CLAUDE")} - given
    assert {"CLAUDECODE"} <= marks <= PARENT_MARKERS


def test_gemini_says_why_it_stopped_from_inside_the_sandbox(real, server):
    server.script("first", Say("Half of an ans", cut=True))

    job = real.cli_job("run", "Answer", "--mode", "ask", "-m", "gemini:first", code=1)

    assert (job.sandboxed, job.failure.kind) == (True, "truncated")


@pytest.mark.timeout(240)
def test_claude_code_keeps_its_worker_for_a_wakeup_or_a_build_and_not_for_a_server(real, server, request):
    """Three jobs at once, since the shortest wake-up takes one to two minutes."""
    real.configure(backends={"claude": {"idle": 30}})
    request.addfinalizer(lambda: real.cli("up", "--workers", "1"))  # Other tests share the stack.
    real.cli("up", "--workers", "3")
    serve = in_the_background(f"{sys.executable} -m http.server 0 --bind 127.0.0.1")
    wake = Call("ScheduleWakeup", {"delaySeconds": 60, "reason": "CI", "prompt": "Look at CI", "noop": False})
    server.script("first", wake, Say("I will look again."), Say("CI is green."))
    server.script("second", serve, Say("It is serving."))
    server.script("third", serve, in_the_background("sleep 15; touch built"), Say("Building."), Say("Built."))

    def submit(model):
        (folder := real.workspace / model).mkdir()
        return real.cli("submit", "Go", "-m", f"claude:{model}", cwd=folder).stdout.strip()

    woken, serving, built = (real.cli_job("wait", job, timeout=200) for job in [*map(submit, MODELS)])

    assert (woken.answer, serving.answer, built.answer) == ("CI is green.", "It is serving.", "Built.")
    assert serving.attempts[0].seconds < 25
    assert (real.workspace / "third/built").exists()
