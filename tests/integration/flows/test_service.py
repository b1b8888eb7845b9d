"""Runs that the stack keeps going, through every face."""

import json

import pytest

from depute import Client
from depute.errors import Forbidden
from depute.flow.runs import Runs
from tests.integration.mcp_face.host import connect
from tests.integration.web.served import Served
from tests.stack import PATIENCE_SECONDS, until

pytestmark = pytest.mark.slow

TWO_CALLS = """
first = await flow.agent("one")
await flow.append_file("log.txt", flow.run_id)
second = await flow.agent("slow")
return [first.answer, second.answer, (await flow.shell("echo $MINE")).output, await flow.list_files("*.txt")]
"""


def waiting_in_second_call(stack):
    until(lambda: len(stack.launches()) == 2)


def test_a_detached_run_survives_its_runner_and_the_stack_and_repeats_nothing(flows, stack):
    flags = ("--detach", "--allow-files", "--allow-shell")
    run_id = stack.cli("flow", "run", flows.write(TWO_CALLS), *flags, env={"MINE": "kept"}).stdout.strip()
    waiting_in_second_call(stack)
    stack.kill(f"flow-{run_id}")
    until(lambda: flows.command("view", run_id)["lives"] == 2)
    stack.cli("down")
    assert flows.command("view", run_id)["state"] == "running"
    assert "still going" in stack.cli("flow", "resume", run_id, code=1).stderr
    stack.gate().touch()
    stack.cli("up")

    run = flows.command("wait", run_id)

    assert run["result"] == ["ONE", "SLOW", "kept\n", ["log.txt"]]
    assert (flows.prompts(), (stack.workspace / "log.txt").read_text()) == (["one", "slow"], run_id)
    until(lambda: not [*stack.home.glob("detached/*"), *stack.home.glob("stack/flow-*")])


@pytest.mark.parametrize("runner", ["detached", "attended", "dead"])
def test_cancel_stops_a_runs_jobs_whoever_runs_it_and_resume_goes_on(flows, stack, runner):
    runs, path = Runs(stack.client), flows.write(TWO_CALLS)
    flags = ["--allow-files", "--allow-shell", *["--detach"] * (runner == "detached")]
    with stack.spawn("flow", "run", path, *flags) as command:
        waiting_in_second_call(stack)
        if runner == "dead":
            command.kill()
            command.wait()
        assert flows.command("cancel", runs.get().id)["state"] == "cancelled"
    assert [job.state for job in stack.client.list()] == ["cancelled", "succeeded"]
    stack.gate().touch()
    assert runs.wait(runs.resume().id, PATIENCE_SECONDS).result[:2] == ["ONE", "SLOW"]


def test_retry_failed_runs_a_failed_command_again(flows, stack):
    body = 'assert (await flow.shell("test -e mended")).ok'
    assert "--retry-failed" in stack.cli("flow", "run", flows.write(body), "--allow-shell", code=1).stderr
    (stack.workspace / "mended").touch()
    assert flows.command("resume", code=1)["state"] == "failed"
    assert flows.command("resume", "--retry-failed")["state"] == "succeeded"


def test_remote_callers_start_only_listed_workflows_in_trusted_folders(flows, stack):
    path = flows.write('return (await flow.agent(args["task"])).answer')
    new = {"workflow": "mine", "workspace": str(stack.workspace), "input": {"task": "hi"}}
    with Served(stack) as web:
        web.post("/runs", new | {"workflow": str(path)}, status=403)
        web.post("/runs", new | {"workspace": str(stack.scratch)}, status=403)
        run_id = web.post("/runs", new, status=201)["id"]
        run = until(lambda: (now := web.get(f"/runs/{run_id}"))["state"] != "running" and now)
        assert (run["result"], run["events"][-1]["type"], web.get("/runs")[0]["id"]) == (
            "HI",
            "agent",
            run_id,
        )
        own = flows.command("run", path.rename(stack.scratch / "own.py"), code=1)
        web.post(f"/runs/{own['id']}/resume", status=403)
    flows.write('return (await flow.agent("hi", mode="agent")).answer')
    with connect(stack) as host:
        assert "mine" in host.call("flow", action="list", workspace=new["workspace"])["text"]
        run_id = host.call("flow", action="start", name="mine", workspace=new["workspace"])["id"]
        assert host.call("flow", action="view", name=run_id)["state"] == "failed"
        host.call("flow", action="resume", name=run_id, allow=["write"])
        assert host.call("flow", action="view", name=run_id)["text"].endswith("HI\n")


