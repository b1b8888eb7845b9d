"""No form of a secret gets through, and nothing else is touched."""

import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depute.events import Event
from depute.formats.text import ending, one_line, shortened
from depute.store.transitions import AttemptBegan
from depute_worker.drivers.parsing.text import clip
from depute_worker.job.masking import Mask
from tests.unit.records import attempt

TOKEN = 'tk/9Xq+Z"7w Lm4é-0PdR2'
mask = Mask({"API_TOKEN": TOKEN, "DATABASE_URL": "postgres://postgres:postgres@localhost/app"})


@pytest.mark.parametrize(
    "spelt", [TOKEN, quote(TOKEN), quote(TOKEN, safe=""), quote_plus(TOKEN), json.dumps(TOKEN)[1:-1]]
)
def test_each_spelling_of_a_secret_is_masked(spelt):
    assert mask(f"curl host/export?token={spelt}&x=1") == "curl host/export?token=[API_TOKEN]&x=1"


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_secret_within_base64_is_masked(user):
    assert "[API_TOKEN]" in mask(base64.b64encode(f"{user}:{TOKEN}".encode()).decode())


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(2, 60), st.sampled_from([shortened, ending, one_line, clip]))
def test_wherever_a_text_is_cut_no_telling_part_of_a_secret_is_left(length, cut):
    shown = mask(cut(f"{'~' * 20}{TOKEN}{'~' * 20}", length))
    assert not any(TOKEN[start : start + 4] in shown for start in range(len(TOKEN) - 3))


def test_a_password_that_is_a_word_is_masked_only_as_a_password():
    assert mask("Use postgres at postgres://postgres:postgres@localhost/app") == (
        "Use postgres at postgres://postgres:[DATABASE_URL]@localhost/app"
    )
    names = {"MAX_TOKENS": "10000000", "KEYCLOAK_URL": "localhost:8080", "SORT_KEY": "created_at"}
    plain = Mask({"PGUSER": "sunshine", "PGPASSWORD": "sunshine", "DB_PASSWORD": "test_pw_123", **names})
    ordinary = f"Running the test… sunshine, {' '.join(names.values())}"
    assert plain(ordinary) == ordinary
    assert plain("PGPASSWORD=sunshine") == "PGPASSWORD=[PGPASSWORD]"


def test_letters_or_digits_alone_do_not_make_a_secret_ordinary():
    env = {"PGPASSWORD": "qzvxkwjfhrtmbn", "API_TOKEN": "8304917265", "URL": "db://me:wkvzhqxt@host/app"}
    assert Mask(env)("qzvxkwjfhrtmbn 8304917265 wkvzhqxt") == "[PGPASSWORD] [API_TOKEN] [URL]"


def test_each_line_of_a_key_file_is_masked():
    key = Mask({"SSH_KEY": "-----BEGIN KEY-----\nb3BlbnNzaC1rZXk\nAAAABG5vbmUAAAA\n-----END KEY-----"})
    assert key("2  AAAABG5vbmUAAAA\n3  -----END KEY-----") == "2  [SSH_KEY]\n3  -----END KEY-----"


def test_screening_reaches_all_text_but_leaves_what_depute_goes_by():
    began = AttemptBegan(attempts=[attempt(TOKEN, "auth", notes=[TOKEN])], notes=[])
    [screened] = mask.screen(began).attempts
    assert (screened.target, screened.notes, screened.failure.kind) == (TOKEN, ["[API_TOKEN]"], "auth")
    assert began.attempts[0].notes == [TOKEN]
    clean = Event(type="text", text="Nothing here", paths=("a",))
    assert mask.screen(clean) is clean
