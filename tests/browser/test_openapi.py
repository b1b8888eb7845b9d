"""Schemathesis against the OpenAPI description. It needs no browser, but it is as slow as they are."""

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from tests.integration.web.served import Served, hide_real_clis

EXAMPLES = 25
CHECKS = [schemathesis.checks.not_a_server_error, content_type_conformance, response_schema_conformance]


@pytest.mark.timeout(600)
def test_schemathesis_finds_no_server_error(new_stack):
    stack = new_stack()
    hide_real_clis(stack)
    stack.acp_agent("a", modes=["agent"], turns=[[{"edit": "a.txt", "content": "a"}, {"say": "Done."}]])
    stack.configure(chain=["a"])
    ended = stack.run(chain=["a"])
    # A generated `check` is a random shell command, so from here on no job may ever start.
    stack.client.pause()
    queued = stack.submit(chain=["a"])
    statuses = set()

    def fuzz(web, operation):
        blocks = operation.path.endswith(("/wait", "/events"))
        cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode])

        @settings(
            max_examples=EXAMPLES, deadline=None, database=None, suppress_health_check=list(HealthCheck)
        )
        @given(cases, st.sampled_from([ended.id] if blocks else [ended.id, queued.id, None]))
        def survives(case, job_id):
            if job_id and "{id}" in operation.path:  # Random ids alone would get no further than a 404.
                case.path_parameters["id"] = job_id
            if job_id and operation.label == "POST /api/jobs" and isinstance(case.body, dict):
                case.body["workspace"] = str(stack.workspace)
            statuses.add(case.call_and_validate(web.url, headers=web.headers, checks=CHECKS).status_code)

        survives()

    with Served(stack) as web:
        schema = schemathesis.openapi.from_dict(web.get("/openapi.json"))
        # The first would start jobs, and the others never end.
        left_out = ["/api/queue/resume", "/api/events", "/api/status/events"]
        for operation in schema.exclude(path=left_out).get_all_operations():
            fuzz(web, operation.ok())
    assert {200, 201, 400, 404, 409} <= statuses
    assert stack.client.status().paused
