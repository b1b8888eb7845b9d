"""The stack's sockets are in its data folder, however long that folder's path is."""

import pytest

from depute.config.home import Home
from depute_worker.faces import entry
from tests import released
from tests.stack import Stack, until


@pytest.fixture
def deep(tmp_path):
    stack = Stack(tmp_path / ("long" * 30))
    stack.agent("a")
    yield stack
    stack.close()


@pytest.mark.parametrize("env", [{}, {"XDG_DATA_HOME": "/data"}, {"DEPUTE_HOME": "~/mine"}])
def test_the_entry_point_looks_where_the_stack_keeps_its_files(monkeypatch, env):
    for name in ("XDG_DATA_HOME", "DEPUTE_HOME"):
        monkeypatch.setenv(name, env.get(name, ""))
    assert entry.stack_folder() == str(Home.find().data / "stack")


@pytest.mark.slow
def test_a_long_path_leaves_only_a_link_in_tmp_which_comes_back(deep):
    job_id = deep.cli_job("run", "Go").id
    until(lambda: "click" not in deep.cli("list", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr)
    link, server = deep.client.home.redis_socket, deep.pid("redis")
    assert link.readlink() == deep.home / "redis/socket"

    link.unlink()
    assert deep.client.get(job_id).state == "succeeded"
    link.unlink()
    assert (deep.cli_job("run", "Again").state, deep.pid("redis")) == ("succeeded", server)

    deep.cli("down")
    assert not link.is_symlink()


@pytest.mark.slow
def test_the_released_stacks_socket_in_tmp_is_found_and_after_a_crash_replaced(deep, tmp_path):
    job_id = deep.cli("submit", "Go", env=released.unpack(tmp_path / "released")).stdout.strip()
    socket, server = deep.client.home.redis_socket, deep.pid("redis")
    assert not socket.is_symlink()
    assert (deep.cli_job("wait", job_id).state, deep.pid("redis")) == ("succeeded", server)

    for service in ("supervisor", "worker-1", "redis"):
        deep.kill(service)

    assert deep.cli_job("status", job_id).state == "succeeded"
    assert socket.is_symlink()
