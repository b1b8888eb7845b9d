"""No output makes a driver raise, crawl or grow."""

import json
import pickle
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.unit.drivers.playback import (
    JSON_DRIVERS,
    NOW,
    encode,
    ending,
    new_driver,
    opening,
    play,
    write_call,
)

quick = settings(
    derandomize=True, database=None, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)

WRONG_VALUES = [None, True, -1, 10**400, float("nan"), "", "\ud83d\0", [], [None, [], "x"], {}, {"type": {}}]
RARE_LINES = [
    {"type": "system", "subtype": "api_retry", "error_status": 429, "retry_delay_ms": 10**14, "error": "x"},
    {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1}},
    {"type": "result", "errors": ["x"], "errors_info": [{"status": 1}], "usage": {"input_tokens": 1}},
    {"type": "error", "message": "x", "error": {"data": {"statusCode": 1, "responseHeaders": {}}}},
    {"type": "step_finish", "part": {"tokens": {"input": 1, "cache": {"read": 1}}, "cost": 1}},
    {"type": "turn.completed", "usage": {"input_tokens": 1}},
]
ERROR_WORDS = ["Attempt 1 failed", "stream error", "429", "resets", "try again in", "retry-after:", "9" * 30]
ERROR_WORDS += [
    "13:99pm",
    "5pm",
    "(../x)",
    "(Europe)",
    "Feb 30,",
    "1e9",
    "days",
    "at 9999-99-99T99:99Z",
    "\x1b[",
]


def misshapen(value):
    """`value`, with one part after another replaced by something that does not belong there."""
    yield from WRONG_VALUES
    if isinstance(value, dict):
        yield from (value | {key: wrong} for key in value for wrong in misshapen(value[key]))
    elif isinstance(value, list) and value:
        yield from ([wrong] for wrong in misshapen(value[0]))


def assert_storable(run):
    for record in [*run.events, *filter(None, [run.failure])]:
        assert json.loads(record.model_dump_json())
    assert run.driver.answer.encode().decode() == run.driver.answer


@pytest.mark.parametrize("name", JSON_DRIVERS)
def test_valid_json_of_the_wrong_shape_is_survived(name):
    lines = [*opening(name), *write_call(name), *ending(name), *RARE_LINES]
    assert_storable(play(name, [json.dumps(wrong) for line in lines for wrong in misshapen(line)]))


@pytest.mark.parametrize("name", [*JSON_DRIVERS, "command"])
@quick
@given(st.lists(st.binary(max_size=40) | st.lists(st.sampled_from(ERROR_WORDS)).map(" ".join), max_size=6))
def test_any_bytes_on_either_stream_are_survived_and_are_no_success(name, lines):
    run = play(name, lines, lines, code=1)
    assert run.failure
    assert_storable(run)


@pytest.mark.parametrize("name", JSON_DRIVERS)
@pytest.mark.parametrize("depth", [300, 100_000])
def test_deep_nesting_is_survived(name, depth):
    nested = '{"type":"result","a":' + "[" * depth + "]" * depth + "}"
    assert play(name, [nested, *ending(name)]).failure is None


@pytest.mark.parametrize("name", JSON_DRIVERS)
def test_a_20_mb_tool_result_succeeds_and_is_previewed(name):
    run = play(name, [*write_call(name, output="x" * 20_000_000), *ending(name)])
    assert run.failure is None
    assert 0 < len(run.of("tool_end")[0].text) < 5000


@pytest.mark.parametrize("name", [*JSON_DRIVERS, "command"])
def test_a_driver_keeps_little_however_much_is_printed(name):
    driver, words = new_driver(name), "word " * 1000
    lines = [encode(line) for line in (write_call(name)[0], *ending(name, words)[:-1][-1:], words)]
    for number in range(1000):
        for line in lines:
            driver.read_stdout(line.replace(b"t1", b"t%d" % number), NOW)
        driver.read_stderr(b"%d %s" % (number, words[:700].encode()), NOW)
    assert len(pickle.dumps(driver)) < 1.2 * 2**20


@pytest.mark.parametrize(
    ("name", "delta"),
    [
        ("pi", {"type": "message_update", "assistantMessageEvent": {"delta": "x" * 200}}),
        ("claude", {"type": "stream_event", "event": {"type": "content_block_delta", "delta": "x" * 200}}),
    ],
)
def test_100_mb_of_deltas_are_read_in_under_3_seconds(name, delta):
    driver, line = new_driver(name), encode(delta)
    started = time.process_time()
    for _ in range(100_000_000 // len(line)):
        [event] = driver.read_stdout(line, NOW)
    assert time.process_time() - started < 3
    assert event.type == "progress"
