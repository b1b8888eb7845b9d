import pytest

from tests.integration.mcp_face.host import connect


@pytest.fixture(scope="module")
def shared_host(shared_stack):
    with connect(shared_stack) as host:
        yield host


@pytest.fixture
def host(shared_host, stack):
    """One server for many tests, which it can serve because it keeps no state."""
    return shared_host


@pytest.fixture
def delegate(host, stack):
    """Call `delegate` in the workspace, on the fake agents."""

    def call(task="Do it", **arguments):
        place = {"workspace": str(stack.workspace), "chain": list(stack.config["backends"])}
        return host.call("delegate", task=task, **place | arguments)

    return call
