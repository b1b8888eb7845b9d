"""Finds the model that a person named in an ACP agent's own list.

An agent takes only an id exactly as it listed it. Cursor's carry parameters, as in
`grok-4.6[effort=high,fast=true]`, while its other interfaces call that model `cursor-grok-4.6-high`.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

from depute.causes import coded
from depute.outcome import FailureKind
from depute_worker.drivers.acp.rpc import Failed
from depute_worker.drivers.parsing.text import clip

MAX_LISTING_CHARS = 6000
EFFORTS = frozenset({"none", "minimal", "low", "medium", "high", "xhigh", "max"})
SWITCHES = frozenset({"fast", "thinking"})
#: Cursor's name for a parameter differs between models.
SYNONYMS = {"reasoning": "effort", "reasoning_effort": "effort"}


@dataclass(frozen=True)
class Model:
    family: str
    parameters: Mapping[str, str]

    @classmethod
    def from_id(cls, model_id: str) -> Self:
        family, _, listed = model_id.strip().lower().partition("[")
        pairs = (pair.partition("=") for pair in listed.rstrip("]").split(",") if pair)
        parameters = {SYNONYMS.get(key.strip(), key.strip()): value.strip() for key, _, value in pairs}
        family = family.removeprefix("cursor-")
        return cls("auto" if family == "default" else family, parameters)

    @classmethod
    def from_alias(cls, alias: str) -> Self:
        """Like `from_id`, but endings such as `-high` and `-fast` are read as parameters."""
        model = cls.from_id(alias)
        words, parameters = model.family.split("-"), dict(model.parameters)
        while len(words) > 1 and words[-1] in EFFORTS | SWITCHES:
            word = words.pop()
            parameters |= {word: "true"} if word in SWITCHES else {"effort": word}
        return cls("-".join(words), parameters)

    def covers(self, wanted: "Model") -> bool:
        return self.family == wanted.family and wanted.parameters.items() <= self.parameters.items()

    def has_effort(self, effort: str) -> bool:
        return self.parameters.get("effort") == effort.lower()

    def has_context(self, tokens: int) -> bool:
        return token_count(self.parameters.get("context", "")) == tokens


def token_count(text: str) -> int | None:
    """`272k` and `1m`, as numbers."""
    if found := re.fullmatch(r"(\d{1,9}(?:\.\d{1,9})?)([km]?)", text.lower()):
        return round(float(found[1]) * {"": 1, "k": 1000, "m": 1_000_000}[found[2]])
    return None


def same_model(one: str, other: str) -> bool:
    """Whether two names differ at most in their parameters, or in one leaving out the provider."""
    # Only Cursor's spelling makes an ending a parameter: `qwen-max` is not `qwen`.
    spelled_by_cursor = any("[" in name or name.startswith("cursor-") for name in (one, other))
    read = Model.from_alias if spelled_by_cursor else Model.from_id
    return read(one).family == read(other).family or _qualifies(one, other) or _qualifies(other, one)


def _qualifies(model_id: str, name: str) -> bool:
    """Whether the id is the name behind a provider's prefix."""
    return model_id.lower().endswith((f"/{name.lower()}", f":{name.lower()}"))


def resolve(name: str, offered: Mapping[str, str], effort: str | None, context: int | None) -> str:
    """The one id among `offered` (ids to display names) that `name` stands for."""
    found = _matches(name, offered)
    models = {model_id: Model.from_id(model_id) for model_id in found}
    if effort:
        found = [model_id for model_id in found if models[model_id].has_effort(effort)] or found
    if context:
        found = [model_id for model_id in found if models[model_id].has_context(context)] or found
    if len(found) == 1:
        return found[0]
    problem = (
        coded("fits several of the agent's models", code="several_models")
        if found
        else coded("is not among the agent's models", code="not_a_model")
    )
    usable = clip(", ".join(found or offered), MAX_LISTING_CHARS)
    raise Failed(
        FailureKind.UNKNOWN_MODEL,
        coded(
            "{model} {problem}. Use one of: {models}",
            code="choose_model",
            model=name,
            problem=problem,
            models=usable,
        ),
    )


def _matches(name: str, offered: Mapping[str, str]) -> list[str]:
    """The ids that fit by the strictest reading under which any do. Never by a mere fragment."""
    literal, alias = Model.from_id(name), Model.from_alias(name)
    readings: list[Callable[[str], bool]] = [
        lambda model_id: model_id == name,
        lambda model_id: Model.from_id(model_id).covers(literal),
        lambda model_id: Model.from_id(model_id).covers(alias),
        lambda model_id: offered[model_id].lower() == name.lower(),
        lambda model_id: _qualifies(model_id, name),
    ]
    return next((found for fits in readings if (found := list(filter(fits, offered)))), [])
