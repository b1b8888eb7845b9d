"""A sentence keeps its code and facts on its way into a record, and out of it."""

from depute.causes import FACT_LENGTH, cause_of, coded
from depute.errors import Conflict
from depute.formats.text import joined
from depute.outcome import Caution, Failure
from depute_worker.job.masking import Mask

SECRET = "sk-0123456789abcdef"


def test_a_stored_sentence_can_be_quoted_by_another():
    error = Conflict("Job {a} is busy.", code="busy", job="{a}")
    stored = Failure.model_validate_json(Failure(kind="internal", message=str(error)).model_dump_json())
    quoting = coded("Not applied. {why}", code="not", why=stored.message)
    assert quoting == "Not applied. Job {a} is busy."
    assert cause_of(quoting) == {"code": "not", "facts": {"why": {"code": "busy", "facts": {"job": "{a}"}}}}


def test_a_secret_is_masked_in_facts_even_where_one_is_cut():
    said = [coded("Saw {it}", code="saw", it=it) for it in (SECRET, "x" * (FACT_LENGTH - 12) + SECRET)]
    shown = Mask({"API_KEY": SECRET}).screen(Caution(kind="blocked", text=joined(said, length=5000)))
    assert SECRET[:6] not in shown.model_dump_json() + str(cause_of(shown.text))
    assert shown.cause["facts"]["parts"][0] == {"code": "saw", "facts": {"it": "[API_KEY]"}}


def test_a_cause_is_cut_where_its_text_is():
    line = joined(coded("{path} was deleted", code="gone", path=f"test_{n:04}.py") for n in range(5000))
    assert len(line) == FACT_LENGTH
    assert line.endswith("…")
    assert len(cause_of(line)["facts"]["parts"]) <= line.count(";") + 2


def test_a_fact_need_not_be_valid_unicode():
    cause = cause_of(coded("In {path}", code="in", path="\udcff"))
    assert "udcff" in Caution(kind="blocked", text="In it", cause=cause).model_dump_json()
