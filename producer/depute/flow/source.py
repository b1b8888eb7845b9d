"""Finding a workflow's source, and loading it."""

import ast
import inspect
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, get_type_hints

from pydantic import BaseModel, ValidationError

from depute.causes import coded
from depute.errors import BadInput, NotFound, explain
from depute.formats.files import read_text
from depute.outcome import Record

MAX_SOURCE_BYTES = 2**20
BUNDLED = Path(__file__).with_name("bundled")
PROJECT_FLOWS = Path(".depute/flows")


class Workflow(Record):
    name: str
    path: str
    text: str

    @classmethod
    def read(cls, path: Path) -> "Workflow":
        return cls(name=_name(path), path=str(path.absolute()), text=read_text(path, MAX_SOURCE_BYTES))

    def parse(self) -> ast.Module:
        """Runs none of it."""
        try:
            tree = ast.parse(self.text, self.path)
            compile(tree, self.path, "exec")  # Finds what the grammar allows, such as a stray `await`.
        except SyntaxError as error:
            message = coded(
                "{file}, line {line}: {error}. Mend it.",
                code="bad_syntax",
                file=self.path,
                line=error.lineno or 1,
                error=error.msg,
            )
            raise BadInput(message) from None
        except (ValueError, RecursionError, MemoryError):
            raise BadInput(
                f"{self.path} is not Python source. Name a workflow's .py file.",
                code="not_python",
                file=self.path,
            ) from None
        if not find_main(tree):
            raise BadInput(
                f"{self.path} is not a workflow. Give it an `async def main(flow, args)`.",
                code="not_a_workflow",
                file=self.path,
            )
        return tree

    def load(self, args: dict[str, Any]) -> Callable[[Any], Awaitable[Any]]:
        """Run the file's top level. Returns its `main`, which lacks only the flow."""
        module = ModuleType(f"depute_flow_{id(self)}")
        module.__file__ = self.path
        sys.modules[module.__name__] = module  # Where dataclasses and pydantic look up annotations.
        exec(compile(self.parse(), self.path, "exec"), vars(module))
        parameter = list(inspect.signature(module.main).parameters)[1]
        return partial(module.main, **{parameter: self._checked(args, _hint(module.main, parameter))})

    def _checked(self, args: dict[str, Any], model: object) -> object:
        if not (inspect.isclass(model) and issubclass(model, BaseModel)):
            return args
        try:
            return model.model_validate(args, extra="forbid")
        except ValidationError as error:
            raise BadInput(
                f"The input does not suit {self.name}: {explain(error)}."
                f" Give --input a JSON object with: {', '.join(model.model_fields)}.",
                code="unsuited_input",
                workflow=self.name,
                why=explain(error),
                keys=list(model.model_fields),
            ) from None


class Listed(Record):
    name: str
    path: str
    bundled: bool
    summary: str


def find_main(tree: ast.Module) -> ast.AsyncFunctionDef | None:
    for node in tree.body:
        if isinstance(node, ast.AsyncFunctionDef) and node.name == "main" and len(node.args.args) == 2:
            return node
    return None


def _hint(function: Callable[..., object], parameter: str) -> object:
    try:
        return get_type_hints(function).get(parameter)
    except NameError:  # A name that is imported only for a type checker.
        return None


def _name(path: Path) -> str:
    return path.stem.replace("_", "-")


def _catalog(workspace: Path | None) -> dict[str, Path]:
    """The project's workflows hide bundled ones of the same name."""
    found: dict[str, Path] = {}
    for folder in (workspace / PROJECT_FLOWS, BUNDLED) if workspace else (BUNDLED,):
        for path in sorted(folder.glob("[!_.]*.py")):
            found.setdefault(_name(path), path)
    return found


def names_a_file(name: str) -> bool:
    return name.endswith(".py") or "/" in name


def is_listed(path: Path, workspace: Path) -> bool:
    return path.parent in (BUNDLED, workspace / PROJECT_FLOWS)


def find_workflow(name: str, workspace: Path, beside: Path = Path()) -> Workflow:
    """By name, or by a path that starts from `beside`."""
    if names_a_file(name):
        return Workflow.read(beside / name)
    if path := _catalog(workspace).get(name.replace("_", "-")):
        return Workflow.read(path)
    raise NotFound(
        f"There is no workflow {name!r}. Name a .py file, or see `depute flow list`.",
        code="no_workflow",
        name=name,
    )


def list_workflows(workspace: Path | None) -> list[Listed]:
    return [
        Listed(name=name, path=str(path), bundled=path.parent == BUNDLED, summary=_summary(path))
        for name, path in _catalog(workspace).items()
    ]


def _summary(path: Path) -> str:
    try:
        return (ast.get_docstring(Workflow.read(path).parse()) or "").partition("\n")[0]
    except BadInput:
        return f"Broken: see `depute flow check {_name(path)}`."
