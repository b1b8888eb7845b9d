import os

import pytest

from tests.real_cli.clis import BIN, CLIS, furnish
from tests.real_cli.desk import Desk
from tests.real_cli.direct import run_directly
from tests.real_cli.model_server import ModelServer
from tests.real_cli.web import serve_web
from tests.stack import Stack, folder_outside_tmp
from tests.unit.drivers.playback import new_driver

#: An ordinary user, who needs no account.
OTHER_UID = 54321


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
def folder(tmp_path):
    (tmp_path / "app").mkdir()
    return tmp_path / "app"


@pytest.fixture
def make_driver(folder, tmp_path):
    places = {"workspace": folder, "run_folder": tmp_path / "run", "backend_folder": tmp_path / "backend"}
    return lambda name, **turn: new_driver(name, **places, **turn)


@pytest.fixture
def drive(cli, cli_env, make_driver):
    def drive(on_event=lambda event: None, **turn):
        driver = make_driver(cli.name, model=cli.model("first"), **turn)
        return run_directly(driver, [cli.name], cli_env, on_event)

    return drive


@pytest.fixture
def real(stack, cli_env, monkeypatch):
    """The stack, whose `depute` commands are typed in a shell that has the real CLIs set up."""
    monkeypatch.setattr(stack, "env", stack.env | cli_env)
    return stack


@pytest.fixture(scope="session")
def web():
    with folder_outside_tmp() as folder, serve_web(folder) as server:
        yield server


@pytest.fixture(scope="module")
def users_stack(request):
    """As whoever runs the tests, or as the `root` or `user` that a test asks for."""
    who, am_root = getattr(request, "param", None), os.geteuid() == 0
    if who == "root" and not am_root:
        pytest.skip("only root can test as root")
    with folder_outside_tmp() as folder:
        stack = Stack(folder, uid=OTHER_UID if who == "user" and am_root else None)
        stack.cli("up")  # Or it would keep the TMPDIR of the first test.
        yield stack
        stack.close()


@pytest.fixture
def desk(users_stack, server):
    with folder_outside_tmp() as folder:
        yield Desk(users_stack, server, folder)
