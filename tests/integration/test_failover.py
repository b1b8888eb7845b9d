"""Moving down the chain, cooling targets, and parking."""

import time

import pytest

from tests.stack import kinds, until


@pytest.mark.parametrize(("status", "kind"), [(401, "auth"), (429, "rate_limit")])
def test_a_fatal_sign_moves_on_without_sitting_out_the_retries(stack, status, kind):
    stack.agent("a", f"signal.signal(signal.SIGTERM, signal.SIG_IGN); retrying({status}); hang()")
    stack.agent("b")
    job = stack.run()
    assert kinds(job) == [kind, None]
    assert [alert.type for alert in job.alerts] == ["failover"]


@pytest.mark.slow
def test_other_retries_get_a_while_and_the_last_target_is_left_to_them(stack):
    stack.configure(limits={"retry_wait": 0.2})
    stack.agent("a", "retrying(500); hang()")
    stack.agent("b", "retrying(429); time.sleep(0.6); ok()")
    assert kinds(stack.run(park=0)) == ["unavailable", None]


def test_a_cli_that_just_sits_meets_the_deadline_for_first_output(stack):
    stack.agent("a", "hang()", first_output=0.3)
    stack.agent("b")
    assert kinds(stack.run()) == ["no_output", None]


def test_a_spent_quota_that_shows_only_in_the_clis_log_moves_on_at_once(stack):
    line = 'level=ERROR message="stream error" session.id=s error.error="You exceeded your current quota"'
    stack.agent(
        "o", f"'--print-logs' in sys.argv and print({line!r}, file=sys.stderr); hang()", driver="opencode"
    )
    stack.agent("b")
    assert kinds(stack.run()) == ["quota", None]


@pytest.mark.slow
def test_the_last_target_has_what_is_left_of_the_chains_wait(stack):
    stack.configure(limits={"first_output": 0.2, "chain_wait": 1.5})
    stack.agent("a", "hang()")
    job = stack.run(chain=["a:1", "a:2"], park=0)
    assert kinds(job) == ["no_output", "no_output"]
    assert "0.2 s" not in job.attempts[1].failure.message


@pytest.mark.slow
def test_silence_in_mid_run_alerts_once_then_hands_over_the_partial_edit(stack):
    stack.agent("a", "write('half.py', 'x = 1\\n'); hang()", stall=0.6, idle=1.2)
    stack.agent("b")
    job = stack.run("Finish it")
    assert kinds(job) == ["idle", None]
    assert sum("half.py" in alert.text for alert in stack.events(job, "stalled")) == 1
    assert [change.path for change in job.changes] == ["half.py"]
    hand_over = stack.launches("b")[0]["prompt"]
    assert hand_over.startswith("Finish it")
    assert "- half.py (added)" in hand_over


@pytest.mark.slow
def test_a_quiet_tool_is_not_killed_but_the_time_limit_still_holds(stack):
    stack.configure(limits={"idle": 0.2})
    stack.agent("patient", "shell('sleep 0.7'); ok()")
    stack.agent("endless", "shell('sleep 3600')")
    assert kinds(stack.run(chain=["patient"])) == [None]
    assert kinds(stack.run(chain=["endless", "patient"], time_limit=1)) == ["timeout"]


def test_a_spent_chain_lists_each_attempt_and_why_it_failed(stack):
    stack.agent("a", "refused(401)")
    stack.agent("b", "sys.exit(3)")
    stack.configure(backends={"c": {"driver": "command", "command": ["/no/such/agent"]}})
    lines = stack.cli("run", "x", "-m", "a", "-m", "b", "-m", "c", code=1).stdout.splitlines()
    assert [line.split()[:4] for line in lines[1:4]] == [
        ["✗", "a", "not", "signed"],
        ["✗", "b", "crashed", "after"],
        ["✗", "c", "not", "installed:"],
    ]


def test_later_jobs_skip_a_cooling_target_until_it_is_cleared(stack):
    stack.agent("a", "refused(429) if launch == 1 else ok()")
    stack.agent("b")
    stack.run()
    skipping = stack.run()
    assert [attempt.target for attempt in skipping.attempts] == ["b"]
    assert "Skipped a" in skipping.notes[0]
    assert "Cooling until" in stack.cli("status").stdout
    stack.cli("resume", "--cooldowns")
    assert [attempt.target for attempt in stack.run().attempts] == ["a"]


