"""Store a data folder of the current format: `python -m tests.stored.make_sample`.

Run it once for each new format. The samples of released formats are never made again.
"""

import json
import os
import shutil
from pathlib import Path
from unittest import mock

from depute.store.keys import FORMAT_VERSION
from depute_worker.process.run import Run
from tests.stack import Stack, until

#: Records hold absolute paths, so the sample is made where they say nothing about anyone's machine.
PLACE = Path("/tmp/depute-sample")
AGENT = """
echo '{"type":"assistant","message":{"content":[{"type":"text","text":"Writing."}]}}'
cat > note.txt
case "$*" in *limited*)
  echo '{"type":"result","is_error":true,"api_error_status":429,"result":"Slow"}'; exit;;
esac
while grep -q unfinished note.txt && [ ! -e ../gate ]; do sleep 0.05; done
echo '{"type":"result","subtype":"success","is_error":false,"result":"Done.","total_cost_usd":0.5}'
"""


def fill(stack):
    stack.configure(backends={"sh": {"driver": "claude", "command": ["/bin/sh", "-c", AGENT, "sh"]}})
    jobs = {
        "finished": stack.run(
            "finished", chain=["sh:limited", "sh"], check="true", key="first", label="notes"
        )
    }
    jobs["unfinished"] = stack.until_job(stack.submit("unfinished"), lambda job: job.last_action)
    jobs["queued"] = stack.submit("queued", after=[jobs["finished"].id], priority=3)
    stack.client.pause()
    stack.cli("down")
    stack.gate().touch()
    until(lambda: Run(stack.client.home.run_folder(jobs["unfinished"].id, 1)).ending)
    return {name: job.id for name, job in jobs.items()}


if __name__ == "__main__":
    sample, stack = Path(__file__).with_name(f"format-{FORMAT_VERSION}"), Stack(PLACE)
    try:
        with mock.patch.dict(os.environ, stack.env | {"PATH": "/usr/bin:/bin"}, clear=True):
            ids = fill(stack)
        sample.mkdir()
        (sample / "jobs.json").write_text(json.dumps(ids, indent=2) + "\n")
        for transient in ("logs", "stack", "environments"):
            shutil.rmtree(stack.home / transient)
        shutil.make_archive(str(sample / "data"), "gztar", PLACE, owner="root", group="root")
    finally:
        shutil.rmtree(PLACE)
