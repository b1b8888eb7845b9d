"""What can be learnt about a workflow without running any of it."""

import ast
from collections.abc import Iterator
from contextlib import suppress

from depute.config.settings import Settings
from depute.errors import BadInput
from depute.flow import permits
from depute.flow.api import Flow
from depute.flow.source import Workflow, find_main
from depute.outcome import Record
from depute.request import parse_request


class Checked(Record):
    name: str
    path: str
    #: The flags that its calls ask for, as far as the source shows.
    needs: list[str]


def check_workflow(workflow: Workflow, settings: Settings) -> Checked:
    needs, problems = set(), []
    for method, call in _calls(workflow.parse()):
        try:
            needs.add(_need(method, call, settings))
        except BadInput as error:
            problems.append(f"{workflow.path}, line {call.lineno}: {error}")
    if problems:
        raise BadInput("\n".join(problems))
    flags = permits.flags_for([need for need in needs if need])
    return Checked(name=workflow.name, path=workflow.path, needs=flags)


def _calls(tree: ast.Module) -> Iterator[tuple[str, ast.Call]]:
    main = find_main(tree)
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id=owner), attr=method)):
                if main and owner == main.args.args[0].arg:
                    yield method, node


def _need(method: str, call: ast.Call, settings: Settings) -> permits.Permit | None:
    if not hasattr(Flow, method):
        known = ", ".join(name for name in vars(Flow) if not name.startswith("_"))
        raise BadInput(f"a flow has no {method!r}. It has: {known}.")
    if method not in ("agent", "agents"):
        return permits.BY_METHOD.get(method)
    options = {"task": "Any task"}
    for keyword in call.keywords:
        if keyword.arg == "check":
            options["check"] = "Any command"  # It needs its flag even if it is not a literal.
        with suppress(ValueError, TypeError):  # Not a literal, so known only to a run.
            if keyword.arg and keyword.arg not in ("cache", "tasks"):
                options[keyword.arg] = ast.literal_eval(keyword.value)
    request = parse_request(options)
    if problem := settings.chain_problem(settings.expand(request.chain)):
        raise BadInput(problem)
    return permits.for_agent(request)
