import pytest

from tests.deploy.project import COMPOSE, Project


@pytest.fixture
def project(tmp_path):
    if not COMPOSE.exists():
        pytest.fail("Compose is not installed; run .ci/install-compose", pytrace=False)
    return Project(tmp_path)
