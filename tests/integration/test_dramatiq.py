"""Dramatiq's own way in: the actor, messages, results, middleware and the `dramatiq` command."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dramatiq
import pytest
from dramatiq.results import ResultMissing, ResultTimeout
from dramatiq.results.backends import RedisBackend

from depute import BadInput, Untrusted
from depute.tasks import DeputeBroker, delegate
from tests.manual import TOP, run_examples
from tests.stack import FAKES, PATIENCE_SECONDS, until

PATIENCE = PATIENCE_SECONDS * 1000


def actor(stack):
    """`delegate`, on a broker for this stack's home."""
    broker = DeputeBroker(home=stack.home, redis="")
    return dramatiq.actor(delegate.fn, broker=broker, queue_name=delegate.queue_name, **delegate.options)


def seen(stack, *hooks):
    file = stack.home / "seen.jsonl"
    lines = file.read_text().splitlines() if file.exists() else []
    return [entry for entry in map(json.loads, lines) if entry["hook"] in hooks]


@pytest.fixture
def hooked(new_stack):
    """A stack whose workers can import `fakes/middleware.py`."""
    stack = new_stack()
    stack.env["PYTHONPATH"] = str(FAKES)
    stack.agent("a")
    return stack


@pytest.mark.slow
def test_the_manuals_examples_run(stack):
    run_examples(stack, TOP / "docs/dramatiq.md")


def test_a_message_is_json_and_becomes_one_job_whose_json_is_its_result(stack):
    stack.agent("a", f"wait_for({str(stack.gate())!r}); ok()")
    send = actor(stack)
    draft = send.message_with_options(
        args=("Do it",), kwargs={"workspace": stack.workspace, "model": "a"}, x=1
    )
    message = send.broker.enqueue(draft)
    copy = dramatiq.Message.decode(message.encode())
    assert (copy.message_id, copy.args, copy.kwargs["chain"]) == (draft.message_id, ("Do it",), ["a"])
    assert copy.options["x"] == 1
    with pytest.raises(ResultMissing):
        message.get_result()
    with pytest.raises(ResultTimeout):
        message.get_result(block=True, timeout=50)

    send.broker.enqueue(copy)
    stack.gate().touch()
    result = message.get_result(block=True, timeout=PATIENCE)
    assert result == json.loads(stack.cli("status", copy.options["job"], "--json").stdout)
    assert (result["state"], len(stack.client.list()), len(stack.launches())) == ("succeeded", 1, 1)


def test_a_delay_holds_the_job_as_at_does(stack):
    send, options = actor(stack), {"workspace": stack.workspace, "chain": [stack.agent("a")]}
    eta = int(time.time() * 1000) + 400
    by_eta = send.send_with_options(args=("By eta",), kwargs=options, eta=eta)
    delayed = send.send_with_options(args=("Delayed",), kwargs=options, delay=400)
    assert dramatiq.Message.decode(delayed.encode()).kwargs["at"]
    for message in (by_eta, delayed):
        assert message.get_result(block=True, timeout=PATIENCE)["state"] == "succeeded"
    assert [launch["at"] * 1000 >= eta for launch in stack.launches()] == [True, True]


def test_a_bad_message_is_refused_as_a_bad_submission_is(stack):
    send, good = actor(stack), {"workspace": stack.workspace, "chain": [stack.agent("a")]}
    with pytest.raises(BadInput, match="worktre: unknown key"):
        send.send("Do it", worktre=True)
    with pytest.raises(Untrusted):
        send.send("Do it", workspace=stack.scratch)
    with pytest.raises(BadInput, match="both a delay and `at`"):
        send.send_with_options(args=("Do it",), kwargs={**good, "at": "23:00"}, delay=1000)
    with pytest.raises(BadInput, match="must be JSON"):
        send.send_with_options(args=("Do it",), kwargs=good, trace=object())
    with pytest.raises(BadInput, match="another broker"):
        dramatiq.actor(print, broker=send.broker).send("Hello")
    assert not stack.client.list()


def test_stock_and_custom_middleware_see_a_job_through_a_killed_worker(hooked):
    names = ["dramatiq.middleware:CurrentMessage", "dramatiq.results:Results", "middleware:own_results"]
    hooked.configure(worker={"middleware": [*names, "middleware:Witness"]})
    hooked.agent("a", f"say('Working.'); wait_for({str(hooked.gate())!r}); ok()")
    hooked.cli("up")
    message = actor(hooked).send("Do it", workspace=hooked.workspace, chain=["a"])
    until(hooked.launches)
    hooked.kill()
    until(lambda: len(seen(hooked, "before")) == 2)
    hooked.gate().touch()

    job = message.get_result(block=True, timeout=PATIENCE)
    assert (job["state"], len(hooked.launches())) == ("succeeded", 1)
    stock = RedisBackend(url=hooked.client.home.redis_url)
    assert message.get_result(backend=stock, block=True, timeout=PATIENCE) == job
    assert [entry["current"] for entry in seen(hooked, "before")] == [message.message_id] * 2
    assert [entry["state"] for entry in seen(hooked, "after")] == ["succeeded"]


