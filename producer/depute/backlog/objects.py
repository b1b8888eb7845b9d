"""JSON: an object on each line, or one array. An object is a request, or an issue as `gh` prints it."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from depute.backlog.items import Item, check_count, check_parsable
from depute.errors import BadInput
from depute.formats.files import parse_json, parse_object, read_text, tidy_keys
from depute.request import MAX_TASK_BYTES


def read_schema(path: str) -> dict[str, Any]:
    return parse_object(read_text(Path(os.path.expanduser(path)), MAX_TASK_BYTES), path)


def read_json_lines(lines: list[tuple[str, str]]) -> list[Item]:
    """Each line comes after its place."""
    items, schemas = [], cache(read_schema)
    for place, line in lines:
        try:
            check_parsable(line, "It")
            items.append(_item(place, parse_object(line, "It"), schemas, in_array=False))
        except (BadInput, ValueError) as error:
            raise BadInput(f"{place}: {error} This backlog has one JSON object on each line.") from None
    return items


def read_array(text: str, name: str) -> list[Item]:
    check_parsable(text, name)
    values, items, schemas = parse_json(text, name), [], cache(read_schema)
    check_count(len(values), name)
    for number, value in enumerate(values, 1):
        place = f"{name}, item {number}"
        fields = {"task": value} if isinstance(value, str) else value
        if not isinstance(fields, dict):
            raise BadInput(f"{place} is neither text nor an object. Mend it.")
        try:
            items.append(_item(place, fields, schemas, in_array=True))
        except (BadInput, ValueError) as error:
            raise BadInput(f"{place}: {error}") from None
    return items


def _item(place: str, fields: dict[str, Any], schemas: Callable[[str], object], *, in_array: bool) -> Item:
    request = {key: value for key, value in tidy_keys(fields).items() if value is not None}
    if "task" not in request and request.keys() & {"title", "number", "body"}:
        return _issue(place, request)
    if isinstance(request.get("schema"), str):
        request["schema"] = schemas(request["schema"])
    if "model" in request and "chain" not in request:
        request["chain"] = request.pop("model")
    by_text = in_array and "key" not in request and isinstance(request.get("task"), str)
    return Item(place, request, by_text=by_text)


def _issue(place: str, issue: dict[str, Any]) -> Item:
    """Its other fields, such as labels, are no job's options."""
    title = issue.get("title")
    body = issue.get("body", issue.get("description", ""))  # GitHub's name, and GitLab's.
    number = issue.get("number", issue.get("iid"))
    if not (isinstance(title, str) and isinstance(body, str) and title.strip()):
        raise BadInput("An issue needs a title, and its title and body must be text.")
    if isinstance(number, float) and number.is_integer():
        number = int(number)
    heading = f"{title.strip()} (#{number})" if isinstance(number, int | str) else title.strip()
    task = f"{heading}\n\n{body}".replace("\r\n", "\n").strip()
    return Item(place, {"task": task}, done=str(issue.get("state")).lower() in ("closed", "merged"))
