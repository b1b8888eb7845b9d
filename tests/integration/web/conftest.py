import pytest

from tests.integration.web.served import shared_server

__all__ = ["shared_server"]


@pytest.fixture
def web(shared_server, stack):
    """The API over `stack`."""
    return shared_server
