"""The workflow of a chaos run: one job after another, and then the landing of the last."""

import os


async def main(flow, args):
    ids = []
    for step in args["steps"]:
        os.environ.update(step["env"])  # A job gets its submitter's environment, and so its part.
        job = await flow.agent(step["task"], mode="agent", **step["options"])
        ids.append(job.id)
    await flow.land(job, onto=args["onto"])
    return ids
