"""Real CLIs at a provider's limits: they park, one job probes, and the queue goes on in order."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.real_cli.clis import CLIS
from tests.real_cli.script import Refuse, Say, Shell
from tests.stack import kinds

GOOGLES_QUOTA = "You exceeded your current quota, please check your plan and billing details."


@pytest.fixture(autouse=True)
def impatient(real):
    real.configure(limits={"retry_wait": 1})


def queue(real, name, count=1, **options):
    tasks = "".join(json.dumps({"task": f"Count heron {number}."}) + "\n" for number in range(count))
    done = real.cli("submit", "--batch", "-", "-m", CLIS[name].target("first"), input=tasks, **options)
    return [real.client.get(job_id) for job_id in done.stdout.split()]


def parked(real, job):
    job = real.until_job(job, lambda job: job.parked_until or job.ended)
    assert job.parked_until, job.failure
    return job


@pytest.mark.timeout(300)
@pytest.mark.parametrize("name", ["claude", "codex"])
def test_thirty_jobs_outlast_a_limit_with_no_reset_and_finish_in_order(real, server, name):
    real.configure(limits={"cooldown": 1})

    def refuse_for_ten_seconds(request):
        return Refuse(429) if request.at < server.requests()[0].at + 10 else Say("Counted.")

    server.script("first", refuse_for_ten_seconds)

    jobs = real.client.wait_many([job.id for job in queue(real, name, 30)], timeout=280).jobs

    prober, *others = jobs
    assert [job.answer for job in jobs] == ["Counted."] * 30
    assert sorted(jobs, key=lambda job: job.finished_at) == jobs
    assert 2 <= len(prober.attempts) <= 5
    assert [len(job.attempts) for job in others] == [1] * 29
    assert [alert.type for job in jobs for alert in job.alerts] == ["parked"]


def test_a_long_retry_after_parks_the_queue_and_frees_the_worker(real, cli, server):
    server.script("first", Refuse(429, retry_after=7200))

    first, second = (parked(real, job) for job in queue(real, cli.name, 2))

    assert (kinds(first), kinds(second)) == (["rate_limit"], [])
    assert time.time() - server.requests()[0].at < 20
    server.script("first", Say("Counted."))
    real.cli("cancel", second.id)
    real.cli("resume", "--cooldowns")
    assert real.wait(first).answer == "Counted."


def test_a_refused_key_holds_the_queue_with_one_alert(real, cli, server):
    server.script("first", Refuse(401, "Invalid API key."))

    jobs = [parked(real, job) for job in queue(real, cli.name, 2)]

    assert [(job.waiting.reason, len(job.alerts)) for job in jobs] == [("sign_in", 1), ("sign_in", 0)]


def test_geminis_daily_quota_parks(real, server):
    daily = {
        "@type": "type.googleapis.com/google.rpc.QuotaFailure",
        "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}],
    }
    server.script("first", Refuse(429, GOOGLES_QUOTA, fields={"details": [daily]}))

    assert kinds(parked(real, *queue(real, "gemini"))) == ["quota"]


def test_gemini_is_left_to_sit_out_a_quota_of_seconds_in_mid_task(real, server):
    real.configure(limits={"retry_wait": 20})
    brief = Refuse(429, f"{GOOGLES_QUOTA}\n* Quota exceeded for metric: requests\nPlease retry in 3.2s.")
    server.script("first", Shell("true"), brief, Say("Counted."))

    job = real.cli_job("run", "Count herons", "-m", "gemini:first", "-m", "gemini:second")

    assert (kinds(job), job.answer) == ([None], "Counted.")


def test_codexs_reset_is_read_in_the_jobs_zone(real, server):
    reset = datetime.now(UTC).replace(second=0, microsecond=0) + timedelta(hours=2)
    spent = {"type": "usage_limit_reached", "code": None, "resets_at": int(reset.timestamp())}
    server.script("first", Refuse(429, "The usage limit has been reached", fields=spent))

    assert parked(real, *queue(real, "codex", env={"TZ": "Asia/Tokyo"})).parked_until == reset


def test_a_reset_that_has_just_passed_is_soon_tried_again(real, server):
    just_now = datetime.now(UTC) - timedelta(minutes=3)
    server.script("first", Refuse(429, f"You've hit your limit · resets {just_now:%-I:%M%p} (UTC)"))

    job = parked(real, *queue(real, "claude", env={"CLAUDE_CODE_MAX_RETRIES": "0"}))

    assert "resets" in job.attempts[0].failure.message
    assert job.parked_until - datetime.now(UTC) <= timedelta(minutes=1)


# Claude Code gives up, and OpenCode would go on compacting for ever.
@pytest.mark.parametrize("cli", [CLIS["claude"], CLIS["opencode"]], ids=lambda cli: cli.name)
def test_a_conversation_that_is_too_long_goes_on_in_a_new_one(real, cli, server):
    def refuse_the_old_conversation(request):
        too_long = Refuse(400, "prompt is too long: 213462 tokens > 200000 maximum")
        return Say("It was heron.") if request.mentions("You are taking over") else too_long

    server.script("first", Say("Noted."), refuse_the_old_conversation)
    first = real.cli_job("run", "The word is heron", "-m", cli.target("first"))

    second = real.cli_job("run", "What was the word?", "--continue")

    assert (kinds(second), second.answer) == (["context_overflow", None], "It was heron.")
    assert second.attempts[-1].conversation_id != first.attempts[0].conversation_id
    assert server.requests()[-1].mentions("The word is heron")
