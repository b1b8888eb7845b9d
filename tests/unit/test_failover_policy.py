from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depute.job import Message
from depute.outcome import FailureKind
from depute.store.transitions import Redirected
from depute_worker.policy.cooldowns import concerns, cooldown_after, serving_others, waiting_since
from depute_worker.policy.failover import (
    FINAL_FAILURES,
    Conditions,
    Finish,
    Try,
    next_step,
    redirection,
)
from tests.unit.records import NOW, attempt, job

MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)


def cooled(tried, before=None, job="job1"):
    return cooldown_after(tried, before, job=job, machine="here", first=MINUTE)


def cooling(target, resets_at=None, kind="quota"):
    return {target: cooled(attempt(target, kind, resets_at=resets_at))}


def patient(cooldowns, **conditions):
    """Those of a job that may park for 12 hours."""
    return Conditions(**{"now": NOW, "cooldowns": cooldowns, "park_until": NOW + 12 * HOUR, **conditions})


def refused(kind="rate_limit", resets_at=None, **conditions):
    """What a job does whose only target has just failed."""
    failed = job(chain=["a"], attempts=[attempt("a", kind, resets_at=resets_at)])
    return next_step(failed, patient(cooling("a", resets_at, kind), **conditions))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    chain=st.lists(st.sampled_from("abcd"), min_size=1, unique=True),
    cool=st.sets(st.sampled_from("abcd")),
    repairs=st.integers(0, 2),
    outcomes=st.data(),
)
def test_every_job_ends_on_its_own_targets_and_only_a_success_succeeds(chain, cool, repairs, outcomes):
    conditions = Conditions(now=NOW, cooldowns={target: cooling(target)[target] for target in cool})
    current = job(chain=chain, repairs=repairs)
    while isinstance(step := next_step(current, conditions), Try):
        previous = current.attempts[-1].failure if current.attempts else None
        assert step.target in chain
        assert not current.attempts or (previous and previous.kind not in FINAL_FAILURES)
        assert len(current.attempts) < len(chain) * (repairs + 2) + 1
        kind = outcomes.draw(st.sampled_from([None, *FailureKind]))
        current = current.model_copy(update={"attempts": [*current.attempts, attempt(step.target, kind)]})
    assert (step.state == "succeeded") == (current.attempts[-1].failure is None) == (step.failure is None)


@pytest.mark.parametrize(
    ("kind", "reset_in", "wait", "reason"),
    [
        ("rate_limit", None, MINUTE, "provider"),
        ("unavailable", None, MINUTE, "provider"),
        ("quota", None, MINUTE, "provider"),
        ("no_output", None, MINUTE, "provider"),
        ("auth", None, MINUTE, "sign_in"),
        ("quota", HOUR, HOUR, "parked"),
        ("quota", -HOUR, MINUTE, "provider"),
        ("quota", 72 * HOUR, 5 * HOUR, "provider"),
    ],
)
def test_a_job_parks_on_every_passing_failure_and_doubts_an_implausible_reset(kind, reset_in, wait, reason):
    waiting = refused(kind, reset_in and NOW + reset_in).waiting
    assert (waiting.until, waiting.reason) == (NOW + wait, reason)


@pytest.mark.parametrize("kind", ["unknown_model", "crashed", "context_overflow", "empty"])
def test_a_failure_that_waiting_does_not_mend_ends_the_job(kind):
    assert refused(kind).state == "failed"


def test_the_last_try_comes_when_the_time_to_park_is_up():
    assert refused(park_until=NOW + MINUTE / 2).until == NOW + MINUTE / 2
    assert refused(park_until=NOW).state == refused(park_until=None).state == "failed"


def test_a_target_that_stays_silent_is_given_up_at_the_third_time():
    def after(count):
        silent = job(chain=["a"], attempts=[attempt("a", "idle")] * count, round_start=count - 1)
        return next_step(silent, patient(cooling("a", kind="idle")))

    assert (after(2).target, after(3).state) == ("a", "failed")


def test_a_job_waits_only_for_a_target_that_another_is_there_to_probe():
    cooldowns = cooling("a", NOW + HOUR) | cooling("b")

    def step(*watched):
        return next_step(job(chain=["a", "b"]), patient(cooldowns, watched=watched))

    assert step() == Try("a", last=False, skipped=[])
    assert step("a") == Try("b", skipped=[cooldowns["a"]])
    assert step("a", "b").until == NOW + MINUTE


def test_a_target_that_failed_for_good_is_not_tried_again_with_each_probe():
    waiting = job(chain=["a", "b"], attempts=[attempt("a", "crashed"), attempt("b", "quota")])
    park = next_step(waiting, patient(cooling("b")))
    woken = waiting.model_copy(update={"round_start": 2, "ruled_out": park.ruled_out})
    assert next_step(woken, patient(cooling("b"), now=park.until)) == Try("b", "resume", skipped=[])


def test_work_that_failed_its_check_waits_for_a_known_reset_but_not_for_a_sign_in():
    def after(kind, resets_at):
        attempts = [attempt("a", kind), attempt("b", "check_failed", first_output_seconds=1)]
        return next_step(
            job(chain=["a", "b"], repairs=0, attempts=attempts), patient(cooling("a", resets_at, kind))
        )

    assert after("auth", None).failure.kind == "check_failed"
    assert after("quota", NOW + HOUR).until == NOW + HOUR


