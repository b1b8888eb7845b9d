import pytest

from tests.real_cli.clis import BIN, CLIS, furnish
from tests.real_cli.model_server import ModelServer


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def cli_env(server, tmp_path):
    if not BIN.exists():
        pytest.fail("the real CLIs are not installed; run .ci/install-clis", pytrace=False)
    return furnish(tmp_path / "cli-home", server.url)


@pytest.fixture(params=CLIS.values(), ids=CLIS.keys())
def cli(request):
    return request.param


@pytest.fixture
def real(stack, cli_env, monkeypatch):
    """The stack, whose `depute` commands are typed in a shell that has the real CLIs set up."""
    monkeypatch.setattr(stack, "env", stack.env | cli_env)
    return stack
