"""What happened, told truly, whatever the CLI's exit code says."""

import signal

import psutil
import pytest

from tests.stack import gone, kinds

PI_401 = """
message = {"role": "assistant", "content": [], "stopReason": "error", "errorMessage": "401: bad key"}
emit(type="session", id="s")
emit(type="message_end", message=message)
"""
OPENCODE_RECOVERS = """
emit(type="error", sessionID="s", error={"name": "APIError", "data": {"message": "reset", "statusCode": 500}})
emit(type="step_start", sessionID="s", part={})
emit(type="text", sessionID="s", part={"text": "Recovered."})
emit(type="step_finish", sessionID="s", part={"reason": "stop"})
sys.exit(1)
"""


def test_exit_0_after_a_model_error_fails_over(stack):
    job = stack.run(chain=[stack.agent("p", PI_401, driver="pi"), stack.agent("next")])
    assert kinds(job) == ["auth", None]


def test_a_result_that_says_both_success_and_error_is_never_the_answer(stack):
    stack.agent("a", "refused(429)")
    job = stack.run(park=0)
    assert (job.state, job.failure.kind, job.answer) == ("failed", "rate_limit", None)


@pytest.mark.parametrize("driver", ["claude", "opencode", "pi"])
def test_exit_0_having_done_nothing_fails_and_quotes_stderr(stack, driver):
    stack.agent("a", "print('I would rather not', file=sys.stderr)", driver=driver)
    assert "I would rather not" in stack.run().failure.message


def test_finished_work_is_not_redone_after_a_recovered_error(stack):
    job = stack.run(chain=[stack.agent("o", OPENCODE_RECOVERS, driver="opencode"), stack.agent("next")])
    assert (job.answer, kinds(job), job.attempts[0].exit_code) == ("Recovered.", [None], 1)


def test_prose_about_an_error_is_not_an_error(stack):
    stack.agent("a", "say('429 rate limit exceeded, quota'); ok('401 Unauthorized is handled')")
    assert kinds(stack.run(chain=["a", "a:other"])) == [None]


@pytest.mark.slow
def test_death_by_signal_after_a_flood_names_the_signal_and_stays_out_of_memory(stack):
    stack.agent("small")
    stack.run()
    worker = psutil.Process(stack.pid())
    before = worker.memory_info().rss
    stack.agent(
        "flood",
        """
        for size in range(1, 780):
            update = {"type": "text_delta", "delta": "x" * size * 1000}
            emit(type="message_update", assistantMessageEvent=update)
        os.kill(os.getpid(), signal.SIGABRT)
        """,
        driver="pi",
    )
    job = stack.run(chain=["flood"])
    raw = stack.client.home.run_folder(job.id, 1) / "stdout"
    assert raw.stat().st_size > 300e6
    raw.unlink()
    assert (job.failure.kind, job.attempts[0].signal) == ("crashed", signal.SIGABRT)
    assert "SIGABRT" in job.failure.message
    assert worker.memory_info().rss - before < 20e6
    assert stack.store.link.send(lambda redis: redis.info("memory"))["used_memory"] < 30e6


def test_endless_output_meets_the_disk_cap(stack):
    stack.agent("a", "while True: print('y' * 100)", driver="command", max_output="2MB")
    job = stack.run(chain=["a", "a:other"])
    assert kinds(job) == ["output_limit"]
    assert len(stack.cli("status", job.id).stdout) < 2000


def test_a_cli_that_hangs_after_its_result_is_stopped_and_succeeds(stack):
    stack.agent("a", "ok('Finished.'); hang()", linger=0.2)
    job = stack.run()
    assert (job.state, job.answer) == ("succeeded", "Finished.")
    assert "did not exit" in job.attempts[0].notes[0]
    assert gone(stack.launches()[0]["pid"])


def test_a_huge_line_in_several_writes_is_held_until_whole(stack):
    stack.agent(
        "a",
        """
        call = tool_start("Read", file_path="big")
        result = {"type": "tool_result", "tool_use_id": call, "content": "x" * 20_000_000}
        line = json.dumps({"type": "user", "message": {"content": [result]}}) + "\\n"
        for start in range(0, len(line), 7_000_000):
            print(line[start : start + 7_000_000], end="", flush=True)
            time.sleep(0.15)
        print(json.dumps(dict(type="result", subtype="success", is_error=False, result="Read.")), end="")
        """,
    )
    job = stack.run()
    [end] = stack.events(job, "tool_end")
    assert job.answer == "Read."
    assert end.text.startswith("xxx")
    assert len(end.text) <= 500


def test_a_plain_command_is_judged_by_its_exit_code(stack):
    stack.agent("bad", "print('half'); sys.exit(7)", driver="command")
    stack.agent("good", "print(prompt.upper())", driver="command")
    job = stack.run("shout")
    assert ([attempt.exit_code for attempt in job.attempts], job.state) == ([7, 0], "succeeded")
    assert job.answer.startswith("SHOUT")


def test_exit_0_on_being_stopped_is_no_success(stack):
    script = "signal.signal(signal.SIGTERM, lambda *_: os._exit(0)); print('working', flush=True); hang()"
    job = stack.submit(chain=[stack.agent("a", script, driver="command")])
    stack.until_job(job, lambda job: job.last_action)
    assert stack.cli_job("cancel", job.id).state == "cancelled"


def test_an_answer_that_came_before_the_cancel_stands(stack):
    stack.agent("a", "ok('Finished.'); hang()", linger=0)
    job = stack.submit()
    stack.until_job(job, lambda job: stack.events(job, "usage"))
    assert stack.cli_job("cancel", job.id).state == "succeeded"
