from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depute.job import Message
from depute.outcome import FailureKind
from depute_worker.policy.failover import (
    FINAL_FAILURES,
    Conditions,
    Finish,
    Park,
    Try,
    cooldown_after,
    next_step,
    redirection,
)
from tests.unit.records import NOW, attempt, job

HOUR = timedelta(hours=1)


def cooling(target, resets_at=None):
    return {target: cooldown_after(attempt(target, "quota", resets_at=resets_at), None, "here")}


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


def test_a_target_whose_reset_is_unknown_is_tried_before_parking_for_one_that_is_known():
    conditions = Conditions(
        now=NOW, cooldowns=cooling("a", NOW + HOUR) | cooling("b"), park_until=NOW + 2 * HOUR
    )
    assert next_step(job(chain=["a", "b"]), conditions).target == "b"
    assert next_step(job(chain=["a", "b"], attempts=[attempt("b", "auth")]), conditions) == Park(
        NOW + HOUR, "a"
    )


def test_a_target_is_the_last_when_only_unusable_ones_follow():
    missing = {"b": attempt("b", "not_installed").failure}
    assert next_step(job(chain=["a", "b"]), Conditions(now=NOW, unusable=missing)).last
    assert not next_step(job(chain=["a", "b"]), Conditions(now=NOW)).last


def test_a_reset_that_was_already_past_buys_no_parking():
    stale = attempt("a", "quota", resets_at=NOW - HOUR)
    assert isinstance(
        next_step(job(chain=["a"], attempts=[stale]), Conditions(now=NOW, park_until=NOW + HOUR)), Finish
    )


def test_a_persons_denial_is_not_put_to_another_model():
    denied = job(chain=["a", "b"], attempts=[attempt("a", "denied")])
    assert next_step(denied, Conditions(now=NOW)).target == "b"
    assert next_step(denied.model_copy(update={"approvals": True}), Conditions(now=NOW)).state == "failed"


def test_a_queued_turn_widens_the_mode_only_once_its_time_has_come():
    later = Message(id="m", kind="later", text="Now do it", mode="agent")
    failing = job(chain=["a", "b"], mode="ask", messages=[later], attempts=[attempt("a", "auth")])
    answered = failing.model_copy(update={"attempts": [*failing.attempts, attempt("b")]})
    assert redirection(failing) is None
    assert vars(redirection(answered)) == {"mode": "agent", "chain": ["b", "a"], "round_start": 2}


def test_a_cool_down_doubles_up_to_an_hour():
    cooldown, minutes = None, []
    for _ in range(8):
        cooldown = cooldown_after(attempt("a", "unavailable"), cooldown, "here")
        minutes.append((cooldown.until - NOW) / timedelta(minutes=1))
    assert minutes == [1, 2, 4, 8, 16, 32, 60, 60]


@pytest.mark.parametrize(
    "kind", ["check_failed", "context_overflow", "timeout", "invalid_output", "crashed", None]
)
def test_the_tasks_own_failure_cools_nothing(kind):
    assert cooldown_after(attempt("a", kind), None, "here") is None
