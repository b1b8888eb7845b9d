import json
import time
from random import Random

from depute_worker.stack.crew import set_crew
from tests.stack import until

TWENTY_CALLS = """
import asyncio

async def main(flow, args):
    ended = []

    async def branch():
        # Both branches ask the same, and each goes on from the answer that it got.
        first = await flow.agent("draft")
        second = await flow.agent("draft")
        ended.append((await flow.agent(f"merge {first.answer} {second.answer}")).answer)

    await flow.parallel(branch(), branch())
    await asyncio.gather(branch(), branch())
    await flow.pipeline("ab", flow.agent, lambda job: flow.agent(f"polish {job.answer}"))
    await flow.agents(["vote"] * 3)
    return (await flow.agent(f"sum up, in the order of their ends: {ended}")).answer
"""


def test_a_twenty_call_workflow_killed_at_random_points_makes_twenty_launches(new_stack):
    stack, random = new_stack(), Random(1)
    set_crew(stack.client.home, 3, [])
    stack.agent("agent", "import random; time.sleep(random.uniform(0, 0.5)); ok(f'answer-{os.getpid()}')")
    (stack.workspace / "twenty.py").write_text(TWENTY_CALLS)

    command = ["run", "twenty.py", "-m", "agent"]
    for point in sorted(random.sample(range(1, 20), 10)):
        with stack.spawn("flow", *command) as process:
            process.stderr.readline()  # The run's id: it has begun.
            until(lambda: len(stack.launches()) >= point)  # noqa: B023
            time.sleep(random.uniform(0, 0.1))
            process.kill()
        command = ["resume"]
    run = json.loads(stack.cli("flow", "resume", "--json").stdout)

    assert run["state"] == "succeeded"
    assert run["lives"] > 5
    assert len(stack.launches()) == len(stack.client.list(limit=100)) == 20
