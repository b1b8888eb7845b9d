"""Whole commands beside awaitless and delegate: `python -m tests.benchmarks.commands`."""

import json
from functools import partial

from tests.benchmarks.peers import AWAITLESS, DELEGATE
from tests.benchmarks.rig import medians, run_group, samples, timed
from tests.benchmarks.verdicts import compared, judge_ratio, judge_seconds, note

ROUNDS = 21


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


def cold_start(stack):
    def once():
        stack.cli("down")
        seconds = stack.to_start(lambda: stack.call("depute", "submit", "x"))
        stack.wait(stack.client.list()[0])
        return seconds

    judge_seconds("`depute submit` on a stopped stack to the agent's start", *samples(5, once), 1)


if __name__ == "__main__":
    run_group(whole_commands, cold_start)
