"""Real processes, laid out as a CLI lays out its background commands. Only the clock is the test's."""

import os
import subprocess
import sys
import time

import pytest

from depute_worker.job.background import SERVER_SECONDS, BackgroundCommands
from depute_worker.process.run import Run
from depute_worker.process.strays import MARKER_VARIABLE, kill_strays

IDLE_LIMIT = 14
SERVE = "import socket; s = socket.create_server(('127.0.0.1', 0)); print(flush=True); input()"
WAIT = "print(flush=True); input()"
WORK = "\nwhile True: pass"
#: Starts each command in a group of its own, and the first, an MCP server, in its own group.
CLI = """
import subprocess, sys
for number, code in enumerate(sys.argv[1:]):
    subprocess.Popen([sys.executable, "-Sc", code], start_new_session=number > 0)
input()
"""


@pytest.fixture
def released_at(tmp_path):
    """The second at which these commands are found never to end, if it is within the idle limit."""

    def released_at(mcp_server, *commands, pause=0):
        env = os.environ | {MARKER_VARIABLE: str(tmp_path)}
        argv = [sys.executable, "-Sc", CLI, mcp_server, *commands]
        with subprocess.Popen(argv, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as cli:
            try:
                for _ in argv[3:]:
                    cli.stdout.readline()
                background = BackgroundCommands(Run(tmp_path), IDLE_LIMIT)
                for now in range(1, IDLE_LIMIT + 4):
                    if background.never_end(now):
                        return now
                    time.sleep(pause)
            finally:
                kill_strays(str(tmp_path))
        return None

    return released_at


def test_a_server_at_rest_is_not_waited_for(released_at):
    assert SERVER_SECONDS <= released_at(WAIT, SERVE) < IDLE_LIMIT


def test_a_command_that_waits_beside_a_server_gets_the_idle_limit(released_at):
    assert released_at(SERVE, SERVE, WAIT) >= IDLE_LIMIT


@pytest.mark.slow
def test_a_command_at_work_is_waited_for_although_it_listens(released_at):
    assert released_at(WAIT, SERVE.removesuffix("; input()") + WORK, pause=0.4) is None
