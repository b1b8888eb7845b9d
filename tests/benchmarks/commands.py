"""Whole commands beside awaitless and delegate: `python -m tests.benchmarks.commands`."""

import json
import os
import pty
import time
from functools import partial

from tests.benchmarks.copies import copy_finished_job
from tests.benchmarks.peers import AWAITLESS, DELEGATE
from tests.benchmarks.rig import RESULT, medians, run_group, samples, timed
from tests.benchmarks.verdicts import compared, judge_ratio, judge_seconds, note

ROUNDS = 21
PENDING, REAL_PENDING = 1000, 4


def whole_commands(stack):
    """The targets are for a stack that is up, which has its warm process. Each time is also given without."""

    def times(ours, *others):
        calls = [partial(stack.call, "depute", *ours, warm=warm) for warm in (True, False)]
        calls += [partial(stack.call, *command) for command in others]
        return medians(ROUNDS, *(partial(timed, call) for call in calls), pause=0.15)

    def compare(what, warm, cold, peer, theirs, most):
        judge_ratio(f"{what}, with the warm process", warm, peer, theirs, most)
        note(f"{what}, without it", compared(cold, peer, theirs))

    *wholes, agent = times(
        ["run", "x"],
        [AWAITLESS, "run", "--", stack.program],
        [DELEGATE, "claude", "work", "x"],
        [stack.program],
    )
    warm, cold, awaitless, delegate = (whole - agent for whole in wholes)
    compare("`run`, less the agent's own time", warm, cold, "awaitless", awaitless, 0.5)
    compare("`run`, less the agent's own time", warm, cold, "delegate", delegate, 0.25)

    our_id = stack.cli("submit", "x").stdout.strip()
    their_id = json.loads(stack.call(AWAITLESS, "--json", "submit", "--", stack.program).stdout)["job_id"]
    for name, our_args, their_args in (
        ("submit", ["x"], ["--", stack.program]),
        ("status", [our_id], [their_id]),
        ("list", [], []),
    ):
        warm, cold, theirs = times([name, *our_args], [AWAITLESS, name, *their_args])
        compare(f"`{name}`", warm, cold, "awaitless", theirs, 0.5)


def review_first_screen(stack):
    """On a terminal, from the start of each command to the last of its first screen."""
    stack.script("writer", f"seq 200 | tee -a file{{1..9}}.py > new.txt; echo '{RESULT}'")
    for _ in range(REAL_PENDING):
        stack.run(chain=["writer"], worktree=True, check="seq 200")
        copy_finished_job(stack, PENDING // REAL_PENDING - 1)
    assert len(stack.client.night(stack.workspace).standings["pending"]) == PENDING
    assert stack.client.diff(stack.client.last(stack.workspace).id)
    note(
        f"the {PENDING:,} pending results",
        f"{REAL_PENDING} real ones, and copies of their records and folders",
    )

    def until_shown(command, last_words, env):
        ours, theirs = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        began, shown = time.perf_counter(), b""
        with stack.spawn(command, env=env | {"TERM": "xterm"}, **streams) as process:
            os.close(theirs)
            while last_words not in shown:
                shown += os.read(ours, 65536)
            seconds = time.perf_counter() - began
            process.kill()
        os.close(ours)
        return seconds

    screens = (("review", b" more\r\n"), ("list", b"More: --before"))
    measures = [partial(until_shown, *screen, env) for env in ({}, stack._without_warm) for screen in screens]
    warm, warm_list, cold, cold_list = medians(ROUNDS, *measures, pause=0.15)
    what = f"`review` to its first screen with {PENDING:,} pending"
    judge_ratio(f"{what}, with the warm process", warm, "`list`", warm_list, 3)
    judge_ratio(f"{what}, without it", cold, "`list`", cold_list, 3)


def cold_start(stack):
    def once():
        stack.cli("down")
        seconds = stack.to_start(lambda: stack.call("depute", "submit", "x"))
        stack.wait(stack.client.list()[0])
        return seconds

    judge_seconds("`depute submit` on a stopped stack to the agent's start", *samples(5, once), 1)


if __name__ == "__main__":
    run_group(whole_commands, review_first_screen, cold_start)