def test_when_all_are_cooling_and_it_may_not_park_they_are_tried_anyway(stack):
    stack.agent("a", "usage_limit(time.time() + 3600) if launch == 1 else ok()")
    assert stack.cli_job("run", "x", "-m", "a", code=1).failure.kind == "quota"
    assert stack.cli_job("run", "x", "-m", "a").state == "succeeded"
    assert stack.client.status().cooldowns == []


@pytest.mark.slow
def test_a_batch_of_30_parks_at_a_usage_limit_resumes_at_the_reset_and_finishes_in_order(stack):
    stack.agent("a", "usage_limit(time.time() + 3) if launch == 3 else ok()")
    jobs = stack.client.submit_batch({"task": str(n), "workspace": stack.workspace} for n in range(1, 31))
    parked = stack.until_job(jobs[2], lambda job: job.parked_until)
    assert "usage limit of a" in parked.waiting_for
    ended = stack.client.wait_many([job.id for job in jobs], timeout=60).jobs
    launches = stack.launches()
    assert {job.state for job in ended} == {"succeeded"}
    assert [int(launch["prompt"]) for launch in launches] == [1, 2, 3, *range(3, 31)]
    assert launches[3]["at"] >= parked.parked_until.timestamp()
    assert len(stack.events(jobs[2], "parked")) == 1


def batch(stack, count, **options):
    tasks = ({"task": str(n), "workspace": stack.workspace, **options} for n in range(1, count + 1))
    return stack.client.submit_batch(tasks)


def alerts(stack, jobs):
    return [alert for job in jobs for alert in stack.client.get(job.id).alerts]


@pytest.mark.slow
def test_with_no_reset_one_job_probes_for_the_queue_and_alerts_once(stack):
    stack.configure(limits={"cooldown": 1})
    stack.agent("a", "refused(503)")
    stack.agent("b", "refused(429) if launch <= 2 else ok()")
    jobs = batch(stack, 10, chain=["a", "b"])
    assert {stack.wait(job).state for job in jobs} == {"succeeded"}
    launches = stack.launches("b")
    assert [int(launch["prompt"]) for launch in launches] == [1, 1, *range(1, 11)]
    assert launches[2]["at"] - launches[1]["at"] >= 2
    assert [alert.type for alert in alerts(stack, jobs[:1])] == ["failover", "parked"]
    assert "parked" not in [alert.type for alert in alerts(stack, jobs[1:])]


@pytest.mark.slow
def test_of_several_workers_one_probes_and_the_rest_start_as_soon_as_the_model_answers(new_stack):
    stack = new_stack()
    answers, ends = stack.gate("answers"), stack.gate("ends")
    script = f"wait_for({str(answers)!r}); say('Here.'); wait_for({str(ends)!r}); ok()"
    stack.agent("a", f"launch == 1 and (refused(429), sys.exit()); {script}", cooldown=1)
    stack.cli("up", "--workers", "3")
    first = stack.until_job(stack.submit(mode="ask"), lambda job: job.parked_until)
    others = batch(stack, 2, mode="ask")

    def reasons():
        return sorted(str(job.waiting and job.waiting.reason) for job in map(stack.client.get, ids))

    ids = [job.id for job in (first, *others)]
    until(lambda: reasons() == ["None", "probe", "probe"] and len(stack.launches()) == 2)
    answers.touch()
    until(lambda: len(stack.launches()) == 4)
    ends.touch()
    assert {job.state for job in stack.client.wait_many(ids, timeout=40).jobs} == {"succeeded"}


def test_a_failed_sign_in_holds_the_queue_alerts_once_and_gives_way_at_once(stack):
    stack.agent("a", f"ok() if os.path.exists({str(stack.gate())!r}) else refused(401)")
    stack.configure(backends={"absent": {"driver": "command", "command": ["/no/such/agent"]}})
    jobs = batch(stack, 3, chain=["a", "absent"])
    held = stack.until_job(jobs[2], lambda job: job.parked_until)
    assert (held.waiting.reason, kinds(held)) == ("sign_in", ["not_installed"])
    [alert] = [alert for alert in alerts(stack, jobs) if alert.type == "parked"]
    assert "API Error 401" in alert.text
    assert "depute resume --cooldowns" in alert.text
    stack.gate().touch()
    stack.client.clear_cooldowns()
    assert {stack.wait(job).state for job in jobs} == {"succeeded"}
    assert [launch["prompt"] for launch in stack.launches()] == ["1", "1", "2", "3"]


