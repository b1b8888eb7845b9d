from datetime import timedelta

import pytest

from depute.config.settings import Settings
from depute.events import Event
from depute.outcome import Failure, Usage
from depute_worker.job.choosing.targets import Target
from depute_worker.policy.limits import Allowance, Watchdog
from tests.unit.records import NOW, job


def watch(*events, **allowance):
    watching = Watchdog(Allowance(limits={}, **allowance))
    for event in events:
        watching.observe(event, 1, NOW)
    return watching


def error(kind, reset_in=None):
    return Event(
        type="error",
        failure=Failure(kind=kind, message="No.", resets_at=reset_in and NOW + timedelta(seconds=reset_in)),
    )


TEXT = Event(type="text", text="Hello")


@pytest.mark.parametrize(
    ("events", "at_once"),
    [
        ([error("auth")], True),
        ([error("rate_limit")], True),
        ([TEXT, error("rate_limit")], False),
        ([TEXT, error("rate_limit", reset_in=3600)], True),
        ([error("unavailable")], False),
    ],
)
def test_only_fatal_signs_stop_at_once_and_the_rest_after_twenty_seconds(events, at_once):
    assert bool(watch(*events).reason_to_stop(1)) == at_once
    assert watch(*events).reason_to_stop(21) == events[-1].failure
    assert watch(*events, last_target=True).reason_to_stop(21) is None


def test_progress_does_not_save_a_conversation_that_no_longer_fits():
    assert (
        watch(error("context_overflow"), TEXT, last_target=True).reason_to_stop(1).kind == "context_overflow"
    )


def test_progress_clears_an_error_and_an_error_is_not_progress():
    assert watch(error("unavailable"), TEXT).reason_to_stop(60) is None
    assert watch(error("unavailable"), last_target=True).reason_to_stop(90).kind == "unavailable"


def test_the_last_target_stops_for_a_reset_that_the_job_can_park_for():
    spent = error("quota", reset_in=3600)
    assert watch(spent, last_target=True, park_until=NOW + timedelta(hours=2)).reason_to_stop(1)
    assert not watch(spent, last_target=True, park_until=NOW + timedelta(minutes=5)).reason_to_stop(1)


def test_the_last_target_is_not_left_to_retry_for_long_by_a_job_that_can_park():
    def stops(kind, now):
        return bool(
            watch(error(kind), last_target=True, park_until=NOW + timedelta(hours=1)).reason_to_stop(now)
        )

    assert [stops("quota", 1), stops("rate_limit", 1), stops("rate_limit", 21)] == [True, False, True]


def test_a_night_of_sleep_is_no_silence():
    """Only awake seconds are counted, whatever the time of day has done."""
    watching = watch(TEXT)
    watching.observe(Event(type="usage", usage=Usage()), 2, NOW + timedelta(hours=9))
    assert (watching.stalled(3), watching.reason_to_stop(3), watching.stalled(91)) == (False, None, True)


def test_waiting_for_a_person_is_no_silence():
    watching = watch(TEXT)
    watching.note_state(1, closed=False, asking=True)
    assert (watching.stalled(1000), watching.reason_to_stop(1000)) == (False, None)
    watching.note_state(1000, closed=False, asking=False)
    assert not watching.stalled(1001)


def test_a_driver_widens_only_the_limits_that_the_user_has_not_set():
    def limits(name, **config):
        chosen = Target.named(name, Settings.model_validate(config)).limits(job())
        return chosen.first_output, chosen.chain_wait, chosen.idle

    assert (limits("claude"), limits("codex"), limits("opencode")) == (
        (90, 300, 600),
        (600, 600, 600),
        (90, 300, 1200),
    )
    assert limits("codex", limits={"first_output": 30}) == (30, 300, 600)
    assert limits("opencode", limits={"idle": "1m"}, backends={"opencode": {"idle": 0}}) == (90, 300, 0)
