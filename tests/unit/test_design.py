"""Rules of the design that neither a type checker nor the import contracts can hold."""

import ast
import inspect
from pathlib import Path
from typing import get_type_hints

import pytest

import depute
from depute.store.record import SCRATCH, JobRecord
from depute.store.transitions import Transition
from depute_worker import policy

#: Modules that compute, and touch neither the disk, the network, processes nor the clock.
PURE = (
    *("ast", "collections", "configparser", "dataclasses", "datetime", "difflib", "enum", "fnmatch"),
    *("functools", "itertools", "json", "math", "pathspec", "posixpath", "re", "shlex", "tomllib", "typing"),
    *("contextlib", "warnings", "depute_worker.policy", "depute.store.record", "depute.store.transitions"),
    *("depute.events", "depute.job", "depute.outcome", "depute.overview", "depute.request", "depute.waits"),
    *("depute.causes", "depute.formats.text", "depute.formats.units.spoken"),
    *("depute.config.settings.Limits", "depute.report.describe_failure"),
)
IMPURE_CALLS = {"open", "print", "input", "now", "today", "utcnow", "astimezone", "__import__"}


def impurities(source):
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names=names) | ast.ImportFrom(names=names):
                above = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                imported = [above + alias.name for alias in names]
                yield from (
                    name for name in imported if not any(f"{name}.".startswith(f"{p}.") for p in PURE)
                )
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in IMPURE_CALLS:
                yield f"{name}()"


@pytest.mark.parametrize(
    "file", sorted(Path(policy.__file__).parent.rglob("*.py")), ids=lambda file: file.name
)
def test_policy_is_pure(file):
    assert not list(impurities(file.read_text()))


def test_an_impure_policy_would_be_caught():
    source = "import os\nfrom depute.store.jobs import Jobs\nfrom datetime import datetime\ndatetime.now()"
    assert list(impurities(source)) == ["os", "depute.store.jobs.Jobs", "now()"]


@pytest.mark.parametrize("transition", Transition.__subclasses__(), ids=lambda kind: kind.__name__)
def test_a_transition_sets_only_fields_of_the_record_and_to_values_that_they_can_hold(transition):
    fields = get_type_hints(JobRecord)
    for name, kind in get_type_hints(transition).items():
        assert kind | fields[name] | None == fields[name] | None, name


def test_the_public_job_has_none_of_the_workers_scratch():
    assert {"bookmark", "round_start", "baseline", "named_paths", "attachments"} <= SCRATCH
    assert not SCRATCH & depute.Job.model_json_schema(mode="serialization")["properties"].keys()


def test_the_package_lists_what_it_exports():
    assert {"Client", "Job", "State", "FailureKind", "BadInput", "__version__"} <= set(dir(depute))
    assert all(getattr(depute, name) for name in dir(depute))
    assert not hasattr(depute, "Nonsense")


def test_every_operation_can_be_awaited():
    for name, method in inspect.getmembers(depute.Client, inspect.isfunction):
        if not name.startswith("_"):
            twin = getattr(depute.AsyncClient, name)
            assert inspect.signature(twin).parameters == inspect.signature(method).parameters
            assert inspect.iscoroutinefunction(twin) or name in ("events", "alerts")
