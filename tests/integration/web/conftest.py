import pytest

from tests.integration.web.served import Served


@pytest.fixture(scope="session")
def shared_server(shared_stack):
    with Served(shared_stack) as served:
        yield served


@pytest.fixture
def web(shared_server, stack):
    """The API over `stack`."""
    return shared_server
