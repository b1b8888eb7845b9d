"""Durations, targets, the config and structured answers."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depute.config.settings import parse_settings
from depute.errors import BadInput
from depute.formats.schemas import parse_answer
from depute.formats.units import parse_seconds, spoken
from depute.request import split_target
from depute.store.link import without_password

seeded = settings(derandomize=True, max_examples=200, deadline=None)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [(90, 90), ("0", 0), ("30m", 1800), ("1H 30 min", 5400), ("1.5s", 1.5), ("250ms", 0.25)],
)
def test_durations_are_read_as_people_write_them(text, seconds):
    assert parse_seconds(text) == seconds


@pytest.mark.parametrize("text", ["", "soon", "-1", "nan", "inf", "5 months", True, "1e99", "1h30"])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(ValueError, match="not a duration"):
        parse_seconds(text)


@seeded
@given(st.floats(0, 10**7))
def test_a_spoken_duration_reads_back_as_nearly_the_same(seconds):
    assert parse_seconds(spoken(seconds)) == pytest.approx(seconds, rel=0.06, abs=0.06)


def test_a_target_splits_on_its_first_colon_only():
    assert [split_target(t) for t in ("pi", "pi:", "a:b/c:d[e=1,f]")] == [
        ("pi", None),
        ("pi", None),
        ("a", "b/c:d[e=1,f]"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("chain = [", "not valid TOML"),
        ('chain = ["nosuch"]', "chain: unknown backend 'nosuch'"),
        ("[limits]\nidle = -1", "limits.idle"),
        ("[limit]\nidle = 1", "limit: unknown key"),
        ('[backends.x]\ncommand = ["x"]', "backends.x.driver: set it to one of"),
        ('[backends.x]\ndriver = "acp"', "backends.x.command"),
        ("chain = []\nChain = []", "twice"),
    ],
)
def test_a_broken_config_names_the_key(text, cause):
    with pytest.raises(BadInput, match=cause):
        parse_settings(text, "config.toml")


def test_an_entry_overrides_a_built_in_backend_or_borrows_its_driver():
    text = 'backends.cursor.model = "auto"\nbackends.work.driver = "claude"\ntiers.best = ["work", "pi"]'
    config = parse_settings(text, "config.toml")
    assert (config.backend("cursor").exclusive, config.backend("cursor").model) == (True, "auto")
    assert config.backend("work").command == ["claude"]
    assert config.expand(["pi", "best"]) == ["pi", "work"]


KEYS = st.sampled_from(
    ["chain", "limits.stall", "backends.a.command", "backends.pi", "notify.url", "tiers.x", "retention.disk"]
)
VALUES = st.sampled_from(
    ["1", "-1.5", "true", '"a \'b"', "[]", '["pi", 2]', "{a = 1}", "nan", "1979-05-27", '"\\u0000"']
)


@seeded
@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_config_is_either_refused_or_usable(values):
    with suppress(BadInput):
        config = parse_settings("\n".join(f"{key} = {value}" for key, value in values.items()), "config.toml")
        assert all(config.backend(name).command for name in config.backend_names)


@pytest.mark.parametrize(
    "answer",
    ['{"n": 1}', 'Here it is: {"n": 1}. Enjoy!', 'Was:\n```\n{"n": 0}\n```\nNow:\n```json\n{"n": 1}\n```'],
)
def test_json_is_found_in_an_answer(answer):
    assert parse_answer(answer, {"type": "object"}) == {"n": 1}


@pytest.mark.parametrize("answer", ["", "NaN", "[" * 5000, '{"n": 1', "[1]"])
def test_an_answer_that_does_not_fit_is_explained(answer):
    with pytest.raises(ValueError, match="The answer"):
        parse_answer(answer, {"type": "object"})


@pytest.mark.parametrize(
    "url", ["redis://:se/cr@et@host:1/0", "rediss://user:secret@host:1/0", "redis://host:1/0?password=secret"]
)
def test_a_url_is_shown_without_its_password(url):
    assert without_password(url).endswith("://host:1/0")