@pytest.mark.slow
def test_jobs_that_are_refused_side_by_side_alert_once(new_stack):
    stack = new_stack()
    stack.agent("a", f"wait_for({str(stack.gate())!r}); refused(401)", cooldown=1)
    stack.cli("up", "--workers", "3")
    jobs = batch(stack, 4, mode="ask")
    until(lambda: len(stack.launches()) == 3)
    stack.gate().touch()
    until(lambda: len(stack.launches()) >= 5)
    assert [alert.type for alert in alerts(stack, jobs)] == ["parked"]


def test_a_job_with_another_key_is_not_held_up_by_a_refused_one(stack, monkeypatch):
    stack.agent("a", "ok() if os.environ['A_API_KEY'] == 'the-right-key' else refused(401)")
    monkeypatch.setenv("A_API_KEY", "the-wrong-key")
    held = stack.until_job(stack.submit(), lambda job: job.parked_until)
    monkeypatch.setenv("A_API_KEY", "the-right-key")
    assert [stack.run().state for _ in range(2)] == ["succeeded"] * 2
    assert kinds(stack.client.get(held.id)) == ["auth"]


def test_a_quota_that_ended_a_job_does_not_park_the_next_untried(stack):
    stack.agent("a", "usage_limit(time.time() + 3600) if launch == 1 else ok()")
    stack.run(park=0)
    assert kinds(stack.run()) == [None]


@pytest.mark.slow
def test_jobs_whose_tasks_provoke_the_error_go_on_waiting_by_themselves(stack):
    stack.agent("a", "refused(500) if prompt in '12' else ok()", cooldown=1)
    first, second, *others = batch(stack, 4)
    assert [kinds(stack.wait(job)) for job in others] == [[None], [None]]
    stack.until_job(first, lambda job: len(job.attempts) == 4 and job.parked_until)
    stack.until_job(second, lambda job: len(job.attempts) == 2 and job.parked_until)
    assert kinds(stack.run()) == [None]


def test_a_conversation_that_has_outgrown_its_model_goes_on_in_a_new_one(stack):
    stack.agent("a", "refused(400, 'Prompt is too long') if flag('--resume') else ok('It is a heron.')")
    job = stack.run("And its wings?", from_=stack.run("Which bird?").id)
    assert kinds(job) == ["context_overflow", None]
    assert all(said in stack.launches()[-1]["prompt"] for said in ("Which bird?", "a heron", "its wings?"))


@pytest.mark.slow
def test_a_parked_job_with_edits_keeps_its_workspace_and_resumes_its_conversation(stack):
    reset = time.time() + 3600
    stack.agent("a", f"(write('half.py', 'x'), usage_limit({reset})) if launch == 1 else ok()")
    stack.agent("b")
    first = stack.submit(chain=["a"])
    stack.until_job(first, lambda job: job.parked_until)
    writer, reader = stack.submit(chain=["b"]), stack.submit(chain=["b"], mode="ask")
    assert stack.wait(reader).state == "succeeded"
    assert first.id in stack.client.get(writer.id).waiting_for
    stack.client.clear_cooldowns()
    first, writer = stack.wait(first), stack.wait(writer)
    assert first.finished_at <= writer.started_at
    assert stack.launches("a")[1]["resumed"] == first.attempts[0].conversation_id


def test_a_reset_beyond_the_park_limit_fails_the_job(stack):
    stack.agent("a", "usage_limit(time.time() + 7200)")
    assert stack.run(park="1h").failure.kind == "quota"


def test_spending_stops_at_the_jobs_and_the_days_limits(stack):
    stack.agent("a", "ok(cost=0.6 * launch)")
    job = stack.run(check="false", repairs=5, max_cost=1)
    assert (job.failure.kind, len(job.attempts), job.usage.cost_usd) == ("over_budget", 2, 1.2)
    stack.configure(daily_cost=1)
    assert (stack.run().failure.kind, len(stack.launches())) == ("over_budget", 2)
    [row] = stack.client.usage()
    assert (row.target, row.attempts, row.success_rate, row.cost_usd) == ("a", 2, 0, 1.2)
