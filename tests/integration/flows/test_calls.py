import json
import os
import pty
from pathlib import Path

import pytest

from tests.landing import Project


@pytest.mark.slow
def test_the_shapes_return_results_in_the_order_given_and_the_run_leaves_its_folder(flows, stack):
    stack.configure(tiers={"cheap": ["echo:small"]})
    flows.write("return (await flow.agent(args['word'], model='cheap')).answer", name="inner")
    run = flows.run(
        """
        flow.phase("Survey")
        flow.log("starting")
        print("not the result")
        twins = await flow.agents(["same", "same"])
        piped = await flow.pipeline(["a", "b"], flow.agent, lambda job: job.answer + "!")
        return [len({job.id for job in twins}), piped, await flow.workflow("inner", args)]
        """,
        "--input",
        '{"word": "deep"}',
    )

    assert run["result"] == [2, ["A!", "B!"], "DEEP"]
    assert stack.launches()[-1]["model"] == "small"
    jobs = stack.client.list(flow=run["id"])
    assert [(job.mode, job.phase, job.flow_name) for job in jobs] == [("ask", "Survey", "mine")] * 5
    folder = Path(run["folder"])
    assert json.loads((folder / "result.json").read_text()) == run["result"]
    assert "── Survey\nstarting\n✓" in (folder / "summary.md").read_text()


@pytest.mark.slow
def test_a_race_passes_over_a_failure_and_cancels_the_losers(flows, stack):
    run = flows.run("return (await flow.race(*map(flow.agent, ['fail', 'quick', 'slow']))).answer")

    assert run["result"] == "QUICK"
    states = {job.title: job.state for job in stack.client.list()}
    assert states == {"fail": "failed", "quick": "succeeded", "slow": "cancelled"}


@pytest.mark.slow
def test_writing_the_shell_and_files_each_need_their_flag_and_a_refusal_can_be_resumed(flows, stack):
    run = flows.run(
        """
        await flow.shell("echo once >> count")
        await flow.write_file("notes/a.txt", "text")
        job = await flow.agent(await flow.read_file("notes/a.txt"), mode="edit")
        late = await flow.shell("echo begun; sleep 60", timeout=0.2)
        try:
            await flow.read_file("../ledger.jsonl")
        except Exception as error:
            return [job.mode, late.exit_code, str(error)]
        """,
        code=2,
    )
    for flag, code in (("--allow-shell", 2), ("--allow-files", 2), ("--allow-write", 0)):
        assert flag in run["error"]
        assert not stack.launches()
        run = flows.command("resume", flag, code=code)

    assert run["result"] == ["edit", None, "../ledger.jsonl is outside the workspace. Name a file inside it."]
    assert (stack.workspace / "count").read_text() == "once\n"


def test_concurrency_and_max_agents_bound_a_run(flows, stack):
    body = "await flow.agents(['a', 'b', 'c'])"
    run = flows.run(body, "--concurrency", 1, "--max-agents", 2, code=2)

    assert "--max-agents" in run["error"]
    second, first = stack.client.list()
    assert first.finished_at <= second.created_at


@pytest.mark.slow
def test_a_question_takes_a_typed_reply_once_and_needs_a_default_without_a_terminal(flows, stack):
    flows.write("return [await flow.ask('Colour?'), await flow.ask('Size?', default='small', cache=False)]")
    assert "default" in flows.command("run", "mine", code=2)["error"]

    keyboard, terminal = pty.openpty()
    with stack.spawn("flow", "resume", "--json", stdin=terminal, stderr=terminal) as process:
        os.write(keyboard, b"blue\nlarge\n")
        assert json.loads(process.communicate(timeout=40)[0])["result"] == ["blue", "large"]
    os.close(keyboard)
    os.close(terminal)

    assert flows.command("resume", "--retry-failed")["result"] == ["blue", "small"]


def test_a_sub_workflow_cannot_run_another(flows):
    assert "cannot run another" in flows.run("await flow.workflow('mine')", code=2)["error"]


@pytest.mark.slow
def test_an_exception_names_its_line_and_cancels_the_jobs_in_flight(flows, stack):
    run = flows.run(
        """
        async def broken():
            return args["missing"]
        await asyncio.gather(flow.agent("slow"), broken())
        """,
        code=1,
    )

    assert "mine.py, line 7: KeyError: 'missing'" in run["error"]
    assert [job.state for job in stack.client.list()] == ["cancelled"]
    assert [event["type"] for event in flows.command("view")["events"]] == ["submitted", "withdrawn"]


@pytest.mark.slow
def test_text_that_is_not_unicode_is_saved_escaped_whether_returned_or_raised(flows):
    start, escaped = "import os\nname = os.fsdecode(b'caf\\xe9')\n", "caf\\udce9"

    result = flows.run(start + "return {name: [name, (flow.workspace / name).relative_to(flow.workspace)]}")
    assert result["result"] == {escaped: [escaped, escaped]}
    assert escaped in flows.run(start + "raise ValueError(name)", code=1)["error"]
    assert flows.command("view")["state"] == "failed"


def test_a_follow_up_runs_in_the_workspace_of_the_job_that_it_continues(flows, stack):
    (folder := stack.workspace / "app").mkdir()
    body = """
        first = await flow.agent("one", workspace="app")
        return (await flow.agent("two", from_=first.id)).workspace
    """

    assert flows.run(body)["result"] == str(folder)


@pytest.mark.slow
def test_a_workflow_lands_only_if_it_may_write(flows, stack):
    project = Project(stack)
    body = """
        job = await flow.agent("Add a\\n$ touch a", chain=["agent"], mode="agent", worktree=True)
        return (await flow.land(job, onto="night")).landed[0].commit
    """
    assert flows.run(body, "--allow-write")["result"] == project.tip("night")
    refused = flows.run('await flow.land(await flow.agent("Look"))', code=None)
    assert "--allow-write" in str(refused)
