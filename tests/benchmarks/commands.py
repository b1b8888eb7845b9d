"""Whole commands beside awaitless and delegate: `python -m tests.benchmarks.commands`."""

import json
from functools import partial

from tests.benchmarks.peers import AWAITLESS, DELEGATE
from tests.benchmarks.rig import medians, rig, show_ratio, show_seconds, timed

ROUNDS = 21


def whole_commands(stack):
    def times(*commands):
        return medians(ROUNDS, *(partial(timed, stack.call, *command) for command in commands), pause=0.15)

    agent, ours, awaitless, delegate = times(
        [stack.program],
        ["depute", "run", "x"],
        [AWAITLESS, "run", "--", stack.program],
        [DELEGATE, "claude", "work", "x"],
    )
    show_ratio("`run`, less the agent's own time", ours - agent, "awaitless", awaitless - agent, 0.5)
    show_ratio("`run`, less the agent's own time", ours - agent, "delegate", delegate - agent, 0.25)

    our_id = stack.cli("submit", "x").stdout.strip()
    their_id = json.loads(stack.call(AWAITLESS, "--json", "submit", "--", stack.program).stdout)["job_id"]
    for name, our_args, their_args in (
        ("submit", ["x"], ["--", stack.program]),
        ("status", [our_id], [their_id]),
        ("list", [], []),
    ):
        ours, theirs = times(["depute", name, *our_args], [AWAITLESS, name, *their_args])
        show_ratio(f"`{name}`", ours, "awaitless", theirs, 0.5)


def cold_start(stack):
    def once():
        stack.cli("down")
        seconds = stack.to_start(lambda: stack.call("depute", "submit", "x"))
        stack.wait(stack.client.list()[0])
        return seconds

    show_seconds("`depute submit` on a stopped stack to the agent's start", *medians(5, once), 1)


if __name__ == "__main__":
    for benchmark in (whole_commands, cold_start):
        with rig() as stack:
            stack.warm_up()
            benchmark(stack)