def test_an_earlier_wait_does_not_use_up_the_time_to_park():
    yesterday = NOW - 24 * HOUR
    assert waiting_since(yesterday, cooling("a").values(), NOW + HOUR) == NOW
    assert waiting_since(NOW + MINUTE, cooling("a").values(), NOW + HOUR) == NOW + MINUTE


def test_a_refused_key_holds_up_only_the_jobs_that_bring_it():
    old, new = {"X_API_KEY": "old", "PWD": "/a"}, {"X_API_KEY": "new"}
    assert concerns(cooling("a", kind="auth")["a"], "job2", old | {"PWD": "/b"}, old)
    assert not concerns(cooling("a", kind="auth")["a"], "job2", new, old)
    assert concerns(cooling("a", kind="unavailable")["a"], "job2", new, old)


def tries(queue, kind, strikes):
    """Who tries the target in each strike. It refuses the jobs with a capital letter, and serves the rest."""
    cooldown, waiting, tried = None, list(queue), []
    for _ in range(strikes):
        now = cooldown.until if cooldown else NOW
        tried.append("")
        for name in [*waiting]:
            if tried[-1] and concerns(cooldown, name, {}, {}):
                continue
            tried[-1] += name
            if name.isupper():
                cooldown = cooled(attempt("a", kind, started_at=now, ended_at=now), cooldown, job=name)
            else:
                cooldown = serving_others(cooldown)
                waiting.remove(name)
    return " ".join(tried)


@pytest.mark.parametrize(
    ("queue", "kind", "expected"),
    [
        ("Abc", "unavailable", "A A Abc A A"),
        ("ABcd", "unavailable", "A A ABcd AB AB"),
        ("ABcd", "auth", "A A ABcd AB AB"),
        ("ABCdEFgHi", "unavailable", "A A ABCdEFgHi ABCEFH ABCEFH"),
        ("ABCDEf", "unavailable", "A A ABCD AEf ABCDE"),
        ("ABCDEFGHIJKL", "unavailable", "A A ABCD AEFG AHIJ"),
        ("ABc", "rate_limit", "A A A A A"),
    ],
)
def test_jobs_that_provoke_an_error_hold_no_other_and_an_outage_gets_few_tries(queue, kind, expected):
    assert tries(queue, kind, strikes=5) == expected


@pytest.mark.parametrize(
    ("losses", "recoverable", "goes_on"), [(2, True, True), (3, True, False), (1, False, False)]
)
def test_a_lost_job_goes_on_at_most_twice_and_on_no_other_target(losses, recoverable, goes_on):
    lost = job(chain=["a", "b"], attempts=[attempt("a", "lost", recoverable=recoverable)] * losses)
    ends = Finish("failed", lost.attempts[-1].failure)
    assert next_step(lost, Conditions(now=NOW)) == (Try("a", "resume", last=False) if goes_on else ends)


def test_a_target_is_the_last_when_only_unusable_ones_follow():
    missing = {"b": attempt("b", "not_installed").failure}
    assert next_step(job(chain=["a", "b"]), Conditions(now=NOW, unusable=missing)).last
    assert not next_step(job(chain=["a", "b"]), Conditions(now=NOW)).last


def test_a_persons_denial_is_not_put_to_another_model():
    denied = job(chain=["a", "b"], attempts=[attempt("a", "denied")])
    assert next_step(denied, Conditions(now=NOW)).target == "b"
    assert next_step(denied.model_copy(update={"approvals": True}), Conditions(now=NOW)).state == "failed"


def test_a_queued_turn_widens_the_mode_only_once_its_time_has_come():
    later = Message(id="m", kind="later", text="Now do it", mode="agent")
    failing = job(chain=["a", "b"], mode="ask", messages=[later], attempts=[attempt("a", "auth")])
    answered = failing.model_copy(update={"attempts": [*failing.attempts, attempt("b")]})
    assert redirection(failing) is None
    assert redirection(answered) == Redirected(mode="agent", chain=["b", "a"], round_start=2)


@pytest.mark.parametrize(("reset_in", "first"), [(None, 60), (timedelta(seconds=3), 3)])
def test_probes_come_at_doubling_intervals_even_if_each_is_told_to_retry_at_once(reset_in, first):
    cooldown, at, seconds = None, NOW, []
    for _ in range(8):
        probe = attempt("a", "rate_limit", resets_at=reset_in and at + reset_in, started_at=at, ended_at=at)
        cooldown = cooled(probe, cooldown)
        seconds.append((cooldown.until - at).total_seconds())
        at = cooldown.until
    assert seconds == [first, 120, 240, 480, 960, 1800, 1800, 1800]


def test_attempts_that_fail_side_by_side_count_once():
    failed = attempt("a", "unavailable")
    both = cooled(failed, cooled(failed, job="job2"))
    assert (both.strikes, both.until) == (1, NOW + MINUTE)


@pytest.mark.parametrize(
    "kind", ["check_failed", "context_overflow", "timeout", "invalid_output", "crashed", None]
)
def test_the_tasks_own_failure_cools_nothing(kind):
    assert cooled(attempt("a", kind)) is None
