"""Many finished jobs, without running them."""

import os
import shutil

from tests.benchmarks.rig import TASK_BODY
from tests.stack import until


def copy_finished_job(stack, count):
    """Running them all would take an hour, so the store is filled with copies of the latest real job.

    They come a thousand at a time, and the worker weighs and archives them as it does the jobs of format 1.
    The copies of a pending job also get its patch and its folder, which has the turn record.
    """
    [model] = stack.client.list(limit=1)
    home, is_pending = stack.client.home, model.review == "pending"

    def copy(redis):
        record, last = redis.hgetall(f"depute:job:{model.id}"), redis.incrby("depute:counter", count)
        events = redis.xrange(f"depute:events:{model.id}")
        [search] = redis.zrangebyscore("depute:search", model.number, model.number)
        patch = redis.get(f"depute:patch:{model.id}")
        del record[b"_weight"]
        for start in range(last - count + 1, last + 1, 1000):
            with redis.pipeline() as writes:
                for number in range(start, min(start + 1000, last + 1)):
                    job_id = f"c{number:09}"
                    own = {b"id": f'"{job_id}"', b"conversation": f'"{job_id}"', b"number": number}
                    writes.hset(f"depute:job:{job_id}", mapping=record | own)
                    for cursor, fields in events:
                        writes.xadd(f"depute:events:{job_id}", fields, cursor)
                    writes.zadd("depute:ids", {job_id: 0})
                    writes.zadd(
                        "depute:search", {search.decode().replace(model.id, job_id) + TASK_BODY: number}
                    )
                    for index in ("jobs", "state:succeeded", f"thread:{job_id}"):
                        writes.zadd(f"depute:{index}", {job_id: number})
                    if is_pending:
                        writes.zadd("depute:pending", {job_id: number}).set(f"depute:patch:{job_id}", patch)
                        shutil.copytree(
                            home.job_folder(model.id), home.job_folder(job_id), copy_function=os.link
                        )
                writes.set("depute:weighed", start - 1).publish("depute:doorbell", "").execute()
            until(lambda: redis.get("depute:weighed") == b"all")

    stack.store.link.send(copy)
