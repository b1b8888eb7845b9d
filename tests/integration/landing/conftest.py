import pytest

from tests.landing import Project


@pytest.fixture
def project(stack):
    return Project(stack)
