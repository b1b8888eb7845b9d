"""Sentences of depute's own that carry a code and facts, from which the dashboard says them in Chinese."""

from collections.abc import Iterable, Mapping
from typing import Any

#: `{"code": "no_job", "facts": {"job": "k3v9"}}`. A fact is a text, another cause, or a list of those.
Cause = dict[str, Any]

FACT_LENGTH = 1000


class Coded(str):
    """English with its cause. That survives `str(error)`, but no other operation on the text."""

    cause: Cause | None = None

    def __str__(self) -> str:
        return self


def coded(english: str, /, code: str, **facts: object) -> str:
    """`coded("No job {job}.", code="no_job", job=name)`. The facts fill the blanks."""
    return with_cause(english.format(**facts), cause_from(code, facts))


def cause_from(code: str, facts: Mapping[str, object]) -> Cause:
    return {"code": code, "facts": {name: as_fact(fact) for name, fact in facts.items()}}


def cause_of(text: object) -> Cause | None:
    return text.cause if isinstance(text, Coded) else None


def with_cause(text: str, cause: Cause | None) -> str:
    sentence = Coded(text)
    sentence.cause = cause
    return sentence


def reworded(sentence: str, text: str) -> str:
    """`text`, which is the sentence cut or escaped, with the sentence's cause."""
    return with_cause(text, cause_of(sentence))


def replaced(sentence: str, old: str, new: str) -> str:
    """`sentence.replace(old, new)`, in its facts too."""

    def within(fact: Any) -> Any:
        if isinstance(fact, dict):
            return fact | {"facts": {name: within(each) for name, each in fact["facts"].items()}}
        return list(map(within, fact)) if isinstance(fact, list) else fact and fact.replace(old, new)

    return with_cause(sentence.replace(old, new), within(cause_of(sentence)))


def together(sentences: Iterable[str], separator: str = " ") -> str:
    """`separator.join(sentences)`, with their causes."""
    parts = list(sentences)
    facts = list(map(as_fact, parts))
    has_cause = any(map(cause_of, parts))
    return with_cause(
        separator.join(parts), {"code": "several", "facts": {"parts": facts}} if has_cause else None
    )


def as_fact(value: object) -> Any:
    text = ", ".join(value) if isinstance(value, list) else str(value)
    cut = text[:FACT_LENGTH] + "…" * (len(text) > FACT_LENGTH)
    # A path need not be valid Unicode, and JSON must be.
    return cause_of(text) or cut.encode(errors="backslashreplace").decode()