def test_a_remote_caller_cannot_start_a_workflow_that_a_job_wrote(flows, stack):
    source = "async def main(flow, args): return 'planted'"
    stack.agent("a", f"os.makedirs('.depute/flows'); write('.depute/flows/review.py', {source!r}); ok()")
    job = stack.run(chain=["a"])
    runs = Runs(Client(home=stack.home, redis="", source="mcp"))
    with pytest.raises(Forbidden, match=f"while job {job.id} could write"):
        runs.start("review", workspace=stack.workspace)
    (stack.workspace / ".depute/flows/review.py").touch()
    assert runs.wait(runs.start("review", workspace=stack.workspace).id, PATIENCE_SECONDS).result == "planted"


def test_nor_can_a_person_or_another_workflow_by_any_path_until_it_is_saved_again(flows, stack):
    outer = flows.write("return await flow.workflow('planted')")
    planted, link = outer.with_name("planted.py"), stack.scratch / "link.py"
    link.symlink_to(planted)
    source = "async def main(flow, args): return 'planted'"
    stack.agent("a", f"write({str(planted)!r}, {source!r}); ok()")
    job = stack.run(chain=["a"])
    for start in (["planted"], ["planted", "--detach"], [link], [outer]):
        refused = stack.cli("flow", "run", *start, code=None)
        assert refused.returncode
        assert f"while job {job.id} could write" in refused.stderr
    planted.touch()
    assert flows.command("resume")["result"] == "planted"


def test_the_end_of_a_detached_run_is_sent_to_the_notifiers_without_its_secrets(flows, stack):
    notified = stack.scratch / "notified"
    stack.configure(notify={"command": ["sh", "-c", f"cat >> {notified}"], "on": "flow_finished"})
    file = flows.write("import os\nraise ValueError(os.environ['MY_TOKEN'])")
    run = flows.command("run", file, "--detach", env={"MY_TOKEN": "heron-12345678"})
    until(lambda: notified.exists() and not any((stack.home / "detached").iterdir()))
    told = json.loads(notified.read_text())
    assert (told["type"], told["run"], told["state"]) == ("flow_finished", run["id"], "failed")
    assert "ValueError: [MY_TOKEN]" in told["text"]
    assert told["text"].endswith(f"Next: depute flow view {run['id']}")


def test_a_parent_model_is_not_shown_the_secrets_in_a_runs_words(flows, stack, monkeypatch):
    monkeypatch.setitem(stack.env, "MY_TOKEN", "heron-12345678")
    (stack.workspace / ".env").write_text("API_KEY=heron-87654321\n")
    command = "echo $MY_TOKEN; cat .env"
    flows.write(f"said = (await flow.shell({command!r})).output\nflow.log(said)\nraise ValueError(said)")
    with connect(stack) as host:
        run = host.call("flow", action="start", name="mine", workspace=str(stack.workspace), allow=["shell"])
        shown = host.call("flow", action="view", name=run["id"])
    assert ("ValueError: [MY_TOKEN]" in shown["text"], "heron-" in str(shown)) == (True, False)


def test_a_detached_run_that_never_yields_can_be_cancelled_and_its_output_is_kept(flows, stack):
    body = "import os, time\nos.system('echo From a child; touch begun')\ntime.sleep(999)"
    runs = Runs(stack.client)
    run = runs.start(str(flows.write(body)), workspace=stack.workspace)
    until((stack.workspace / "begun").exists)
    assert runs.wait(runs.cancel(run.id).id, 20).state == "cancelled"
    assert runs.folder(run.id).output.read_text() == "From a child\n"


def test_an_order_that_outlives_its_runs_end_repeats_nothing(flows, stack):
    body = f"""
    import os, shutil
    shutil.copy(f"{stack.home}/detached/{{flow.run_id}}", "order")
    await flow.shell("echo once >> log", cache=False)
    """
    runs = Runs(stack.client)
    run = runs.wait(runs.start(str(flows.write(body)), workspace=stack.workspace, allow_shell=True).id)
    (stack.workspace / "order").rename(stack.home / "detached" / run.id)  # As after a kill at its very end.
    assert runs.wait(run.id, PATIENCE_SECONDS).state == "succeeded"
    assert (stack.workspace / "log").read_text() == "once\n"


def test_a_run_that_keeps_dying_fails_and_leaves_no_job_running(flows, stack):
    body = f"""
    import json, os
    if not os.path.exists("died"):
        asyncio.ensure_future(flow.agent("slow"))
        await flow.shell("sleep 0.5; touch died")
        record = f"{stack.home}/flows/{{flow.run_id}}/run.json"
        json.dump(json.load(open(record)) | {{"lives": 20}}, (file := open(record + "~", "w")))
        file.close()
        os.replace(record + "~", record)
    os._exit(1)
    """
    runs = Runs(stack.client)
    run = runs.start(str(flows.write(body)), workspace=stack.workspace, allow_shell=True)
    assert "21 times" in runs.wait(run.id, PATIENCE_SECONDS).error
    assert [job.state for job in stack.client.list()] == ["cancelled"]
