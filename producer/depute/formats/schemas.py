"""Answers that must fit a JSON Schema."""

import re
from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from pydantic_core import from_json, to_json
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from depute.causes import coded

MAX_SCHEMA_BYTES = 1024 * 1024
_FENCED = re.compile(r"^```[^\n`]*\n(.*?)^```", re.DOTALL | re.MULTILINE)


def check_schema(schema: dict[str, Any]) -> None:
    """Raise ValueError unless the schema is valid and whole in itself."""
    text = to_json(schema)
    if len(text) > MAX_SCHEMA_BYTES:
        raise ValueError("is over 1 MiB; make it smaller")
    if not isinstance(schema.get("$schema", ""), str):
        raise ValueError("is not a valid JSON Schema: $schema must be text")
    try:
        from_json(text)  # Refuses nesting that the stored record could not be read back with.
        validator_for(schema, Draft202012Validator).check_schema(schema)
        root = Resource.from_contents(schema, DRAFT202012)
        _resolve_references(root, Registry().resolver_with_root(root))
    except SchemaError as error:
        raise ValueError(f"is not a valid JSON Schema at {error.json_path}: {error.message[:200]}") from None
    except Unresolvable as error:
        raise ValueError(f"refers to {error.ref}, which it lacks; nothing is fetched, so use $defs") from None
    except RecursionError:
        raise ValueError("is nested too deeply; flatten it with $defs") from None


def _resolve_references(resource: Resource[Any], resolver: Any) -> None:
    if isinstance(resource.contents, dict) and isinstance(reference := resource.contents.get("$ref"), str):
        resolver.lookup(reference)
    for part in resource.subresources():
        _resolve_references(part, resolver.in_subresource(part))


def _candidates(answer: str) -> Iterator[str]:
    """Models wrap JSON in fences and pleasantries, however they are asked."""
    yield answer
    yield from reversed(_FENCED.findall(answer))
    if brackets := re.search(r"[{\[]", answer):
        yield answer[brackets.start() : max(answer.rfind("}"), answer.rfind("]")) + 1]


def parse_answer(answer: str, schema: dict[str, Any]) -> Any:
    """The value in the answer, or a ValueError that tells the model what to mend."""
    # An empty registry is what keeps jsonschema from fetching a remote reference.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    for candidate in _candidates(answer):
        try:
            value = from_json(candidate, allow_inf_nan=False)
        except ValueError:
            continue
        try:
            error = best_match(validator.iter_errors(value))
        except (Unresolvable, RecursionError):
            raise ValueError(
                coded("The schema has a reference that leads nowhere, or in a circle.", code="bad_reference")
            ) from None
        if error:
            raise ValueError(
                coded(
                    "The answer does not fit the schema at {place}: {problem}",
                    code="answer_misfits",
                    place=error.json_path,
                    problem=error.message[:500],
                )
            )
        return value
    raise ValueError(coded("The answer is not JSON.", code="answer_not_json"))