@pytest.mark.slow
def test_middleware_hears_of_an_end_even_if_the_worker_dies_at_that_moment(hooked):
    hooked.configure(worker={"middleware": ["middleware:Witness", "middleware:DiesOnce"]})
    hooked.cli("up")
    job = hooked.run()
    [after] = until(lambda: seen(hooked, "after"))
    assert (after["message"]["options"]["job"], after["state"], len(hooked.launches())) == (
        job.id,
        "succeeded",
        1,
    )


@pytest.mark.slow
def test_every_way_of_submitting_passes_the_middleware_on_both_sides(hooked):
    class Tracing(dramatiq.Middleware):
        def before_enqueue(self, broker, message, delay):
            message.options["trace"] = message.args[0]

    hooked.cli("up")
    hooked.configure(worker={"middleware": ["middleware:Witness"]})  # Under a running worker.
    hooked.client.broker.add_middleware(Tracing())
    first = hooked.run("One")
    hooked.wait(hooked.client.retry(first.id))
    hooked.wait(*hooked.client.submit_batch([{"task": "Two", "workspace": hooked.workspace}]))
    hooked.cli("run", "Three")
    sent = [entry["message"] for entry in seen(hooked, "before")]
    assert [(each["args"], each["options"].get("trace")) for each in sent] == [
        *[(["One"], "One")] * 2,
        (["Two"], "Two"),
        (["Three"], None),
    ]
    assert len(seen(hooked, "boot")) == 1


@pytest.mark.slow
def test_a_job_that_parks_is_a_retry_to_middleware_and_has_no_result_yet(hooked):
    hooked.configure(worker={"middleware": ["middleware:Witness"]})
    hooked.agent("a", f"usage_limit({time.time() + 3600}) if launch == 1 else ok()")
    hooked.cli("up")
    hooked.submit()
    until(lambda: seen(hooked, "after"))
    hooked.client.clear_cooldowns()
    until(lambda: len(seen(hooked, "after")) == 2)
    assert [(each["raised"], each["state"]) for each in seen(hooked, "after")] == [
        ("Retry", None),
        (None, "succeeded"),
    ]


def test_a_pipeline_runs_its_jobs_in_turn_as_their_sender(stack, monkeypatch):
    monkeypatch.chdir(stack.workspace)
    monkeypatch.setenv("SENDER", "me")
    stack.agent("a", "ok(f'{launch} for {os.environ[\"SENDER\"]}')")
    send = actor(stack)
    last = dramatiq.pipeline([send.message("One"), send.message("Two")], broker=send.broker).run()
    assert last.get_result(block=True, timeout=PATIENCE)["answer"] == "2 for me"
    assert "1 for me" in stack.launches()[1]["prompt"]


def test_a_message_that_many_threads_enqueue_is_one_job_with_its_environment(stack, monkeypatch):
    monkeypatch.setenv("SENDER", "me")
    stack.agent("a", "ok(os.environ['SENDER'])")
    stack.client.pause()
    send = actor(stack)
    message = send.message("Do it", workspace=str(stack.workspace))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(send.broker.enqueue, [message.copy() for _ in range(4)]))
    stack.client.resume()
    assert [stack.wait(job).answer for job in stack.client.list()] == ["me"]


@pytest.mark.slow
def test_middleware_that_raises_after_a_job_does_not_stop_the_next(hooked):
    hooked.configure(worker={"middleware": ["middleware:Unruly"]})
    hooked.cli("up")
    assert [hooked.run().state for _ in range(2)] == ["succeeded"] * 2


@pytest.mark.slow
def test_no_job_runs_past_middleware_that_skips_it_or_cannot_be_loaded(hooked):
    hooked.configure(worker={"middleware": ["middleware:Censor"]})
    hooked.cli("up")
    assert "skipped or rejected" in hooked.run("The forbidden thing").failure.message
    for name, cause in [("middleware:Nope", "cannot be loaded"), ("middleware:Patient", "a kind of Retries")]:
        hooked.configure(worker={"middleware": [name]})
        assert cause in hooked.run().failure.message
    assert not hooked.launches()
    assert "a kind of Retries" in hooked.cli("doctor", code=1).stdout
    hooked.configure(worker={"middleware": []})
    assert hooked.run().state == "succeeded"


@pytest.mark.parametrize("name", ["Retries", "TimeLimit", "ShutdownNotifications"])
def test_middleware_that_could_start_a_live_agent_again_is_refused_by_name(stack, name):
    refused = stack.cli("config", "set", "worker.middleware", f'["dramatiq.middleware:{name}"]', code=2)
    assert f"{name} " in refused.stderr
    assert "Remove it" in refused.stderr


@pytest.mark.slow
def test_dramatiqs_own_command_is_a_worker(hooked):
    command = [
        Path(sys.executable).with_name("dramatiq"),
        "depute_worker.tasks",
        "-p",
        "1",
        "--queues",
        "gpu",
    ]
    with subprocess.Popen(command, env=hooked.env, stderr=subprocess.DEVNULL, cwd="/") as process:
        try:
            [worker] = until(hooked.client.workers)
            job = hooked.run(queue="gpu")
            assert (job.state, job.worker, len(hooked.client.workers())) == ("succeeded", worker.name, 1)
        finally:
            process.terminate()
        assert process.wait(PATIENCE_SECONDS) == 0
